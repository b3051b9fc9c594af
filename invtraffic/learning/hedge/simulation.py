"""Play Hedge forward, route by route. Every reported cost comes from here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.core.progress import stage
from invtraffic.learning.hedge.populations import Populations
from invtraffic.learning.hedge.update import shares_of

Policy = Callable[[int, Floats], Floats]
"""From the number of steps played and the learners' weights, the authority's flow by route."""


@dataclass(frozen=True)
class Chance:
    """What is random in play: noise on the perceived losses, and players who draw their routes."""

    noise: float = 0.0
    players: int | None = None
    seed: tuple[int, ...] = (0,)

    def __bool__(self) -> bool:
        return bool(self.noise or self.players)


CERTAIN = Chance()


@dataclass(frozen=True, eq=False)
class Trajectory:
    """What happened, with a row for each step. Flows are in passenger cars.

    Attributes:
        share: By route, the learners' mixed strategies.
        drawn: By route, the shares that they really took.
        controlled: By route, the authority's flow.
        route_cost: By route, with tolls.
        loss: By route, the cost as the learners perceived it.
        flow: By link.
        cost: The total, without added tolls.
    """

    share: Floats
    drawn: Floats
    controlled: Floats
    route_cost: Floats
    loss: Floats
    flow: Floats
    cost: Floats


def simulate(
    populations: Populations,
    horizon: int,
    chance: Chance = CERTAIN,
    controlled_share: Floats | float = 0.0,
    policy: Policy | None = None,
) -> Trajectory:
    """Play `horizon` steps. `policy` routes `controlled_share` of each population."""
    latency, incidence = populations.game.network.latency, populations.incidence
    loading, fixed = incidence.T, populations.fixed_cost
    charged = fixed + incidence @ populations.tolls
    selfish = ((1 - controlled_share) * populations.mass)[populations.owner]
    rates = populations.schedules.at(populations.step, horizon)
    kind = populations.schedules.kind[populations.owner]
    random = np.random.default_rng(chance.seed)
    weight = populations.weight.copy()
    played = _blank(populations, horizon, chance)
    with stage("Simulating", horizon) as advance:
        for row in range(horizon):
            played.share[row] = shares_of(weight, populations.starts, populations.epsilon)
            if chance.players:
                played.drawn[row] = _draw(populations, played.share[row], chance.players, random)
            if policy is not None:
                played.controlled[row] = policy(row, weight)
            flows = selfish * played.drawn[row] + played.controlled[row]
            played.flow[row] = flow = loading @ flows
            time = latency.time(flow)
            played.cost[row] = flow @ time + flows @ fixed
            played.route_cost[row] = incidence @ time + charged
            if chance.noise:
                played.loss[row] = random.normal(played.route_cost[row], chance.noise)
            weight -= rates[row][kind] * played.loss[row]
            advance("")
    if not np.isfinite(played.cost).all():
        step = populations.step + np.isfinite(played.cost).argmin()
        raise InputError(f"The costs overflow at step {step}. Check the rates and the latencies.")
    return played


def _blank(populations: Populations, horizon: int, chance: Chance) -> Trajectory:
    shape = (horizon, len(populations.routes))
    share, route_cost = np.empty(shape), np.empty(shape)
    return Trajectory(
        share=share,
        drawn=np.empty(shape) if chance.players else share,
        controlled=np.zeros(shape),
        route_cost=route_cost,
        loss=np.empty(shape) if chance.noise else route_cost,
        flow=np.empty((horizon, populations.game.network.link_count)),
        cost=np.empty(horizon),
    )


def _draw(
    populations: Populations, share: Floats, players: int, random: np.random.Generator
) -> Floats:
    """The share of each population's players who draw each route."""
    starts, drawn = populations.starts, np.empty(len(share))
    sizes = np.diff(starts)
    for size in np.unique(sizes):
        routes = starts[:-1][sizes == size, None] + np.arange(size)
        drawn[routes] = random.multinomial(players, np.minimum(share[routes], 1.0)) / players
    return drawn
