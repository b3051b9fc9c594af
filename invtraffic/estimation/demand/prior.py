"""The ways in which a demand matrix can be wrong: factors that groups of its cells share."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.formula import TINY
from invtraffic.core.game import Game
from invtraffic.equilibrium.shortest_paths import ShortestPaths

# Single cells are known far less well than the totals of their rows and columns.
_USUAL_SPREADS = {"cell": 0.5, "cell_in_period": 0.2, "origin": 0.2, "destination": 0.2, "all": 0.2}
USUAL_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class DemandPrior:
    """A commodity's volume is the given one times exp(the sum of its effects, one of each kind).

    Two effects are trends: they count in proportion to a cell's size, and to its trip length.

    Attributes:
        kinds: What the cells that share an effect have in common.
        starts: Where each kind's effects start, then where all end.
        given: For each period, the volumes as read.
        designs: For each period, commodities x effects.
    """

    kinds: tuple[str, ...]
    starts: Indices
    given: list[Floats]
    designs: list[csr_array]

    @classmethod
    def of(cls, game: Game) -> DemandPrior:
        demands = list(game.demands.values())
        origin, destination, vehicles = (
            np.concatenate([getattr(demand, name) for demand in demands]).astype(np.int64)
            for name in ("origin", "destination", "vehicle_class")
        )
        sizes, nodes = [len(demand) for demand in demands], game.network.node_count
        keys = {"all": 0 * origin, "origin": origin, "destination": destination}
        keys["cell"] = (vehicles * nodes + origin) * nodes + destination
        if len(game.classes) > 1:
            keys["class"] = vehicles
        if len(demands) > 1:
            keys["period"] = np.repeat(np.arange(len(demands)), sizes)
            keys["cell_in_period"] = np.arange(len(origin))
        volume = np.concatenate([demand.volume for demand in demands])
        free_flow = game.network.latency.time(np.zeros(game.network.link_count))
        costs = free_flow + game.fixed_costs()
        length = np.concatenate([ShortestPaths(game, one).least_costs(costs) for one in demands])
        trends = {
            "size": np.log(volume),
            "trip_length": np.log(length + 0.1 * length.mean() + TINY),
        }
        weights = np.ones((len(volume), len(keys) + len(trends)))
        weights[:, len(keys) :] = np.transpose([_scores(one, volume) for one in trends.values()])
        keys |= dict.fromkeys(trends, 0 * origin)

        codes = np.array([np.unique(key, return_inverse=True)[1] for key in keys.values()])
        starts = np.append(0, np.cumsum(codes.max(axis=1) + 1))
        columns = (codes.T + starts[:-1]).ravel()
        cells = (weights.ravel(), columns, np.arange(len(origin) + 1) * len(keys))
        design, ends = csr_array(cells, shape=(len(origin), starts[-1])), np.cumsum(sizes)
        designs = [design[end - size : end] for size, end in zip(sizes, ends, strict=True)]
        return cls(tuple(keys), starts, [demand.volume for demand in demands], designs)

    @property
    def usual_spreads(self) -> Floats:
        return np.array([_USUAL_SPREADS.get(kind, USUAL_SPREAD) for kind in self.kinds])

    def volumes(self, effects: Floats) -> list[Floats]:
        pairs = zip(self.given, self.designs, strict=True)
        return [given * np.exp(design @ effects) for given, design in pairs]

    def by_effect(self, by_kind: Floats) -> Floats:
        return np.repeat(by_kind, np.diff(self.starts))


def _scores(values: Floats, volume: Floats) -> Floats:
    """Standard scores over all trips, within ±3."""
    centred = values - np.average(values, weights=volume)
    spread = np.sqrt(np.average(centred**2, weights=volume))
    return np.clip(centred / max(spread, 1e-6), -3.0, 3.0)
