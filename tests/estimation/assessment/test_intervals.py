import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.stats import t as student

from invtraffic import fit_latency, game_from_frames, read_game
from invtraffic.estimation.assessment.intervals import _MAX_TRIALS, _Bracket
from invtraffic.estimation.objective.losses import phi
from invtraffic.estimation.search.quadratic import box_minimum
from tests.builders import link_frame
from tests.estimation.fitting import counted, town


def straight_line(sd, noise, offsets=0.0):
    """Times 1 + 0.5 x on ten links, whose slope has the textbook standard error."""
    random = np.random.default_rng(0)
    link, volume = np.tile(np.arange(10), 20), random.uniform(1, 3, 200)
    time = 1 + 0.5 * volume + random.normal(0, noise, 200) + random.normal(0, offsets, 10)[link]
    columns = {"link_id": link + 1, "volume": volume, "travel_time": time, "sd": sd}
    counts = pd.DataFrame(columns).assign(day=np.arange(20).repeat(10), equilibrium=0)
    game = game_from_frames(link_frame([(k, k + 1) for k in range(10)]))
    return read_game(game, counts=counts), volume, time


@pytest.mark.parametrize("intervals", ["linear", "profile", "bootstrap"])
def test_a_stated_sd_gives_the_textbook_interval(intervals):
    game, volume, time = straight_line(0.1, 0.01)
    row = fit_latency(game, family="affine", loss="squared", intervals=intervals).parameters.iloc[0]
    slope, half = volume @ (time - 1) / (volume @ volume), 1.959964 * 0.1 / np.linalg.norm(volume)
    assert row["estimate"] == pytest.approx(slope, abs=0.01 * half)
    tolerance = 0.2 if intervals == "bootstrap" else 1e-2
    assert_allclose([slope - row["lower"], row["upper"] - slope], half, rtol=tolerance)


def test_residuals_overrule_an_sd_that_is_too_small():
    game, volume, time = straight_line(0.01, 0.1)
    row = fit_latency(game, family="affine", loss="squared").parameters.iloc[0]
    errors = time - 1 - row["estimate"] * volume
    assert row["std_error"] == pytest.approx(np.sqrt(errors @ errors / 199 / (volume @ volume)))


def test_days_at_a_biased_station_are_not_independent():
    plain, biased = (
        fit_latency(straight_line(np.nan, *noise)[0], family="affine").parameters["std_error"][0]
        for noise in ((0.1, 0.0), (0.01, 0.1))
    )
    assert biased > 2.5 * plain


def test_the_profile_ends_where_the_loss_has_risen_by_the_quantile():
    counts = counted(noise=0.0).assign(sd=3.0)
    result = fit_latency(town(), counts=counts)
    assert result.intervals == "profile"
    for end in result.parameters.loc[1, ["lower", "upper"]]:
        held = fit_latency(town(), counts=counts, fix={"beta": end}, intervals="linear")
        assert held.r_obs == pytest.approx(student.ppf(0.975, np.inf) ** 2, rel=0.15)


@pytest.mark.parametrize("cliff", [0.6, 0.75, 0.95])
def test_the_search_for_an_end_does_not_stop_far_short_of_a_cliff(cliff):
    bracket, distance = _Bracket(), 1.0
    for _ in range(_MAX_TRIALS):
        distance = bracket.guess(distance, 0.3 if distance < cliff else 10.0)
        if bracket.is_narrow:
            break
    assert distance > 0.85 * cliff


def test_intervals_and_bands_mostly_cover_the_truth():
    hits = []
    for seed in range(20):
        result = fit_latency(town(), counts=counted(noise=0.05, seed=seed), starts=1)
        table, curve = result.parameters, result.curves
        true_curve = 1 + 0.6 * curve["flow_capacity_ratio"] ** 2.5
        hits += [*((table["lower"] < [0.6, 2.5]) & (table["upper"] > [0.6, 2.5]))]
        hits.append(true_curve.between(curve["lower"], curve["upper"]).mean())
        assert (table["upper"] - table["lower"] < [0.3, 1.0]).all()
        links = result.links
        assert links["flow"].between(links["flow_lower"], links["flow_upper"]).all()
    assert np.mean(hits) > 0.85


def test_a_bootstrap_depends_on_its_seed_and_not_on_threads():
    counts = counted(noise=0.05)
    one, two, other = (
        fit_latency(town(), counts=counts, intervals="bootstrap", resamples=20, starts=1, **options)
        for options in ({}, {"threads": 2}, {"seed": 1})
    )
    pd.testing.assert_frame_equal(one.parameters, two.parameters, check_exact=True)
    assert (one.parameters["upper"] != other.parameters["upper"]).all()


def test_the_losses():
    values = phi(np.array([-3.0, -3.0, 1.0, -3.0]), np.array([0, 1, 1, 2]))
    assert_allclose(values, [9, 2 * 1.345 * 3 - 1.345**2, 1, 3])


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_the_box_minimum_agrees_with_scipy(seed, size):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(size + 2, size)) + 2 * random.normal(size=(size + 2, 1))
    target = 3 * random.normal(size=size + 2)
    lower, upper = -random.choice([0, 0.3, np.inf], size), random.choice([0.2, np.inf], size)
    found = box_minimum(matrix.T @ matrix, -matrix.T @ target, lower, upper)
    assert_allclose(found, lsq_linear(matrix, target, (lower, upper), "bvls").x, atol=1e-6)


def test_standard_errors_agree_with_intervals_that_bounds_cut_short():
    result = fit_latency(town(), counts=counted(), family="polynomial", degree=4, starts=1)
    table = result.parameters
    assert (table["estimate"] == 0).any()
    assert ((table["upper"] - table["lower"]) / table["std_error"]).between(1.9, 4.1).all()
