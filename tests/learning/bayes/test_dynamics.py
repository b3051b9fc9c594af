import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic import InputError, game_from_frames, read_game, simulate_learning, solve_equilibrium
from invtraffic.io.learning.model import read_experiment
from invtraffic.learning.bayes.diagnostics import Reference
from invtraffic.options.learn import LearnOptions
from tests import builders
from tests.learning.bayes.cases import (
    GRID,
    UNTRIED,
    city,
    course,
    feared,
    last,
    log_beliefs,
    three_links,
    true_city,
)

SURE = {"states": feared(0.0), "start": UNTRIED, "steps": 4}


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [0.5] * 3),
        ({"step_size": "0.2"}, [0.2] * 3),
        ({"step_size": 0.9, "step_decay": 1}, [0.9, 0.45, 0.3]),
        ({"step_size": lambda state: 1 / (state.step + 1)}, [1 / 2, 1 / 3, 1 / 4]),
        ({"step_size": lambda s: s.target["2"] - s.current["2"]}, [0.5, 0.25, 0.1875]),
    ],
)
def test_loads_move_by_the_step_size(options, sizes):
    flow = course(three_links(**SURE, **options), "flow")[:, 1]
    assert flow == pytest.approx(0.5 - 0.5 * np.cumprod([1, *(1 - np.array(sizes))]))


def test_tolls_move_first_and_loads_answer_the_new_toll():
    """On Pigou's network h is 1/2 on link 2, and under a toll τ its load is 1 - τ."""
    options = {"start": {1: 0.5, 2: 0.5}, "toll_step_size": 0.4, "step_size": 0.8, "steps": 3}
    states = pd.DataFrame({"state": ["known"]})
    result = simulate_learning(builders.pigou(), states=states, strategy="tolled", **options)
    assert course(result, "toll")[:, 1] == pytest.approx([0, 0.2, 0.32])
    assert course(result, "flow")[:, 1] == pytest.approx([0.5, 0.74, 0.692])
    assert result.steps["revenue"].tolist() == pytest.approx([0, 0.148, 0.32 * 0.692])


def test_an_unlikely_state_of_vast_cost_still_counts():
    columns = {"link_id": 2, "free_flow_time": [5, 1e30], "prior": [1, 1e-25]}
    states = pd.DataFrame({"state": ["clear", "closed"], **columns})
    assert three_links(states=states, start=UNTRIED, steps=3).total_cost == 12


@given(st.integers(0, 10_000))
def test_the_start_is_feasible_and_uses_just_the_usable_links(seed):
    random = np.random.default_rng(seed)
    ends = [(0, 1), (2, 3), *(pair for pair in random.integers(0, 9, (14, 2)) if np.diff(pair))]
    names = np.unique(ends)
    nodes = pd.DataFrame({"node_id": names, "through": 1 * (random.random(len(names)) < 0.7)})
    demand = builders.trips((0, 1, 2.0), (2, 3, 1.0))
    game = game_from_frames(builders.link_frame(ends), demand, nodes)
    start = city(game, steps=1).links
    through = set(nodes["node_id"][nodes["through"] == 1])

    def reached(node, edges):
        graph = nx.DiGraph([(a, b) for a, b in edges if a in through or a == node])
        graph.add_node(node)
        return {node} | (nx.descendants(graph, node) & through)

    back = [(b, a) for a, b in ends]
    usable = [
        any(a in reached(o, ends) and b in reached(d, back) for o, d in [(0, 1), (2, 3)])
        for a, b in ends
    ]
    assert (start["flow"] > 0).tolist() == usable
    assert city(game, steps=1, start=start).links.equals(start)


def test_balanced_loads_that_swap_destinations_are_infeasible():
    links = builders.link_frame([("a", "x"), ("b", "y"), ("a", "y"), ("b", "x")])
    game = game_from_frames(links, builders.trips(("a", "x", 1.0), ("b", "y", 1.0)))
    with pytest.raises(InputError, match=r"infeasible.*own destinations"):
        city(game, start={1: 0.99, 2: 0.99, 3: 0.01, 4: 0.01})


@pytest.mark.parametrize("name", ["SiouxFalls", "Anaheim"])
def test_starts_on_public_networks(name, public_data):
    game = read_game(public_data / "tntp" / name)
    assert (city(game, steps=1).links["flow"] > 0).all()
    solved = solve_equilibrium(game).links.round(4)
    assert city(game, steps=1, start=solved).links["flow"].equals(solved["flow"])


def test_a_start_that_carries_only_the_imbalance_is_infeasible(public_data):
    game = read_game(public_data / "tntp" / "SiouxFalls")
    network = game.network
    flow = pd.Series(solve_equilibrium(game).links["flow"].to_numpy(), [network.tail, network.head])
    both_ways = np.minimum(flow.to_numpy(), flow.swaplevel()[flow.index].to_numpy())
    with pytest.raises(InputError, match="infeasible"):
        city(game, steps=1, start=pd.Series(flow.to_numpy() - 0.02 * both_ways, network.link_ids))


