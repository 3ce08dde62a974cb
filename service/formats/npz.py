"""NumPy's npz files, which are never unpickled."""

import zipfile

import numpy as np

from service.formats.tables.options import check_size
from service.formats.tables.source import check_ratio
from service.formats.uploads import Upload
from wmelm_core.errors import InputError, LimitError

ARRAYS = ("X", "y", "sample_weight", "groups")
_NAME_OFFSET = 30  # where a zip file names its first member


def npz_request(upload: Upload, limit: int) -> dict[str, np.ndarray] | None:
    """The training arrays in an npz file, or None if the upload is something else."""
    head, members = upload.head(64), tuple(f"{name}.npy".encode() for name in ARRAYS)
    if not (head.startswith(b"PK") and head.startswith(members, _NAME_OFFSET)):
        return None
    check_archive(upload, limit)
    try:
        with upload.open() as file, np.load(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in ARRAYS if name in archive}
    except Exception as error:
        raise InputError(f"The npz file cannot be read: {error}", "unreadable_file") from None
    # Training holds every cell in eight bytes, however few the file gives it.
    cells = sum(array.size * len(array.dtype.names or [0]) for array in arrays.values())
    check_size(8 * cells, limit, "The table")
    return arrays


def check_archive(upload: Upload, limit: int) -> None:
    """Refuse a zip file that would unpack to too much, before anything is unpacked."""
    unpacked = size = upload.size
    if size <= limit:
        try:
            with upload.open() as file, zipfile.ZipFile(file) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            return  # whoever opens it says what is wrong with it
    if unpacked > limit:
        raise LimitError(f"The npz file unpacks to {unpacked:,} bytes, and the limit is {limit:,}.")
    check_ratio(unpacked, size)
