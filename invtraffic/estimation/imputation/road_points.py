"""Points of a road network's weighted sum: flows on routes and loops, judged on all links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.estimation.imputation.choices import Choices, RouteFlows
from invtraffic.estimation.imputation.pricing import Pricing
from invtraffic.estimation.imputation.sweep import Goal, Imputed
from invtraffic.estimation.objective.losses import phi
from invtraffic.estimation.objective.problem import Problem

TOLERANCE = 3e-3
"""A weight has converged when no route could lower its objective by this share of `worth`."""

_LEAST_GAP = 1e-8


@dataclass(frozen=True, eq=False)
class RoadState:
    """Arrays are periods x (classes · links).

    Attributes:
        routed: Each period's routes.
        loops: The flow that circles, and is on no route.
        flows: Of routes and loops together.
        costs: Finite, also where a class is barred.
        prices: What one more unit of flow adds to the objective, in units of cost.
        odds: The ratio w_obs / w_eq for which the routes were grown.
    """

    routed: Sequence[RouteFlows]
    loops: Floats
    flows: Floats
    costs: Floats
    prices: Floats
    odds: float = 0.0


class Roads:
    """What stays the same along a curve."""

    def __init__(self, problem: Problem, sd: Floats) -> None:
        self.problem, self.sd, self.game = problem, sd, problem.game
        self.pricing = [Pricing(self.game, demand) for demand in self.game.demands.values()]
        self._fixed = self.game.fixed_costs()

    def choices(self, routed: Sequence[RouteFlows]) -> list[Choices]:
        pairs = zip(self.game.demands.values(), routed, strict=True)
        return [Choices(self.game, demand, routes) for demand, routes in pairs]

    def costs(self, theta: Floats, flows: Floats) -> Floats:
        totals = flows.reshape(len(flows), *self._fixed.shape).sum(axis=1)
        times = self.problem.parameters.latency(theta).time(totals)
        return np.nan_to_num(times[:, None] + self._fixed, posinf=0.0).reshape(flows.shape)

    def least_cost(self, costs: Floats) -> float:
        """What all periods' demand pays on its shortest routes."""
        by_class = np.where(np.isfinite(self._fixed), costs.reshape(-1, *self._fixed.shape), np.inf)
        pairs = zip((pricing.paths for pricing in self.pricing), by_class, strict=True)
        return float(sum(paths.volume @ paths.least_costs(own) for paths, own in pairs))

    def residuals(self, theta: Floats, flows: Floats) -> Floats:
        data, by_class = self.problem.data, flows.reshape(-1, *self._fixed.shape)
        return (data.modelled(self.problem.parameters, theta, by_class) - data.observed) / self.sd

    def on_routes(self, theta: Floats, routed: Sequence[RouteFlows]) -> Imputed:
        """The point of flows without loops, such as an equilibrium's."""
        flows = np.array([c.offset + c.loading @ c.flow for c in self.choices(routed)])
        costs = self.costs(theta, flows)
        return self.assessed(theta, RoadState(routed, 0 * flows, flows, costs, costs))

    def assessed(self, theta: Floats, state: RoadState) -> Imputed:
        total = float((state.costs * state.flows).sum())
        r_eq = max(total - self.least_cost(state.costs), 0.0)
        losses = phi(self.residuals(theta, state.flows), self.problem.data.loss)
        return Imputed(theta, r_eq, losses, total, state)


def in_cost_units(goal: Goal, point: Imputed) -> float:
    """The objective, scaled so that r_eq has a weight of 1."""
    return goal.score(point) * goal.eq_scale / (1 - goal.inner_weight)


def worth(goal: Goal, point: Imputed) -> float:
    """The part of the objective, in units of cost, that tolerances refer to; 0 if it is nil."""
    whole = in_cost_units(goal, point)
    if whole <= _LEAST_GAP * point.size:
        return 0.0
    # Near w_obs = 1, the part of r_obs that no flow can remove would hide r_eq.
    visible = min(whole, max(point.r_eq, 0.1 * whole, 0.1 * goal.eq_scale))
    return max(visible, _LEAST_GAP * point.size / TOLERANCE)
