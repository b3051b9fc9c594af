"""Press Ctrl-C at a chosen moment of a call or command, and time how soon all work has ended."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from math import inf
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple

import psutil
from distributed import Client

import invtraffic
from benchmarks.measure import judged

TARGET = 2.0
Moment = float | tuple[str, str]
"""Seconds after the start; or one of Python's audit events, and text in its first argument."""

READING: Moment = ("open", ".csv")
SAVING: Moment = ("open", ".invtraffic-")


class Lag(NamedTuple):
    """Seconds from Ctrl-C until the caller knew, and until no thread, worker or child worked."""

    heard: float
    idle: float


def worst(lags: Sequence[Lag | None]) -> str:
    """None stands for work that ended before its moment."""
    if not (met := [lag for lag in lags if lag is not None]):
        return "ended first"
    heard, idle = map(max, zip(*met, strict=True))
    return judged(f"{heard:.1f} / {idle:.1f} s", max(heard, idle) < TARGET)


def stop_call(call: Callable[[], Any], moment: Moment, busy: Callable[[], bool]) -> Lag | None:
    before = _running()
    with _pressing(moment) as pressed:
        try:
            call()
        except KeyboardInterrupt:
            heard = monotonic()
        else:
            return Lag(inf, inf) if pressed else None
    _wait_while(lambda: bool(_running() - before) or busy())
    return Lag(heard - pressed[0], monotonic() - pressed[0])


def stop_command(command: Sequence[str], delay: float, busy: Callable[[], bool]) -> Lag | None:
    """Only the command gets the signal, so it must end its children itself."""
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as process:
        with suppress(subprocess.TimeoutExpired):
            assert process.wait(delay) in (0, 1), command
            return None
        children, start = psutil.Process(process.pid).children(recursive=True), monotonic()
        process.send_signal(signal.SIGINT)
    heard = monotonic()
    _wait_while(lambda: any(map(_is_working, children)) or busy())
    return Lag(heard - start, monotonic() - start)


def stop_first_calls(threads: int, address: str | None) -> tuple[list[Lag | None], bool]:
    """For a new interpreter: stop a solve in its imports and its compiling, then let it end."""

    def solve() -> Any:
        return invtraffic.solve_equilibrium("city", threads=threads, scheduler=client)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Client(address) if address else nullcontext() as client:
        busy = partial(workers_busy, client) if client else bool
        moments = (("import", "numba.core"), 0.5, 1.0, 2.0, 3.0, 4.0)
        return [stop_call(solve, moment, busy) for moment in moments], solve().converged


def workers_busy(client: Client) -> bool:
    """The workers must be on this machine."""
    states = client.run(lambda dask_worker: (bool(dask_worker.active_threads), os.getpid()))
    return any(
        active or any(map(_is_working, psutil.Process(pid).children()))
        for active, pid in states.values()
    )


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@contextmanager
def _pressing(moment: Moment) -> Iterator[list[float]]:
    pressed: list[float] = []

    def press(time: float) -> None:
        pressed.append(time)
        os.kill(os.getpid(), signal.SIGINT)

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        assert isinstance(moment, tuple)
        if not pressed and event == moment[0] and moment[1] in str(arguments[0]):
            press(monotonic())

    if isinstance(moment, tuple):
        _watchers().append(watch)
        end = _watchers().clear
    else:
        # The time that was due, since a library that holds the GIL also delays the timer.
        timer = threading.Timer(moment, press, [monotonic() + moment])
        timer.start()
        end = timer.cancel
    try:
        yield pressed
    finally:
        end()


@cache
def _watchers() -> list[Callable[..., None]]:
    """An audit hook cannot be removed, so one serves all."""
    watchers: list[Callable[..., None]] = []
    sys.addaudithook(lambda *event: watchers and watchers[0](*event))
    return watchers


def _running() -> set[Any]:
    threads = (thread for thread in threading.enumerate() if thread.name.startswith("invtraffic"))
    return {*threads, *filter(_is_working, psutil.Process().children(recursive=True))}


def _is_working(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # Pyomo's lock starts Python's resource tracker, which idles as long as its parent lives.
        tracker = "multiprocessing.resource_tracker" in " ".join(process.cmdline())
        return process.status() != psutil.STATUS_ZOMBIE and not tracker
    return False


def _wait_while(condition: Callable[[], bool]) -> None:
    while condition():
        sleep(0.02)
