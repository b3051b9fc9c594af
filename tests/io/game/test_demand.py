import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic.api.source import game_from_frames, read_game
from invtraffic.core.errors import InputError
from invtraffic.io.game.reach import reachable
from tests.builders import link_frame, trips
from tests.io.games import DEMAND, LINKS, assert_same_game, flows, with_column, write_source

MATRIX = [[0, 0, 250.5], [0, 0, 10], [0, 0, 0]]
CLASSES = with_column(DEMAND, "class", "truck", "car")


def test_every_trip_is_assigned_or_intrazonal(tmp_path):
    demand = read_game(write_source(tmp_path, demand=DEMAND + "2,2,7\n3,1,0\n")).demand
    assert (demand.volume.tolist(), demand.intrazonal) == ([250.5, 10], 7)


@pytest.mark.parametrize(
    "text",
    [
        ",1,2,3\n1,0,0,250.5\n2,0,0,10\n3,0,0,0\n",
        "Trips, 2020\n\nFrom/To;3;1;2;Total\n2;10;;;10\n1;250,5;;;250,5\n3;;;;\nTotal;260,5;;;\n",
        "origin,3\n1,250.5\n2,10\n3,0\n",
    ],
)
def test_a_square_table_is_demand(tmp_path, text):
    clean = read_game(write_source(tmp_path))
    assert_same_game(read_game(write_source(tmp_path, demand=text)), clean)


def test_a_square_frame_is_demand(tmp_path):
    source = write_source(tmp_path)
    frame = pd.DataFrame(MATRIX, [1, 2, 3], [1, 2, 3])
    assert_same_game(read_game(source, demand=frame), read_game(source))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",1,2,3\n1,0,0,x\n2,0,0,1\n", "row 2, column 3: 'x'"),
        ("1,2,3\n2,0,1\n3,0,0\n", "o_zone_id.*missing.*matrix"),
        (",1,3,3\n1,0,1,1\n3,0,0,0\n", "twice|two columns"),
    ],
)
def test_a_bad_matrix_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_game(write_source(tmp_path, demand=text))


def test_omx_needs_to_know_its_matrix_and_zones(tmp_path):
    source, path = write_source(tmp_path), tmp_path / "trips.omx"
    with h5py.File(path, "w") as file:
        file["data/am"], file["data/pm"] = MATRIX, np.flip(MATRIX)
    with pytest.raises(InputError, match=r"holds am, pm.*--matrix"):
        read_game(source, demand=path)
    with pytest.raises(InputError, match="--lookup position"):
        read_game(source, demand=path, matrix="am")
    clean = read_game(source)
    assert_same_game(read_game(source, demand=path, matrix="am", lookup="position"), clean)
    with h5py.File(path, "a") as file:
        file["lookup/taz"] = [3, 2, 1]
    assert_same_game(read_game(source, demand=path, matrix="pm"), clean)
    with h5py.File(path, "w") as file:
        file.create_dataset("data/huge", (10**6, 10**6), float, chunks=True)
    with pytest.raises(InputError, match="up to 10,000 zones"):
        read_game(source, demand=path)
    path.write_text("not a matrix")
    with pytest.raises(InputError, match="not an OMX file"):
        read_game(source, demand=path)


def test_zones_stand_for_their_centroids(tmp_path):
    nodes = "node_id,zone_id,node_type\n1,A,centroid\n2,A,\n3,B,\n"
    demand = "o_zone_id,d_zone_id,volume\nA,B,1\n"
    game = read_game(write_source(tmp_path, node=nodes, demand=demand))
    assert (game.demand.origin, game.network.through.tolist()) == ([0], [False, True, True])
    with pytest.raises(InputError, match="'A' is a zone of 2 nodes"):
        read_game(write_source(tmp_path, node=nodes.replace("centroid", ""), demand=demand))
    with pytest.raises(InputError, match="--zones node_id"):
        read_game(write_source(tmp_path, node=nodes))
    assert read_game(tmp_path, zones="node_id").demand.origin.tolist() == [0, 1]


@given(st.integers(0, 10_000))
def test_reachability_agrees_with_networkx(seed):
    random = np.random.default_rng(seed)
    network = game_from_frames(link_frame(random.integers(0, 8, (14, 2)))).network
    through = random.random(network.node_count) < 0.7
    origin, destination = np.nonzero(1 - np.eye(network.node_count))
    expected = []
    for start, end in zip(origin, destination, strict=True):
        ends = list(zip(network.tail, network.head, strict=True))[1:]
        graph = nx.DiGraph([(u, v) for u, v in ends if through[u] or u == start])
        expected.append(start in graph and end in nx.descendants(graph, start))
    assert reachable(network, through, (0,), origin, destination).tolist() == expected


