"""The inputs of `learn`: states, grids, starts and covariances."""

import numpy as np
import pandas as pd
import pytest

from invtraffic import InputError, game_from_frames, read_game
from invtraffic.io.learning.covariance import read_covariance
from invtraffic.io.learning.state_grid import state_named
from invtraffic.io.learning.states import read_states
from invtraffic.options.learn import LearnOptions
from tests import builders
from tests.learning.bayes.cases import feared, three_links

ROADS = builders.parallel_links(
    [1.0, 2.0, 3.0], capacity=10.0, lanes=[1, 2, 2], facility_type=["street", "street", "ramp"]
)


def states_of(game=ROADS, **options):
    return read_states(game, LearnOptions.parse(options))


def test_narrower_rows_win_in_any_order():
    columns = {"link_id": ["1", "", "", ""], "facility_type": ["", "street", "", ""]}
    table = pd.DataFrame({"state": [*"aaab"], "free_flow_time": [7, 8, 9, None], **columns})
    for rows in (table, table[::-1]):
        times = states_of(states=rows).mixture.times(np.zeros(3))
        assert times.tolist() == [[7, 8, 9], [1, 2, 3]]


@pytest.mark.parametrize(
    ("columns", "capacity"),
    [({"capacity": 4}, 8), ({"lanes": 1}, 10), ({"capacity": 4, "lanes": 3}, 12)],
)
def test_capacity_is_per_lane_as_in_the_link_table(columns, capacity):
    states = states_of(states=pd.DataFrame({"state": ["works"], "link_id": 2, **columns}))
    times = states.mixture.times(np.array([10.0, capacity, 20.0]))
    assert times[0] == pytest.approx([1.15, 2.3, 3.45])


@pytest.mark.parametrize(
    ("columns", "capacity"),
    [({"capacity": 4}, 4), ({"lanes": 1}, 5), ({"capacity": 4, "lanes": 3}, 4)],
)
def test_a_game_remembers_that_its_capacities_are_for_whole_links(columns, capacity):
    stated = builders.parallel_links([1.0], 1, 10.0, {"capacity_per": "link"}, lanes=2)
    links = builders.link_frame([("s", "t")], [1.0], 1.0, lanes=2, vdf_cap1=10.0)
    for game in (stated, game_from_frames(links.drop(columns="capacity"))):
        states = states_of(game, states=pd.DataFrame({"state": ["works"], **columns}))
        assert states.mixture.times(np.array([capacity * 1.0])) == pytest.approx(1.15)


def test_lanes_need_the_links_own_to_scale_a_whole_capacity():
    game = builders.parallel_links([1.0], options={"capacity_per": "link"})
    with pytest.raises(InputError, match="no lanes in the link table"):
        states_of(game, states=pd.DataFrame({"state": ["works"], "lanes": 2}))


def test_other_headings_are_read_and_remarks_are_not():
    columns = {"probability": [0.75, 0.25], "B": [1, 2], "Power": [1, 3], "remark": ["dry", "wet"]}
    states = states_of(states=pd.DataFrame({"state": ["a", "b"], "link_id": 1, **columns}))
    assert states.prior.tolist() == [0.75, 0.25]
    assert states.mixture.times(np.full(3, 20.0))[:, 0].tolist() == [3, 17]


def test_a_column_that_seems_to_pick_links_is_refused():
    game = builders.parallel_links([1.0, 2.0], link_type=[1, 2])
    table = pd.DataFrame({"state": ["a"], "link_type": 2, "free_flow_time": 5})
    with pytest.raises(InputError, match="does not pick links"):
        states_of(game, states=table)
    named = states_of(game, states=table.assign(link_id=2))
    assert named.mixture.times(np.zeros(2)).tolist() == [[1, 5]]


@pytest.mark.parametrize(
    "grid",
    [
        "alpha=0.1:0.3:3,beta=2,4",
        "vdf_beta = 4, 2; ALPHA = .1, .2, .3",
        {"alpha": np.linspace(0.1, 0.3, 3), "beta": "2:4:2"},
    ],
)
def test_spellings_of_a_grid(grid):
    names = states_of(grid=grid).names
    assert names.tolist() == [f"alpha={a},beta={b}" for a in (0.1, 0.2, 0.3) for b in (2, 4)]
    assert state_named("beta=4.0 alpha=.2", names) == 3


def test_a_grid_leaves_constant_links_constant():
    game = builders.parallel_links([1.0, 1.0], vdf_alpha=[0, 0.15])
    assert states_of(game, grid="alpha=2").mixture.times(np.ones(2)).tolist() == [[1, 3]]


