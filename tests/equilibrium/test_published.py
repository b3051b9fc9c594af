"""The engine against published solutions, and against Ipopt."""

import pytest

from invtraffic import read_game, solve_equilibrium
from invtraffic.core.families import HYPERBOLIC
from invtraffic.core.latency import Term

BECKMANN = {
    "SiouxFalls": 4_231_335.287107,
    "Anaheim": 1_286_032.171096,
    "Barcelona": 1_265_654.922032,
    "Winnipeg": 827_911.494630,
    "Chicago-Sketch": 17_313_018.738748,
    "Berlin-Center": 20_817_213.19861,
}
LOS_ANGELES = {
    ("bpr", "user"): [1993.953, 3087.614, 4889.562],
    ("bpr", "system"): [1952.814, 2991.423, 4716.775],
    ("hyperbolic", "user"): [2574.392, 3775.674, 5503.571],
    ("hyperbolic", "system"): [2544.921, 3718.293, 5383.191],
}


@pytest.mark.parametrize("name", BECKMANN)
def test_beckmann_objectives(public_data, name):
    result = solve_equilibrium(public_data / "tntp" / name)
    assert result.relative_gap <= 1e-10
    assert result.beckmann == pytest.approx(BECKMANN[name], rel=1e-9)


def test_every_trip_is_accounted_for(public_data):
    result = solve_equilibrium(public_data / "tntp" / "Chicago-Sketch", gap=1e-3)
    assert result.intrazonal_trips == pytest.approx(123_414, abs=1)
    assert result.assigned_trips + result.intrazonal_trips == pytest.approx(1_260_907.44)


@pytest.mark.parametrize(("family", "objective"), LOS_ANGELES)
def test_los_angeles_totals(public_data, family, objective):
    game = read_game(public_data / "los_angeles")
    if family == "hyperbolic":
        network = game.network
        links = range(network.link_count)
        term = Term.of(HYPERBOLIC, links, network.free_flow_time, network.capacity, [3.5, 3])
        game = game.with_latency(network.latency.overridden([term]))
    totals = solve_equilibrium(game, objective=objective).periods.total_cost
    assert totals.tolist()[1:] == pytest.approx(LOS_ANGELES[family, objective], abs=1e-3)


@pytest.mark.parametrize("objective", ["user", "system"])
@pytest.mark.parametrize("name", ["SiouxFalls", "Anaheim"])
def test_pyomo_agrees(public_data, name, objective):
    game = read_game(public_data / "tntp" / name)
    engine = solve_equilibrium(game, objective=objective, gap=1e-13)
    ipopt = solve_equilibrium(game, objective=objective, method="pyomo")
    assert ipopt.total_cost == pytest.approx(engine.total_cost, rel=1e-8)
    assert ipopt.links.flow.tolist() == pytest.approx(engine.links.flow.tolist(), abs=0.1)