def shortcut(road_time, kind="connector", **options):
    ends = [("a", "z"), ("z", "b"), ("a", "b")]
    links = link_frame(ends, [1, 1, road_time], facility_type=[kind, kind, "road"], vdf_beta=1)
    links = links.assign(vdf_alpha=[0, 0, 1])
    return game_from_frames(links, trips(("a", "b", 3), ("a", "z", 1)), **options)


def test_traffic_does_not_cut_through_a_zone_unless_told():
    # The road is the faster way when it is empty.
    with pytest.raises(InputError, match=r"cut through.*'z'.*--through-zones"):
        shortcut(1.0)
    assert flows(shortcut(1.0, through_zones="forbid")) == pytest.approx([1, 0, 3])
    assert flows(shortcut(1.0, through_zones="allow")) == pytest.approx([3, 2, 1])
    assert flows(shortcut(1.0, kind="street")) == pytest.approx([3, 2, 1])
    assert flows(shortcut(0.1)) == pytest.approx([1, 0, 3])


def test_classes_have_their_own_weights_and_links(tmp_path):
    links = with_column(with_column(LINKS, "toll", 0, 0, 10), "allowed_uses", "car", "", "all")
    links += "4,2,3,1,1,0,truck\n"
    classes = "class,pce,toll_weight,barred_links\ntruck,2.5,0.1,2\ncar,,,\n"
    source = write_source(tmp_path, link=links, demand=CLASSES, **{"class": classes})
    with pytest.raises(InputError, match="--toll-weight"):
        read_game(source)
    car, truck = read_game(source, toll_weight=0.5).classes
    assert (car.name, car.pce, car.toll_weight, car.barred) == ("car", 1, 0.5, (3,))
    assert (truck.pce, truck.toll_weight, truck.barred) == (2.5, 0.1, (0, 1))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("class,barred_links\ncar,\ntruck,1+3\n", "demand.csv, row 2.*open to the class 'truck'"),
        ("class,barred_links\ncar,\ntruck,1+9\n", "class.csv, row 3.*'9'"),
        ("class\ncar\nlorry\n", "demand.csv, row 2, column class: 'truck'"),
    ],
)
def test_bad_classes_are_refused(tmp_path, classes, message):
    with pytest.raises(InputError, match=message):
        read_game(write_source(tmp_path, demand=CLASSES, **{"class": classes}))


def marked_zones(kinds="", **connectors):
    """The road a-b-c, with a zone at each end and the zone 2 joined to both ends."""
    ends = [("a", "b"), ("b", "c"), ("z1", "a"), ("a", "z2"), ("z2", "c"), ("c", "z3")]
    links = link_frame(ends, [10, 10, 1, 1, 1, 1]).assign(capacity=100, vdf_alpha=0.15)
    for column, value in connectors.items():
        links.loc[2:, column] = value
    nodes = pd.DataFrame({"node_id": ["a", "b", "c", "z1", "z2", "z3"], "node_type": kinds})
    nodes["zone_id"] = ["", "", "", 1, 2, 3]
    return game_from_frames(links, trips((1, 3, 5)), nodes)


@pytest.mark.parametrize("connectors", [{"capacity": 99_999}, {"vdf_alpha": 0}])
def test_a_small_network_has_connectors_too(connectors):
    with pytest.raises(InputError, match="cut through the zone '2', which"):
        marked_zones(**connectors)
    assert flows(marked_zones()) == pytest.approx([0, 0, 5, 5, 5, 5])


def test_only_centroids_are_closed_to_through_traffic():
    kinds = ["non-centroid", "", "centroid_connector", "centroid", "Zone Centroid", "centroid"]
    assert flows(marked_zones(kinds)) == pytest.approx([5, 5, 5, 0, 0, 5])


def test_a_repeated_pair_is_told_which_columns_set_rows_apart():
    demand = trips(("a", "b", 1), ("a", "b", 2)).assign(purpose=["work", "shop"])
    with pytest.raises(InputError, match=r"repeated.*Add their volumes.*`period` or `class`"):
        game_from_frames(link_frame([("a", "b")], [1]), demand)


def test_time_period_is_the_period_of_trips_and_counts():
    links = link_frame([("a", "b"), ("b", "a")], [1, 1]).assign(link_id=["out", "back"])
    demand = trips(("a", "b", 1), ("b", "a", 2)).assign(time_period=["AM", "PM"])
    counts = pd.DataFrame({"link_id": ["back"], "volume": [2], "time_period": ["PM"]})
    game = game_from_frames(links, demand, counts=counts)
    assert {name: each.volume.sum() for name, each in game.demands.items()} == {"AM": 1, "PM": 2}
    assert game.counts.table["period"].tolist() == ["PM"]
    with pytest.raises(InputError, match="'volume' is missing"):
        game_from_frames(links, demand, counts=links)
