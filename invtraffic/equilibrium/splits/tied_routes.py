"""List the routes that tie for shortest at a solution."""

from collections.abc import Sequence

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.game import Game
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.assignment import Assignment, Objective
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.splits.bush_flows import count_routes, numbered_routes
from invtraffic.equilibrium.splits.bushes import Bushes, grow_bushes
from invtraffic.equilibrium.splits.path_ranks import path_ranks


def choice_costs(
    game: Game, solved: Assignment, objective: Objective = "user", tolls: Floats | None = None
) -> Floats:
    """Classes x links: the costs at which a solution's routes are shortest."""
    costs = solved.time + game.fixed_costs()
    if objective == "system":
        return costs + solved.latency.externality(solved.flow)
    return costs if tolls is None else costs + tolls


def tied_routes(engine: Engine, costs: Floats, cap: int, gap: float = 1e-10) -> RouteSet:
    """The routes that tie for shortest at `costs`, the `choice_costs` of the engine's last solve.

    A commodity with more than `cap` gets that many, evenly spaced in a canonical order. The routes
    that the engine used are always added, so the set can carry its solution.
    """
    used, _ = engine.routes()
    every_link = np.ones(costs.shape[1], dtype=bool)
    chunks, _ = grow_bushes(engine.game, engine.demand, costs, gap, used, every_link)
    listed = [list_routes(bushes, np.ones(len(bushes.link)), cap)[0] for bushes in chunks]
    return union([used, *listed])


def union(sets: Sequence[RouteSet]) -> RouteSet:
    """The distinct routes of several sets, in a canonical order."""
    commodity = np.concatenate([routes.commodity for routes in sets], dtype=np.int64)
    links = np.concatenate([routes.links for routes in sets], dtype=np.int32)
    lengths = np.concatenate([np.diff(routes.starts) for routes in sets])
    joined = RouteSet(commodity, np.append(0, np.cumsum(lengths)), links)
    keys = commodity * len(joined) + path_ranks(joined.starts, links)
    return joined.select(np.unique(keys, return_index=True)[1])


def list_routes(bushes: Bushes, share: Floats, cap: int) -> tuple[RouteSet, Indices, Floats]:
    """Up to `cap` routes to each end, with each route's end and its share of that end's flow."""
    count = count_routes(bushes, share)
    ties = count[bushes.end]
    taken = np.minimum(ties, cap).astype(np.int64)
    end = np.repeat(np.arange(len(taken)), taken)
    place = np.arange(len(end)) - (np.cumsum(taken) - taken)[end]
    numbers = np.floor(place * (ties / taken)[end])
    starts, links, part = numbered_routes(bushes, share, count, bushes.end[end], numbers)
    return RouteSet(bushes.commodity[end], starts, links), end, part
