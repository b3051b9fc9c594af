"""Check link flows with SciPy's Dijkstra and a BPR formula, and nothing of the engine."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.game import Game

_ORIGINS_AT_ONCE = 64


class Plain(NamedTuple):
    """One period and class as arrays. Cost is `fixed + time (1 + alpha (x / capacity)^beta)`."""

    through: Flags
    tail: Indices
    head: Indices
    time: Floats
    capacity: Floats
    alpha: Floats
    beta: Floats
    fixed: Floats
    origin: Indices
    destination: Indices
    volume: Floats


def plain(game: Game) -> Plain:
    """Links of constant cost get alpha 0 and beta 1, which every peer accepts."""
    network, demand = game.network, game.demand
    columns = np.full((network.link_count, 4), np.nan)
    for term in network.latency.terms:
        if term.family.name != "bpr":
            raise ValueError(f"The check knows only BPR, not {term.family.name}.")
        columns[term.links] = np.c_[term.free_flow_time, term.capacity, term.parameters]
    time, capacity, alpha, beta = columns.T.copy()
    constant = (alpha == 0) | (beta == 0) | (time == 0)
    time[constant] *= 1 + alpha[constant]
    alpha[constant], beta[constant] = 0, 1
    (fixed,) = game.fixed_costs()
    graph = network.through, network.tail, network.head
    trips = demand.origin, demand.destination, demand.volume
    return Plain(*graph, time, capacity, alpha, beta, fixed, *trips)


def shortest_cost(case: Plain, cost: Floats) -> float:
    """The cost of all demand on shortest routes."""
    nodes = len(case.through)
    # A node that routes may not pass gets a twin, from which its links leave.
    leaving = np.arange(nodes) + nodes * ~case.through
    by_cost = np.argsort(cost)
    ends = np.array([leaving[case.tail], case.head])[:, by_cost]
    (tail, head), cheapest = np.unique(ends, axis=1, return_index=True)
    graph = csr_array((cost[by_cost][cheapest], (tail, head)), shape=(2 * nodes, 2 * nodes))
    origins, rank = np.unique(case.origin, return_inverse=True)
    total = 0.0
    for first in range(0, len(origins), _ORIGINS_AT_ONCE):
        distance = dijkstra(graph, indices=leaving[origins[first : first + _ORIGINS_AT_ONCE]])
        own = (rank >= first) & (rank < first + _ORIGINS_AT_ONCE)
        total += case.volume[own] @ distance[rank[own] - first, case.destination[own]]
    return total


def independent_gap(case: Plain, flow: Floats) -> float:
    """The size of the relative gap, or the share of demand that the flows lose, if that is more."""
    ratio = np.maximum(flow, 0) / case.capacity
    cost = case.fixed + case.time * (1 + case.alpha * ratio**case.beta)
    gap = 1 - shortest_cost(case, cost) / (flow @ cost)
    nodes = np.r_[case.head, case.tail, case.origin, case.destination]
    surplus = np.bincount(nodes, np.r_[flow, -flow, case.volume, -case.volume])
    return float(np.max([abs(gap), np.abs(surplus).max() / case.volume.sum()]))
