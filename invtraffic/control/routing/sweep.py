"""Plan for every period and share apart, so that each plan can go to another worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from invtraffic.control.routing.outcome import Outcome
from invtraffic.control.routing.planner import Planner
from invtraffic.core.arrays import Floats
from invtraffic.core.executor import Executor
from invtraffic.learning.hedge.setting import Setting
from invtraffic.learning.hedge.simulation import Trajectory
from invtraffic.options.control import ControlOptions

Level = float | None
"""A share of the sweep, or None for a reported share that is not one of them."""

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Sweep:
    """For each period, its setting and the share by pair that the result reports."""

    settings: Sequence[Setting]
    shares: Sequence[Floats]
    options: ControlOptions

    @property
    def levels(self) -> list[float]:
        return sorted(set(self.options.sweep))

    def reported(self, period: int) -> Level:
        return next((level for level in self.levels if (self.shares[period] == level).all()), None)

    def play(
        self, period: int, level: Level, hint: Floats | None = None
    ) -> tuple[Outcome, Trajectory]:
        setting, share = self.settings[period], self.shares[period]
        share = share if level is None else np.full(len(share), level)
        planner = Planner(setting.populations, share, self.options, hint)
        played = planner.play(setting.chance)
        return Outcome.of(setting, planner, played, level == self.reported(period)), played


def plan_sweep(sweep: Sweep, executor: Executor) -> list[dict[Level, Outcome]]:
    """Each period's outcomes."""
    outcomes: list[dict[Level, Outcome]] = [{} for _ in sweep.settings]
    tasks = [
        (period, level)
        for period in range(len(outcomes))
        for level in dict.fromkeys([sweep.reported(period), *sweep.levels])
    ]
    answers = executor.map(_plan, sweep, tasks, "Planning")
    for (period, level), outcome in zip(tasks, answers, strict=True):
        outcomes[period][level] = outcome
    # Only a plan for all the steps, played without chance, is sure to cost what it foresaw.
    if sweep.options.method == "greedy" or sweep.options.lookahead or sweep.settings[0].chance:
        return outcomes
    costs = [[float(own[level].cost.mean()) for level in sweep.levels] for own in outcomes]
    rising = [
        task for task in enumerate(costs) if any(map(_rises, task[1], task[1][1:], strict=False))
    ]
    answers_again = executor.map(_plan_again, sweep, rising, "Planning again") if rising else []
    for (period, _), better in zip(rising, answers_again, strict=True):
        outcomes[period] |= better
    return outcomes


def _plan(sweep: Sweep, task: tuple[int, Level]) -> Outcome:
    return sweep.play(*task)[0]


def _plan_again(sweep: Sweep, task: tuple[int, list[float]]) -> dict[Level, Outcome]:
    """Better plans for the shares that cost more than the one below.

    They start from that share's plan, with the extra traffic split as the learners were, which
    gives the same flows. That plan is made anew, which is cheaper than keeping every share's.
    """
    period, costs = task[0], dict(zip(sweep.levels, task[1], strict=True))
    populations, played = sweep.settings[period].populations, None
    better: dict[Level, Outcome] = {}
    for lower, level in pairwise(sweep.levels):
        if not _rises(costs[lower], costs[level]):
            played = None
            continue
        played = played or sweep.play(period, lower)[1]
        extra = (level - lower) * populations.mass[populations.owner]
        better[level], played = sweep.play(period, level, played.controlled + extra * played.share)
        costs[level] = float(played.cost.mean())
    return better


def _rises(cost: float, next_cost: float) -> bool:
    return next_cost > cost * (1 + _ROUNDING)
