import numpy as np
import pytest

from invtraffic.core.family import FIRST_PARAMETER
from invtraffic.equilibrium.engine import Engine
from tests.builders import grid, parallel_links

STEP = 1e-4


def central_difference(flow_at):
    return (flow_at(STEP) - flow_at(-STEP)) / (2 * STEP)


@pytest.fixture(scope="module")
def solved():
    game = grid(7, pairs=40, volume=60)
    engine = Engine(game, game.demand)
    flow = engine.solve(gap=1e-13).flow
    return game, flow, engine.sensitivity()


def flow_of(game, **options):
    return Engine(game, game.demand).solve(gap=1e-13, **options).flow


@pytest.mark.parametrize(("index", "name", "value"), [(0, "vdf_alpha", 0.15), (1, "vdf_beta", 4)])
def test_latency_parameters(solved, index, name, value):
    game, flow, sensitivity = solved
    (term,) = game.network.latency.terms
    exact = sensitivity.flow_response(term.derivative(flow, FIRST_PARAMETER + index))
    numeric = central_difference(
        lambda step: flow_of(grid(7, pairs=40, volume=60, **{name: value + step}))
    )
    assert abs(exact).max() > 1
    assert exact == pytest.approx(numeric, abs=1e-4 * abs(exact).max())


def test_dense_and_sparse_systems_agree(solved, monkeypatch):
    game, flow, dense = solved
    engine, changes = Engine(game, game.demand), np.eye(len(flow))
    engine.solve(gap=1e-13)
    monkeypatch.setattr("invtraffic.equilibrium.sensitivity._MOST_DENSE", 0)
    expected = dense.flow_response(changes)
    found = engine.sensitivity().flow_response(changes)
    assert found == pytest.approx(expected, abs=1e-8 * abs(expected).max())


def test_the_response_is_its_own_adjoint(solved):
    _, flow, sensitivity = solved
    one, other = np.random.default_rng(0).normal(size=(2, len(flow)))
    forward = one @ sensitivity.flow_response(other)
    assert abs(forward) > 1 and other @ sensitivity.flow_response(one) == pytest.approx(forward)


def test_tolls_on_two_affine_links():
    game = parallel_links([1, 1], volume=10, vdf="affine", vdf_alpha=[1, 3])
    engine = Engine(game, game.demand)
    engine.solve()
    expected = np.array([[-1, 1], [1, -1]]) / 4
    assert engine.sensitivity().flow_response(np.eye(2)) == pytest.approx(expected)


def test_no_choice_no_response():
    game = parallel_links([1, 100])
    engine = Engine(game, game.demand)
    engine.solve()
    assert not engine.sensitivity().flow_response(np.eye(2)).any()
