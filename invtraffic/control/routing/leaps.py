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
# Parts of the promised gain, under which the next search is shorter, and its blocks too.
_POOR_GAIN, _BAD_GAIN = 0.4, 0.2
_SHORTEST = 0.25
# Leaps come less often while they gain under this part of what descent gains between them.
_WORTHWHILE = 0.2
# A longer search leaves more for descent to smooth.
_ROUNDS_PER_SMOOTHING, _MOST_SMOOTHING = 6, 4


class Leaps:
    """Corrections from blocks, which are trusted as far as they keep their promises.

    Attributes:
        pause: The steps of descent that should come before the next leap.
    """

    def __init__(self, search: Search, stages: Stages, tolerance: float) -> None:
        self._search, self._tolerance, self._cost = search, tolerance, search.cost
        self._rounds, self._length, self.pause = _FIRST_ROUNDS, 1.0, 0
        self._use(stages)

    @classmethod
    def of(cls, search: Search, tolerance: float) -> Leaps | None:
        """None if blocks would save little."""
        stages = _saving_stages(search, 1.0)
        return cls(search, stages, tolerance) if stages else None

    def _use(self, stages: Stages) -> None:
        steps, links = self._search.path.flow.shape
        self._stages = stages
        self._steps = Line(stages.starts, np.arange(float(steps)), np.ones(steps))
        self._walls = Walls.none(len(stages.starts), links)
        self._echo: Floats | None = None

    def take(self, gap: float) -> None:
        """Correct the slow part of the plan."""
        search, stretch = self._search, self._steps.stretch
        if self.pause:  # After the first leap, the stages follow the play as it has changed.
            self._stages = Stages(search.problem, self._stages.starts, search.path)
        coarse = _CoarseSearch(search, self._stages, self._steps)
        coarse.walls, coarse.echo = self._walls, self._echo
        start, coarse_cost, cost = coarse.point, coarse.cost, search.cost
        rounds = coarse.improve(max(_FALL * gap, _MARGIN * self._tolerance), self._rounds)

        search.walls = Walls(stretch(coarse.walls.normals))
        search.stiffness = min(search.stiffness, coarse.stiffness)
        ends = zip(start, coarse.point, strict=True)
        search.leap(Point(*(stretch(after - before) for before, after in ends)))

        sound = coarse.stiffness <= _TOO_STIFF
        gain, promised = cost - search.cost if sound else 0.0, coarse_cost - coarse.cost
        if gain > 0:
            self._walls, self._echo = coarse.walls, coarse.echo
        self._pace(rounds, gain > _POOR_GAIN * promised, gain > _WORTHWHILE * (self._cost - cost))
        self._cost = search.cost
        if sound and gain < _BAD_GAIN * promised and self._length > _SHORTEST:
            self._length /= 2
            if stages := _saving_stages(search, self._length):
                self._use(stages)
                self._rounds = rounds

    def _pace(self, rounds: int, kept_promise: bool, worthwhile: bool) -> None:
        self._rounds = min(2 * self._rounds, _MOST_ROUNDS) if kept_promise else max(1, rounds // 2)
        smoothing = min(1 + rounds // _ROUNDS_PER_SMOOTHING, _MOST_SMOOTHING)
        self.pause = smoothing if worthwhile else max(smoothing, 2 * self.pause)


def _saving_stages(search: Search, length: float) -> Stages | None:
    problem = search.problem
    starts, most = block_starts(problem.horizon, length), problem.horizon / _LEAST_SAVING
    if len(starts) > most or not len(problem.choices.links):
        return None
    stages = Stages(problem, starts, search.path)
    return stages if stages.problem.horizon <= most else None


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
