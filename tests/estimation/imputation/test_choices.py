import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from invtraffic import game_from_frames
from invtraffic.equilibrium.engine import Engine
from invtraffic.estimation.imputation.choices import Choices, RouteFlows
from invtraffic.estimation.imputation.pricing import Pricing
from tests.builders import braess, grid, grid_frames


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_any_split_of_the_choices_is_a_flow_on_routes(seed):
    game, random = grid(5, seed, 20), np.random.default_rng(seed)
    engine = Engine(game, game.demand)
    flow = engine.solve().flow
    choices = Choices(game, game.demand, RouteFlows.of(*engine.routes()))
    assert choices.offset + choices.loading @ choices.flow == approx(flow)

    split = choices.shares(random.random(len(choices.flow))) * choices.volume[choices.choice]
    routed = choices.routed(split, choices.flow, np.zeros(len(split), bool), 0.0)
    loaded = routed.flows.T @ routed.routes.incidence(len(flow))
    assert loaded[0] == approx(choices.offset + choices.loading @ split)
    assert loaded[1] == approx(flow)
    assert np.bincount(routed.routes.commodity, routed.flows[:, 0]) == approx(game.demand.volume)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_classes_on_the_same_routes_keep_their_own_choices(seed):
    links, demand, nodes = grid_frames(6, seed, 30)
    classes = pd.DataFrame({"class": ["car", "van", "hgv"], "pce": [1, 1.5, 2]})
    demand = pd.concat(demand.assign(**{"class": name}) for name in classes["class"])
    game = game_from_frames(links, demand, nodes, classes=classes)
    paths, costs = Pricing(game, game.demand).paths, np.random.default_rng(seed).random((2, 120))
    first, second = (paths.routes(cost) for cost in costs)
    choices = Choices(game, game.demand, RouteFlows.of(first, game.demand.volume).including(second))
    _, starts, columns = choices.layout
    class_of_option = columns[starts[:-1]] // len(links)
    assert len(choices.volume) > 3
    assert (choices.least(class_of_option)[choices.choice] == class_of_option).all()


def test_pricing_finds_a_route_over_a_link_of_negative_price():
    game = braess()
    pricing = Pricing(game, game.demand)
    upper = pricing.paths.routes(np.array([0.0, 9, 0, 9, 9]))
    choices = Choices(game, game.demand, RouteFlows.of(upper, np.ones(1)))
    routes, gain = pricing.missing_routes(choices, np.array([3.0, 1, 1, 1, -5]))
    assert routes.links.tolist() == [0, 4, 3]
    assert gain == approx(5)
