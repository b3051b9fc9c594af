"""What all benchmarks share: public data, clocks, peak memory, and Markdown tables."""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any

import invtraffic
from invtraffic.core.game import Game

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).with_name("invtraffic")
WEIGHTS = {"Chicago-Sketch": {"distance_weight": 0.04, "toll_weight": 0.02}}
_FIGURES = ("Figure", "Measured", "Target")
_open_table: list[str] = []


def data(*parts: str) -> Path:
    return Path(os.environ["INVTRAFFIC_DATA"], *parts).resolve()


def public_game(name: str) -> Game:
    return invtraffic.read_game(data("tntp", name), **WEIGHTS.get(name, {}))


def attempt(verb: Callable[..., Any], source: Any, **options: Any) -> Any:
    """The verb's result, also if it has `problems`."""
    try:
        return verb(source, **options)
    except invtraffic.SolveError as error:
        if error.result is None:
            raise
        return error.result


def row(cells: dict[str, Any]) -> None:
    """Print a table's row, from heading to cell. Other headings than the last start a table."""
    if list(cells) != _open_table:
        _open_table[:] = cells
        print(f"\n| {' | '.join(cells)} |\n|{' --- |' * len(cells)}")
    texts = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells.values())
    print(f"| {' | '.join(texts)} |", flush=True)


def show(what: str, figure: Any, target: str = "") -> None:
    row(dict(zip(_FIGURES, (what, figure, target), strict=True)))


def say(paragraph: str) -> None:
    _open_table.clear()
    print(f"\n{paragraph}", flush=True)


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all."""
    known = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"No part is called {min(unknown)}. Choose from {', '.join(known)}.")
    for name in sys.argv[1:] or known:
        known[name]()


def cpu_seconds() -> float:
    """With those of finished child processes, in which Ipopt solves large models."""
    children = getrusage(RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """The CPU time of one call."""
    start = cpu_seconds()
    work(*arguments, **options)
    return cpu_seconds() - start


def fastest(work: Callable[[], Any], budget: float = 1.0) -> tuple[float, Any]:
    """The least wall time of up to five calls, fewer once `budget` is spent, and the answer."""
    times: list[float] = []
    while len(times) < 5 and (not times or sum(times) < budget):
        start = perf_counter()
        answer = work()
        times.append(perf_counter() - start)
    return min(times), answer


@dataclass(frozen=True)
class Process:
    """A finished process. `seconds` is wall time, and `megabytes` its peak resident memory."""

    seconds: float
    megabytes: float
    status: int
    out: str
    err: str

    @property
    def timed_out(self) -> bool:
        return self.status == -signal.SIGALRM

    def check(self) -> Process:
        if self.status and not self.timed_out:
            last = (self.err.strip() or self.out.strip()).rpartition("\n")[2]
            raise ChildProcessError(f"exit {self.status}: {last}")
        return self


def run(command: Sequence[Any], limit: float = 0, folder: Path = ROOT, **environ: Any) -> Process:
    """Run a command, for at most `limit` seconds if that is not 0."""
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "usage.json")
        watcher = [sys.executable, "-I", "-S", ROOT / "benchmarks/watch.py", report, limit]
        done = subprocess.run(
            [str(word) for word in (*watcher, *command)],
            capture_output=True,
            text=True,
            cwd=folder,
            env=os.environ | {name: str(value) for name, value in environ.items()},
        )
        if done.returncode:
            raise ChildProcessError(done.stderr.strip().rpartition("\n")[2])
        return Process(**json.loads(report.read_text()), out=done.stdout, err=done.stderr)


def apart(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, Process]:
    """Call an importable function in a new process, whose peak memory is then the call's own.

    The answer is None if the function ran into an alarm that it had set.
    """
    with TemporaryDirectory() as scratch:
        call, answer = Path(scratch, "call"), Path(scratch, "answer")
        call.write_bytes(pickle.dumps((work, arguments, options)))
        process = run([sys.executable, "-m", __name__, call, answer]).check()
        return None if process.timed_out else pickle.loads(answer.read_bytes()), process


def duration(time: float) -> str:
    """Three figures and a unit."""
    value, unit = (1000 * time, "ms") if time < 0.9995 else (time, "s")
    return f"{value:.3g} {unit}" if value < 999 else f"{value:,.0f} {unit}"


def ratio(value: float) -> str:
    return f"{value:.1f}x" if value < 100 else f"{value:,.0f}x"


def judged(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


if __name__ == "__main__":
    _work, _arguments, _options = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps(_work(*_arguments, **_options)))
