"""The routes in play for one period, and the passes over all origins that renew and load them."""

from collections.abc import Callable

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.crew import Crew
from invtraffic.equilibrium.cycles import Cycles, find_cycles
from invtraffic.equilibrium.diamonds import find_diamonds
from invtraffic.equilibrium.distances import factorise
from invtraffic.equilibrium.graph import build_graph
from invtraffic.equilibrium.pace import Margins
from invtraffic.equilibrium.pricing import ROUNDING, Prices, price_routes
from invtraffic.equilibrium.route_trees import (
    Routes,
    empty_routes,
    list_routes,
    load_routes,
    plant_forest,
    rescale_routes,
)
from invtraffic.equilibrium.trips import arrange_trips, find_least_costs


class RoutePool:
    """Arrays over links are in the graph's order here, and costs and flows are classes x links."""

    def __init__(self, game: Game, demand: Demand, threads: int = 1) -> None:
        self.game, self.demand = game, demand
        self.graph = build_graph(game.network)
        self._graph_link = np.argsort(self.graph.network_link)
        self.trips = arrange_trips(self.graph, demand)
        self.shape = (len(game.classes), game.network.link_count)
        self.batches = np.arange(len(self.trips.batches) - 1)
        self._keys = np.random.default_rng(0).integers(-(2**63), 2**63, self.shape)
        self._crew = Crew(threads)
        self._mean_volume = 1.0
        self.clear()

    def clear(self) -> None:
        self.forest = plant_forest(len(self.trips.origin))
        self.routes = empty_routes(len(self.demand), 0)
        self._spare = empty_routes(len(self.demand), 0)

    @property
    def is_empty(self) -> bool:
        return len(self.routes.flow) == 0

    @property
    def pass_work(self) -> int:
        """The links that one pass scans."""
        return len(self.batches) * self.shape[1]

    def in_graph_order(self, values: Floats) -> Floats:
        return values.take(self.graph.network_link, axis=-1)

    def in_network_order(self, values: Floats) -> Floats:
        return values.take(self._graph_link, axis=-1)

    def least_costs(self, costs: Floats) -> Floats:
        """The cost of each commodity's shortest route, in play or not."""
        least = np.empty(len(self.demand))
        given = (self.graph, self.trips, costs, self.factorise(costs))
        self._crew.share(find_least_costs, self.batches, self.shape[1], *given, least)
        return least

    def seed(self, costs_under: Callable[[Floats], Floats], volume: Floats, stages: int) -> Floats:
        """Start afresh with one route for each commodity, and return their flows.

        Origins are loaded in stages, each at the costs under the flows of those before.
        """
        self.clear()
        self._note_volume(volume)
        none, self.routes = self.routes, empty_routes(len(volume), len(volume))
        flows = np.zeros(self.shape)
        for stage in range(min(stages, len(self.batches))):
            batches = self.batches[stage::stages].copy()
            self._price(batches, costs_under(flows), none, self.trips.commodities, Margins())
            self.routes.flow[:] = volume
            flows += self.load(batches)
        self._require_routes()
        return flows

    def renew(self, costs: Floats, margins: Margins) -> tuple[float, float]:
        """Drop idle routes and add shortest ones.

        Returns what the flow would cost on shortest routes, and what it costs beyond that.
        """
        old, starts = self.routes, self.trips.commodities
        held = old.end[starts[1:] - 1] - old.first[starts[:-1]]
        offsets = starts.copy()
        offsets[1:] += held.cumsum(dtype=np.int64)
        # Two buffers take turns, as fresh memory costs a third of a pass in page faults.
        if len(self._spare.flow) < offsets[-1]:
            self._spare = empty_routes(len(self.demand), offsets[-1] * 3 // 2)
        self.routes, self._spare = self._spare, old
        totals = self._price(self.batches, costs, old, offsets, margins)
        least, excess = totals.sum(axis=0).tolist()
        return least, excess

    def rescale(self, volume: Floats) -> None:
        self._note_volume(volume)
        rescale_routes(self.routes, volume)

    def load(self, batches: Indices | None = None) -> Floats:
        batches = self.batches if batches is None else batches
        given = (self.trips, self.forest, self.routes, *self.shape)
        parts = self._crew.share_fixed(load_routes, batches, self.shape[1], *given)
        return sum(parts, np.zeros(self.shape))

    def cycles(self, fixed_costs: Floats, earlier: Cycles | None) -> Cycles:
        return find_cycles(self.trips, self.forest, self.routes, fixed_costs, earlier, self._crew)

    def diamonds(self) -> tuple[Indices, Indices]:
        return find_diamonds(self.graph, self.trips, self.forest, self.routes, self._keys[0])

    def route_set(self, used_only: bool) -> tuple[RouteSet, Floats]:
        """The routes, over the network's own links, and their flows."""
        commodity, starts, links, flow = list_routes(
            self.trips, self.forest, self.routes, used_only
        )
        return RouteSet(commodity, starts, self.graph.network_link.astype(np.int32)[links]), flow

    def factorise(self, costs: Floats) -> Floats:
        """Classes x edges x 2: the shortcuts that `find_distances` takes."""
        shortcuts = np.empty((len(costs), len(self.graph.later), 2))
        for cost, own in zip(costs, shortcuts, strict=True):
            factorise(self.graph, cost, own)
        return shortcuts

    def _note_volume(self, volume: Floats) -> None:
        self._mean_volume = float(volume.mean()) if volume.any() else 1.0

    def _price(
        self, batches: Indices, costs: Floats, old: Routes, offsets: Indices, margins: Margins
    ) -> Floats:
        keep = max(1 + margins.keep, 1 + margins.add, ROUNDING**2)
        rule = (keep, margins.add, self._mean_volume, margins.least_weight)
        prices = Prices(costs, self.factorise(costs), self._keys, *rule)
        totals = np.zeros((len(self.trips.origin), 2))
        state = (self.forest, old, self.routes, offsets, totals)
        self._crew.share(
            price_routes, batches, self.shape[1], self.graph, self.trips, prices, *state
        )
        return totals

    def _require_routes(self) -> None:
        stranded = np.flatnonzero(self.routes.first == self.routes.end)
        if len(stranded):
            self.clear()
            zones = self.game.network.zone_ids
            raise InputError(
                f"No route leads from zone {zones[self.demand.origin[stranded[0]]]!r} to zone "
                f"{zones[self.demand.destination[stranded[0]]]!r}. Add links or drop the trips."
            )
