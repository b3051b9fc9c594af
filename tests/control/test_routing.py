"""Optimal routing under Hedge: reference values, the gradient, and the three methods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic import (
    InputError,
    SolveError,
    control_model,
    game_from_frames,
    read_game,
    simulate_hedge,
    solve_control,
)
from invtraffic.api.dynamics import read_settings
from invtraffic.control.routing.adjoint import Path, backward, forward, on_links, plan_cost
from invtraffic.control.routing.blocks import Stages, block_starts
from invtraffic.control.routing.choices import Problem
from invtraffic.control.routing.leaps import Leaps
from invtraffic.control.routing.planner import imitation
from invtraffic.control.routing.search import Search
from invtraffic.control.routing.walls import Walls
from invtraffic.formulations import solve_model
from invtraffic.learning.hedge.simulation import CERTAIN, simulate
from invtraffic.options.hedge import HedgeOptions
from tests.builders import grid, grid_frames, parallel_links


def two_classes(seed=0):
    links, demand, nodes = grid_frames(seed=seed)
    demand = pd.concat(
        [demand.assign(**{"class": "car"}), demand.head(3).assign(**{"class": "truck"})]
    )
    classes = pd.DataFrame(
        {
            "class": ["car", "truck"],
            "pce": [1, 2],
            "distance_weight": [0.2, 1],
            "barred_links": ["", "7"],
        }
    )
    return game_from_frames(links, demand, nodes, classes=classes)


@pytest.mark.parametrize(
    ("method", "horizon", "cost"),
    [("greedy", 100, 0.955914), ("greedy", 300, 0.972583), ("adjoint", 100, 0.934475),
     ("adjoint", 300, 0.943450), ("pyomo", 100, 0.934475), ("pyomo", 300, 0.943450)],
)  # fmt: skip
def test_pigou_reference_values(method, horizon, cost):
    result = solve_control("pigou", method=method, horizon=horizon, rate=1, share=0.5)
    assert result.mean_cost == pytest.approx(cost, abs=1e-6)
    yardsticks = result.no_control_cost, result.equilibrium_cost, result.optimum_cost
    assert yardsticks == pytest.approx((1, 1, 0.875))


@pytest.mark.parametrize(
    ("options", "cost"),
    [({}, 527.1084), ({"decay": 0}, 527.8263), ({"decay": 0, "lookahead": 60}, 527.8263)],
)
def test_the_best_plan_on_braess_treats_its_twin_routes_differently(options, cost):
    """The costs are Ipopt's. The best symmetric plans cost 530.0 and 548.2."""
    result = solve_control("braess", share=0.5, horizon=200, **options)
    assert result.mean_cost == pytest.approx(cost, abs=1e-3)


def test_the_iterations_of_both_descents_are_counted():
    with pytest.raises(SolveError) as raised:
        solve_control("braess", rate=1, decay=0, max_iterations=20)
    assert raised.value.result.iterations == 40


@given(st.integers(0, 99), st.sampled_from([0.0, 0.02]))
def test_the_gradient_agrees_with_differences_of_the_full_simulation(seed, epsilon):
    options = HedgeOptions(routes=4, rate=0.3, epsilon=epsilon, tolls={"3": 0.7})
    populations = read_settings(two_classes(seed), options)[0].populations
    random, steps = np.random.default_rng(seed), 6
    share = random.uniform(0.1, 0.9, len(populations.mass))
    problem = Problem.of(populations, share, steps)

    def cost(flows):
        return simulate(populations, steps, CERTAIN, share, lambda row, _: flows[row]).cost.sum()

    def random_flows():
        weights = random.uniform(0.1, 1, (steps, len(populations.routes)))
        return (
            weights * (share * populations.mass / populations.total(weights))[:, populations.owner]
        )

    flows, path = random_flows(), Path.blank(problem.choices)
    assert plan_cost(problem, problem.plan_of(flows), path) == pytest.approx(cost(flows), rel=1e-12)
    gradient = backward(problem, path) @ populations.incidence.T + populations.fixed_cost
    move = 1e-5 * (random_flows() - flows)
    difference = (cost(flows + move) - cost(flows - move)) / 2
    assert np.vdot(gradient, move) == pytest.approx(difference, rel=1e-5, abs=1e-9)


def test_pairs_with_the_same_choice_merge():
    populations = read_settings(grid(pairs=100, volume=10), HedgeOptions())[0].populations
    problem = Problem.of(populations, np.full(100, 0.3), 5)
    assert 0 < len(problem.choices.selfish) < np.count_nonzero(np.diff(populations.starts) > 1)


