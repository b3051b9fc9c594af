import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from invtraffic import (
    Family,
    InputError,
    Parameter,
    SolveError,
    fit_latency,
    game_from_frames,
    read_game,
    simulate_counts,
    solve_equilibrium,
)
from tests.builders import grid_frames, link_frame, parallel_links, trips
from tests.estimation.fitting import PERIODS, TRUTH, attempt, counted, town


def test_two_parallel_links_match_the_closed_form():
    # 1 + alpha 2² = 2 (1 + alpha 1²) at alpha 1/2.
    game = parallel_links([1.0, 2.0], 3.0)
    counts = pd.DataFrame({"link_id": [1], "volume": [2.0]})
    result = fit_latency(game, counts=counts, fix="beta=2")
    assert_allclose(result.theta, [0.5], rtol=1e-7)
    assert_allclose(result.links["flow"], [2, 1], rtol=1e-7)
    assert "assume 5%" in " ".join(result.notes)


@settings(max_examples=8)
@given(st.floats(0.05, 3), st.floats(1.2, 7))
def test_exact_counts_give_the_exact_curve(alpha, beta):
    result = fit_latency(town(), counts=counted({"vdf_alpha": alpha, "vdf_beta": beta}))
    assert_allclose(result.theta, [alpha, beta], rtol=1e-5)
    assert result.method == "bilevel" and result.identified and result.suspects.empty


@pytest.mark.parametrize(
    ("family", "columns", "options"),
    [
        ("conical", {"vdf_alpha": 7.0}, {}),
        ("akcelik", {"vdf_alpha": 40.0, "vdf_T": 60.0}, {"fix": "T=60"}),
        ("hyperbolic", {"vdf_alpha": 2.0, "vdf_beta": 2.8}, {}),
        ("affine", {"vdf_alpha": 0.02}, {}),
        ("polynomial", {"vdf_theta1": 0.1, "vdf_theta2": 0.2, "vdf_theta3": 0.4}, {"degree": 3}),
    ],
)
def test_every_family_is_recovered(family, columns, options):
    counts = counted({"vdf": family, **columns})
    result = fit_latency(town(), counts=counts, family=family, **options)
    assert_allclose(result.theta, list(columns.values())[: len(result.theta)], rtol=1e-5)


def test_a_spline_follows_a_curve_of_another_shape(tmp_path):
    result = fit_latency(town(), counts=counted(), family="spline", out=tmp_path)
    curve = result.curves.query("observed")
    assert_allclose(curve["time_ratio"], 1 + 0.6 * curve["flow_capacity_ratio"] ** 2.5, rtol=0.01)
    assert_allclose(solve_equilibrium(tmp_path).links["flow"], result.links["flow"], atol=1e-5)


def test_a_family_of_ones_own():
    family = Family("growth", lambda x, t0, c, k: t0 * np.exp(k * x / c), [Parameter("k", 0.3)])
    counts = counted({"vdf": "growth", "vdf_k": 0.8, "options": {"families": family}})
    assert_allclose(fit_latency(town(), counts=counts, family=family).theta, [0.8], rtol=1e-6)


def test_two_groups_from_summed_counts():
    local = grid_frames(5)[0]["facility_type"] == "local"
    truth = {"vdf_alpha": np.where(local, 0.9, 0.3), "vdf_beta": np.where(local, 2.0, 5.0)}
    counts = counted(truth, links=[f"{k}+{k + 40}" for k in range(1, 41)], share=1)
    table = fit_latency(town(), counts=counts, by="Facility Type").parameters
    assert table["group"].tolist() == ["arterial", "arterial", "local", "local"]
    assert_allclose(table["estimate"], [0.3, 5.0, 0.9, 2.0], rtol=1e-5)


def test_totals_over_periods_and_repeated_days():
    totals = counted(days=2).groupby(["day", "link_id"], as_index=False)["volume"].sum()
    result = fit_latency(town(), counts=totals.assign(period="AM+PM"))
    assert_allclose(result.theta, [0.6, 2.5], rtol=1e-6)


