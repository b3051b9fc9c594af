"""Whether threads, Dask and resuming change any answer, and how soon Ctrl-C stops each verb."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

from distributed import Client

import invtraffic
from benchmarks.measure import attempt, judged, public_game, row, run_parts, show
from invtraffic.core.progress import listening
from invtraffic.options.schema import flag
from invtraffic.options.verbs import VERBS
from tests.loopback import Loopback, loopback_cluster

Job = tuple[str, Any, dict[str, Any]]

_open = ExitStack()

SMALL: dict[str, Job] = {
    "solve": ("solve", "city", {"routes": True, "price_of_anarchy": True}),
    "solve-pyomo": ("solve", "city", {"method": "pyomo", "gap": 1e-6}),
    "observe": ("observe", "city", {}),
    "fit": ("fit", "city", {"period": "AM", "starts": 3, "folds": 2}),
    "bootstrap": ("fit", "city", {"period": "AM", "intervals": "bootstrap", "resamples": 150}),
    "pareto": ("pareto", "city", {"period": "AM", "weights": "0.1,0.5"}),
    "sensors": ("sensors", "city", {"number": 3}),
    "hedge": ("hedge", "city", {"horizon": 10, "noise": 0.1}),
    "control": ("control", "city", {"horizon": 3, "sweep": "0.2,0.5", "tolerance": 1e-3}),
    "tolls": ("tolls", "city", {"method": "min-revenue"}),
    "learn": ("learn", "learn-city-tolls", {"steps": 10}),
}


@cache
def scratch() -> Path:
    folder = Path(_open.enter_context(TemporaryDirectory()))
    os.environ["INVTRAFFIC_CACHE"] = str(folder / "cache")
    return folder


@cache
def dask() -> tuple[Loopback, Client]:
    scratch()
    cluster = _open.enter_context(loopback_cluster())
    client = _open.enter_context(Client(cluster.address))
    client.wait_for_workers(2)
    return cluster, client


@cache
def long_jobs() -> dict[str, Job]:
    """Jobs that last well beyond the interrupt. Two periods give two threads work."""
    folder = scratch()

    def twice(name: str) -> Path:
        game = public_game(name)
        heavier = replace(game.demand, volume=1.2 * game.demand.volume)
        invtraffic.write_game(
            replace(game, demands={"a": game.demand, "b": heavier}), folder / name
        )
        return folder / name

    large, medium = twice("Austin"), twice("Anaheim")
    invtraffic.simulate_hedge("city", period="AM", horizon=300, players=50, out=folder / "play")
    return {
        "solve": ("solve", large, {}),
        "solve-pyomo": ("solve", medium, {"method": "pyomo"}),
        "observe": ("observe", large, {}),
        "bootstrap": ("fit", "city", {"intervals": "bootstrap", "resamples": 2000}),
        "pareto": ("pareto", "city", {}),
        "sensors": ("sensors", large, {}),
        "hedge": ("hedge", large, {}),
        "rates": ("rates", folder / "play", {"model": "power"}),
        "control": ("control", large, {}),
        "tolls": ("tolls", large, {"method": "min-revenue"}),
        "learn": ("learn", "learn-city-tolls", {"steps": 5000, "replications": 8}),
    }


def call(job: Job, **more: Any) -> Any:
    verb, source, options = job
    return attempt(getattr(invtraffic, VERBS[verb].function), source, **options, **more)


def command(job: Job, **more: Any) -> list[str]:
    verb, source, options = job
    flags = [f"{flag(name)}={value}" for name, value in (options | more).items()]
    return [sys.executable, "-m", "invtraffic", verb, str(source), *flags]


def compare(result: Any, expected: Any) -> str:
    tables = result.tables()
    unequal = [name for name, table in expected.tables().items() if not table.equals(tables[name])]
    return f"DIFFERS in {unequal}" if unequal else "equal"


def equal(jobs: dict[str, Job] = SMALL) -> None:
    for name, job in jobs.items():
        expected = call(job)
        threads = compare(call(job, threads=2), expected)
        workers = compare(call(job, scheduler=dask()[1]), expected)
        row({"Against one thread": name, "Two threads": threads, "Two workers": workers})


def survive() -> None:
    job, folder, (cluster, client) = SMALL["bootstrap"], scratch(), dask()
    call(job, out=folder / "local")
    expected, on_dask = invtraffic.read_result(folder / "local"), {"scheduler": cluster.address}
    for ending in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(command(job, **on_dask), stderr=subprocess.DEVNULL) as process:
            while not any(folder.glob("cache/unfinished/refit-*/*.pickle")):
                assert process.poll() is None, "the job ended before anything was saved"
                sleep(0.05)
            process.send_signal(ending)
        note = call(job, **on_dask, out=folder / "dask").notes[-1]
        outcome = compare(invtraffic.read_result(folder / "dask"), expected)
        show(f"A bootstrap on Dask, after {ending.name}", f"{outcome}. {note}", "equal")
    with after_reports(50, "Bootstrapping", cluster.workers[0].kill):
        call(job, **on_dask, out=folder / "dask")
    outcome = compare(invtraffic.read_result(folder / "dask"), expected)
    show("A bootstrap on Dask, with a worker killed", outcome, "equal")
    cluster.add_worker()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        start = monotonic()
        try:
            call(job, scheduler=f"127.0.0.1:{closed.getsockname()[1]}")
        except invtraffic.InputError:
            show("Error for an unreachable scheduler", f"{monotonic() - start:.1f} s", "seconds")
    client.wait_for_workers(2)


def after_reports(count: int, title: str, act: Callable[[], None]) -> Any:
    done = iter(range(1, 10**6))

    def advance(status: str) -> None:
        if next(done) == count:
            act()

    return listening(lambda name, _: nullcontext(advance if name == title else len))


def lag_since(start: float) -> str:
    lag = monotonic() - start
    return judged(f"{lag:.2f} s", lag < 2)


def stop_in_python(job: Job, busy: Callable[[], bool], **more: Any) -> str:
    """The time until the call has raised and nothing works on."""
    sent: list[float] = []

    def interrupt() -> None:
        sent.append(monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def start_timer(title: str, steps: int | None) -> Any:
        if timer.ident is None:
            timer.start()
        return nullcontext(len)

    timer = threading.Timer(2.5, interrupt)
    try:
        with listening(start_timer):
            call(job, **more)
    except KeyboardInterrupt:
        while busy():
            sleep(0.02)
        return lag_since(sent[0])
    finally:
        timer.cancel()
    return "**not heard**" if sent else "ended first"


def threads_busy() -> bool:
    return any(thread.name.startswith("invtraffic") for thread in threading.enumerate())


def workers_busy() -> bool:
    return any(dask()[1].run(lambda dask_worker: len(dask_worker.active_threads)).values())


def interrupt_python(jobs: dict[str, Job] | None = None) -> None:
    for name, job in (jobs or long_jobs()).items():
        threads = stop_in_python(job, threads_busy, threads=2)
        workers = stop_in_python(job, workers_busy, scheduler=dask()[1])
        row({"All work stops within 2 s": name, "Two threads": threads, "Two workers": workers})


def interrupt_shell(jobs: dict[str, Job] | None = None) -> None:
    for name, job in (jobs or long_jobs()).items():
        streams: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command(job, threads=2), **streams) as process:
            assert process.stderr is not None
            process.stderr.readline()  # The first line of progress.
            sleep(1.0)
            start = monotonic()
            process.send_signal(signal.SIGINT)
            process.communicate()
        lag = lag_since(start) if process.returncode == 130 else "ended first"
        row({"The command exits within 2 s": name, "Two threads": lag})


if __name__ == "__main__":
    # A shell that starts this in the background has it ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with _open:
        run_parts(equal, survive, interrupt_python, interrupt_shell)
