"""Each verb under its default options, on a small and a large input."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import job_on, save_with_counts
from benchmarks.measure import WEIGHTS, public_game, row, say
from benchmarks.settings import Settings
from invtraffic import read_game
from invtraffic.options.verbs import VERBS

SMALL, LARGE = "city", "Chicago-Sketch"
SMALLER = {"pareto": "Anaheim", "control": "Anaheim", "rates": "Anaheim"}
"""The large input of the verbs that would outlast the limit on the usual one."""


def measure(settings: Settings) -> None:
    say("Wall time and peak memory.")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_with_counts(read_game(SMALL, period="AM"), folder / SMALL)
        for name in () if settings.quick else {LARGE, *SMALLER.values()}:
            save_with_counts(public_game(name), folder / name)
        for verb in VERBS:
            for name in (SMALL,) if settings.quick else (SMALL, SMALLER.get(verb, LARGE)):
                job = job_on(verb, folder / name, **WEIGHTS.get(name, {}))
                # Python goes first, since its warm-up compiles what the command needs.
                python = job.in_python(settings.limit)
                shell = job.in_shell(folder / f"{verb}-{name}", settings.limit)
                row({"Verb": f"`{verb}`", "Input": name, "Command": shell, "Python": python})
