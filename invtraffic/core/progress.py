"""Progress reports from long work, to whoever listens. The library itself never prints."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[str], None]
"""Marks one more step as done, with a few words on where the work stands."""

Listener = Callable[[str, int | None], AbstractContextManager[Advance]]


def _silent(title: str, steps: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda status: None)


_listener: ContextVar[Listener] = ContextVar("listener", default=_silent)


def stage(title: str, steps: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work: `with stage("Fitting") as advance: advance("cost 1.2")`."""
    return _listener.get()(title, steps)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