def test_times_on_routes_alone():
    links = solve_equilibrium(town(**TRUTH)).links.set_index(["period", "link_id"])["travel_time"]
    rows = [
        (period, f"{k}+{k + 1}", links[period, str(k)] + links[period, str(k + 1)])
        for period in PERIODS
        for k in (1, 5, 9, 13, 17)
    ]
    counts = pd.DataFrame(rows, columns=["period", "link_id", "travel_time"])
    assert_allclose(fit_latency(town(), counts=counts).theta, [0.6, 2.5], rtol=1e-5)


def test_a_count_with_a_large_sd_of_its_own_hardly_counts():
    counts = counted().assign(sd=1.0)
    counts.loc[::5, ["volume", "sd"]] = (500.0, 1e5)
    assert_allclose(fit_latency(town(), counts=counts).theta, [0.6, 2.5], rtol=1e-5)


@pytest.mark.parametrize("by_class", [False, True])
def test_classes_and_background_flow(by_class):
    def game(**columns):
        links, demand, _ = grid_frames(5, pairs=30, volume=20.0, background_flow=15.0, **columns)
        trucks = demand[::2].assign(volume=8.0, **{"class": "truck"})
        classes = pd.DataFrame({"class": ["car", "truck"], "pce": [1.0, 2.5]})
        demand = pd.concat([demand.assign(**{"class": "car"}), trucks])
        return game_from_frames(links, demand, classes=classes)

    counts = solve_equilibrium(game(**TRUTH)).class_links[["link_id", "class", "volume"]]
    if not by_class:
        counts = (counts.groupby("link_id")["volume"].sum() + 15.0).reset_index()
        observed = simulate_counts(game(**TRUTH), share=1, noise=0).count.merge(
            counts, on="link_id"
        )
        assert_allclose(observed["volume_x"], observed["volume_y"], rtol=1e-7)
    assert_allclose(fit_latency(game(), counts=counts).theta, [0.6, 2.5], rtol=1e-5)


@pytest.mark.parametrize("loss", [None, "huber", "absolute"])
def test_robust_losses_shrug_off_wrong_counts_and_list_them(loss):
    counts = counted(noise=0.01)
    wrong = counts.nlargest(4, "volume").index
    counts.loc[wrong, "volume"] *= [3, 0, 3, 0.3]
    result = fit_latency(town(), counts=counts, loss=loss, intervals="linear")
    assert_allclose(result.theta, [0.6, 2.5], rtol=0.05)
    assert sorted(result.suspects["observed"]) == sorted(counts.loc[wrong, "volume"])


def test_the_default_loss_is_squared_until_wrong_counts_would_sway_it():
    clean = counted(noise=0.03)
    dirty = clean.copy()
    dirty.loc[clean.nlargest(3, "volume").index, "volume"] *= 3
    for counts, loss in ((clean, "squared"), (dirty, "huber")):
        default, named = (
            fit_latency(town(), counts=counts, loss=given, intervals="linear")
            for given in (None, loss)
        )
        assert_allclose(default.theta, named.theta, rtol=5e-3)
        assert default.r_obs == pytest.approx(named.r_obs, rel=0.02)
        assert ("Huber" in " ".join(default.notes)) == (loss == "huber") and not named.notes


