"""One run of a verb on a folder, timed in a new process through Python or the command line."""

import signal
import sys
from dataclasses import dataclass, field, replace
from math import isnan, nan
from pathlib import Path
from time import perf_counter
from typing import Any

import invtraffic
from benchmarks.fit import TRUTH, with_curves
from benchmarks.measure import COMMAND, apart, attempt, duration, run
from data.make_city import make_city
from invtraffic.core.families import BPR
from invtraffic.core.game import Game
from invtraffic.options.schema import flag
from invtraffic.options.verbs import VERBS

OPTIONS: dict[str, dict[str, Any]] = {
    **{verb: {} for verb in VERBS},
    "learn": {"grid": "alpha=0.2:1:5,beta=2:4:5", "truth": "alpha={},beta={}".format(*TRUTH)},
}


@dataclass(frozen=True)
class Cost:
    """`fault` says why the run does not count as an answer."""

    seconds: float
    megabytes: float
    fault: str = ""

    def __str__(self) -> str:
        if isnan(self.seconds):
            return f"**{self.fault}**"
        figures = f"{duration(self.seconds)}, {self.megabytes:,.0f} MB"
        return f"{figures} (**{self.fault}**)" if self.fault else figures


@dataclass(frozen=True)
class Job:
    verb: str
    source: Path
    more: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        return OPTIONS[self.verb] | self.more

    def call(self) -> Any:
        return attempt(getattr(invtraffic, VERBS[self.verb].function), self.source, **self.options)

    def in_shell(self, out: Path, limit: float) -> Cost:
        flags = [word for name, value in self.options.items() for word in (flag(name), value)]
        process = run([COMMAND, self.verb, self.source, *flags, "--out", out], limit)
        fault = f"exit {process.status}" if process.status else ""
        if fault:
            print(self, process.err, file=sys.stderr)
        return Cost(process.seconds, process.megabytes, "stopped" if process.timed_out else fault)

    def in_python(self, limit: float) -> Cost:
        """The time of the call alone, once a tiny one has loaded the code."""
        tiny = self.source.with_name("tiny")
        if not tiny.exists():
            save_with_counts(morning_city(6, 6), tiny)
        warm_up = job_on(self.verb, tiny)
        try:
            found, process = apart(_timed_call, self, warm_up, limit)
        except ChildProcessError as error:
            print(self, error, file=sys.stderr)
            return Cost(nan, nan, "failed")
        seconds, fault = found or (limit, "stopped")
        return Cost(seconds, process.megabytes, fault)


def _timed_call(job: Job, warm_up: Job, limit: float) -> tuple[float, str]:
    warm_up.call()
    signal.setitimer(signal.ITIMER_REAL, limit)
    start = perf_counter()
    result = job.call()
    signal.alarm(0)
    return perf_counter() - start, "not trusted" if result.problems else ""


def morning_city(side: int, zones: int) -> Game:
    city = make_city(side, zones)
    demand = city["demand"].query("period == 'AM'").drop(columns="period")
    return invtraffic.game_from_frames(city["link"], demand, city["node"])


def save_with_counts(game: Game, folder: Path) -> None:
    """Write the game, with noisy counts on 30% of its links under another curve."""
    truth = with_curves(replace(game, counts=None), BPR, TRUTH)
    counts = invtraffic.simulate_counts(truth).count
    invtraffic.write_game(invtraffic.read_game(game, counts=counts), folder)


def job_on(verb: str, folder: Path, **more: Any) -> Job:
    """`rates` reads no network, so it gets the play that `hedge` gives under `more`."""
    if verb != "rates":
        return Job(verb, folder, more)
    play = folder.with_name(f"{folder.name}-play{more.get('horizon', '')}.csv")
    if not play.exists():
        invtraffic.simulate_hedge(folder, **more).play.to_csv(play, index=False)
    return Job(verb, play)
