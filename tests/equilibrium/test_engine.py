from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from invtraffic import Family, InputError, Parameter, game_from_frames
from invtraffic.core.demand import VehicleClass
from invtraffic.core.families import AFFINE, BPR
from invtraffic.core.latency import Latency, Term
from invtraffic.equilibrium import crew
from invtraffic.equilibrium.engine import Engine
from tests.builders import braess, grid, grid_frames, link_frame, parallel_links, pigou, trips
from tests.reference import assert_equilibrium


def solve(game, **options):
    return Engine(game, game.demand).solve(**options)


def awkward_game(seed):
    """A ring with chords: zero costs, loops, parallel links, zero powers and mixed families."""
    random = np.random.default_rng(seed)
    nodes = int(random.integers(2, 14))
    ends = [(node, (node + 1) % nodes) for node in range(nodes)]
    ends += [tuple(random.choice(nodes, 2, False)) for _ in range(random.integers(1, 4 * nodes))]
    count = len(ends)
    family = random.choice(["bpr", "bpr", "affine", "hyperbolic", "conical"], count)
    links = link_frame(
        ends,
        random.choice([0, 0, 1, 1, 2, 3.3], count),
        random.choice([1, 5, 20], count),
        vdf=family,
        vdf_alpha=np.where(family == "conical", 4, random.choice([0, 0.15, 1, 3], count)),
        vdf_beta=np.select(
            [family == "bpr", family == "hyperbolic"],
            [random.choice([0, 0.5, 1, 2.7, 4, 9], count), 3],
            np.nan,
        ),
    )
    pairs = {tuple(random.choice(nodes, 2, False)) for _ in range(random.integers(1, 30))}
    demand = trips(*((*pair, random.uniform(0.1, 6)) for pair in pairs))
    return game_from_frames(links, demand, through_zones="allow")


@pytest.mark.parametrize(
    ("game", "objective", "flows", "total"),
    [
        (pigou, "user", [0, 1], 1),
        (pigou, "system", [0.5, 0.5], 0.75),
        (braess, "user", [1, 0, 0, 1, 1], 2),
        (braess, "system", [0.5, 0.5, 0.5, 0.5, 0], 1.5),
    ],
)
def test_closed_forms(game, objective, flows, total):
    answer = solve(game(), objective=objective, gap=1e-13)
    assert answer.converged
    assert answer.flow == pytest.approx(flows, abs=1e-6)
    assert answer.total_cost == pytest.approx(total, abs=1e-6)


@settings(max_examples=60)
@example(111, "user")  # an empty link of power 0.5, whose slope is infinite
@example(187, "system")  # two cycles that share a link far steeper than the rest
@example(1145, "user")  # all trips are free, so rounding dust would be the whole cost
@example(1114, "user")  # a link that is almost flat
@example(1113, "user")  # a light commodity holds all of the gap
@given(st.integers(0, 10**6), st.sampled_from(["user", "system"]))
def test_awkward_networks_reach_an_equilibrium(seed, objective):
    game = awkward_game(seed)
    answer, latency = solve(game, objective=objective), game.network.latency
    assert answer.converged
    costs = latency.time(answer.flow) + (objective == "system") * latency.externality(answer.flow)
    assert_equilibrium(game, game.demand, answer.class_flows, costs[None])


def test_marginal_tolls_give_the_optimum_and_are_no_cost():
    game = grid(6, pairs=20)
    optimum = solve(game, objective="system", gap=1e-13)
    tolled = solve(game, tolls=game.network.latency.externality(optimum.flow), gap=1e-13)
    assert tolled.flow == pytest.approx(optimum.flow, abs=1e-3)
    assert tolled.total_cost == pytest.approx(optimum.total_cost, rel=1e-9)
    assert optimum.total_cost < solve(game).total_cost


def test_a_warm_start_ends_where_a_cold_one_does():
    game, steeper = grid(6, pairs=20), grid(6, pairs=20, vdf_alpha=0.9, vdf_beta=2.5)
    engine = Engine(game, game.demand)
    volume = game.demand.volume * np.resize([0, 2, 0.5], 20)
    for options in [
        {},
        {"latency": steeper.network.latency},
        {"volume": volume},
        {"objective": "system"},
        {"tolls": np.resize([0, 0.3, 0.1], game.network.link_count)},
        {},
    ]:
        warm, cold = engine.solve(gap=1e-13, **options), solve(game, gap=1e-13, **options)
        assert warm.converged
        assert warm.flow == pytest.approx(cold.flow, abs=1e-2)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_running_totals_follow_the_routes_through_many_solves(seed):
    game, random = awkward_game(seed), np.random.default_rng(seed)
    engine, latency = Engine(game, game.demand), game.network.latency
    for _ in range(8):
        background = random.uniform(0, 3, latency.size)
        running = engine.solve(replace(latency, background=background), gap=1e-8, afresh=False)
        routes, flow = engine.routes()
        loads = np.repeat(flow, np.diff(routes.starts))
        assert running.converged
        assert running.flow == pytest.approx(
            np.bincount(routes.links, loads, latency.size), abs=1e-9
        )
        assert running.time == pytest.approx(running.latency.time(running.flow), rel=1e-9)


