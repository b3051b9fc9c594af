from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic import (
    InputError,
    SolveError,
    fit_latency,
    game_from_frames,
    read_game,
    simulate_counts,
    solve_equilibrium,
)
from invtraffic.estimation.demand import errors as demand_errors
from invtraffic.estimation.demand.search import DemandSearch
from invtraffic.estimation.demand.spread import held_out_errors, likeliest_spreads
from invtraffic.estimation.objective.problem import pose
from invtraffic.options.fit import FitOptions
from tests.builders import grid_frames

TRUTH = [0.5, 3.0]
LINKS, DEMAND, _ = grid_frames(4, pairs=40, volume=25, periods={"AM": 1.0, "PM": 1.5})
TRUE_GAME = game_from_frames(LINKS.assign(vdf_alpha=TRUTH[0], vdf_beta=TRUTH[1]), DEMAND)


def misjudged(factor=0.85, noise=0.0):
    errors = np.exp(noise * np.random.default_rng(0).standard_normal(len(DEMAND)))
    return game_from_frames(LINKS, DEMAND.assign(volume=factor * errors * DEMAND["volume"]))


def counted(noise=0.0, **options):
    return simulate_counts(TRUE_GAME, share=0.8, noise=noise, **options).count


@pytest.fixture(scope="module")
def noisy_fit(tmp_path_factory):
    out = tmp_path_factory.mktemp("fit") / "out"
    counts = counted(0.02)
    return fit_latency(misjudged(noise=0.2), counts=counts, adjust_demand=True, out=out), out


def test_the_response_to_demand_matches_finite_differences():
    counts = counted(travel_times=True)
    total = pd.DataFrame({"period": ["AM+PM"], "link_id": "1+2", "volume": 100.0})
    game = read_game(misjudged(), counts=pd.concat([counts, total]))
    search = DemandSearch(pose(game, FitOptions(gap=1e-13)).model(), seed=0)
    response, rows = search.response(), search.quantities.first_rows
    unit, variances = np.eye(len(search.effects)), np.arange(1.0, len(search.prior.kinds) + 1)
    jacobian = response.forward(unit)
    assert response.adjoint(np.eye(len(rows))) == pytest.approx(jacobian.T)
    assert response.covariance(variances, np.arange(0, len(rows), 2)) == pytest.approx(
        (jacobian * search.prior.by_effect(variances) @ jacobian.T)[::2, ::2], abs=1e-6
    )
    direction, ends = np.random.default_rng(0).standard_normal(len(unit)), []
    for size in (1e-5, -1e-5):
        search.model.equilibria.volumes = search.prior.volumes(size * direction)
        ends.append(search.model.at(search.point.theta).modelled[rows])
    assert jacobian @ direction == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-3, abs=0.05)


@given(st.integers(0, 1000))
def test_held_out_errors_are_those_of_refits(seed):
    random = np.random.default_rng(seed)
    root, errors, station = random.normal(size=(8, 12)), random.normal(size=8), np.arange(8) % 3
    covariance, out = root @ root.T, station == 1
    predicted = covariance[out][:, ~out] @ np.linalg.solve(covariance[~out][:, ~out], errors[~out])
    assert held_out_errors(errors, covariance, station)[out] == pytest.approx(
        errors[out] - predicted
    )


def test_the_likeliest_spreads_are_near_the_true_ones():
    random = np.random.default_rng(0)
    loads = random.normal(size=(400, 100))
    errors = 0.4 * loads @ random.normal(size=100) + 0.02 * random.normal(size=400)
    usual, known = np.full(2, 0.1), np.zeros((400, 400))
    found = likeliest_spreads(errors, known, [loads @ loads.T], np.ones((1, 400)), usual, usual)
    assert found == pytest.approx([0.4, 0.02], rel=0.15)


@pytest.mark.parametrize("factor", [0.85, 1.0])
def test_exact_counts_give_the_curve_and_a_common_factor(factor):
    result = fit_latency(misjudged(factor), counts=counted(), adjust_demand=True)
    assert result.theta == pytest.approx(TRUTH, rel=5e-3)
    assert result.demand_ratio == pytest.approx(1 / factor, rel=1e-3)


