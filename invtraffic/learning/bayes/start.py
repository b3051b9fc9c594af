"""The first loads: a feasible start that uses every usable link, and a test of a given one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.family import Family
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency, Term
from invtraffic.core.network import Network
from invtraffic.equilibrium.assignment import Objective
from invtraffic.equilibrium.engine import Engine
from invtraffic.learning.bayes.model import Model
from invtraffic.learning.bayes.strategy import OwnRouter, OwnStrategy

EXPLORING_SHARE = 0.1
"""The share of an OD pair's trips that detour at the start, if any of them do."""

_SLACK = 1e-6  # of the demand, for loads that were rounded
_FEASIBILITY_PASSES = 40


def default_start(model: Model, strategy: str | OwnStrategy) -> Floats:
    """Periods x classes x links: feasible loads that use as many links as can be."""
    game, states = model.game, model.states
    if callable(strategy) and not game.demands:
        # All that is known to be feasible is what the strategy gives, and means of that.
        router = OwnRouter(game, strategy)
        certain = sum(router.flows(model.belief(states.certain(s))) for s in range(len(states)))
        return (router.flows(model.belief(states.prior)) + certain / len(states))[None] / 2
    latency = model.belief(states.prior).latency()
    objective: Objective = "system" if strategy == "system" else "user"
    return np.array([_exploring(game, each, latency, objective) for each in game.demands.values()])


def _exploring(game: Game, demand: Demand, latency: Latency, objective: Objective) -> Floats:
    """Classes x links: a few trips detour over each link, and the rest play under `latency`."""
    flows = np.zeros((len(game.classes), game.network.link_count))
    staying, pce = demand.volume.copy(), game.pce(demand)
    for kind, commodity, walks in _detours(game, demand):
        takers = np.bincount(commodity)[commodity]
        volume = EXPLORING_SHARE * demand.volume[commodity] * pce[commodity] / takers
        for walking, links in walks:
            np.add.at(flows[kind], links, volume[walking])
        staying[commodity] *= 1 - EXPLORING_SHARE
    rest = Engine(game, demand).solve(latency, objective=objective, volume=staying, gap=1e-6)
    return flows + rest.class_flows


def _detours(game: Game, demand: Demand) -> Iterator[tuple[int, Indices, list[Any]]]:
    """For each origin, a walk over each link that no earlier origin could reach and leave.

    Gives the class, each walk's commodity, and batches of (walks, a link of each).
    """
    network = game.network
    nodes = network.node_count
    waiting = np.ones(network.link_count, dtype=bool)
    graphs = [_walk_graph(network, vehicles.barred) for vehicles in game.classes]
    for first, end in pairwise(demand.origin_starts().tolist()):
        kind, destinations = demand.vehicle_class[first], demand.destination[first:end]
        forward, backward, departure = graphs[kind]
        before, _ = _tree(forward, departure[demand.origin[first : first + 1]])
        after, goal = _tree(backward, destinations)
        links = np.flatnonzero(waiting & (before[2 * nodes :] >= 0) & (after[2 * nodes :] >= 0))
        if len(links):
            waiting[links] = False
            commodity = first + np.searchsorted(destinations, goal[2 * nodes + links])
            legs = [*_follow(before, links, nodes), *_follow(after, links, nodes)]
            yield kind, commodity, [(np.arange(len(links)), links), *legs]
        if not waiting.any():
            return


def _walk_graph(network: Network, barred: tuple[int, ...]) -> tuple[csr_array, csr_array, Indices]:
    """Vertices are the nodes, a copy of each to leave zones from, and then the links."""
    nodes = network.node_count
    departure = np.arange(nodes) + nodes * ~network.through
    links = np.delete(np.arange(network.link_count), barred)
    time = network.free_flow_time[links]
    weights = np.tile(time + 1e-3 * (time.mean() or 1.0), 2)
    tails = np.concatenate([departure[network.tail[links]], 2 * nodes + links])
    heads = np.concatenate([2 * nodes + links, network.head[links]])
    size = 2 * nodes + network.link_count
    graph = csr_array((weights, (tails, heads)), shape=(size, size))
    return graph, graph.T.tocsr(), departure


