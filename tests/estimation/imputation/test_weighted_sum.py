from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from invtraffic import (
    InputError,
    SolveError,
    fit_latency,
    game_from_frames,
    read_game,
    read_result,
    road_problem,
    simulate_counts,
    solve_equilibrium,
    trace_pareto,
    write_game,
)
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.estimation.imputation import restricted_program, route_generation
from invtraffic.formulations import solve_model, weighted_sum_model
from tests.builders import grid, grid_frames

TRUTH = {"vdf_alpha": 0.6, "vdf_beta": 2.5}
SHAPE = {"pairs": 12}
QUICK = {"folds": 0, "starts": 1}


@cache
def noisy_game(noise=0.05, **options):
    counts = simulate_counts(grid(**SHAPE, **TRUTH), share=0.6, noise=noise, **options).count
    return read_game(grid(**SHAPE), counts=counts.assign(sd=5.0) if not options else counts)


@cache
def curve():
    return trace_pareto(noisy_game(), refine=1, starts=1)


def scores(result, weight):
    table = result.pareto
    return (1 - weight) * table["r_eq"] / result.eq_scale + weight * table[
        "r_obs"
    ] / result.obs_scale


def test_the_curve_has_both_ends_and_no_point_is_beaten():
    table = curve().pareto
    assert {0, 0.001, 0.01, 0.1, 0.9, 0.99, 0.999, 1} < set(table["w_obs"])
    assert table["converged"].all()
    assert table["relative_gap"].iloc[0] < 1e-9
    assert table["r_obs"].iloc[-1] < table["r_obs"].iloc[0] / 2
    for row, weight in enumerate(table["w_obs"]):
        assert scores(curve(), weight)[row] <= scores(curve(), weight).min() + 1e-7
    assert curve().recommended_w_obs in set(curve().validation["w_obs"])
    assert set(curve().curves["w_obs"]) == set(table["w_obs"])


def test_the_next_verb_gets_the_recommended_curves(cli, tmp_path):
    write_game(noisy_game(), tmp_path / "game")
    shown = cli("pareto", tmp_path / "game", "--weights", "0.1", "--out", tmp_path / "curve").out
    chosen = read_result(tmp_path / "curve").pareto.iloc[1]
    assert f"alpha {chosen['alpha']:.4g}, beta {chosen['beta']:.4g}" in shown
    expected = grid(**SHAPE, vdf_alpha=chosen["alpha"], vdf_beta=chosen["beta"])
    cost = solve_equilibrium(tmp_path / "curve").total_cost
    assert cost == approx(solve_equilibrium(expected).total_cost, rel=1e-8)


def test_both_residuals_follow_from_the_links_table():
    game, result = noisy_game(), curve()
    paths, counts = ShortestPaths(game, game.demand), game.counts.table
    balance = game.network.net_inflow(solve_equilibrium(game).links["flow"].to_numpy())
    for point, (_, links) in zip(
        result.pareto.itertuples(), result.links.groupby("w_obs"), strict=True
    ):
        flow, cost = links["flow"].to_numpy(), links["cost"].to_numpy()
        assert game.network.net_inflow(flow) == approx(balance, abs=1e-5)
        assert flow @ cost - paths.volume @ paths.least_costs(cost) == approx(point.r_eq, abs=1e-6)
        errors = links.set_index("link_id")["flow"][counts["link_id"]] - counts["volume"].to_numpy()
        assert ((errors / 5) ** 2).sum() == approx(point.r_obs, abs=1e-6)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize("ipopt_links", [0, 500])
def test_growing_routes_matches_the_whole_model(loss, ipopt_links, monkeypatch):
    monkeypatch.setattr(route_generation, "_IPOPT_LINKS", ipopt_links)
    result = trace_pareto(noisy_game(), weights=[0.7], loss=loss, **QUICK)
    problem = road_problem(noisy_game(), loss=loss, starts=1)
    whole = solve_model(weighted_sum_model(problem, 0.7, result.eq_scale, result.obs_scale))
    assert scores(result, 0.7)[1] == approx(whole.objective, rel=0.005)


def test_the_end_of_a_large_network_has_the_least_r_obs(monkeypatch):
    least = curve().pareto["r_obs"].iloc[-1]
    monkeypatch.setattr(route_generation, "_IPOPT_LINKS", 0)
    end = trace_pareto(noisy_game(), weights=0.9, **QUICK).pareto.iloc[-1]
    assert end["r_obs"] == approx(least, rel=0.003, abs=1e-3)


