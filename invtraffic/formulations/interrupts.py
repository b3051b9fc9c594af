"""Let Ctrl-C, and a request to stop a task, reach a solver that runs in compiled code."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from invtraffic.core.progress import Stopped, stop_if_asked


def should_stop() -> bool:
    """For a solver's callback. Inside `interruptible`, the reason is raised afterwards."""
    try:
        stop_if_asked()
    except Stopped:
        return True
    return getattr(_thread, "interrupted", False)


_thread = threading.local()


@contextmanager
def interruptible() -> Iterator[None]:
    """Solvers stop on Ctrl-C or when asked, but then return as if the solve had merely failed."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        stop_if_asked()
        return
    raised: list[BaseException] = []

    def remember(number: int, frame: Any) -> None:
        try:
            previous(number, frame)
        except BaseException as interruption:
            raised.append(interruption)
            _thread.interrupted = True

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        _thread.interrupted = False
        if raised:
            raise raised[0] from None
    stop_if_asked()
