"""Make Ctrl-C a `KeyboardInterrupt` wherever it lands.

Python drops an interrupt that lands in a finalizer. Numba crashes on one that lands in the Python
code which it runs to build a kernel's result, and an interrupt during a kernel lands just there.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from types import FrameType
from typing import Any

from invtraffic.core.progress import Stopped, stop_if_asked, stopping_when


@contextmanager
def guarding_ctrl_c() -> Iterator[None]:
    """A dropped interrupt is raised at the next report. A user's own handler is left alone."""
    usual = signal.default_int_handler
    if current_thread() is not main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return
    heard: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        heard.append(number)
        _raise_when_safe(frame)
        # Python calls this at each call and return, and removes it once it has raised.
        sys.setprofile(_raise_when_safe)

    try:
        signal.signal(signal.SIGINT, interrupt)
        with stopping_when(lambda: bool(heard)):
            yield
            stop_if_asked()
    except Stopped:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, usual)


def _raise_when_safe(frame: FrameType | None, *_: Any) -> None:
    while frame is not None:
        if frame.f_code.co_name == "_numba_unpickle":
            return
        frame = frame.f_back
    raise KeyboardInterrupt
