"""Keep linear algebra to one thread. With more, its sums change order and so do the last digits."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock

# SciPy brings a BLAS of its own, and only a library that is loaded can be limited.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

_lock = Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave is the one to lift it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_libraries(len(sys.modules)).limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api="blas")
