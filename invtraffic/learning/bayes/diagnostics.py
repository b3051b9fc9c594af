"""What the theory says of a run: divergences, fixed points, and whether learning was complete."""

from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.equilibrium.assignment import assess
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.learning.bayes.dynamics import Play
from invtraffic.learning.bayes.model import Experiment, Model
from invtraffic.learning.bayes.strategy import Router, settled_router, sought_objective

INDISTINGUISHABLE = 1e-12
"""A divergence up to this is rounding: it would take 10^12 steps to matter."""


class Reference:
    """What players who knew the truth would do.

    Attributes:
        flows: Periods x classes x links, under the experiment's strategy.
        tolls: Periods x links: the marginal tolls if the strategy sets any, or else zero.
        costs: The total cost of those flows, and with demand of the equilibrium and the optimum.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, model = experiment, experiment.model
        game, certain = model.game, model.belief(model.states.certain(experiment.truth))
        self.latency, self._fixed = certain.latency(), game.finite_fixed_costs()
        equilibria = [Router(game, period, "user") for period in game.demands]
        optima = [Router(game, period, "system") for period in game.demands]
        routers = {"equilibrium_cost": equilibria, "optimum_cost": optima} if equilibria else {}
        self.costs = {
            name: sum(self.cost(router.flows(certain)) for router in each)
            for name, each in routers.items()
        }
        self.worst_gap = max((router.worst_gap for router in equilibria + optima), default=0.0)
        sought = optima if sought_objective(experiment.strategy) == "system" else equilibria
        if callable(experiment.strategy):
            self.flows = settled_router(game, "", experiment.strategy).flows(certain)[None]
        else:
            self.flows = np.array([router.flows(certain) for router in sought])
        self.tolls = self.latency.externality(self.flows.sum(axis=1)) * experiment.tolled
        self.costs["reference_cost"] = sum(map(self.cost, self.flows))

    def cost(self, class_flows: Floats) -> float:
        """The true total cost of one period's flows, without added tolls."""
        flow = class_flows.sum(axis=0)
        return float(flow @ self.latency.time(flow)) + self.fixed_cost(class_flows)

    def fixed_cost(self, class_flows: Floats) -> float:
        return float(np.vdot(class_flows, self._fixed))

    def gap(self, flows: list[Floats]) -> float:
        """How far each period's flows are from what the strategy seeks, at worst.

        It is the relative gap under the true latencies; for a user's own strategy, the relative
        distance from its flows under full information.
        """
        game, strategy = self._experiment.model.game, self._experiment.strategy
        if callable(strategy):
            return distance(np.array(flows), self.flows)
        objective, gaps = sought_objective(strategy), []
        for demand, own in zip(game.demands.values(), flows, strict=True):
            paths = ShortestPaths(game, demand)
            trips = (paths.volume, paths.least_costs)
            gaps.append(
                assess(
                    game.fixed_costs(), self.latency, objective, None, own, *trips, 0.0
                ).relative_gap
            )
        return max(gaps, key=abs)


def distance(values: Floats, reference: Floats) -> float:
    """The L1 distance, as a share of the reference's size."""
    return float(np.abs(values - reference).sum() / (reference.sum() or values.sum() or 1.0))


@dataclass(frozen=True, eq=False)
class Verdict:
    """The last step of one run.

    Attributes:
        complete_learning: Whether the belief calls for the flows of full information.
        excess_cost: The true cost of the flows that it calls for, less that of those.
        worst_gap: The largest relative gap of any solve in the run.
    """

    complete_learning: bool
    excess_cost: float
    worst_gap: float


def judge(experiment: Experiment, reference: Reference, play: Play) -> Verdict:
    settled = [each.settled.flows(play.belief) for each in play.traffic]
    tolerance = max(experiment.tolerance, 2 * experiment.model.gap)
    return Verdict(
        complete_learning=abs(reference.gap(settled)) <= tolerance,
        excess_cost=sum(map(reference.cost, settled)) - reference.costs["reference_cost"],
        worst_gap=max(each.worst_gap for each in play.traffic),
    )


def observed_divergence(play: Play, truth: int) -> Floats:
    """By state, on the used links: Definition 2."""
    return np.sum([each.law.divergence(truth) for each in play.traffic], axis=0)


def full_divergence(model: Model, flows: Floats, truth: int) -> Floats:
    """By state, on all links, at periods x links flows: Definition 5."""
    links = np.arange(flows.shape[1])
    laws = (model.noise.law(model.states.forecast(flow, links)) for flow in flows)
    return np.sum([law.divergence(truth) for law in laws], axis=0)


def strategy_residual(play: Play) -> float:
    """How far the flows, and any tolls, are from those that the belief calls for: (3b)."""
    belief, residuals = play.belief, []
    for each in play.traffic:
        residuals.append(distance(each.flow, each.target(belief).sum(axis=0)))
        if each.optimum:
            residuals.append(distance(each.toll, each.optimum.marginal_tolls(belief)))
    return max(residuals)