def test_the_bound_and_the_limit_hold_on_flows_that_are_no_equilibrium():
    truth = grid(**SHAPE, **TRUTH)
    user, system = (solve_equilibrium(truth, objective=o).links for o in ("user", "system"))
    counts = user[["link_id"]].assign(volume=(user["flow"] + system["flow"]) / 2, sd=1.0)
    options = {"counts": counts, "family": "polynomial", "degree": 3}
    least = fit_latency(truth, method="inverse-vi", ridge=0, **options).r_eq
    result = trace_pareto(truth, **options, **QUICK)
    inner = result.pareto[1:-1]
    bound = least / result.eq_scale * (1 / inner["w_obs"] - 1)
    assert (inner["r_obs"] / result.obs_scale <= bound).all()
    assert (inner["r_eq"] <= least * 1.001).all()
    assert inner["r_eq"].iloc[-1] == approx(least, rel=0.01)


def test_exact_counts_give_zero_residuals_everywhere():
    table = trace_pareto(noisy_game(0.0)).pareto
    assert table[["r_eq", "r_obs"]].to_numpy().max() < 1e-5
    assert table["beta"].to_numpy() == approx(2.5, rel=1e-4)


def test_a_fit_is_a_point_of_the_curve():
    result = fit_latency(noisy_game(), method="weighted-sum", weight=0.1, starts=1)
    point = curve().pareto.set_index("w_obs").loc[0.1]
    assert result.theta == approx(point[["alpha", "beta"]].to_numpy(float), rel=0.02)
    chosen = fit_latency(noisy_game(), method="weighted-sum", starts=1)
    assert chosen.w_obs == curve().recommended_w_obs


def test_travel_times_enter_the_residual_and_other_loads_only_through_them():
    counts = noisy_game(0.02, travel_times=True).counts.table[["link_id", "volume", "travel_time"]]
    mixed = trace_pareto(
        noisy_game(), counts=counts.assign(equilibrium=counts.index % 2), weights=0.5, **QUICK
    )
    assert mixed.pareto["r_obs"].is_monotonic_decreasing
    assert mixed.pareto["r_obs"].iloc[-1] < mixed.pareto["r_obs"].iloc[0]
    learned = trace_pareto(noisy_game(), counts=counts.assign(equilibrium=0))
    assert learned.pareto["relative_gap"].max() < 1e-9
    assert learned.pareto["beta"].to_numpy() == approx(2.5, rel=0.1)


def test_classes_closed_nodes_and_groups():
    links, demand, nodes = grid_frames(pairs=8, volume=50.0, **TRUTH)
    classes = pd.DataFrame({"class": ["car", "hgv"], "pce": [1, 2], "barred_links": ["", "5"]})
    demand = pd.concat(demand.assign(**{"class": name}) for name in classes["class"])
    game = game_from_frames(
        links, demand, nodes.assign(through=1 * (nodes.index != 5)), classes=classes
    )
    options = {"by": "facility_type", "fix": "beta", "starts": 1}
    options["counts"] = simulate_counts(game, share=0.8, noise=0.05).count
    result = trace_pareto(game, weights=0.5, folds=0, **options)
    whole = weighted_sum_model(
        road_problem(game, **options), 0.5, result.eq_scale, result.obs_scale
    )
    assert scores(result, 0.5)[1] == approx(solve_model(whole).objective, rel=0.005)
    assert (result.links.query("link_id == '5'")["flow_hgv"].abs() < 1e-9).all()
    assert "local:alpha" in result.pareto


def test_the_order_of_rows_changes_nothing():
    frames = [frame.sample(frac=1, random_state=1) for frame in grid_frames(**SHAPE)]
    counts = noisy_game().counts.table[["link_id", "volume", "sd"]][::-1]
    shuffled = trace_pareto(game_from_frames(*frames, counts), refine=1, starts=1)
    assert np.array_equal(shuffled.links["flow"], curve().links["flow"])


def test_a_failed_weight_stays_in_the_table(monkeypatch):
    monkeypatch.setattr(restricted_program, "_ipopt_options", lambda *_: {"max_iter": 1})
    with pytest.raises(SolveError, match=r"At w_obs 0\.5, Ipopt stopped") as caught:
        trace_pareto(noisy_game(), weights=0.5, loss="absolute", **QUICK)
    assert caught.value.result.pareto["converged"].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "0.5,2"}, "--weights"),
        ({"ipopt": "nowhere"}, "conda"),
        ({"shrinkage": 1}, "Drop"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        trace_pareto(noisy_game(), **options)
