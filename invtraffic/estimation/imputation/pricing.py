"""Find the routes that a restricted program lacks, at link prices that may be negative."""

import numpy as np
from scipy.sparse import block_diag, csr_array
from scipy.sparse.csgraph import connected_components

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand
from invtraffic.core.game import Game
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.estimation.imputation.choices import Choices
from invtraffic.formulations.node_link import node_incidence

_MAX_PASSES = 300
_SHARE_OF_GAIN = 0.98


class Pricing:
    """One period's shortest routes, and the loops that its flows may hold.

    The polyhedron Ax = b, x >= 0 lets flow circle. A program that has those loops leaves no loop
    with a negative price, so that node potentials can make every link's price non-negative.

    Attributes:
        loop_links: The links, of classes x links flattened, that lie on a loop.
        loop_balance: Flows on those links form loops where this matrix takes them to zero.
    """

    def __init__(self, game: Game, demand: Demand) -> None:
        self.paths = ShortestPaths(game, demand)
        self._classes = demand.vehicle_class
        self._network = network = game.network
        fixed = game.fixed_costs()
        self._barred = ~np.isfinite(fixed)
        # Nothing would bound the flow around a loop that costs nothing.
        costly = network.latency.time(network.capacity) + fixed > 0
        passable = network.through[network.tail] & network.through[network.head]
        usable = costly & passable & ~self._barred
        usable[np.setdiff1d(np.arange(len(usable)), demand.vehicle_class)] = False
        loops = [self._loops(np.flatnonzero(row)) for row in usable]
        shifted = (links + k * network.link_count for k, (links, _) in enumerate(loops))
        self.loop_links = np.concatenate(list(shifted))
        self.loop_balance = csr_array(block_diag([balance for _, balance in loops]))

    def missing_routes(self, choices: Choices, prices: Floats) -> tuple[RouteSet, float]:
        """Routes that undercut the choices, and what all traffic would save on such routes.

        The many routes that together save next to nothing are left for a later round.
        """
        by_class = np.where(self._barred, np.inf, prices.reshape(self._barred.shape))
        reduced = np.array([self._non_negative(row) for row in by_class])
        routes = self.paths.routes(reduced)
        vehicles = np.repeat(self._classes[routes.commodity], np.diff(routes.starts))
        costs = np.add.reduceat(by_class[vehicles, routes.links], routes.starts[:-1])
        gains = self.paths.volume * np.maximum(choices.least_costs(prices) - costs, 0.0)
        order = np.argsort(-gains, kind="stable")
        before = np.cumsum(gains[order]) - gains[order]
        return routes.select(np.sort(order[before < _SHARE_OF_GAIN * gains.sum()])), gains.sum()

    def _loops(self, links: np.ndarray) -> tuple[np.ndarray, csr_array]:
        network = self._network
        tail, head = network.tail[links], network.head[links]
        graph = csr_array((np.ones(len(links)), (tail, head)), shape=(network.node_count,) * 2)
        _, component = connected_components(graph, connection="strong")
        links = links[component[tail] == component[head]]
        # One node's balance in each component follows from the others'.
        nodes = np.delete(np.arange(len(component)), np.unique(component, return_index=True)[1])
        return links, node_incidence(network)[nodes][:, links]

    def _non_negative(self, prices: Floats) -> Floats:
        """Johnson's reweighting, which changes no commodity's shortest route."""
        network = self._network
        # A node that routes may not pass is left by one copy and entered by another.
        tail = np.where(network.through[network.tail], network.tail, network.node_count)
        potential = np.zeros(network.node_count + 1)
        slack = 1e-12 * np.abs(prices[np.isfinite(prices)]).max()
        for _ in range(_MAX_PASSES):
            reduced = prices + potential[tail] - potential[network.head]
            if reduced.min() >= -slack:
                break
            np.minimum.at(potential, network.head, potential[tail] + prices)
        return np.maximum(reduced, 0.0)
