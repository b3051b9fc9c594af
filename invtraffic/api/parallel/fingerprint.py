"""A digest of everything that a job's answers depend on, which is the same in every process."""

import hashlib
import pickle
import sys
from dataclasses import fields
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

import invtraffic
from invtraffic.api.parallel.packing import PROTOCOL, Catalogue
from invtraffic.core.executor import Executor
from invtraffic.core.family import Family
from invtraffic.options.run import RunOptions

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "pyomo", "casadi", "highspy")
_KNOWN_CODE = {"invtraffic", "pyarrow", *_LIBRARIES, *sys.stdlib_module_names}
_WITHOUT_EFFECT = ("out", "threads", "scheduler")


def fingerprint(job: Any, catalogue: Catalogue) -> str | None:
    """None if the job holds a user's code, which may change between runs without a trace.

    The job's games, networks and families are entered in `catalogue`.
    """
    digest = hashlib.sha256(_software())
    try:
        _Digester(digest, catalogue).dump(job)
    except pickle.PicklingError, AttributeError, TypeError, ValueError, RuntimeError:
        return None
    return digest.hexdigest()[:32]


@cache
def _software() -> bytes:
    digest = hashlib.sha256(repr([sys.version, *map(version, _LIBRARIES)]).encode())
    for file in sorted(Path(invtraffic.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()


class _Digester(pickle.Pickler):
    """Pickles values alone: not which of them are one object, nor what they have cached."""

    def __init__(self, digest: Any, catalogue: Catalogue) -> None:
        super().__init__(SimpleNamespace(write=digest.update), PROTOCOL)
        self.fast = True
        self._catalogue = catalogue
        self._digested: set[int] = set()

    def persistent_id(self, value: Any) -> Any:
        return sorted(value) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if callable(value):
            module = getattr(value, "__module__", None) or "builtins"
            if module.partition(".")[0] not in _KNOWN_CODE:
                raise pickle.PicklingError(value)
            return NotImplemented
        self._catalogue.enter(value)
        content = self._content(value)
        return NotImplemented if content is None else (tuple, (content,))

    def _content(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            cells = value.tolist() if value.dtype.kind in "OT" else value.tobytes()
            return str(value.dtype), value.shape, cells
        if kind in (csr_array, csc_array):
            return kind, value.shape, value.data, value.indices, value.indptr
        reference = self._catalogue.reference(value)
        if isinstance(value, Family) or reference in self._digested:
            return (reference,)
        if reference is not None:
            self._digested.add(reference)
        if isinstance(value, Executor):
            return ()
        if isinstance(value, RunOptions):
            names = (entry.name for entry in fields(value) if entry.name not in _WITHOUT_EFFECT)
            return kind, [(name, getattr(value, name)) for name in names]
        if kind.__module__.startswith("invtraffic.") and (state := getattr(value, "__dict__", {})):
            kept = (n for n in state if not isinstance(getattr(kind, n, None), cached_property))
            return kind, reference, [(name, state[name]) for name in sorted(kept)]
        return None
