"""Checks that share no code with the engine: networkx's Dijkstra, and plain sums."""

import networkx as nx
import numpy as np


def least_costs(game, demand, costs):
    """Each commodity's shortest route's cost, at classes x links `costs`."""
    network, found = game.network, []
    for origin, destination, kind in zip(
        demand.origin, demand.destination, demand.vehicle_class, strict=True
    ):
        graph = nx.MultiDiGraph()
        graph.add_weighted_edges_from(
            (tail, head, cost)
            for tail, head, cost in zip(network.tail, network.head, costs[kind], strict=True)
            if np.isfinite(cost) and (network.through[tail] or tail == origin)
        )
        found.append(nx.dijkstra_path_length(graph, origin, destination))
    return np.array(found)


def assert_equilibrium(game, demand, class_flows, costs, gap=1e-9):
    """The flows carry the demand, and cost no more than its shortest routes."""
    network, volume = game.network, demand.volume * game.pce(demand)
    assert class_flows.min() >= 0
    for kind, flow in enumerate(class_flows):
        own = volume * (demand.vehicle_class == kind)
        arrivals = np.bincount(demand.destination, own, network.node_count)
        departures = np.bincount(demand.origin, own, network.node_count)
        assert np.allclose(
            network.net_inflow(flow), arrivals - departures, atol=1e-9 * volume.sum()
        )
    spent = (class_flows * np.where(class_flows > 0, costs, 0)).sum()
    assert abs(spent - volume @ least_costs(game, demand, costs)) <= gap * spent + 1e-300
