"""Minimise the gap of known flows over theta, by cutting planes.

A period's gap is the most that any other feasible flow y would save: max (x - y)'cost(x, theta).
So each all-or-nothing loading y gives a lower bound, which is linear in theta if the family is.
Other families are linearised, within a trust region on their nonlinear parameters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats
from invtraffic.core.game import Game
from invtraffic.core.progress import stage
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.estimation.objective.parameters import Parameterisation
from invtraffic.formulations.array_lp import ArrayProgram

UNIT = 1e-4
"""Gaps are held in this share of the flows' free-flow cost, well above HiGHS's tolerances."""

_MAX_ROUNDS = 500
_NIL = 1e-8
_SLOPE_MARGIN = 2e-7


@dataclass(frozen=True, eq=False)
class Ridge:
    """The penalty Σ weight (theta - centre)², in `UNIT`s."""

    weight: Floats
    centre: Floats

    def __call__(self, theta: Floats) -> float:
        return float(self.weight @ (theta - self.centre) ** 2)


class Gaps:
    """The gaps of some periods' flows, and the cuts that evaluating them has given so far.

    Attributes:
        unit: The cost that stands for 1 in every gap.
        slopes: If given, theta must keep `slopes @ theta` above zero.
    """

    def __init__(
        self,
        game: Game,
        parameters: Parameterisation,
        flows: Mapping[str, Floats],
        slopes: csr_array | None = None,
    ) -> None:
        self.parameters, self.slopes = parameters, slopes
        self.flows = np.array(list(flows.values()))
        self._paths = [ShortestPaths(game, game.demands[period]) for period in flows]
        self._fixed = game.fixed_costs()
        self._paid = game.finite_fixed_costs()
        free_flow_cost = self.total_costs(parameters.base.time(np.zeros(self.flows.shape[2]))).sum()
        self.unit = UNIT * (free_flow_cost or self.total_costs(self.times(parameters.start)).sum())
        self._cuts: list[list[Floats]] = [[] for _ in flows]

    def times(self, theta: Floats) -> Floats:
        """Periods x links."""
        return self.parameters.latency(theta).time(self.flows.sum(axis=1))

    def total_costs(self, times: Floats) -> Floats:
        return (self.flows * (times[..., None, :] + self._paid)).sum(axis=(1, 2))

    def at(self, theta: Floats, periods: Sequence[int]) -> Floats:
        """The true gaps, which are negative where counted flows are not quite feasible."""
        times, gaps = self.times(theta), []
        for period in periods:
            time = np.maximum(times[period], 0.0)
            saved = self.flows[period] - self._paths[period].all_or_nothing(time + self._fixed)
            cut = np.append(saved.sum(axis=0), (saved * self._paid).sum()) / self.unit
            self._cuts[period].append(cut)
            gaps.append(cut[:-1] @ times[period] + cut[-1])
        return np.array(gaps)

    def cuts(self, period: int, first: int) -> Floats:
        """From the `first` on: a row of weights on the links' times, and then a constant."""
        return np.array(self._cuts[period][first:]).reshape(-1, self.flows.shape[2] + 1)


