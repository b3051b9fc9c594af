"""Progress reports from long work, to whoever listens. The library itself never prints.

Ctrl-C reaches only the main thread. Work on other threads and on workers stops at its next report,
or at once within `interrupt.stopping_anywhere`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from operator import call

Advance = Callable[[str], None]
"""Marks one more step as done, with a few words on where the work stands."""

Listener = Callable[[str, int | None], AbstractContextManager[Advance]]


class Stopped(BaseException):
    """Unwinds a task whose answer is no longer wanted."""


def silent(title: str, steps: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda status: None)


_listener: ContextVar[Listener] = ContextVar("listener", default=silent)
_reasons_to_stop: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("stop", default=())


@contextmanager
def stage(title: str, steps: int | None = None) -> Iterator[Advance]:
    """Announce a piece of work: `with stage("Fitting") as advance: advance("cost 1.2")`."""
    stop_if_asked()
    with _listener.get()(title, steps) as report:

        def advance(status: str) -> None:
            stop_if_asked()
            report(status)

        yield advance


def stop_if_asked() -> None:
    """For long loops that have no step to report."""
    if should_stop():
        raise Stopped


def should_stop() -> bool:
    return any(map(call, _reasons_to_stop.get()))


def listening(listener: Listener) -> AbstractContextManager[None]:
    return holding(_listener, listener)


def stopping_when(asked: Callable[[], bool]) -> AbstractContextManager[None]:
    return holding(_reasons_to_stop, (*_reasons_to_stop.get(), asked))


@contextmanager
def holding[Value](variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
