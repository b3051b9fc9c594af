"""Nash's multigrid for optimisation, on two levels: slow changes of plan are found on blocks."""

from dataclasses import replace

import numpy as np

from invtraffic.control.routing.blocks import Line, Stages, block_starts
from invtraffic.control.routing.search import Point, Search
from invtraffic.control.routing.walls import Walls
from invtraffic.core.arrays import Floats
from invtraffic.core.progress import stop_if_asked

_LEAST_SAVING = 2
# A search on blocks ends when the gap has fallen to this part of itself, or of the tolerance.
_FALL, _MARGIN = 0.05, 0.7
_STEPS_PER_ROUND, _ROUNDS_PER_MEASURE = 5, 4
_FIRST_ROUNDS, _MOST_ROUNDS = 12, 80
# A search this stiff has met a kink, or play that is too quick for its stages.
_TOO_STIFF = 100
_POOR_GAIN = 0.4
# A longer search leaves more for descent to smooth.
_ROUNDS_PER_SMOOTHING, _MOST_SMOOTHING = 6, 4


class Leaps:
    """Leaps that keep their promise may search for longer. Those that gain little come less often.

    Attributes:
        pause: The steps of descent that should come before the next leap.
    """

    def __init__(self, search: Search, stages: Stages, tolerance: float) -> None:
        self._search, self._stages, self._tolerance = search, stages, tolerance
        steps = search.problem.horizon
        self._steps = Line(stages.starts, np.arange(float(steps)), np.ones(steps))
        self._walls = Walls.none(len(stages.starts), len(search.problem.choices.base))
        self._echo: Floats | None = None
        self._rounds, self._cost, self.pause = _FIRST_ROUNDS, search.cost, 0

    @classmethod
    def of(cls, search: Search, tolerance: float) -> "Leaps | None":
        """None if blocks would save little."""
        problem = search.problem
        starts, most = block_starts(problem.horizon), problem.horizon / _LEAST_SAVING
        if len(starts) > most or not len(problem.choices.links):
            return None
        stages = Stages(problem, starts, search.path)
        return cls(search, stages, tolerance) if stages.problem.horizon <= most else None

    def take(self, gap: float) -> None:
        """Correct the slow part of the plan."""
        search, stretch = self._search, self._steps.stretch
        if self.pause:
            self._stages = Stages(search.problem, self._stages.starts, search.path)
        coarse = _CoarseSearch(search, self._stages, self._steps)
        coarse.walls, coarse.echo = self._walls, self._echo
        start, coarse_cost, cost = coarse.point, coarse.cost, search.cost
        rounds = coarse.improve(max(_FALL * gap, _MARGIN * self._tolerance), self._rounds)

        search.walls = Walls(stretch(coarse.walls.normals))
        search.stiffness = min(search.stiffness, coarse.stiffness)
        ends = zip(start, coarse.point, strict=True)
        search.leap(Point(*(stretch(after - before) for before, after in ends)))

        gain = cost - search.cost if coarse.stiffness <= _TOO_STIFF else 0.0
        if gain > 0:
            self._walls, self._echo = coarse.walls, coarse.echo
        promised, by_descent = coarse_cost - coarse.cost, self._cost - cost
        self._adapt(rounds, gain > _POOR_GAIN * promised, gain > by_descent)
        self._cost = search.cost

    def _adapt(self, rounds: int, kept_promise: bool, beat_descent: bool) -> None:
        self._rounds = min(2 * self._rounds, _MOST_ROUNDS) if kept_promise else max(1, rounds // 2)
        smoothing = min(1 + rounds // _ROUNDS_PER_SMOOTHING, _MOST_SMOOTHING)
        self.pause = smoothing if beat_descent else max(smoothing, 2 * self.pause)


class _CoarseSearch(Search):
    """Its cost is tilted to have the real gradient, so a stationary plan gets no correction."""

    sweeps, finds_walls = 2, True

    def __init__(self, fine: Search, stages: Stages, steps: Line) -> None:
        starts, choices, self._line = stages.starts, fine.problem.choices, stages.line
        flows, link_flows = fine.point
        tracking = stages.tracking(fine.path, link_flows)
        self._offset = tracking - self._line.stretch(link_flows[starts])
        nodes = choices._replace(rates=choices.rates[starts], duration=self._line.duration)
        super().__init__(replace(fine.problem, choices=nodes), flows[starts], stages.problem)
        self._random = fine._random
        # Which options are in use changes within a block, so only the residual may be averaged.
        price = fine.balanced_price()
        self.tilt(price[starts] + steps.mean(fine.gradient() - price))

    def improve(self, target: float, most_rounds: int) -> int:
        """Returns the rounds made."""
        for rounds in range(most_rounds):
            gap = self.gap()
            if rounds and (gap <= target or self.stiffness > _TOO_STIFF):
                return rounds
            if rounds % _ROUNDS_PER_MEASURE == 0:
                self.measure(with_echo=rounds > 0 or gap > 1)
            for _ in range(_STEPS_PER_ROUND):
                self.step()
                stop_if_asked()
        return most_rounds

    def _spread(self, link_flows: Floats) -> Floats:
        return self._line.stretch(link_flows) + self._offset

    def _gather(self, played: Floats) -> Floats:
        return self._line.mean(played)