class Master:
    """The cuts around a centre, as a linear program in theta, the gaps and the penalty's terms."""

    def __init__(self, gaps: Gaps, periods: Sequence[int], centre: Floats, radius: float) -> None:
        self._gaps, self._periods, self._centre = gaps, periods, centre
        parameters, size = gaps.parameters, len(centre)
        reach = np.where(parameters.linear, np.inf, radius * np.maximum(np.abs(centre), 1e-3))
        self._lower = np.maximum(parameters.lower, centre - reach)
        self._upper = np.minimum(parameters.upper, centre + reach)
        extra = len(periods) + size
        self._program = ArrayProgram(
            np.append(self._lower, np.zeros(extra)), np.append(self._upper, np.full(extra, np.inf))
        )
        self._times = gaps.times(centre)
        self._gradients = [
            parameters.time_gradient(centre, flow) for flow in gaps.flows.sum(axis=1)
        ]
        self._rows = [np.empty((0, size + 1)) for _ in periods]

    def gap(self, theta: Floats) -> float:
        """The sum of the gaps by all the cuts so far."""
        self._take_new_cuts()
        return sum(float((rows @ np.append(theta, 1.0)).max(initial=0.0)) for rows in self._rows)

    def require(self, on_theta: Floats, on_gaps: float, least: float) -> None:
        self._program.require(self._joined(on_theta, on_gaps, 0.0)[None], np.array([least]))

    def minimum(self, on_theta: Floats, on_gaps: float, ridge: Ridge | None = None) -> Floats:
        """The theta that minimises a linear function, plus the penalty."""
        self._take_new_cuts()
        size, slopes = len(self._centre), self._gaps.slopes
        for _ in range(_MAX_ROUNDS):
            point = self._program.minimum(self._joined(on_theta, on_gaps, 1.0))
            theta = np.clip(point[:size], self._lower, self._upper)
            falls = slopes is not None and (slopes @ theta).min() < 0.9 * _SLOPE_MARGIN
            if slopes is not None and falls:
                self.require(slopes[[(slopes @ theta).argmin()]].toarray()[0], 0.0, _SLOPE_MARGIN)
            if ridge is not None and ridge(theta) > point[-size:].sum() * (1 + 1e-8) + _NIL:
                self._add_tangents(ridge, theta)
            elif not falls:
                break
        return theta

    def _joined(self, on_theta: Floats, on_gaps: float, on_penalty: float) -> Floats:
        rest = np.repeat([on_gaps, on_penalty], [len(self._periods), len(on_theta)])
        return np.append(on_theta, rest)

    def _take_new_cuts(self) -> None:
        size = len(self._centre)
        for position, period in enumerate(self._periods):
            cuts = self._gaps.cuts(period, len(self._rows[position]))
            if len(cuts):
                slope = cuts[:, :-1] @ self._gradients[period]
                constant = cuts @ np.append(self._times[period], 1.0) - slope @ self._centre
                self._rows[position] = np.vstack([self._rows[position], np.c_[slope, constant]])
                matrix = np.zeros((len(cuts), 2 * size + len(self._periods)))
                matrix[:, :size], matrix[:, size + position] = -slope, 1.0
                self._program.require(matrix, constant)

    def _add_tangents(self, ridge: Ridge, theta: Floats) -> None:
        size = len(theta)
        # A tangent far out is steep enough to spoil the program's scaling, and no more use.
        limit = np.sqrt(1e6 / np.maximum(ridge.weight, 1e-300))
        offset = np.clip(theta - ridge.centre, -limit, limit)
        slope = 2 * ridge.weight * offset
        matrix = np.hstack([-np.diag(slope), np.zeros((size, len(self._periods))), np.eye(size)])
        self._program.require(matrix, -slope * (ridge.centre + offset / 2))


def least_gap(
    gaps: Gaps, periods: Sequence[int], start: Floats, ridge: Ridge | None = None
) -> tuple[Floats, bool]:
    """The theta of least gap plus penalty, and whether the lower bound met it."""
    penalty = ridge or (lambda theta: 0.0)
    is_linear = bool(gaps.parameters.linear.all())

    def objective(theta: Floats) -> float:
        return float(np.maximum(gaps.at(theta, periods), 0.0).sum()) + penalty(theta)

    best, least, radius = start, objective(start), 0.5
    master = Master(gaps, periods, best, radius)
    with stage("Cutting planes") as advance:
        for _ in range(_MAX_ROUNDS):
            trial = master.minimum(np.zeros(len(best)), 1.0, ridge)
            promised = least - master.gap(trial) - penalty(trial)
            if promised <= _NIL + 1e-7 * least:
                return best, True
            value = objective(trial)
            advance(f"relative gap {UNIT * min(value, least):.1e}")
            if value < least:
                best, least = trial, value
            elif least - master.gap(trial) - penalty(trial) > promised / 2:
                radius /= 4  # The new cuts do not explain the miss, so the linearisation does.
            else:
                continue
            if not is_linear:
                master = Master(gaps, periods, best, radius)
    return best, False
