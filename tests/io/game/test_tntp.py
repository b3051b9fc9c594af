import random
from contextlib import suppress

import pytest

from invtraffic.api.source import read_game
from invtraffic.core.errors import InputError
from tests.io.games import assert_same_game

NET = """<NUMBER OF ZONES> 2
<NUMBER OF NODES> 3
<FIRST THRU NODE> 3
<NUMBER OF LINKS> 4
<END OF METADATA>

~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\tlink_type\t;
\t1\t3\t100\t7\t1.5\t0.15\t4\t0\t0\t1\t;
\t3\t2\t200\t8\t2\t0.5\t2\t0\t0\t1\t;
\t3\t2\t300\t9\t0\t0\t0\t0\t0\t2\t;
\t2\t1\t400\t6\t3\t1\t1\t0\t0\t2\t;
"""
TRIPS = """<NUMBER OF ZONES> 2
<TOTAL OD FLOW> 75.5
<END OF METADATA>

Origin 1
    1 : 5;    2 : 50.5;
Origin 2
    1 : 20;
"""


def read(folder, net=NET, trips=TRIPS, **options):
    (folder / "x_net.tntp").write_bytes(net.encode())
    (folder / "x_trips.tntp").write_bytes(trips.encode())
    return read_game(folder, **options)


def test_links_are_numbered_in_file_order(tmp_path):
    game = read(tmp_path)
    assert game.network.link_ids.tolist() == ["1", "2", "3", "4"]
    assert game.network.through.tolist() == [False, False, True]
    assert game.network.latency.time(game.network.capacity * 2) == pytest.approx([5.1, 6, 0, 9])
    assert (game.demand.volume.tolist(), game.demand.intrazonal) == ([50.5, 20], 5)
    assert_same_game(read_game(tmp_path / "x_net.tntp"), game)


@pytest.mark.parametrize(
    ("old", "new"),
    [("\n", "\r\n"), ("\t", "  "), ("\t;", ";"), ("\t;", ""), (" : ", ":"), ("\n", "\n\n")],
)
def test_layout_does_not_matter(tmp_path, old, new):
    changed = read(tmp_path, NET.replace(old, new), TRIPS.replace(old, new))
    assert_same_game(changed, read(tmp_path))


def test_columns_go_by_the_header(tmp_path):
    net = NET.replace("length\tfree_flow_time", "fftt (min)\tLength (km)")
    assert read(tmp_path, net).network.free_flow_time.tolist() == [7, 8, 9, 6]
    with pytest.raises(InputError, match="--capacity-per"):
        read(tmp_path, NET.replace("link_type", "lanes"))


@pytest.mark.parametrize(
    ("net", "trips", "message"),
    [
        (TRIPS, NET, "swapped"),
        (NET, NET, "swapped"),
        (NET[: NET.rindex("\t2\t1\t400")], TRIPS, "NUMBER OF LINKS> is 4, but the file has 3"),
        (NET, TRIPS[: TRIPS.index("Origin 2")], "TOTAL OD FLOW"),
        (NET.replace("\t8\t", "\t"), TRIPS, "row 9: There are 9 fields"),
        (NET.replace("\t200\t", "\t\t"), TRIPS, "row 9, column capacity.*blank"),
        (NET.replace("0.5", "-0.5"), TRIPS, "row 9, column b"),
        (NET, TRIPS.replace("1 : 20", "7 : 20"), "x_trips.tntp, row 8, column destination: '7'"),
        (NET, TRIPS.replace("2 : 50.5", "2 50.5"), "x_trips.tntp, row 6"),
    ],
)
def test_bad_files_are_refused(tmp_path, net, trips, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, net, trips)


def test_a_flow_file_counts_parallel_links_in_order(tmp_path):
    path = tmp_path / "x_flow.tntp"
    path.write_text("From To Volume Cost\n3 2 5 1\n1 3 9 1\n3 2 4 1\n")
    assert read(tmp_path, counts=path).counts.table["volume"].tolist() == [9, 5, 4]


def test_damage_to_the_layout_is_refused_or_harmless(tmp_path):
    """Drop, repeat or cut lines and fields, or put junk in: nothing reads as another game."""
    clean, draw = read(tmp_path), random.Random(0)
    for _ in range(300):
        texts = [NET, TRIPS]
        which = draw.randrange(2)
        mark = draw.choice(["\n", "\t "[which]])
        parts = texts[which].split(mark)
        k = draw.randrange(len(parts))
        junk = draw.choice(["x", "inf", "nan", "\0", "1e999", "<", ":", "Origin", "²"])
        parts[k : k + 1] = draw.choice([[], [parts[k]] * 2, [junk], [junk, parts[k]]])
        texts[which] = mark.join(parts)
        with suppress(InputError):
            game = read(tmp_path, *texts)
            if "<FIRST THRU NODE> 3" in texts[0]:
                assert_same_game(game, clean)