def test_the_joint_fit_beats_the_curves_alone_and_knows_its_errors(noisy_fit):
    joint = noisy_fit[0]
    alone = fit_latency(misjudged(noise=0.2), counts=counted(0.02), starts=1, intervals="linear")
    exact = solve_equilibrium(TRUE_GAME).links["flow"]
    assert np.linalg.norm(joint.links["flow"] - exact) < 0.5 * np.linalg.norm(
        alone.links["flow"] - exact
    )
    assert (abs(joint.theta - TRUTH) < 3 * joint.parameters["std_error"]).all()
    assert exact.between(joint.links["flow_lower"], joint.links["flow_upper"]).mean() > 0.85
    assert joint.count_rmse_before == pytest.approx(alone.count_rmse_before)


def test_the_saved_network_holds_the_adjusted_demand(noisy_fit):
    result, out = noisy_fit
    again = solve_equilibrium(out / "network")
    assert again.links["flow"].to_numpy() == pytest.approx(result.links["flow"], abs=1e-3)
    changes = result.demand_changes
    assert again.assigned_trips == pytest.approx(changes["volume"].sum())
    assert changes["prior"].sum() == pytest.approx(misjudged(noise=0.2).demand_table().volume.sum())
    assert result.validation.query("chosen")["demand_strength"].item() == result.demand_strength


def test_times_alone_cannot_tell_low_demand_from_a_steep_curve():
    times = counted(0.02, travel_times=True).drop(columns="volume")
    with pytest.raises(SolveError, match=r"not identified.*--fix alpha,beta") as failure:
        fit_latency(misjudged(), counts=times, adjust_demand=True)
    alpha = failure.value.result.parameters.iloc[0]
    assert alpha["lower"] < TRUTH[0] < alpha["upper"]


def test_a_great_strength_keeps_the_demand():
    result = fit_latency(
        misjudged(0.97), counts=counted(0.02), adjust_demand=True, demand_strength=1e8
    )
    assert result.demand_moved < 1e-4


def test_groups_days_times_and_a_wrong_count_go_together():
    counts = counted(0.01, days=2, travel_times=True)
    counts.loc[counts["volume"].idxmax(), "volume"] *= 5
    options = {"adjust_demand": True, "by": "facility_type", "loss": "huber"}
    result = fit_latency(misjudged(), counts=counts, **options)
    assert result.theta == pytest.approx(TRUTH * 2, rel=0.1)
    assert result.demand_ratio == pytest.approx(1 / 0.85, rel=0.02)


def test_counts_by_class_correct_each_class():
    def game(links, trucks):
        cars = DEMAND.assign(**{"class": "car"})
        lorries = DEMAND.assign(volume=trucks * DEMAND["volume"], **{"class": "truck"})
        classes = pd.DataFrame({"class": ["car", "truck"], "pce": [1, 2]})
        return game_from_frames(links, pd.concat([cars, lorries]), classes=classes, period="AM")

    exact = solve_equilibrium(game(LINKS.assign(vdf_alpha=0.5, vdf_beta=3), 0.2)).class_links
    counts = exact[["period", "link_id", "class", "volume"]]
    changes = fit_latency(game(LINKS, 0.15), counts=counts, adjust_demand=True).demand_changes
    totals = changes.groupby("class")[["prior", "volume"]].sum()
    assert (totals["volume"] / totals["prior"]).tolist() == pytest.approx([1, 4 / 3], rel=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"demand_strength": 2}, "belongs to --adjust-demand"),
        ({"adjust_demand": True, "method": "inverse-vi"}, "goes with --method bilevel"),
        ({"adjust_demand": True, "intervals": "bootstrap"}, "linearised intervals"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        fit_latency(misjudged(), counts=counted(), **options)


def test_no_demand_and_too_many_counts_are_refused(monkeypatch):
    times = pd.DataFrame({"link_id": [1, 2], "volume": 50.0, "travel_time": 4.0})
    with pytest.raises(InputError, match="needs a demand"):
        fit_latency(replace(misjudged(), demands={}), counts=times, adjust_demand=True)
    monkeypatch.setattr(demand_errors, "MAX_QUANTITIES", 10)
    with pytest.raises(InputError, match="takes up to 10 distinct"):
        fit_latency(misjudged(), counts=counted(), adjust_demand=True)


def test_held_curves_leave_the_demand_alone_to_adjust(tmp_path):
    options = {"adjust_demand": True, "fix": "alpha=0.5,beta=3", "out": tmp_path / "out"}
    result = fit_latency(misjudged(), counts=counted(), **options)
    assert result.parameters.empty
    assert result.demand_ratio == pytest.approx(1 / 0.85, rel=1e-3)
    flows = solve_equilibrium(tmp_path / "out").links["flow"]
    assert flows.to_numpy() == pytest.approx(solve_equilibrium(TRUE_GAME).links["flow"], abs=0.1)