def test_adjoint_meets_ipopt_with_classes_and_shares_by_pair():
    game = two_classes()
    shares = game.demand_table().head(4).assign(share=[0, 0.3, 0.6, 1])
    options = {"routes": 3, "horizon": 8, "rate": 0.02, "shares": shares, "share": 0.2}
    adjoint, ipopt = (solve_control(game, method=name, **options) for name in ("adjoint", "pyomo"))
    assert adjoint.mean_cost == pytest.approx(ipopt.mean_cost, rel=1e-6)
    assert adjoint.optimum_cost < adjoint.mean_cost < adjoint.greedy_cost
    keys = ["class", "o_zone_id", "d_zone_id"]
    totals = adjoint.route_flows.merge(adjoint.routes).groupby(["step", *keys], as_index=False)
    totals = totals[["selfish", "controlled"]].sum().merge(game.demand_table())
    share = totals.merge(shares[[*keys, "share"]], how="left")["share"].fillna(0.2)
    np.testing.assert_allclose(totals["controlled"], share * totals["volume"])
    np.testing.assert_allclose(totals["selfish"], (1 - share) * totals["volume"])
    assert (adjoint.route_flows["controlled"] >= 0).all()


def test_the_exported_model_solves_to_the_same_cost():
    model = control_model("pigou", horizon=100, rate=1)
    assert solve_model(model).objective == pytest.approx(0.934475, abs=1e-6)
    assert model.controlled[1, "2"].value == pytest.approx(0.5, abs=1e-5)


def test_a_sweep_falls_from_no_control_to_the_optimum():
    result = solve_control(grid(volume=200), sweep=np.linspace(0, 1, 11), share=0.3, horizon=20)
    costs = result.sweep["mean_cost"]
    assert costs.diff().max() <= 1e-12 * costs[0]
    assert costs.iloc[[0, 3, -1]].tolist() == pytest.approx(
        [result.no_control_cost, result.mean_cost, result.optimum_cost]
    )
    np.testing.assert_allclose(result.sweep_steps.groupby("share")["cost"].mean(), costs)


@pytest.mark.parametrize("network", ["highway", "city"])
def test_ten_times_the_steps_take_no_more_passes_over_the_horizon(network, monkeypatch):
    stepped, step_from = [], Search.step_from

    def counted(search, anchor):
        stepped.append(search.problem.horizon)
        step_from(search, anchor)

    monkeypatch.setattr(Search, "step_from", counted)
    game, work = read_game(network), []
    for horizon in (20, 200):
        stepped.clear()
        solve_control(game.in_period(next(iter(game.demands))), horizon=horizon)
        work.append(sum(stepped))
    assert 0 < work[1] <= 12 * work[0]


def by_player(**columns):
    players = two_classes(1).demand_table()[["class", "o_zone_id", "d_zone_id"]]
    return players.assign(**{name: np.resize(own, len(players)) for name, own in columns.items()})


@pytest.mark.parametrize(
    "options",
    [{}, {"tolls": {"3": 5.0, "8": 1.0}}, {"epsilon": 0.02}, {"shares": by_player(share=[0, 1])},
     {"rates": by_player(rate=[0.02, 0, -0.002, 0.01], decay=[0.5, 1, 0.7])}],
    ids=["plain", "tolls", "epsilon", "shares", "rates"],
)  # fmt: skip
def test_leaps_reach_the_cost_of_plain_descent(options, monkeypatch):
    options = {"routes": 3, "horizon": 120, "rate": 0.02, "share": 0.3, **options}
    leaping = solve_control(two_classes(1), **options)
    monkeypatch.setattr(Leaps, "of", lambda *_: None)
    plain = solve_control(two_classes(1), **options)
    assert leaping.mean_cost == pytest.approx(plain.mean_cost, rel=1e-6)
    assert leaping.mean_cost < plain.mean_cost * (1 + 1e-7)
    assert leaping.iterations < plain.iterations


@pytest.mark.parametrize("horizon", [1, 2, 3, 7, 40])
def test_any_horizon_runs_from_no_control_to_the_optimum(horizon):
    result = solve_control(two_classes(), horizon=horizon, rate=0.02, sweep=[0, 0.3, 1])
    none, some, full = result.sweep["mean_cost"]
    assert (none, full) == pytest.approx((result.no_control_cost, result.optimum_cost))
    assert full < some < none


def staged(steps, **options):
    """Learners who keep their pace, with no control: the problem, its play, and its stages."""
    options = HedgeOptions(routes=4, decay=0, **options)
    populations = read_settings(grid(volume=200), options)[0].populations
    problem = Problem.of(populations, np.full(len(populations.mass), 0.3), steps)
    link_flows = on_links(problem.choices, imitation(problem))
    forward(problem, link_flows, path := Path.blank(problem.choices))
    stages = Stages(problem, block_starts(steps), path)
    assert stages.problem.choices.momentum.any()
    return path, stages, stages.tracking(path, link_flows)


@pytest.mark.parametrize("epsilon", [0, 0.02])
def test_the_gradient_on_blocks_agrees_with_differences(epsilon):
    _, stages, flows = staged(200, epsilon=epsilon)
    problem, line, path = stages.problem, stages.line, Path.blank(stages.problem.choices)
    move = np.random.default_rng(0).uniform(1, 2, (len(stages.starts), flows.shape[1]))
    flows += 5
    costs = [forward(problem, flows + size * line.stretch(move), path) for size in (1e-4, -1e-4, 0)]
    slope = line.duration @ np.vecdot(line.mean(backward(problem, path)), move)
    assert slope == pytest.approx((costs[0] - costs[1]) / 2e-4, rel=1e-6)


