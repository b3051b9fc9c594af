"""The results of Wu, Amin and Ozdaglar, one by one."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from invtraffic import game_from_frames, simulate_learning, solve_equilibrium
from tests import builders
from tests.learning.bayes.cases import (
    UNTRIED,
    bpr_times,
    by_state,
    city,
    course,
    feared,
    last,
    log_beliefs,
    three_links,
    true_city,
)


@pytest.mark.parametrize("prior", [0.2, 0.5, 0.99])
def test_the_feared_link_is_never_tried(prior):
    result = three_links(states=feared(prior), start=UNTRIED)
    assert (result.steps["cost"] == 12).all()
    assert log_beliefs(result)["blocked"].to_numpy() == pytest.approx(np.log(prior), abs=1e-14)
    assert set(result.count["link_id"]) == {"1", "3"}
    assert not result.complete_learning
    assert not result.costs_learned
    assert result.excess_cost == pytest.approx(0.5)


@pytest.mark.parametrize("options", [{}, {"states": feared(0.19), "start": UNTRIED}])
def test_a_link_that_is_tried_is_learned(options):
    result = three_links(**options)
    assert last(result.links, "flow") == pytest.approx([1, 0.5, 0.5])
    assert result.total_cost == pytest.approx(11.5)
    assert result.complete_learning


@pytest.mark.parametrize(
    ("prior", "start", "refuted", "moves"),
    [
        (0.5, UNTRIED, 0, False),
        (0.0, {1: 1, 2: 0.5, 3: 0.5}, 0, False),
        (0.1, {1: 1, 2: 0.25, 3: 0.75}, 0.1, False),
        (0.1, UNTRIED, 0, True),
    ],
)
def test_proposition_3_tells_which_states_stay_put(prior, start, refuted, moves):
    options = {"states": feared(prior), "start": start}
    tested = three_links(steps=1, **options)
    assert tested.distinguishable_belief == pytest.approx(refuted)
    assert (tested.strategy_residual > 1e-9) == moves
    later = three_links(steps=5, **options)
    course_of = np.hstack([course(later, "flow"), np.exp(log_beliefs(later))])
    assert tested.fixed_point == np.allclose(course_of, course_of[0]) == (not refuted and not moves)


@pytest.mark.parametrize(
    "noise",
    [
        {},
        {"correlation": 0.5},
        {"noise_growth": 1.0},
        {"noise_model": "lognormal", "correlation": 0.3},
    ],
)
def test_theorem_4_beliefs_decay_at_the_divergence(noise):
    result = city(steps=600, **noise)
    assert result.fixed_point
    states = by_state(result).drop(result.truth)
    assert states["distinguishable"].all()
    predicted = states["predicted_rate"].to_numpy()
    assert states["observed_rate"].to_numpy() == pytest.approx(predicted, rel=0.05)
    assert states["log_belief"].to_numpy() / -600 == pytest.approx(predicted, rel=0.05)


def test_the_divergence_is_half_the_squared_distance():
    result = city()
    flow = last(result.links, "flow")
    for name, row in by_state(result).iterrows():
        gaps = bpr_times(result.game, name, flow) - bpr_times(result.game, result.truth, flow)
        assert row["divergence"] == pytest.approx(np.square(gaps / 0.05).sum() / 2)


@given(st.integers(0, 1000), st.sampled_from(["gaussian", "lognormal"]))
def test_lemma_6_used_links_tell_no_more_than_all(seed, model):
    random = np.random.default_rng(seed)
    game = builders.parallel_links([1.0] * 4)
    times = random.choice([1.0, 1.0, 1.0, 2.0], 24)
    states = pd.DataFrame({"state": np.arange(24) // 4, "link_id": np.arange(24) % 4 + 1})
    root = random.normal(size=(4, 6))
    result = simulate_learning(
        game,
        states=states.assign(free_flow_time=times),
        truth=0,
        start={1: 0.5, 3: 0.5},
        covariance=root @ root.T,
        noise_model=model,
        steps=1,
    )
    table, differs = result.states, times.reshape(6, 4) != times[:4]
    assert (table["divergence"] <= table["divergence_all_links"] + 1e-9).all()
    assert (table["distinguishable"] == differs[:, [0, 2]].any(axis=1)).all()
    assert (table["distinguishable_all_links"] == differs.any(axis=1)).all()


def test_proposition_7_a_vanishing_load_stays_observed():
    states = pd.DataFrame({"state": ["bad", "worse"], "link_id": 2, "free_flow_time": [10, 12]})
    result = three_links(states=states, truth="bad", steps=10_000)
    assert 0 < last(result.links, "flow")[1] < 1e-250
    assert (result.count["link_id"] == "2").sum() == 10_000
    assert result.costs_learned
    worse = by_state(result).loc["worse"]
    assert worse["divergence_all_links"] == worse["predicted_rate"] == pytest.approx(2)
    assert worse["observed_rate"] == pytest.approx(2, rel=0.05)
    assert worse["log_belief"] / -10_000 == pytest.approx(2, rel=0.05)


def test_proposition_7_needs_step_sizes_below_one():
    result = three_links(step_size=1, noise=1000, steps=20)
    assert (result.count["link_id"] == "2").sum() == 1
    assert not result.complete_learning


@pytest.mark.parametrize("strategy", ["user", "system"])
def test_lemma_8_the_strategy_minimises_its_potential_and_is_continuous(strategy):
    game = builders.parallel_links([1.0, 1.2], volume=2.0)
    curves = np.array([[0.2, 2.0], [1.5, 5.0]])

    def played(belief):
        states = pd.DataFrame(curves, columns=["vdf_alpha", "vdf_beta"])
        states = states.assign(state=["a", "b"], prior=[1 - belief, belief])
        options = {"truth": "a", "noise": 1e12, "step_size": 1, "steps": 2}
        result = simulate_learning(game, states=states, strategy=strategy, **options)
        return last(result.links, "flow")[0]

    def potential(first, belief):
        flow, (alpha, beta) = np.array([[first], [2 - first]]), curves.T
        weight = alpha if strategy == "system" else alpha / (beta + 1)
        return [1.0, 1.2] @ (flow + weight * flow ** (beta + 1)) @ [1 - belief, belief]

    for belief in (0.0, 0.3, 0.9):
        best = minimize_scalar(potential, bounds=(0, 2), args=(belief,), options={"xatol": 1e-9})
        assert played(belief) == pytest.approx(best.x, abs=1e-6)
        assert played(belief + 1e-6) == pytest.approx(best.x, abs=1e-5)


@pytest.mark.parametrize("strategy", ["user", "system"])
def test_proposition_9_loads_reach_those_of_full_information(strategy):
    result = city(strategy=strategy)
    solved = solve_equilibrium(true_city(), objective=strategy)
    assert last(result.links, "flow") == pytest.approx(solved.links["flow"].to_numpy(), abs=1e-4)
    assert result.total_cost == pytest.approx(solved.total_cost)
    assert result.complete_learning


def test_proposition_9_needs_a6_for_the_optimum():
    """At (1/2, 1/2) both states cost the same, and the mean slope makes that look optimal."""
    game = builders.parallel_links([1.0, 1.0], vdf="affine", vdf_alpha=2.0)
    columns = {"link_id": 1, "free_flow_time": [1.5, 0.5], "vdf_alpha": [1, 3]}
    states = pd.DataFrame({"state": ["flat", "steep"], **columns})
    options = {"states": states, "truth": "flat", "start": {1: 0.5, 2: 0.5}, "steps": 30}
    result = simulate_learning(game, strategy="system", **options)
    assert result.fixed_point
    assert result.costs_learned
    assert not result.complete_learning
    assert result.broken_assumptions == ("A6",)
    assert result.excess_cost == pytest.approx(1 / 48)
    assert simulate_learning(game, strategy="user", **options).complete_learning


def test_proposition_10_tolls_reach_the_optimum_and_its_marginal_tolls():
    result = city(strategy="tolled", steps=80)
    game = true_city()
    flow = solve_equilibrium(game, objective="system").links["flow"].to_numpy()
    marginal = game.network.free_flow_time * 0.4 * 2 * (flow / game.network.capacity) ** 2
    assert last(result.links, "flow") == pytest.approx(flow, abs=1e-4)
    assert last(result.links, "toll") == pytest.approx(marginal, abs=1e-5)
    assert abs(result.relative_gap) < 1e-9
    assert result.fixed_point


def series_parallel(random, size):
    ends, nodes = [("s", "t")], count()
    while len(ends) < size:
        tail, head = ends.pop(random.integers(len(ends)))
        middle = str(next(nodes))
        ends += [(tail, head)] * 2 if random.random() < 0.6 else [(tail, middle), (middle, head)]
    return ends


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_no_fixed_point_beats_the_equilibrium_on_a_series_parallel_network(seed):
    random = np.random.default_rng(seed)
    links = builders.link_frame(series_parallel(random, 8), random.uniform(1, 2, 8), vdf_alpha=1)
    demand = builders.trips(("s", "t", 3.0))
    avoided = random.random(8) < 0.3
    fears = links.assign(free_flow_time=links["free_flow_time"] + 1000 * avoided)
    start = solve_equilibrium(game_from_frames(fears, demand)).links[["link_id", "flow"]]
    states = pd.concat([links.assign(state="true"), fears.assign(state="feared")])
    game = game_from_frames(links, demand)
    result = simulate_learning(game, states=states, truth="true", start=start, steps=45)
    assert result.fixed_point
    assert result.total_cost >= result.equilibrium_cost * (1 - 1e-8)


def test_on_braess_network_ignorance_can_pay():
    states = pd.DataFrame({"state": ["open", "feared"], "link_id": 5, "free_flow_time": [0, 9]})
    start = dict.fromkeys([1, 2, 3, 4], 0.5)
    result = simulate_learning(builders.braess(), states=states, start=start, steps=10)
    assert result.fixed_point
    assert result.excess_cost == pytest.approx(-0.5)
