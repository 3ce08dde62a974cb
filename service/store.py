"""Files, in a folder or a bucket. A write is whole or absent, and durable once it returns."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from service.problems import Problem, disk_full, unavailable
from wmelm_core.errors import FormatError

if TYPE_CHECKING:
    from wmelm_core.model.model import Model

log = logging.getLogger("wmelm.store")

# obstore would otherwise retry for three minutes while a request waits.
_REMOTE: dict[str, Any] = {
    "retry_config": {"max_retries": 3},
    "client_options": {"allow_http": True, "timeout": "120s"},
}
_FULL = ("No space left", "quota exceeded", "File too large")


class Entry(Protocol):
    """What the store needs of a model's record."""

    @property
    def id(self) -> str: ...
    @property
    def file(self) -> str | None: ...
    @property
    def checksum(self) -> str | None: ...


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Store:
    """Keys are `folder/file`, and a folder is the unit of deletion."""

    def __init__(self, url: str) -> None:
        self._root: Path | None = None
        if "://" not in url:
            url = Path(url).resolve().as_uri()
        self.url = url
        self._files = from_url(url, **({"mkdir": True} if url.startswith("file:") else _REMOTE))
        if isinstance(self._files, LocalStore):
            self._root = self._files.prefix

    def put(self, key: str, content: bytes) -> None:
        with _outages():
            # In one piece: S3 would keep the parts of an upload whose writer was killed.
            obstore.put(self._files, key, content, use_multipart=False)
        if self._root:
            # obstore renames the file into place, but does not flush it to the disk.
            for path in (Path(key), *Path(key).parents):
                descriptor = os.open(self._root / path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, key: str) -> bytes:
        """The file's content, or FileNotFoundError."""
        with _outages():
            return obstore.get(self._files, key).bytes().to_bytes()

    def holds(self, key: str, content: bytes) -> bool:
        with suppress(FileNotFoundError):
            return self.get(key) == content
        return False

    def remove(self, folder: str) -> None:
        if self._root:
            # A killed writer leaves a part file that obstore does not list.
            with suppress(FileNotFoundError):
                shutil.rmtree(self._root / folder)
            return
        with _outages():
            for batch in obstore.list(self._files, folder):
                obstore.delete(self._files, [entry["path"] for entry in batch])

    def check(self) -> None:
        """Raise unless files can be written here."""
        folder = f"probe-{os.urandom(8).hex()}"
        try:
            self.put(f"{folder}/probe", b"")
        finally:
            self.remove(folder)

    def load(self, record: Entry) -> "Model":
        """A ready model. By its checksum, only bytes that the service saved are unpickled."""
        from wmelm_core.model.saving import load_joblib

        assert record.file
        try:
            content = self.get(record.file)
        except FileNotFoundError:
            raise _damaged(record, "is missing") from None
        if checksum(content) != record.checksum:
            raise _damaged(record, "is damaged: it differs from what was saved")
        try:
            return load_joblib(content)
        except FormatError as error:
            raise Problem(409, error.code, f"Model {record.id} cannot be used. {error}") from None


def _damaged(record: Entry, fault: str) -> Problem:
    remedy = "Restore it from a backup, or train the model again."
    return Problem(409, "model_damaged", f"The file of model {record.id} {fault}. {remedy}")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        log.warning("store_failed", extra={"reason": str(error).partition("\n")[0]})
        full = any(words in str(error) for words in _FULL)
        raise (disk_full() if full else unavailable("store")) from error
