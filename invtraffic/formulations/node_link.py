"""The feasible flows of a game as a polyhedron, with a variable for each origin and link."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import block_diag, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.game import Game
from invtraffic.core.network import Network
from invtraffic.core.progress import stop_if_asked


@dataclass(frozen=True, eq=False)
class NodeLink:
    """Flows z >= 0 with `matrix @ z = arrivals`, in passenger cars.

    Attributes:
        matrix: Flow into a node less flow out, for each class and origin. The origin's own row
            follows from the others, and is left out.
        arrivals: The trips that end at each row's node.
        columns: Variables x 3: the class, origin and link.
        rows: Rows x 3: the class, origin and node.
    """

    matrix: csr_array
    arrivals: Floats
    columns: Indices
    rows: Indices

    @classmethod
    def of(cls, game: Game, demand: Demand) -> NodeLink:
        network = game.network
        allowed = np.isfinite(game.fixed_costs())
        volume = demand.volume * game.pce(demand)
        incidence = node_incidence(network)
        blocks, arrivals = [csr_array((0, 0))], [np.empty(0)]
        columns, rows = [np.empty((0, 3), dtype=int)], [np.empty((0, 3), dtype=int)]
        for start, end in pairwise(demand.origin_starts().tolist()):
            stop_if_asked()
            vehicles, origin = demand.vehicle_class[start], demand.origin[start]
            destinations = demand.destination[start:end]
            links = _usable_links(network, allowed[vehicles], origin, destinations)
            nodes = np.union1d(network.head[links], destinations)
            blocks.append(incidence[nodes][:, links])
            arrivals.append(np.bincount(destinations, volume[start:end], network.node_count)[nodes])
            columns.append(np.column_stack(np.broadcast_arrays(vehicles, origin, links)))
            rows.append(np.column_stack(np.broadcast_arrays(vehicles, origin, nodes)))
        matrix = csr_array(block_diag(blocks, format="csr"))
        return cls(matrix, np.concatenate(arrivals), np.concatenate(columns), np.concatenate(rows))

    def loading(self, game: Game) -> csr_array:
        """(Classes x links) x variables: adds the origins up."""
        links = game.network.link_count
        cells = self.columns[:, 0] * links + self.columns[:, 2], np.arange(len(self.columns))
        shape = (len(game.classes) * links, len(self.columns))
        return csr_array((np.ones(len(self.columns)), cells), shape=shape)


def node_incidence(network: Network) -> csr_array:
    """Nodes x links: 1 where the link enters and -1 where it leaves."""
    return _incidence(network.head, network.tail, network.node_count)


def passing_incidence(network: Network) -> csr_array:
    """Independent rows, which take to zero just the flows that circle through passable nodes."""
    incidence = split_incidence(network)[0]
    _, component = connected_components(incidence @ incidence.T)
    first = np.unique(component, return_index=True)[1]
    return incidence[np.delete(np.arange(len(component)), first)]


def split_incidence(network: Network) -> tuple[csr_array, Indices]:
    """As `node_incidence`, but a node that routes may not pass is left by a row of its own.

    Also returns the row by which each node is left.
    """
    exits = np.arange(network.node_count) + network.node_count * ~network.through
    return _incidence(network.head, exits[network.tail], 2 * network.node_count), exits


def _incidence(head: Indices, tail: Indices, rows: int) -> csr_array:
    links = np.arange(len(head))
    cells = np.concatenate([head, tail]), np.concatenate([links, links])
    return csr_array((np.repeat([1.0, -1.0], len(links)), cells), shape=(rows, len(links)))


def _usable_links(network: Network, allowed: Flags, origin: int, destinations: Indices) -> Indices:
    """The links on some walk to a destination. Any other would leave Ipopt no interior."""
    tail, head = network.tail, network.head
    passable = network.through[tail] | (tail == origin)
    links = np.flatnonzero(allowed & passable & (head != origin) & (head != tail))
    size = network.node_count
    graph = csr_array((np.ones(len(links)), (tail[links], head[links])), shape=(size, size))
    reached = np.isfinite(dijkstra(graph, indices=origin))
    reaching = np.isfinite(dijkstra(graph.T, indices=destinations, min_only=True))
    return links[reached[tail[links]] & reaching[head[links]]]
