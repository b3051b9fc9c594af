"""Which trips have a route at all."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from invtraffic.core.arrays import Flags, Indices
from invtraffic.core.network import Network


def reachable(
    network: Network, through: Flags, barred: Sequence[int], origin: Indices, destination: Indices
) -> Flags:
    """Whether a route joins each pair, passing only `through` nodes and no `barred` link."""
    size = network.node_count
    # A node without through traffic is left from a copy of it, which no link enters.
    start = np.arange(size) + size * ~through
    tail, head = np.delete(start[network.tail], barred), np.delete(network.head, barred)
    graph = csr_array((np.ones(len(tail)), (tail, head)), shape=(2 * size, 2 * size))
    origin = start[origin]

    # Nearly every trip can pass one node of the largest strong component.
    _, component = connected_components(graph, connection="strong")
    hub = int(np.argmax(component == np.bincount(component).argmax()))
    found = _reached(graph.T.tocsr(), hub)[origin] & _reached(graph, hub)[destination]

    rest = np.flatnonzero(~found)
    rest = rest[np.argsort(component[origin[rest]], kind="stable")]
    for rows in np.split(rest, np.flatnonzero(np.diff(component[origin[rest]])) + 1):
        if len(rows):
            found[rows] = _reached(graph, int(origin[rows[0]]))[destination[rows]]
    return found


def _reached(graph: csr_array, node: int) -> Flags:
    reached = np.zeros(graph.shape[0], dtype=bool)
    reached[breadth_first_order(graph, node, return_predecessors=False)] = True
    return reached
