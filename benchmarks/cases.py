"""The networks on which solvers are compared."""

from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.measure import public_game
from invtraffic import game_from_frames
from invtraffic.core.game import Game

DOUBLED = ", demand x2"
GRID = "Congested grid"


@cache
def case_named(name: str) -> Game:
    if name == GRID:
        return congested_grid()
    game = public_game(name.removesuffix(DOUBLED))
    return with_periods(game, {"": 2.0}) if name.endswith(DOUBLED) else game


def with_periods(game: Game, scales: dict[str, float]) -> Game:
    """A game of one period, repeated with its demand scaled."""
    demand = game.demand
    demands = {key: replace(demand, volume=scale * demand.volume) for key, scale in scales.items()}
    return replace(game, demands=demands)


def congested_grid(side: int = 40, zones: int = 200, reach: int = 15, trips: float = 35) -> Game:
    """Links that are all alike, so that routes tie, and `trips` between zones in `reach`."""
    graph = nx.grid_2d_graph(side, side).to_directed()
    places = np.random.default_rng(0).choice(side * side, zones, replace=False)
    # Zones are numbered first, or tap-b would take every node below the last for an origin.
    number = np.argsort(np.r_[places, np.setdiff1d(range(side * side), places)]) + 1
    ends = number[np.array(graph.edges) @ [side, 1]]
    links = pd.DataFrame(ends, columns=["from_node_id", "to_node_id"])
    links = links.assign(link_id=links.index + 1, free_flow_time=1.0, capacity=500.0)
    cells = np.column_stack(np.divmod(places, side))
    blocks = np.abs(cells[:, None] - cells).sum(axis=2)
    pairs = np.argwhere((blocks > 0) & (blocks <= reach)) + 1
    demand = pd.DataFrame(pairs, columns=["o_zone_id", "d_zone_id"]).assign(volume=trips)
    return game_from_frames(links, demand)