def _tree(graph: csr_array, roots: Indices) -> tuple[Indices, Indices]:
    """Each vertex's parent on the way to its nearest root, and that root; negative if none."""
    return dijkstra(graph, indices=roots, min_only=True, return_predecessors=True)[1:]


def _follow(parent: Indices, links: Indices, nodes: int) -> Iterator[tuple[Indices, Indices]]:
    """Walk up a tree from each of `links` at once."""
    walking, at = np.arange(len(links)), 2 * nodes + links
    while len(walking):
        at = parent[parent[at]]
        walking, at = walking[at >= 0], at[at >= 0]
        yield walking, at - 2 * nodes


def require_feasible(game: Game, period: str, flows: Floats) -> None:
    """Refuse class flows that cannot carry the period's demand."""
    demand = game.demands[period]
    for kind, vehicles in enumerate(game.classes):
        own = demand.vehicle_class == kind
        trips = Demand(
            demand.origin[own],
            demand.destination[own],
            np.zeros(own.sum(), dtype=np.int64),
            demand.volume[own] * vehicles.pce,
        )
        alone = replace(vehicles, pce=1.0, toll_weight=0.0, distance_weight=0.0)
        single, flow = replace(game, classes=(alone,)), flows[kind]
        if problem := _imbalance(single, trips, flow) or _shortfall(single, trips, flow):
            scope = f" in period {period}" * bool(period)
            scope += f" for class {vehicles.name}" * bool(vehicles.name)
            raise InputError(
                f"The start loads are infeasible{scope}: {problem}. Give loads that carry the "
                "demand, or leave out --start."
            )


def _imbalance(game: Game, trips: Demand, flow: Floats) -> str:
    network, slack = game.network, _SLACK * trips.volume.sum()
    for link in game.classes[0].barred:
        if flow[link] > 0:
            return f"link {network.link_ids[link]!r} is barred, but has load"
    starting = np.bincount(trips.origin, trips.volume, network.node_count)
    ending = np.bincount(trips.destination, trips.volume, network.node_count)
    leaving = np.bincount(network.tail, flow, network.node_count)
    entering = leaving + network.net_inflow(flow)
    wrong = np.abs(entering + starting - leaving - ending) > slack
    passed = ~network.through & (leaving > starting + slack)
    if not (wrong | passed).any():
        return ""
    node = wrong.argmax() if wrong.any() else passed.argmax()
    cause = "flow is not conserved at" if wrong.any() else "flow passes through the zone at"
    return (
        f"{cause} node {network.node_ids[node]!r}, where {entering[node]:.9g} enters and "
        f"{leaving[node]:.9g} leaves, while {starting[node]:.9g} trips start and "
        f"{ending[node]:.9g} end"
    )


def _overflow_price(flow: Any, floor: Any, room: Any) -> Any:
    return floor + np.maximum(flow - room, 0.0)


_OVERFLOW = Family("overflow", _overflow_price, ())


def _shortfall(game: Game, trips: Demand, flow: Floats) -> str:
    """Balanced loads may still not join each origin to its own destinations.

    If they do, then at any link prices they cost at least what the trips cost on their cheapest
    routes. Prices that disprove this come from routing the trips with least overflow.
    """
    if not len(trips):
        return ""
    slack = _SLACK * trips.volume.sum()
    links, room = np.arange(len(flow)), flow + slack
    prices = Latency((Term.of(_OVERFLOW, links, slack, room, ()),), np.zeros(len(flow)))
    routed = Engine(game, trips).solve(prices, gap=1e-3, max_passes=_FEASIBILITY_PASSES)
    if routed.time @ room >= routed.least_costs @ trips.volume:
        return ""
    link = (routed.flow - flow).argmax()
    return (
        "they balance at every node, but do not take each origin's trips to its own destinations. "
        f"Link {game.network.link_ids[link]!r} is the furthest short, with {flow[link]:.9g}"
    )
