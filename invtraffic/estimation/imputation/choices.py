"""A set of routes, reduced to the few distinct choices that it leaves to drivers.

Most commodities have one route, and most of the rest choose between the same short detours. So
routes are cut where they meet, and equal choices merge across commodities. Nothing is lost: the
choices reach every link flow that the routes reach.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Floats, Indices, runs
from invtraffic.core.demand import Demand
from invtraffic.core.game import Game
from invtraffic.core.routes import RouteSet
from invtraffic.estimation.imputation.route_splitting import join_pieces, split_routes

_SPARE_SHARE = 1e-10


@dataclass(frozen=True, eq=False)
class RouteFlows:
    """Routes, of which some may repeat, with two flows on each, in passenger cars.

    The first is the imputed flow. The second is its witness: a flow on shortest routes, whose
    saving over the first is the gap.
    """

    routes: RouteSet
    flows: Floats  # routes x 2

    @classmethod
    def of(cls, routes: RouteSet, flow: Floats) -> RouteFlows:
        """An equilibrium, which is its own witness."""
        return cls(routes, np.column_stack([flow, flow]))

    def including(self, routes: RouteSet, flows: Floats | None = None) -> RouteFlows:
        """With more routes, which by default carry nothing."""
        own = self.routes
        flows = np.zeros((len(routes), 2)) if flows is None else flows
        joined = RouteSet(
            np.concatenate([own.commodity, routes.commodity]),
            np.concatenate([own.starts, own.starts[-1] + routes.starts[1:]]),
            np.concatenate([own.links, routes.links]),
        )
        order = np.argsort(joined.commodity, kind="stable")
        return RouteFlows(joined.select(order), np.vstack([self.flows, flows])[order])


class Choices:
    """Choices, each between a few options. Link vectors are classes x links, flattened.

    Attributes:
        choice: The choice that each option belongs to, in rising order.
        volume: The flow that faces each choice.
        flow: Each option's flow.
        witness: Each option's flow in the witness.
        loading: Links x options.
        layout: Each choice's first option, each option's first link, and the links.
        offset: The link flows of all that has no choice.
    """

    def __init__(self, game: Game, demand: Demand, routed: RouteFlows) -> None:
        network, routes = game.network, routed.routes
        self._commodity_volume = demand.volume * game.pce(demand)
        keys = np.random.default_rng(0).integers(2**63, size=network.link_count)
        first_route = routes.commodity_starts(len(demand))
        commodity, self._part, begin, end, key, flow = split_routes(
            first_route, routes.starts, routes.links, routed.flows, network.head, keys
        )
        starts = np.concatenate([[0], np.cumsum(end - begin)])
        cells = runs(begin, end - begin)
        self._pieces = RouteSet(self._part, starts, routes.links[cells])
        self._first_piece = self._pieces.commodity_starts(len(commodity))
        self._first_part = np.searchsorted(commodity, np.arange(len(demand) + 1))

        vehicles = demand.vehicle_class[commodity[self._part]]
        columns = self._pieces.links + np.repeat(vehicles * network.link_count, end - begin)
        shape = (len(key), len(game.classes) * network.link_count)
        self._incidence = csr_array((np.ones(len(cells)), columns, starts.copy()), shape=shape)
        self._free = np.diff(self._first_piece)[self._part] > 1
        self.offset = np.where(self._free, 0.0, flow[:, 0]) @ self._incidence
        self._merge(key + vehicles, flow)

    def _merge(self, key: Indices, flow: Floats) -> None:
        free = np.flatnonzero(self._free)
        # Keys are sums, and differ by 1 between classes. Unmixed, those of two parts add up alike.
        part_key = np.add.reduceat(hash_array(key), self._first_piece[:-1])[self._part[free]]
        order = np.lexsort((key[free], part_key))
        new_choice = np.append(True, np.diff(part_key[order]) != 0)[: len(free)]
        new_option = new_choice | np.append(True, np.diff(key[free][order]) != 0)[: len(free)]
        self._option = np.empty(len(free), dtype=np.int64)
        self._option[order] = np.cumsum(new_option) - 1
        self.choice = (np.cumsum(new_choice) - 1)[new_option]
        self.flow, self.witness = (np.bincount(self._option, f).astype(float) for f in flow[free].T)
        self.volume = np.bincount(self.choice, self.flow).astype(float)
        options = self._incidence[free[order][new_option]]
        self.loading = csr_array(options.T)
        first_option = np.searchsorted(self.choice, np.arange(len(self.volume) + 1))
        self.layout = (
            first_option,
            options.indptr.astype(np.int64),
            options.indices.astype(np.int64),
        )

    def least(self, by_option: Floats) -> Floats:
        """For each choice, the least of its options' values."""
        least = np.full(len(self.volume), np.inf)
        np.minimum.at(least, self.choice, by_option)
        return least

    def shares(self, by_option: Floats) -> Floats:
        """Each option's share of its choice's total."""
        return by_option / np.bincount(self.choice, by_option)[self.choice]

    def least_costs(self, costs: Floats) -> Floats:
        """The cost of each commodity's cheapest way through its choices."""
        by_part = np.minimum.reduceat(self._incidence @ costs, self._first_piece[:-1])
        return np.add.reduceat(by_part, self._first_part[:-1])

    def routed(self, flow: Floats, witness: Floats, spare: Flags, least_share: float) -> RouteFlows:
        """The routes of the options that have a share of either flow, or are `spare`."""

        def used(values: Floats) -> Floats:
            shares = self.shares(np.maximum(values, 1e-300))
            return np.where(shares > least_share, shares, 0.0)

        routes, flows = self._joined(self.shares(used(flow)))
        others, other_flows = self._joined(self.shares(used(witness) + _SPARE_SHARE * spare))
        return RouteFlows(routes, np.outer(flows, [1, 0])).including(
            others, np.outer(other_flows, [0, 1])
        )

    def near_ties(self, prices: Sequence[Floats], margin: float) -> Flags:
        """The options that, at any of the prices, come within `margin` of their choice's best."""
        costs = (by_link @ self.loading for by_link in prices)
        return np.any([cost - self.least(cost)[self.choice] < margin for cost in costs], axis=0)

    def _joined(self, shares: Floats) -> tuple[RouteSet, Floats]:
        by_piece = np.ones(len(self._part))
        by_piece[self._free] = shares[self._option]
        used: Flags = by_piece > 0
        pieces = self._pieces.select(used)
        first_piece = pieces.commodity_starts(len(self._first_piece) - 1)
        commodity, starts, links, share = join_pieces(
            self._first_part, first_piece, pieces.starts, pieces.links, by_piece[used]
        )
        return RouteSet(commodity, starts, links), share * self._commodity_volume[commodity]
