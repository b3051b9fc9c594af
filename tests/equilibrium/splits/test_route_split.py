from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from invtraffic import game_from_frames, read_game
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.splits.route_split import RouteSplit
from invtraffic.equilibrium.splits.tied_routes import choice_costs, tied_routes
from tests.builders import braess, grid, grid_frames, link_frame, trips


def solved(game, gap=1e-10, objective="user"):
    engine = Engine(game, game.demand)
    answer = engine.solve(gap=gap, objective=objective)
    return engine, answer, choice_costs(game, answer, objective)


def listed(routes):
    each = (tuple(routes.links[start:end].tolist()) for start, end in pairwise(routes.starts))
    return list(zip(routes.commodity.tolist(), each, strict=True))


def ladder(rungs, **columns):
    """Two equal links between each node and the next: 2 ** rungs tied routes."""
    ends = [(node, node + 1) for node in range(rungs) for _ in range(2)]
    return game_from_frames(link_frame(ends, **columns), trips((0, rungs, 2.0)))


@pytest.mark.parametrize("objective", ["user", "system"])
def test_tied_routes_are_all_the_shortest_simple_paths(objective):
    game = grid(4, pairs=8, volume=200)
    engine, answer, costs = solved(game, objective=objective)
    network, demand = game.network, game.demand
    graph = nx.MultiDiGraph(zip(network.tail, network.head, range(network.link_count), strict=True))
    expected = {
        (commodity, links)
        for commodity, ends in enumerate(zip(demand.origin, demand.destination, strict=True))
        for path in nx.all_simple_edge_paths(graph, *ends)
        if costs[0, list(links := tuple(edge[2] for edge in path))].sum()
        < answer.least_costs[commodity] * (1 + 1e-6)
    }
    assert listed(tied_routes(engine, costs, cap=1000)) == sorted(expected)


def test_unused_routes_tie_too():
    engine, _, costs = solved(braess())
    assert len(engine.routes()[0]) == 1
    assert len(tied_routes(engine, costs, cap=10)) == 3


def test_a_cap_keeps_the_used_routes():
    engine, _, costs = solved(ladder(60))
    used, routes = listed(engine.routes()[0]), listed(tied_routes(engine, costs, cap=5))
    assert set(used) <= set(routes)
    assert 5 <= len(routes) <= 5 + len(used)


def test_exponentially_many_ties_are_never_listed():
    engine, _, costs = solved(ladder(60))
    split = RouteSplit(engine, costs)
    assert split.route_count() == 2.0**60
    # Each rung is an independent coin toss.
    assert split.flows_using(np.eye(120)[0])[0] == pytest.approx([1, 0] + [0.5] * 118, abs=1e-4)


def test_no_split_has_more_entropy():
    game = grid(4, pairs=40, volume=60)
    engine, answer, costs = solved(game)
    routes, flow = RouteSplit(engine, costs).routes()
    every = tied_routes(engine, costs, cap=1000)
    uses = every.incidence(len(answer.flow)).toarray()

    def logit(penalty):
        weight = np.exp(-uses @ penalty)
        total = np.bincount(every.commodity, weight)
        flows = weight * (game.demand.volume / total)[every.commodity]
        return game.demand.volume @ np.log(total) + penalty @ answer.flow, flows

    def dual(penalty):
        value, flows = logit(penalty)
        return value, answer.flow - flows @ uses

    best = minimize(dual, np.zeros(uses.shape[1]), jac=True, method="BFGS", tol=1e-9).x
    ours = dict(zip(listed(routes), flow, strict=True))
    assert len(routes) > len(engine.routes()[0])
    assert [ours.get(route, 0) for route in listed(every)] == pytest.approx(
        logit(best)[1], abs=1e-3
    )


@given(st.integers(0, 10_000), st.sampled_from([0, 0.3, 0.9]), st.sampled_from([1e-10, 1e-3]))
def test_simple_routes_carry_the_demand_and_give_the_link_flows(seed, free_share, gap):
    links, demand, _ = grid_frames(5, seed, pairs=25)
    free = np.tile(np.random.default_rng(seed).random(len(links) // 2) < free_share, 2)
    links.loc[free, "free_flow_time"] = 0.0
    game = game_from_frames(links, demand, through_zones="allow")
    engine, answer, costs = solved(game, gap)
    split = RouteSplit(engine, costs, gap)
    routes, flow = split.routes()
    assert split.converged
    assert flow @ routes.incidence(len(links)) == pytest.approx(answer.flow, abs=1e-4)
    assert np.bincount(routes.commodity, flow) == pytest.approx(game.demand.volume)
    for commodity, route in listed(routes) + listed(tied_routes(engine, costs, 20, gap)):
        nodes = [game.demand.origin[commodity], *game.network.head[list(route)]]
        assert game.network.tail[list(route)].tolist() == nodes[:-1]
        assert nodes[-1] == game.demand.destination[commodity]
        assert len(set(nodes)) == len(nodes)


def test_class_response_matches_finite_differences():
    links, demand, _ = grid_frames(4, pairs=8, volume=120)
    demand = pd.concat([demand.assign(**{"class": "car"}), demand[:5].assign(**{"class": "van"})])
    classes = pd.DataFrame({"class": ["car", "van"], "pce": [1, 2], "distance_weight": [0, 0.4]})
    game = game_from_frames(links, demand, classes=classes)
    engine, direction = Engine(game, game.demand), np.random.default_rng(1).random(len(links))

    def split_at(size):
        tolls = size * direction
        answer = engine.solve(tolls=tolls, gap=1e-13)
        return RouteSplit(engine, choice_costs(game, answer, tolls=tolls))

    expected = (split_at(0.102).class_flows - split_at(0.098).class_flows) / 0.004
    split = split_at(0.1)
    response = split.class_response(engine.sensitivity().flow_response(direction[:, None]))
    assert response[..., 0] == pytest.approx(expected, abs=1e-3 * abs(expected).max())


def test_sioux_falls_has_the_published_770_routes(public_data):
    engine, _, costs = solved(read_game(public_data / "tntp" / "SiouxFalls"))
    assert len(RouteSplit(engine, costs).routes()[0]) == 770
