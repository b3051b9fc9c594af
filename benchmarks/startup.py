"""What a whole command costs: help, a solve with its reading and writing, and the first compile."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks import peers
from benchmarks.cases import case_named
from benchmarks.check import independent_gap, plain
from benchmarks.measure import COMMAND, data, duration, judged, ratio, run, show
from benchmarks.settings import Settings


def least_seconds(*commands: list[Any], rounds: int) -> list[float]:
    """The commands take turns, so that a change in the machine's load falls on all."""
    times = [[run(command).check().seconds for command in commands] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]


def help_time(rounds: int) -> None:
    numpy, *helps = least_seconds(
        [sys.executable, "-c", "import numpy"],
        [COMMAND, "--help"],
        [COMMAND, "fit", "--help"],
        rounds=rounds,
    )
    show('`python -c "import numpy"`', duration(numpy))
    for words, time in zip(("--help", "fit --help"), helps, strict=True):
        figure = f"{duration(time)} ({ratio(time / numpy)})"
        show(f"`invtraffic {words}`", figure, judged("at most 3x", time <= 3 * numpy))


def whole_solve(name: str, settings: Settings, rounds: int) -> None:
    game = case_named(name)
    with TemporaryDirectory() as scratch:
        command = [COMMAND, "solve", data("tntp", name), "--out", scratch]
        (ours,) = least_seconds(command, rounds=rounds)
        flow = pd.read_csv(Path(scratch, "links.csv"), float_precision="round_trip")["flow"]
    gap = independent_gap(plain(game), flow.to_numpy())
    show(f"`invtraffic solve` on {name}, files included", f"{duration(ours)}, gap {gap:.0e}")
    if settings.tap_b:
        answer = peers.tap_b(settings.tap_b, game, 1e-10, settings.patience(ours, 10))
        whole = peers.Answer(answer.process.seconds, answer.flow)
        met = whole.seconds >= 10 * ours
        show("tap-b's whole command", f"{whole} ({whole.against(ours)})", judged("10x", met))


def first_compile() -> None:
    with TemporaryDirectory() as cache:
        for label in ("First `invtraffic solve braess`, which compiles", "The second"):
            process = run([COMMAND, "solve", "braess"], NUMBA_CACHE_DIR=cache).check()
            show(label, duration(process.seconds))


def measure(settings: Settings) -> None:
    run([COMMAND, "solve", "braess"]).check()
    help_time(rounds=2 if settings.quick else 7)
    if settings.quick:
        whole_solve("Barcelona", settings, rounds=1)
    else:
        whole_solve("Berlin-Center", settings, rounds=3)
        first_compile()