def test_routes_are_paths_that_add_up_to_the_flows():
    game = grid(6, pairs=20)
    engine, network = Engine(game, game.demand), game.network
    answer = engine.solve()
    routes, flow = engine.routes()
    assert flow @ routes.incidence(network.link_count) == pytest.approx(answer.flow)
    assert np.bincount(routes.commodity, flow) == pytest.approx(game.demand.volume)
    for commodity, links in zip(
        routes.commodity, np.split(routes.links, routes.starts[1:-1]), strict=True
    ):
        stops = [game.demand.origin[commodity], *network.head[links]]
        assert stops == [*network.tail[links], game.demand.destination[commodity]]


def test_no_route_passes_through_a_closed_node():
    links = link_frame([("a", "zone"), ("zone", "b"), ("a", "b")], [1, 1, 9], 1e9)
    nodes = pd.DataFrame({"node_id": ["a", "b", "zone"], "through": [1, 1, 0]})
    game = game_from_frames(links, trips(("a", "b", 5), ("zone", "b", 2), ("a", "zone", 1)), nodes)
    assert solve(game).flow == pytest.approx([1, 2, 5])


def test_classes_weigh_costs_their_own_way():
    game = grid(5, pairs=12)
    demand = replace(game.demand, vehicle_class=np.repeat([0, 1], 6))
    trucks = VehicleClass("truck", pce=2.5, distance_weight=3.0, barred=(3, 11, 50))
    game = replace(game, demands={"": demand}, classes=(VehicleClass("car"), trucks))
    answer = solve(game)
    assert not answer.class_flows[1, [3, 11, 50]].any()
    assert_equilibrium(game, demand, answer.class_flows, answer.time + game.fixed_costs())


def test_weighted_terms_and_background_flow():
    # Link 1 costs (1 + x) / 2 + (1 + x²) / 2, and link 2 costs 1 + (x + 1) with its background.
    terms = (
        Term.of(AFFINE, [0, 1], 1, 1, [1], weight=[0.5, 1]),
        Term.of(BPR, [0], 1, 1, [1, 2], weight=0.5),
    )
    game = parallel_links([1, 1], volume=4).with_latency(Latency(terms, np.array([0.0, 1.0])))
    assert solve(game).flow == pytest.approx([2, 2])


def test_a_family_of_ones_own():
    family = Family("exp", lambda x, t0, c, k: t0 * np.exp(k * x / c), [Parameter("k")])
    latency = Latency((Term.of(family, [0, 1], [1, np.e], 1, [1]),), np.zeros(2))
    assert solve(parallel_links([1, 1], volume=3), latency=latency).flow == pytest.approx([2, 1])


def test_link_numbering_decides_no_tie():
    links, demand, nodes = grid_frames(5, pairs=12)
    links = links.assign(free_flow_time=1.0, vdf_alpha=np.resize([0, 0, 0.15], len(links)))
    order = np.random.default_rng(1).permutation(len(links))
    renumbered = links.iloc[order].assign(link_id=links.link_id.to_numpy())
    flow = solve(game_from_frames(links, demand, nodes)).flow
    assert solve(game_from_frames(renumbered, demand[::-1], nodes)).flow == pytest.approx(
        flow[order]
    )


def test_threads_change_no_digit(monkeypatch):
    monkeypatch.setattr(crew, "_LEAST_WORK", 1)
    monkeypatch.setattr(crew, "_MOST_WORK", 700)
    game = grid(8, pairs=300, volume=5)
    one, three = (Engine(game, game.demand, threads).solve() for threads in (1, 3))
    assert np.array_equal(one.flow, three.flow)


def test_a_solve_cut_short_is_not_converged():
    answer = solve(grid(8, pairs=60), max_passes=1)
    assert not answer.converged
    assert answer.relative_gap > 1e-6


def test_a_negative_cost_is_refused_and_the_engine_lives_on():
    game = pigou()
    engine = Engine(game, game.demand)
    with pytest.raises(InputError, match="Link '1' costs -1"):
        engine.solve(tolls=np.array([-2.0, 0.0]))
    assert engine.solve().flow == pytest.approx([0, 1])


def test_only_intrazonal_trips():
    game = game_from_frames(link_frame([(1, 2)]), trips((1, 1, 5), (1, 2, 0)))
    answer = solve(game)
    assert answer.converged
    assert answer.flow.tolist() == [0]


@pytest.mark.parametrize("seed", range(8))
def test_a_commodity_without_volume_keeps_a_route_for_when_it_has_some(seed):
    game, random = grid(7, seed, pairs=100, volume=40), np.random.default_rng(seed)
    engine = Engine(game, game.demand)
    for _ in range(10):
        volume = game.demand.volume * random.choice([0, 1e-9, 1], 100)
        assert engine.solve(volume=volume, gap=1e-2).converged
        routes, flow = engine.routes()
        assert np.bincount(routes.commodity, flow, 100) == pytest.approx(volume, rel=1e-9, abs=0)