def test_priors_are_normalised_and_need_stand_only_once():
    columns = {"link_id": [1, 2, 1], "prior": [None, 3, 1], "vdf_alpha": 1}
    states = states_of(states=pd.DataFrame({"state": ["a", "a", "b"], **columns}))
    assert states.prior.tolist() == [0.75, 0.25]


def test_three_forms_of_a_covariance_agree():
    network = read_game("learn-complete").network
    matrix = np.array([[4.0, 1, 0], [1, 2, 0], [0, 0, 9]])
    pairs = pd.DataFrame(
        {"link_id": [1, 2, 2], "other_link_id": [1, 1, 2], "covariance": [4, 1, 2]}
    )
    square = pd.DataFrame({"link_id": [2, 1], "1": [1, 4], "2": [2, 1]})
    for source in (matrix, pairs, square):
        assert (read_covariance(source, network, 9.0) == matrix).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"truth": "claer"}, "'claer' is an unknown state. Did you mean 'clear'"),
        ({"states": feared(-0.1)}, "row 1, column prior: '-0.1' is negative"),
        ({"states": feared(1.0)}, "prior gives the true state 'clear' no mass"),
        ({"states": feared().assign(prior=0)}, "Every prior is zero"),
        ({"states": feared().assign(prior=[1, None])}, "Give every state a prior"),
        ({"states": feared().assign(state="clear", prior=1)}, "is repeated"),
        ({"states": feared().assign(link_id=7)}, "not a known link"),
        ({"states": feared().assign(length=3)}, "sets only travel times"),
        ({"states": feared().drop(columns="free_flow_time")}, "all states are the same"),
        ({"states": feared().assign(vdf_alpha=-1)}, "vdf_alpha: '-1' is negative"),
        ({"states": feared().assign(state=["clear", "Total"])}, "looks like a sum"),
        ({"states": feared().assign(state=["clear", "Clear"], link_id=[2, 3])}, "nearly 'clear'"),
        ({"states": feared().rename(columns={"link_id": "edge"})}, "edge: .* would go unused"),
        ({"states": feared().rename(columns={"prior": "chance"})}, "chance: .* would go unused"),
        ({"states": feared().assign(period="AM")}, "for all periods"),
        ({"start": pd.DataFrame({"link_id": [1, 2], "flow": 1, "toll": 1})}, "start has tolls"),
        ({"states": None}, "There are no states"),
        ({"grid": "alpha=1,2"}, "The states are given twice"),
        ({"states": None, "grid": "alpha=2,3", "truth": None}, "Name the true state"),
        ({"states": None, "grid": "beta=2"}, "no parameter of the links"),
        ({"states": None, "grid": "alpha=1:2"}, "from:to:count"),
        ({"states": None, "grid": "alpha=1:2:99999999999"}, "limit"),
        ({"start": {1: 1, 2: 1, 3: 1}}, "infeasible: flow is not conserved at node 'home'"),
        ({"start": {1: 1, 2: -1, 3: 2}}, "is negative"),
        ({"step_size": 0}, "--step-size cannot be 0"),
        ({"step_size": "1.5"}, "--step-size cannot be '1.5'"),
        ({"toll_step_size": np.nan}, "--toll-step-size cannot be nan"),
        ({"step_size": lambda state: state.step}, "cannot be 2, which the function gave at step 2"),
        ({"strategy": "toled"}, "Did you mean 'tolled'"),
        ({"strategy": lambda belief: [1, 2]}, "each of the 3 links"),
        ({"strategy": lambda belief: {"x": 1}}, "no link 'x'"),
        ({"correlation": -0.5}, "not positive definite"),
        ({"correlation": 1}, "not positive definite"),
        ({"covariance": np.ones((3, 3))}, "not positive definite"),
        ({"covariance": np.diag([1, 0, 1])}, "not positive definite: link '2'"),
        ({"covariance": np.tri(3)}, "not symmetric"),
        ({"noise": 0}, "--noise cannot be 0"),
        ({"steps": 10**9}, "limit"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        three_links(**options)


def test_a_label_for_links_of_one_curve_is_no_parameter():
    game = builders.parallel_links([1.0, 2.0], vdf_class=["slow", "fast"])
    assert game.network.column("vdf_class").tolist() == ["slow", "fast"]
    with pytest.raises(InputError, match="does not pick links"):
        states_of(game, states=pd.DataFrame({"state": ["a"], "vdf_class": "slow", "vdf_alpha": 1}))