def test_a_few_stages_follow_many_steps_of_quick_learners():
    real, stages, flows = staged(2000)
    choices = stages.problem.choices
    forward(stages.problem, flows, path := Path.blank(choices))
    assert len(flows) < 250
    assert choices.duration.sum() == pytest.approx(2000)
    np.testing.assert_allclose(path.share[-1], real.share[-1], atol=1e-3)


def test_the_steepest_walls_are_kept():
    walls, ones = Walls.none(2, 3), np.ones((2, 3))
    for normal in np.diag([5, 1, 4, 6, 2, 3]).reshape(6, 2, 3):
        walls = walls.joined(normal, ones)
    np.testing.assert_allclose((walls.normals**2).sum(axis=1), [[25, 0, 16], [36, 0, 9]], atol=1e-9)
    with np.errstate(all="ignore"):
        assert walls.joined(np.inf * ones, ones) is walls


def test_sioux_falls_without_decay_takes_few_passes_over_a_long_horizon(public_data):
    game = read_game(public_data / "tntp" / "SiouxFalls")
    result = solve_control(game, horizon=500, share=0.3, decay=0)
    assert result.mean_cost == pytest.approx(7291803.3, rel=1e-5)
    assert result.iterations < 100  # Plain descent takes about 500.


def test_planning_again_changes_nothing_without_surprises():
    options = {"horizon": 20, "rate": 2}
    again = solve_control("pigou", replan_every=3, **options)
    assert again.plans == 7
    assert again.mean_cost == pytest.approx(solve_control("pigou", **options).mean_cost, rel=1e-7)
    myopic = solve_control("pigou", lookahead=1, **options)
    assert myopic.mean_cost == pytest.approx(
        solve_control("pigou", method="greedy", **options).mean_cost
    )


def test_planning_again_pays_under_noise():
    options = {"noise": 8, "rate": 0.1, "share": 0.3, "horizon": 15, "rates": None}
    once, again = (solve_control("highway", replan_every=every, **options) for every in (None, 1))
    assert again.mean_cost < once.mean_cost


def test_a_plan_goes_on_from_observed_play():
    whole = solve_control("pigou", horizon=30, rate=1)
    rest = solve_control("pigou", horizon=20, rate=1, start=whole.play.query("step <= 10"))
    assert rest.mean_cost == pytest.approx(whole.steps["cost"][10:].mean(), rel=1e-4)


@pytest.mark.parametrize("method", ["adjoint", "greedy", "pyomo"])
def test_nothing_to_decide(method):
    lone = solve_control(parallel_links([2.0]), method=method, horizon=3)
    assert lone.mean_cost == pytest.approx(2.3)
    idle = solve_control(grid(), method=method, horizon=3, share=0)
    assert idle.mean_cost == pytest.approx(simulate_hedge(grid(), horizon=3).mean_cost)


@pytest.mark.parametrize("method", ["adjoint", "greedy", "pyomo"])
def test_an_unfinished_plan_is_no_success(method):
    with pytest.raises(SolveError) as error:
        solve_control(grid(volume=200), method=method, max_iterations=1, horizon=5)
    assert not error.value.result.converged


def test_descent_copes_with_learners_who_overshoot():
    options = {"routes": 4, "share": 0.3, "horizon": 20, "rate": 0.2}
    adjoint = solve_control(grid(volume=200), **options)
    assert adjoint.no_control_cost > 4 * adjoint.mean_cost
    ipopt = solve_control(grid(volume=200), method="pyomo", **options)
    assert adjoint.mean_cost == pytest.approx(ipopt.mean_cost, rel=1e-6)


def test_the_default_rate_lets_play_settle_without_decay():
    game = grid(volume=500)
    played = simulate_hedge(game, decay=0, horizon=200)
    assert played.final_cost == pytest.approx(played.equilibrium_cost, rel=1e-3)
    assert solve_control(game, decay=0, share=0.2).converged


def test_chaos_is_reported_and_short_plans_get_through_it():
    options = {"rate": 8, "decay": 0, "share": 0.2, "horizon": 100}
    with pytest.raises(SolveError, match="--lookahead"):
        solve_control("pigou", **options)
    assert solve_control("pigou", lookahead=3, **options).converged


def test_ipopt_refuses_smoothed_dynamics():
    with pytest.raises(InputError, match="--epsilon 0"):
        solve_control("pigou", method="pyomo", epsilon=0.1)


def test_los_angeles_under_full_control_is_the_optimum(public_data):
    result = solve_control(read_game(public_data / "los_angeles", period=3), share=1, rate=0.05)
    assert result.mean_cost == pytest.approx(2991.423, rel=1e-6)
