import numpy as np
import pandas as pd
import pytest

from invtraffic.api.source import game_from_frames, read_game
from invtraffic.core.errors import InputError
from invtraffic.io.counts import read_counts
from tests.builders import link_frame, trips
from tests.io.games import write_source

PERIODS = "period,o_zone_id,d_zone_id,volume\nAM,1,3,5\nPM,1,3,7\n"
COUNTS = """period,day,link_id,volume,sd,travel_time
PM + AM,1,3,12,,
PM,1,1+3,7,2,
AM,2,1+2,,,4.5
AM,1,2,3,,2.5
"""


def test_counts_sum_over_links_and_periods(tmp_path):
    counts = read_game(write_source(tmp_path, demand=PERIODS, count=COUNTS)).counts
    assert counts.table["period"].tolist() == ["AM", "AM", "PM", "AM+PM"]
    assert counts.links.toarray().tolist() == [[0, 1, 0], [1, 1, 0], [1, 0, 1], [0, 0, 1]]
    assert counts.periods.toarray().tolist() == [[1, 0], [1, 0], [0, 1], [1, 1]]
    np.testing.assert_array_equal(counts.table["volume"], [3, np.nan, 7, 12])


def test_neither_row_order_nor_a_second_reading_changes_counts(tmp_path):
    game = read_game(write_source(tmp_path, demand=PERIODS, count=COUNTS))
    for source in (pd.read_csv(tmp_path / "count.csv")[::-1], game.counts):
        pd.testing.assert_frame_equal(read_counts(source, game).table, game.counts.table)


@pytest.mark.parametrize("demand", [PERIODS, None])
def test_a_period_leaves_out_the_rows_of_others(tmp_path, demand):
    game = read_game(write_source(tmp_path, demand=demand, count=COUNTS), period="PM")
    assert game.counts.table["link_id"].tolist() == ["1+3"]
    assert game.counts.periods.shape == (1, len(game.demands))


def test_counts_without_a_period_belong_to_the_chosen_one(tmp_path):
    source = write_source(tmp_path, demand=PERIODS, count="link_id,volume\n1,2\n")
    assert read_game(source, period="PM").counts.table["period"].tolist() == ["PM"]
    with pytest.raises(InputError, match=r"count.csv, row 2, column period.*AM, PM"):
        read_game(source)


def test_an_id_with_a_plus_is_matched_before_a_sum():
    links = link_frame([(1, 2)] * 4).assign(link_id=["1", "2", "1+2", "=1+1"])
    counts = pd.DataFrame({"link_id": ["1+2", "=1+1+2", "2+1"], "volume": [1, 2, 3]})
    counts = game_from_frames(links, trips((1, 2, 1)), counts=counts).counts
    assert counts.links.toarray().tolist() == [[0, 0, 1, 0], [1, 1, 0, 0], [0, 1, 0, 1]]


def test_counts_may_name_nodes(tmp_path):
    source = write_source(tmp_path, count="From Node ID,To Node ID,Count\n1,3,9\n")
    assert read_game(source).counts.table["link_id"].tolist() == ["3"]
    counts = pd.DataFrame({"from_node_id": [1], "to_node_id": 2, "volume": 1})
    with pytest.raises(InputError, match=r"parallel links \(1, 2\)"):
        game_from_frames(link_frame([(1, 2)] * 2), counts=counts)


def test_only_simulated_times_may_be_negative(tmp_path):
    text = "link_id,volume,travel_time,equilibrium\n1,2,-0.5,0\n"
    assert read_game(write_source(tmp_path, count=text)).counts.table["travel_time"][0] == -0.5
    with pytest.raises(InputError, match=r"travel_time.*negative"):
        read_game(write_source(tmp_path, count=text.replace(",0\n", ",1\n")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("link_id,volume\n1+9,2\n", "row 2, column link_id.*'9'"),
        ("link_id,volume\n1+1,2\n", "twice"),
        ("link_id,volume\n1,2\n1,3\n", "row 3.*repeated from row 2"),
        ("link_id,volume\n1,-2\n", "negative"),
        ("link_id,volume,sd\n1,2,0\n", "column sd"),
        ("link_id,volume,travel_time\n1,,\n", "blank"),
        ("link_id,volume,class\n1,2,bus\n", "demand has none"),
        ("link_id,volume,period\n1,2,AM\n1,2,PM\n", "demand has none"),
        ("from_node_id,to_node_id,volume\n3,1,2\n", "no link from '3'"),
        ("link_id,from_node_id,to_node_id,volume\n1,2,1,2\n", "not that end"),
    ],
)
def test_bad_counts_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"count.csv.*{message}"):
        read_game(write_source(tmp_path, count=text))
