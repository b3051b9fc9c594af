"""Run other solvers on a game, each in a process of its own and within a time limit."""

import os
import re
import signal
import sys
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from benchmarks.check import Plain, plain
from benchmarks.measure import ROOT, Process, apart, duration, fastest, ratio, run
from invtraffic import read_game, write_game
from invtraffic.core.arrays import Floats
from invtraffic.core.game import Game


@dataclass(frozen=True)
class Answer:
    """If the solver was stopped, `flow` is None and `seconds` is how long it had run."""

    seconds: float
    flow: Floats | None
    process: Process | None = None

    def __str__(self) -> str:
        return "over " * (self.flow is None) + duration(self.seconds)

    def against(self, ours: float) -> str:
        return "at least " * (self.flow is None) + ratio(self.seconds / ours)


_finished_tap_b: dict[tuple[Game, float], Answer] = {}


def tap_b(binary: Path, game: Game, gap: float, limit: float) -> Answer:
    """Timed by its own log: initialisation and iterations, without reading or gap checks."""
    if (game, gap) in _finished_tap_b:
        return _finished_tap_b[game, gap]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_game(game, folder / "case", "tntp")
        tags = {
            "NETWORK FILE": next(folder.glob("case/*_net.tntp")).name,
            "TRIPS FILE": next(folder.glob("case/*_trips.tntp")).name,
            "FILE PATH": "case/",
            "CONVERGENCE GAP": gap,
            "MAX RUN TIME": limit,
        }
        (folder / "run.txt").write_text("".join(f"<{k}> {v}\n" for k, v in tags.items()))
        answers = []
        fastest(lambda: answers.append(_run_tap_b(binary, folder, gap)))
    best = min(answers, key=lambda answer: answer.seconds)
    if best.flow is not None:
        _finished_tap_b[game, gap] = best
    return best


def _run_tap_b(binary: Path, folder: Path, gap: float) -> Answer:
    process = run([binary, "run.txt"], folder=folder).check()
    (start,) = re.findall(r"Initialization done in (\S+) s", process.out)
    reached, time = re.findall(r"Iteration \d+: gap (\S+),.*time (\S+),", process.out)[-1]
    flow = np.array(re.findall(r"\) (\S+)", (folder / "flows.txt").read_text()), dtype=float)
    return Answer(float(start) + float(time), flow if float(reached) <= gap else None, process)


def aequilibrae(python: Path, game: Game, gap: float, limit: float) -> Answer:
    found, process = ask_aequilibrae(python, "solve", game, gap=gap, limit=limit)
    return Answer(found["seconds"], found.get("flow"), process)


def ask_aequilibrae(python: Path, task: str, game: Game, **more: Any) -> tuple[Any, Process]:
    with TemporaryDirectory() as scratch:
        given, found = Path(scratch, "given.npz"), Path(scratch, "found.npz")
        np.savez(given, **plain(game)._asdict(), **more)
        command = [python, "-P", ROOT / "benchmarks/with_aequilibrae.py", task, given, found]
        process = run(command, folder=Path(scratch), AEQ_SHOW_PROGRESS="FALSE").check()
        with np.load(found) as arrays:
            return {name: value[()] for name, value in arrays.items()}, process


def prototype(path: Path, game: Game, gap: float, limit: float) -> Answer:
    found, process = apart(_run_prototype, path, plain(game), gap, limit)
    return Answer(*(found or (limit, None)), process)


def _run_prototype(path: Path, case: Plain, gap: float, limit: float) -> tuple[float, Floats]:
    warm_up = _prototype_input(plain(read_game("city", period="AM")))
    # Its own folder may be read-only.
    os.environ["NUMBA_CACHE_DIR"] = str(user_cache_path("invtraffic-benchmarks"))
    sys.dont_write_bytecode = True
    spec = spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.Solver(warm_up).solve()
    given = _prototype_input(case)
    signal.setitimer(signal.ITIMER_REAL, limit)
    found = fastest(lambda: module.Solver(given).solve(gap, max_iter=10**6))
    signal.alarm(0)
    return found


def _prototype_input(case: Plain) -> dict[str, Any]:
    """It takes the nodes below `first` for those that routes may not pass."""
    number = np.argsort(np.argsort(case.through, kind="stable"))
    nodes = {"tail": case.tail, "head": case.head, "o": case.origin, "d": case.destination}
    return {
        **{name: number[values] for name, values in nodes.items()},
        **{"n": len(number), "first": int((~case.through).sum()), "q": case.volume.copy()},
        **{"fft": case.time, "cap": case.capacity, "fixed": case.fixed},
        **{"b": case.alpha, "power": case.beta},
    }
