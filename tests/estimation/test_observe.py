import numpy as np
import pandas as pd
import pytest

import invtraffic
from invtraffic import InputError, simulate_counts
from invtraffic.io.bundled import ROOT


@pytest.fixture(scope="module")
def city():
    return invtraffic.read_game("city")


def test_exact_counts_are_the_known_equilibrium():
    count = simulate_counts("braess", share=1, noise=0, travel_times=True).count
    assert list(count) == ["link_id", "volume", "travel_time"]
    assert count["link_id"].tolist() == ["ab", "at", "bt", "sa", "sb"]
    assert count["volume"].tolist() == pytest.approx([2, 2, 4, 4, 2])
    assert count["travel_time"].tolist() == pytest.approx([12, 52, 40, 40, 52])


def test_given_links_may_be_sums():
    count = simulate_counts("braess", links=["sb+sa", "ab", "sa+sb"], noise=0).count
    assert count["link_id"].tolist() == ["ab", "sa+sb"]
    assert count["volume"].tolist() == pytest.approx([2, 6])


def test_noise_is_relative_and_unbiased():
    count = simulate_counts("braess", links=["ab", "sa"], noise=0.1, days=10_000).count
    volumes = count.groupby("link_id")["volume"]
    assert volumes.mean().tolist() == pytest.approx([2, 4], rel=0.005)
    assert volumes.std().tolist() == pytest.approx([0.2, 0.4], rel=0.03)


def test_counts_are_never_negative():
    assert simulate_counts("braess", noise=3, days=50).count["volume"].min() == 0


def test_the_same_links_are_counted_in_every_period_and_day(city):
    count = simulate_counts(city, days=2).count
    links = count.groupby(["period", "day"])["link_id"].agg(frozenset)
    assert len(links) == 6
    assert [len(each) for each in set(links)] == [150]


def test_only_the_seed_decides_the_draws(city):
    count = simulate_counts(city, seed=1).count
    timed = simulate_counts(city, seed=1, threads=2, travel_times=True).count
    pd.testing.assert_frame_equal(timed[list(count)], count, check_exact=True)
    assert set(simulate_counts(city, seed=2).count["link_id"]) != set(count["link_id"])


def test_the_order_of_rows_changes_nothing(city):
    links, demand, nodes = (
        pd.read_csv(ROOT / "data" / "city" / f"{name}.csv").sample(frac=1, random_state=0)
        for name in ("link", "demand", "node")
    )
    shuffled = invtraffic.game_from_frames(links, demand, nodes)
    pd.testing.assert_frame_equal(simulate_counts(shuffled).count, simulate_counts(city).count)


def test_saved_counts_read_back_as_counts(city, tmp_path):
    count = simulate_counts(city, days=2, travel_times=True, out=tmp_path).count
    read = invtraffic.read_game(tmp_path / "network", counts=tmp_path / "count.csv").counts.table
    both = count.merge(read, on=["period", "day", "link_id"], validate="1:1")
    assert len(both) == len(count)
    np.testing.assert_array_equal(both["volume_x"], both["volume_y"])


def test_counts_are_vehicles_whatever_their_size():
    links = pd.DataFrame(
        {"link_id": [1], "from_node_id": 1, "to_node_id": 2, "capacity": 9, "free_flow_time": 1}
    )
    demand = pd.DataFrame(
        {"o_zone_id": 1, "d_zone_id": 2, "class": ["car", "hgv"], "volume": [5, 2]}
    )
    classes = pd.DataFrame({"class": ["car", "hgv"], "pce": [1, 3]})
    game = invtraffic.game_from_frames(links, demand, classes=classes)
    assert simulate_counts(game, noise=0).count["volume"].item() == pytest.approx(7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 0}, "above 0"),
        ({"share": 30}, "no more than 1"),
        ({"links": ["ab", "zz"]}, "'zz' is not a known link"),
        ({"days": 10**9}, "the limit is"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate_counts("braess", **options)
