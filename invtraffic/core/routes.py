"""Sets of routes, stored flat."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Indices, freeze
from invtraffic.core.demand import Demand
from invtraffic.core.game import Game
from invtraffic.core.jit import kernel


@dataclass(frozen=True, eq=False)
class RouteSet:
    """Routes sorted by commodity. Route r is `links[starts[r]:starts[r + 1]]`, in travel order."""

    commodity: Indices
    starts: Indices
    links: Indices

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.commodity)

    @classmethod
    def of(cls, routes: Iterable[tuple[int, Sequence[int]]]) -> RouteSet:
        """The distinct (commodity, links) pairs, in a canonical order."""
        distinct = sorted({(commodity, tuple(links)) for commodity, links in routes})
        return cls(
            np.array([commodity for commodity, _ in distinct], dtype=np.int64),
            np.cumsum([0, *(len(links) for _, links in distinct)]),
            np.fromiter(chain.from_iterable(links for _, links in distinct), dtype=np.int32),
        )

    def select(self, routes: Flags | Indices) -> RouteSet:
        lengths = np.diff(self.starts)[routes]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        links = np.empty(starts[-1], self.links.dtype)
        _copy_runs(self.links, self.starts[:-1][routes], starts, links)
        return RouteSet(self.commodity[routes], starts, links)

    def commodity_starts(self, commodities: int) -> Indices:
        """Where each commodity's routes start, then where all end."""
        return np.append(0, np.cumsum(np.bincount(self.commodity, minlength=commodities)))

    def incidence(self, link_count: int) -> csr_array:
        """Routes x links, 1 where the route uses the link."""
        # Copies, because scipy sorts a matrix's indices in place.
        cells = (np.ones(len(self.links)), self.links.copy(), self.starts.copy())
        return csr_array(cells, shape=(len(self), link_count))

    def table(self, game: Game, demand: Demand) -> pd.DataFrame:
        """The routes in the user's ids, numbered from 1."""
        network = game.network
        ids = network.link_ids.to_numpy(dtype=object)[self.links].tolist()
        columns = {
            "route_id": np.arange(1, len(self) + 1).astype(str),
            "o_zone_id": network.zone_ids[demand.origin[self.commodity]],
            "d_zone_id": network.zone_ids[demand.destination[self.commodity]],
            "links": ["+".join(ids[start:end]) for start, end in pairwise(self.starts.tolist())],
        }
        if len(game.classes) > 1:
            names = np.array([vehicles.name for vehicles in game.classes])
            columns["class"] = names[demand.vehicle_class[self.commodity]]
        return pd.DataFrame(columns)


@kernel
def _copy_runs(values: Indices, sources: Indices, starts: Indices, copied: Indices) -> None:
    for run, source in enumerate(sources):
        for step in range(starts[run + 1] - starts[run]):
            copied[starts[run] + step] = values[source + step]