def test_own_strategy_serves_resources_without_demand():
    servers = game_from_frames(builders.link_frame([("s", "t")] * 2))
    states = pd.DataFrame({"state": ["fast", "slow"], "link_id": 1, "free_flow_time": [1, 3]})

    def share(belief):
        return {1: belief["fast"], 2: belief["slow"]}

    result = simulate_learning(servers, states=states, strategy=share, steps=60)
    assert course(result, "flow")[[0, -1]] == pytest.approx(np.array([[0.5, 0.5], [1, 0]]))
    assert result.complete_learning
    assert result.fixed_point
    assert result.equilibrium_cost is None


def test_periods_share_one_belief():
    periods = {"AM": 1.0, "PM": 0.5}
    result = city(builders.grid(periods=periods), strategy="tolled")
    solved = solve_equilibrium(true_city(periods=periods), objective="system")
    assert last(result.links, "flow") == pytest.approx(solved.links["flow"].to_numpy(), abs=1e-4)
    assert result.total_cost == pytest.approx(solved.total_cost)
    alone = [city(result.game, period=name, strategy="tolled").states for name in periods]
    rates = sum(states["divergence"].to_numpy() for states in alone)
    assert result.states["divergence"].to_numpy() == pytest.approx(rates, rel=1e-5)
    assert set(result.count["period"]) == {"AM", "PM"}


def test_classes_keep_their_own_costs_and_bans():
    links, demand, nodes = builders.grid_frames()
    demand = pd.concat([demand.assign(**{"class": name}) for name in ("car", "truck")])
    columns = {"pce": [1, 2], "distance_weight": [0, 0.5], "barred_links": ["", "2+5"]}
    classes = pd.DataFrame({"class": ["car", "truck"], **columns})
    true = links.assign(vdf_alpha=0.4, vdf_beta=2)
    game, truth = (game_from_frames(t, demand, nodes, classes=classes) for t in (links, true))
    result, solved = city(game, strategy="tolled"), solve_equilibrium(truth, objective="system")
    assert result.total_cost == pytest.approx(solved.total_cost)
    assert result.complete_learning
    with pytest.raises(InputError, match="'class' is missing"):
        city(game, start=solved.links)


def test_replications_do_not_depend_on_the_workers():
    options = {"step_size": 1, "noise": 3, "steps": 30, "replications": 40, "seed": 3}
    one, three = (three_links(threads=threads, **options) for threads in (1, 3))
    for name, table in one.tables().items():
        pd.testing.assert_frame_equal(table, three.tables()[name], check_exact=True)
    assert one.beliefs.equals(three_links(**options | {"replications": 1}).beliefs)
    assert not one.beliefs.equals(three_links(**options | {"seed": 4}).beliefs)
    assert 0.2 < one.complete_probability == one.replications["complete_learning"].mean() < 0.8
    assert one.complete_interval[0] < one.complete_probability < one.complete_interval[1]
    band = one.bands.query("measure == 'cost' and step == 30")
    assert band[["lower", "upper"]].to_numpy()[0] == pytest.approx([11.5, 12])


def test_an_experiment_can_travel_to_a_worker():
    experiment = read_experiment(builders.grid(), LearnOptions.parse(GRID))
    copy = pickle.loads(pickle.dumps(Reference(experiment)))
    assert copy.costs == Reference(experiment).costs


def test_thinned_tables_are_rows_of_the_full_ones():
    full, thin = three_links(steps=25), three_links(steps=25, record_every=10)
    assert log_beliefs(thin).equals(log_beliefs(full).loc[[1, 10, 20, 25]])
    assert thin.states.equals(full.states)
    assert set(thin.count["day"]) == {1, 10, 20, 25}


@pytest.mark.parametrize(
    ("options", "broken"),
    [
        ({}, ()),
        ({"states": feared(0.0)}, ("A2",)),
        ({"step_decay": 2}, ("A3",)),
        ({"strategy": "tolled", "toll_step_decay": 1.5}, ("A3",)),
        ({"strategy": "tolled", "step_size": 1}, ("A3",)),
        ({"strategy": lambda b: [1, 1, 0] if b["clear"] > 0.7 else [1, 0, 1]}, ("A4",)),
        ({"strategy": lambda b: [1, b["clear"], b["blocked"]]}, ()),
        ({"states": feared().assign(vdf_alpha=[1, 0])}, ("A5",)),
    ],
)
def test_broken_assumptions_are_named(options, broken):
    assert three_links(steps=5, **options).broken_assumptions == broken


def test_bpr_breaks_a5_at_zero_flow_which_is_only_a_remark():
    result = city(steps=2)
    assert result.broken_assumptions == ("A5",)
    assert result.headline()["Assumptions broken"] == "A5 at zero flow only"
    assert not any("A5" in note for note in result.notes)
    assert result.converged


def test_a_constant_cost_breaks_a5_with_a_note():
    result = three_links(steps=2, states=feared().assign(vdf_alpha=[1, 0]))
    assert result.headline()["Assumptions broken"] == "A5"
    assert "(A5) fails" in result.notes[-1]
