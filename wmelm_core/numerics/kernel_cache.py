"""Compiled kernels on disk, each filed under a hash of all the code that went into it.

Numba's own cache looks only at the kernel's file, so it runs stale machine code once a function or
constant in another file has changed. It also fails on import if its folder is read-only.
"""

import dis
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps


def folders() -> list[Path]:
    """Where kernels are looked for, in order. New ones go to the first that can be written."""
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    chosen = [Path(folder)] if (folder := os.environ.get("NUMBA_CACHE_DIR")) else []
    return [*chosen, Path(__file__).with_name("__pycache__"), Path(user, "wmelm")]


class KernelCache(NullCache):
    """Takes the place of Numba's cache for one function."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function, self.options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads((folder / name).read_bytes()))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """If no folder can be written, the kernel lasts as long as the process."""
        name, content = self._file_name(signature, compiled.codegen), dumps(compiled._reduce())
        for folder in folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    Path(scratch, name).write_bytes(content)
                    Path(scratch, name).replace(folder / name)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        arguments = [
            (str(kind), getattr(kind, "instance_class", None), getattr(kind, "fields", None))
            for kind in getattr(signature, "args", signature)
        ]
        platform = sys.version, numba.__version__, np.__version__, codegen.magic_tuple()
        key = _hash(fingerprint(self.function), _describe(self.options), arguments, platform)
        return f"{self.function.__name__}-{key[:32]}.kernel"


@cache
def fingerprint(function: Any) -> str:
    """A hash of a function's code, and of every constant and function of ours that it names."""
    codes = list(_nested(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    steps = [step for code in codes for step in dis.get_instructions(code)]
    loaded = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    named = [function.__globals__.get(name) for name in loaded]
    for module in [value for value in named if _is_our_module(value)]:
        named += [getattr(module, name) for name in names if hasattr(module, name)]
    constants = [
        value
        for code in codes
        for value in code.co_consts
        if not isinstance(value, CodeType) and value is not function.__doc__
    ]
    return _hash(
        function.__module__,
        function.__qualname__,
        [(code.co_code, code.co_names) for code in codes],
        _describe([constants, function.__defaults__, named]),
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_our_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.startswith("wmelm_core")


def _describe(value: Any) -> Any:
    """`value` in a form whose repr is the same in every process, and changes when it does."""
    if isinstance(function := getattr(value, "__wrapped__", value), FunctionType):
        return fingerprint(function), _describe(getattr(value, "targetoptions", None))
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return _describe(sorted(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, type | ModuleType):
        return value.__name__, getattr(value, "_fields", None)
    return repr(value)


def _hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
