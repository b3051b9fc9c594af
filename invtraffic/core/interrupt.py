"""Stop work wherever it is, but for the few places that a stop would damage.

A stop that finds its thread in such a place is tried again a moment later.
"""

import ctypes
import signal
import sys
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from threading import Event, Thread, current_thread, get_ident, main_thread
from types import FrameType

from invtraffic.core.progress import Stopped, should_stop, stop_if_asked, stopping_when

_SECONDS_BETWEEN_TRIES = 0.02
_KERNEL_RESULT = "_numba_unpickle"
_DELICATE_FUNCTIONS = {
    "__enter__",  # Locks would stay held, and output redirected.
    "__exit__",
    *("__del__", "remove", "_remove"),  # Python drops what finalizers and weak containers raise.
    "_find_and_load",  # Many libraries cannot be imported a second time.
    "_compile_for_args",  # Numba would lose registrations. It stops between its passes instead.
    _KERNEL_RESULT,  # Numba crashes on any exception while it builds a kernel's result.
    "without_interruption",
}


@contextmanager
def guarding_ctrl_c() -> Iterator[None]:
    """After Ctrl-C the block ends in `KeyboardInterrupt`, even if a library swallows or renames it.

    A user's own handler is left alone.
    """
    usual = signal.default_int_handler
    if not on_main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return
    heard: list[int] = []
    outer, earlier = _delicate_frames(sys._getframe()), sys.exception()
    retries, left = ExitStack(), False

    def unwinding(*kinds: type[BaseException]) -> bool:
        return isinstance(sys.exception(), kinds) and sys.exception() is not earlier

    def interrupt(number: int, frame: FrameType | None) -> None:
        heard.append(number)
        if len(heard) == 1 and not left:
            retries.enter_context(_repeating(interrupt_main))
        if _in_kernel_result(frame):
            # In a loop of kernels, every retry would land here too.
            sys.setprofile(after_kernel)
        elif _delicate_frames(frame) <= outer and not unwinding(KeyboardInterrupt, Stopped):
            raise KeyboardInterrupt

    def after_kernel(frame: FrameType, *_: object) -> None:
        if not _in_kernel_result(frame):
            sys.setprofile(None)
            interrupt(signal.SIGINT, frame)

    try:
        signal.signal(signal.SIGINT, interrupt)
        with stopping_when(lambda: bool(heard)):
            yield
    finally:
        left = True
        retries.close()
        signal.signal(signal.SIGINT, usual)
        if heard and not unwinding(KeyboardInterrupt):
            raise KeyboardInterrupt from None


@contextmanager
def stopping_anywhere() -> Iterator[None]:
    """For long Python code that reports no progress: on any thread, it stops where it is.

    The block must call no kernel or solver. From another thread, one cannot see that the stop
    would land in the Python code that those call back.
    """
    stop_if_asked()
    if on_main_thread():
        with guarding_ctrl_c():
            yield
        return
    thread, outer = get_ident(), _delicate_frames(sys._getframe())

    def stop() -> bool:
        if not (should_stop() and _delicate_frames(sys._current_frames()[thread]) <= outer):
            return False
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread), ctypes.py_object(Stopped)
        )
        return True

    with _repeating(stop):
        yield
    stop_if_asked()


def without_interruption[Value](work: Callable[[], Value]) -> Value:
    """Hold Ctrl-C back until `work` returns. It should end early if `should_stop()`."""
    return work()


def on_main_thread() -> bool:
    return current_thread() is main_thread()


def _in_kernel_result(frame: FrameType | None) -> bool:
    return any(inner.f_code.co_name == _KERNEL_RESULT for inner in _delicate_frames(frame))


def _delicate_frames(frame: FrameType | None) -> set[FrameType]:
    frames = set()
    while frame is not None:
        if frame.f_code.co_name in _DELICATE_FUNCTIONS:
            frames.add(frame)
        frame = frame.f_back
    return frames


@contextmanager
def _repeating(attempt: Callable[[], bool | None]) -> Iterator[None]:
    """Call `attempt` from another thread, until it returns True or the block ends."""
    ended = Event()

    def repeat() -> None:
        while not (ended.wait(_SECONDS_BETWEEN_TRIES) or attempt()):
            pass

    thread = Thread(target=copy_context().run, args=[repeat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
