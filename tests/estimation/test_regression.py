import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from invtraffic import (
    Family,
    InputError,
    Parameter,
    SolveError,
    fit_latency,
    game_from_frames,
    simulate_learning,
)
from tests.builders import link_frame
from tests.estimation.fitting import counted, town

FREE_FLOW = np.array([1.0, 2.0, 3.0])


def road():
    return game_from_frames(link_frame([(1, 2), (2, 3), (3, 4)], FREE_FLOW, 100.0))


def records(alpha=(0.6, 0.6, 0.6), days=60, seed=0):
    link = np.tile([0, 1, 2], days)
    volume = np.random.default_rng(seed).uniform(0, 140, len(link))
    time = FREE_FLOW[link] * (1 + np.array(alpha)[link] * (volume / 100) ** 2.5)
    columns = {"link_id": link + 1, "volume": volume, "travel_time": time}
    return pd.DataFrame(columns).assign(day=np.arange(days).repeat(3))


def test_the_default_minimises_the_absolute_relative_error():
    counts = records()
    counts["travel_time"] *= np.random.default_rng(1).lognormal(0, 0.2, len(counts))
    result = fit_latency(road(), counts=counts)

    def error(theta):
        delay = theta[0] * (counts["volume"] / 100) ** theta[1]
        return np.abs(
            FREE_FLOW[counts["link_id"] - 1] * (1 + delay) / counts["travel_time"] - 1
        ).mean()

    assert result.method == "regression" and result.links is None
    assert result.time_error == pytest.approx(error(result.theta))
    assert result.time_error < minimize(error, [0.6, 2.5], method="Nelder-Mead").fun * 1.0002


def test_a_curve_for_each_link():
    result = fit_latency(road(), counts=records((0.2, 0.6, 1.5)), by="link_id")
    assert_allclose(result.theta, [0.2, 2.5, 0.6, 2.5, 1.5, 2.5], rtol=1e-6)


def test_route_times_take_their_loads_from_the_same_day():
    counts = records((0.2, 0.6, 1.5))
    route = counts.groupby("day", as_index=False)["travel_time"].sum().assign(link_id="1+2+3")
    counts = pd.concat([counts.drop(columns="travel_time")[1:], route])
    result = fit_latency(road(), counts=counts, by="link_id")
    assert_allclose(result.theta, [0.2, 2.5, 0.6, 2.5, 1.5, 2.5], rtol=1e-5)
    assert "1 travel times are left out" in result.notes[0]


def test_times_show_a_factor_on_all_free_flow_times():
    counts = records()
    counts["travel_time"] *= 1.2
    result = fit_latency(road(), counts=counts, factors="free_flow_time")
    assert_allclose(result.theta, [1.2, 0.6, 2.5], rtol=1e-6)
    assert_allclose(result.game.network.free_flow_time, 1.2 * FREE_FLOW, rtol=1e-6)


def test_additive_noise_that_makes_times_negative_leaves_no_bias():
    counts = records(days=20_000).assign(equilibrium=0)
    counts["travel_time"] += np.random.default_rng(2).normal(0, 1.5, len(counts))
    counts.loc[:50, "volume"] = 1e-300
    assert (counts["travel_time"] < 0).mean() > 0.05
    assert_allclose(fit_latency(road(), counts=counts).theta, [0.6, 2.5], rtol=0.02)


def test_loads_that_are_no_equilibrium_do_not_mislead():
    early = counted({"vdf_alpha": 5.0}, days=2).assign(equilibrium=0)
    result = fit_latency(town(), counts=pd.concat([counted(), early]))
    assert_allclose(result.theta, [0.6, 2.5], rtol=1e-6)


def test_a_learning_run_is_fitted_in_one_call():
    run = simulate_learning(
        town(), period="PM", grid="alpha=0.15,0.6,beta=2.5,4", truth="alpha=0.6,beta=2.5", steps=50
    )
    result = fit_latency(run)
    assert result.method == "regression" and "no equilibria" in result.method_reason
    assert_allclose(result.theta, [0.6, 2.5], rtol=0.01)


def test_regression_ignores_the_demand_and_still_gives_its_equilibrium():
    result = fit_latency(town(), counts=counted(travel_times=True), method="regression")
    assert_allclose(result.theta, [0.6, 2.5], rtol=1e-6)
    assert result.count_rmse is None and result.relative_gap <= 1e-10


@pytest.mark.parametrize(
    ("game", "counts", "method", "message"),
    [
        (town, lambda: None, "auto", "There are no counts"),
        (town, counted, "regression", "needs a travel_time column"),
        (town, lambda: counted().assign(equilibrium=0), "auto", "only through their times"),
        (road, records, "bilevel", "needs demand"),
        (road, lambda: records().drop(columns="travel_time"), "auto", "no demand"),
        (road, lambda: records().drop(columns="volume"), "auto", "whose volume is known"),
    ],
)
def test_data_that_a_method_cannot_use(game, counts, method, message):
    with pytest.raises(InputError, match=message):
        fit_latency(game(), counts=counts(), method=method)


def test_an_own_family_that_ends_up_falling_is_not_trusted():
    slope = Parameter("k", 0.3, bounds=(-1, 1))
    family = Family("line", lambda x, t0, c, k: t0 * (1 + k * x / c), [slope])
    with pytest.raises(SolveError, match="falling as flow rises"):
        fit_latency(road(), counts=records((-0.1, -0.1, -0.1)), family=family)


def test_skewed_noise_of_mean_zero_leaves_no_bias():
    counts = records(days=20_000).assign(equilibrium=0)
    counts["travel_time"] += np.random.default_rng(3).exponential(1.0, len(counts)) - 1.0
    assert_allclose(fit_latency(road(), counts=counts).theta, [0.6, 2.5], rtol=0.02)
