"""Judge link flows from any solver: their costs and their relative gap, computed afresh."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.latency import Latency

Objective = Literal["user", "system"]


@dataclass(frozen=True, eq=False)
class Assignment:
    """Link flows of one period, in passenger-car equivalents, and how good they are.

    Attributes:
        flow: By link.
        class_flows: Classes x links.
        time: Travel time by link.
        least_costs: By commodity, the cost of its shortest route, with tolls; for the system
            optimum, the least marginal cost.
        relative_gap: 1 - (cost of all demand on shortest routes) / (cost of the flows).
        converged: Whether the gap met its target.
        total_cost: Time, weighted length and the weighted toll column, without added tolls.
        latency: The latency that the flows were solved for.
        fixed_cost: The part of the potential that is linear in flow, with added tolls.
    """

    flow: Floats
    class_flows: Floats
    time: Floats
    least_costs: Floats
    relative_gap: float
    converged: bool
    total_cost: float
    latency: Latency
    fixed_cost: float

    @property
    def beckmann(self) -> float:
        """The potential that the equilibrium minimises."""
        return float(self.latency.integral(self.flow).sum()) + self.fixed_cost


def tolls_felt(objective: Objective, tolls: Floats | None) -> Floats | None:
    """Tolls are transfers, so the optimum ignores them."""
    return None if objective == "system" else tolls


def assess(
    fixed: Floats,
    latency: Latency,
    objective: Objective,
    tolls: Floats | None,
    class_flows: Floats,
    volume: Floats,
    least_costs: Callable[[Floats], Floats],
    gap: float,
    time: Floats | None = None,
) -> Assignment:
    """`least_costs` gives each commodity's shortest route's cost, at classes x links costs.

    `fixed` holds the game's fixed costs. `time` is for a caller that has the flows' times at hand.
    """
    flow, tolls = class_flows.sum(axis=0), tolls_felt(objective, tolls)
    time = latency.time(flow) if time is None else time
    tolled = fixed if tolls is None else fixed + tolls
    costs = time + tolled
    if objective == "system":
        costs += latency.externality(flow)
    least, spent = least_costs(costs), paid(class_flows, costs)
    reached = float(1 - (volume * least).sum() / spent) if spent != 0 else 0.0
    return Assignment(
        flow=flow,
        class_flows=class_flows,
        time=time,
        least_costs=least,
        relative_gap=reached,
        # A gap well below zero means that the flows do not carry the demand.
        converged=abs(reached) <= gap,
        total_cost=spent
        if tolls is None and objective == "user"
        else paid(class_flows, time + fixed),
        latency=latency,
        fixed_cost=paid(class_flows, tolled),
    )


def unconverged(solved: Mapping[str, Assignment], gap: float) -> tuple[str, ...]:
    """A sentence for each period whose solve missed the gap."""
    return tuple(
        f"{f'Period {period}' if period else 'The solve'} stopped at a relative gap of "
        f"{assignment.relative_gap:.1e}, short of {gap:g}."
        for period, assignment in solved.items()
        if not assignment.converged
    )


def paid(flows: Floats, costs: Floats) -> float:
    """Flows times costs, where a barred link has no flow and an infinite cost."""
    return float((flows * np.where(flows > 0, costs, 0.0)).sum())
