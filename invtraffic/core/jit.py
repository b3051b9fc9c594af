"""Compile kernels with numba, into a cache that cannot go stale.

Numba checks only the file that defines a cached function, though it bakes in the kernels and
constants that the function takes from other files. So each kernel's cache is named after a
fingerprint of its own file and of all that the file has imported.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function of arrays and numbers. It runs without the GIL."""
    return _compile(function)


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a hot function that allocates nothing, and so need count no references."""
    return _compile(function, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, inline="always")


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    function.__qualname__ += "_" + _fingerprint(function)
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    return cast(Function, compiled)


def _fingerprint(function: Callable[..., Any]) -> str:
    parts = [_file_digest(function.__code__.co_filename), _file_digest(__file__)]
    for name, value in sorted(function.__globals__.items()):
        if isinstance(value, numba.core.dispatcher.Dispatcher):
            parts.append(value.py_func.__qualname__)
        elif isinstance(value, numba.core.extending._Intrinsic):
            parts.append(_file_digest(value.__wrapped__.__code__.co_filename))
        elif isinstance(value, int | float) or (
            isinstance(value, type) and issubclass(value, tuple)
        ):
            parts.append(f"{name}={getattr(value, '_fields', value)}")
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
