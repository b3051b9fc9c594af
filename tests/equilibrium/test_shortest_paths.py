from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from invtraffic import InputError
from invtraffic.equilibrium import graph
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from tests import reference
from tests.builders import grid, pigou


@given(st.integers(0, 10**6))
def test_routes_and_loads_agree_with_dijkstra(seed):
    random = np.random.default_rng(seed)
    game = grid(6, seed, pairs=25)
    # Closed nodes that are never neighbours, even diagonally, cut nobody off.
    through = ~np.isin(np.arange(36), random.choice([7, 10, 25, 28], 3))
    game = replace(game, network=replace(game.network, through=through))
    cost = random.choice([0, 0, 0.1, 0.2, 0.3, 1], game.network.link_count)
    paths = ShortestPaths(game, game.demand)
    expected = reference.least_costs(game, game.demand, cost[None])
    incidence = paths.routes(cost).incidence(len(cost))
    assert paths.least_costs(cost) == pytest.approx(expected)
    assert incidence @ cost == pytest.approx(expected)
    assert paths.all_or_nothing(cost)[0] == pytest.approx(game.demand.volume @ incidence)


def test_distances_to_every_node():
    game = grid(9)
    network, origins = game.network, np.arange(0, 81, 4)
    matrix = csr_array((network.free_flow_time, (network.tail, network.head)))
    found = ShortestPaths(game, game.demand).distances(network.free_flow_time, origins)
    assert found == pytest.approx(dijkstra(matrix, indices=origins))


def test_closed_links_that_strand_trips_are_named():
    game = pigou()
    with pytest.raises(InputError, match="from zone 's' to zone 't'"):
        ShortestPaths(game, game.demand).all_or_nothing(np.full(2, np.inf))


def test_a_network_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "_ELIMINATION_WORK_LIMIT", 100.0)
    with pytest.raises(InputError, match="too densely"):
        graph.build_graph(grid(8).network)
