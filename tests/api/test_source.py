import pandas as pd
import pytest

from invtraffic.api.source import load_game, read_game
from invtraffic.core.errors import InputError
from invtraffic.options.fit import FitOptions
from invtraffic.options.game import GameOptions
from invtraffic.options.solve import SolveOptions
from tests.builders import grid, trips
from tests.io.games import DEMAND, LINKS, assert_same_game, write_source


def test_a_game_without_options_passes_through():
    game = grid()
    assert load_game(game, GameOptions()) is game


def test_options_apply_to_a_game():
    game = grid(periods={"AM": 1, "PM": 2})
    evening = read_game(game, period="PM", distance_weight=2)
    assert evening.demand is game.demands["PM"]
    assert (evening.fixed_costs() == 2 * game.network.length).all()
    assert read_game(game, demand=trips((1, 2, 5))).demand.volume.tolist() == [5]
    heavy = read_game(evening, classes=pd.DataFrame({"class": ["bus"], "pce": 3}))
    assert (heavy.classes[0].pce, heavy.classes[0].distance_weight) == (3, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perod": "AM"}, "Did you mean 'period'"),
        ({"period": "AM"}, "no period 'AM'"),
        ({"length_unit": "m"}, "applies as files are read"),
        ({"matrix": "am"}, "OMX"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_game(grid(), **options)


def test_keywords_override_a_scenario(tmp_path):
    write_source(tmp_path)
    (tmp_path / "a.toml").write_text("toll_weight = 2\n")
    assert read_game(tmp_path / "a.toml").classes[0].toll_weight == 2
    assert read_game(tmp_path / "a.toml", toll_weight=0).classes[0].toll_weight == 0


def test_bad_counts_stop_only_work_that_uses_them(tmp_path):
    write_source(tmp_path, count="link_id,volume\n9,1\n")
    assert "count.csv, row 2" in load_game(tmp_path, SolveOptions()).notes[0]
    with pytest.raises(InputError, match=r"count\.csv, row 2"):
        load_game(tmp_path, FitOptions())


def test_file_names_may_be_plural_or_capitalised(tmp_path):
    other = write_source(tmp_path / "b", link=None, demand=None, Links=LINKS, Demand=DEMAND)
    assert_same_game(read_game(other), read_game(write_source(tmp_path / "a")))


def test_a_folder_without_a_network_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"neither a link\.csv nor"):
        read_game(tmp_path)