def test_the_result_is_a_source_with_the_fitted_equilibrium(tmp_path, cli):
    status, printed, _ = cli("fit", "city", "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert status == 0 and summary["identified"] and summary["method"] in printed
    table = pd.read_csv(tmp_path / "parameters.csv")
    assert_allclose(table["estimate"], [0.6, 2.5], rtol=0.03)
    again = solve_equilibrium(tmp_path / "network").links
    links = pd.read_csv(tmp_path / "links.csv")
    assert_allclose(again["flow"], links["flow"], atol=1e-6)
    constant = links["group"].isna()
    assert constant.any() and (links[constant].groupby("link_id")["cost"].nunique() == 1).all()


def test_a_check_on_warm_engines_finds_the_same_equilibrium(monkeypatch):
    counts = counted(noise=0.05)
    cold = fit_latency(town(), counts=counts)
    monkeypatch.setattr("invtraffic.estimation.objective.model._MANY_COMMODITIES", 0)
    warm = fit_latency(town(), counts=counts)
    assert abs(warm.relative_gap) <= 1e-10 and warm.relative_gap != cold.relative_gap
    assert_allclose(warm.links["flow"], cold.links["flow"], atol=1e-3)


def test_neither_row_order_nor_threads_change_the_answer():
    counts = counted(noise=0.05)
    frames = grid_frames(5, pairs=30, periods=PERIODS, volume=40.0)
    shuffled = game_from_frames(*(frame.sample(frac=1, random_state=1) for frame in frames))
    first = fit_latency(town(), counts=counts)
    second = fit_latency(shuffled, counts=counts[::-1], threads=2)
    pd.testing.assert_frame_equal(first.parameters, second.parameters, check_exact=True)


def test_counts_that_no_curve_can_move_do_not_identify():
    game = game_from_frames(link_frame([("s", "a"), ("a", "t"), ("a", "t")]), trips(("s", "t", 3)))
    with pytest.raises(SolveError, match="no count responds") as caught:
        fit_latency(game, counts=pd.DataFrame({"link_id": [1], "volume": [3.1]}))
    result = caught.value.result
    assert result.converged and not result.identified
    assert np.isinf(result.parameters["std_error"]).all()


def test_one_count_cannot_identify_two_parameters():
    counts = pd.DataFrame({"link_id": [1], "volume": [2.0]})
    assert "standard error" in attempt(parallel_links([1.0, 2.0], 3.0), counts=counts).problems[0]


def test_a_group_without_information_is_named_and_can_lean_on_the_rest():
    links, demand, _ = grid_frames(5, pairs=30, periods=PERIODS, volume=40.0, kind="street")
    spur = link_frame([(1, 99)], kind="spur").assign(link_id=999)
    game = game_from_frames(pd.concat([links, spur]), demand)
    strict = attempt(game, counts=counted(), by="kind")
    assert "'spur'" in strict.problems[0] and strict.groups["identified"].tolist() == [False, True]
    leaning = fit_latency(game, counts=counted(), by="kind", shrinkage=1)
    assert_allclose(leaning.theta, [0.6, 2.5, 0.6, 2.5], rtol=1e-4)


@pytest.mark.parametrize("shape", ["bpr", "hyperbolic"])
def test_los_angeles(public_data, shape):
    game = read_game(public_data / "los_angeles")
    flows = pd.read_csv(public_data / "los_angeles" / f"flows_{shape}.csv")
    sensors = pd.read_csv(public_data / "los_angeles" / "sensor_sets.csv").groupby("sensors")
    good, bad = (
        attempt(game, counts=flows.merge(sensors.get_group(name)), family="polynomial")
        for name in ("four_good", "four_bad")
    )
    assert (good.links["flow"] - flows["volume"]).abs().sum() < 0.002 * flows["volume"].sum()
    assert good.identified and not bad.identified


def test_capacities_that_are_all_1_are_refused(public_data):
    counts = simulate_counts(public_data / "tntp" / "Winnipeg")
    with pytest.raises(InputError, match="capacity is 1"):
        fit_latency(counts)


def test_a_family_that_fits_worse_than_the_networks_own_gets_a_note():
    result = attempt(town(**TRUTH), counts=counted(), family="affine", intervals="linear")
    assert "own curves fit better" in " ".join(result.notes)


def test_inverse_vi_sends_partial_counts_to_other_methods():
    with pytest.raises(InputError, match=r"bilevel.*weighted-sum"):
        fit_latency(town(), counts=counted(), method="inverse-vi", family="polynomial")


@pytest.mark.parametrize("factor", [0, 10])
def test_counts_on_another_scale_than_the_demand_are_not_trusted(factor):
    counts = counted()
    with pytest.raises(SolveError, match="times the modelled flow"):
        fit_latency(town(), counts=counts.assign(volume=factor * counts["volume"]), starts=1)
