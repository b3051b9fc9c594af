import numpy as np
import pandas as pd
import pytest

from invtraffic import InputError, fit_latency, game_from_frames, read_game, simulate_counts
from invtraffic.estimation.assessment.stations import shared_stations
from invtraffic.estimation.assessment.statistics import geh
from invtraffic.estimation.assessment.validation import make_folds
from invtraffic.estimation.objective.problem import pose
from invtraffic.options.fit import FitOptions
from tests.builders import grid_frames

LINKS, DEMAND, _ = grid_frames(4, pairs=40, volume=25, periods={"AM": 1.0, "PM": 1.5})
GAME = game_from_frames(LINKS, DEMAND)
QUICK = {"starts": 1, "intervals": "linear", "validation_folds": 2}


def counted(noise=0.02, curve=None, **options):
    links = LINKS.assign(**(curve or {"vdf_alpha": 0.5, "vdf_beta": 3.0}))
    return simulate_counts(game_from_frames(links, DEMAND), noise=noise, share=0.8, **options).count


def posed(counts):
    return pose(read_game(GAME, counts=pd.DataFrame(counts)), FitOptions())


def test_geh_has_its_textbook_values():
    assert geh(np.array([150.0, 0.0]), np.array([50.0, 0.0])) == pytest.approx([10, 0])


@pytest.mark.parametrize(
    ("volumes", "stations"),
    [([7, 7, 8, 0, 0, 9], [0, 0, 1, 2, 3, 4]), ([100, 100, 100, 200, 200, 200], range(6))],
)
def test_equal_counts_share_a_station_unless_zero_or_rounded(volumes, stations):
    problem = posed({"period": "AM", "link_id": range(1, 7), "volume": volumes})
    assert shared_stations(problem.data).tolist() == list(stations)


def test_a_total_over_periods_is_never_fitted_while_one_of_them_is_held_out():
    problem = posed({"period": ["AM", "PM", "AM+PM"], "link_id": 1, "volume": [1, 2, 3]})
    folds = make_folds(problem, "period", FitOptions())
    total = problem.data.observed == 3
    assert not any(training[total] for training, _ in folds)
    assert sum(held_out.astype(int) for _, held_out in folds).tolist() == [1, 1, 1]


def test_held_out_values_are_those_of_a_fit_to_the_rest():
    counts = counted(days=2)
    result = fit_latency(GAME, counts=counts, cross_validate="period,day,station", **QUICK)
    morning = fit_latency(GAME, counts=counts.query("period == 'AM'"), **QUICK)
    evening = result.residuals.query("period == 'PM'")
    flows = morning.links.query("period == 'PM'").set_index("link_id")["flow"]
    assert evening["held_out_period"].to_numpy() == pytest.approx(
        flows[evening["link_id"]], abs=0.1
    )
    overall = result.statistics.query("grouping == 'all'").set_index("stage")["rmse"]
    assert overall["held_out_period"] == pytest.approx(result.count_rmse_held_out)
    assert max(overall["held_out_day"], overall["held_out_station"]) < overall["before"] / 2


def test_threads_change_no_held_out_value():
    options = {"counts": counted(), "cross_validate": "station", "adjust_demand": True, **QUICK}
    one, other = (fit_latency(GAME, threads=threads, **options) for threads in (1, 2))
    assert one.count_rmse_held_out == pytest.approx(other.count_rmse_held_out, rel=1e-9)


def test_one_period_cannot_be_held_out():
    with pytest.raises(InputError, match="two or more periods"):
        fit_latency(GAME, counts=counted(), period="AM", cross_validate="period")


def test_the_true_family_wins_the_comparison():
    counts = counted(0.005, {"vdf": "conical", "vdf_alpha": 6.0})
    table = fit_latency(GAME, counts=counts, compare="Conical,affine,bpr", **QUICK).comparison
    assert table["family"][0] == "conical"
    assert len(table) == 3
    assert (table["excess_loss"] > table["excess_std_error"])[1:].all()


def test_statistics_match_a_direct_calculation():
    result = fit_latency(GAME, counts=counted(travel_times=True), **QUICK)
    table = result.statistics.set_index(["quantity", "grouping", "group", "stage"]).sort_index()
    local = LINKS.query("facility_type == 'local'")["link_id"].astype(str)
    rows = result.residuals[result.residuals["link_id"].isin(local)].query("quantity == 'volume'")
    errors = rows["before"] - rows["observed"]
    found = table.loc["volume", "facility_type", "local", "before"]
    assert found["percent_rmse"] == pytest.approx(
        100 * np.sqrt((errors**2).mean()) / rows["observed"].mean()
    )
    assert found["geh_under_5"] == (2 * errors**2 < 25 * (rows["before"] + rows["observed"])).mean()
    bands = table.loc["volume", "volume"].xs("modelled", level="stage")
    assert bands["observations"].sum() == len(result.residuals) / 2
    assert 50 <= bands["mean_observed"]["50 to 100"] < 100
    times = table.loc["travel_time", "all", "all", "modelled"]
    assert times["mean_percent_error"] == pytest.approx(100 * result.time_error)


@pytest.mark.parametrize("named_in", ["counts", "links"])
def test_a_screenline_sums_its_counts_and_averages_the_days(named_in):
    counts = counted(days=2)
    river = counts["link_id"].unique()[:3]

    def named(table):
        return table.assign(
            screenline=np.where(table["link_id"].astype(str).isin(river), "river", "")
        )

    game = game_from_frames(named(LINKS), DEMAND) if named_in == "links" else GAME
    result = fit_latency(game, counts=counts if named_in == "links" else named(counts), **QUICK)
    observed = counts[counts["link_id"].isin(river)].groupby("period")["volume"].sum() / 2
    modelled = result.links[result.links["link_id"].isin(river)].groupby("period")["flow"].sum()
    assert result.screenlines["observed"].tolist() == pytest.approx(observed.tolist())
    assert result.screenlines["modelled"].tolist() == pytest.approx(modelled.tolist())


def test_summed_counts_are_screenlines_by_default():
    total = pd.DataFrame({"period": ["AM"], "link_id": "1+2", "volume": 150.0})
    result = fit_latency(GAME, counts=pd.concat([counted(), total]), loss="huber", **QUICK)
    assert result.screenlines["screenline"].tolist() == ["1+2"]
