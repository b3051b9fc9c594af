"""A network's graph, renumbered and filled in for the distance kernels."""

from typing import NamedTuple

import numpy as np

from invtraffic.core.arrays import Indices
from invtraffic.core.errors import InputError
from invtraffic.core.network import Network
from invtraffic.equilibrium.elimination import eliminate

# A square grid of a million links needs about a third of this.
_ELIMINATION_WORK_LIMIT = 2e10


class Graph(NamedTuple):
    """Junctions come first, in elimination order, then the nodes that no route passes through.

    Links are sorted by head, then by tail and their own data, so their numbering in the input
    decides no tie. An edge joins a junction to a later one, in the filled graph.
    """

    junctions: int
    node_of: Indices  # for each of the network's nodes, its number here
    network_link: Indices  # for each link here, its position in the network
    tail: Indices
    head: Indices
    entering: Indices  # CSR starts of links, by head
    leaving: Indices  # CSR starts of `leaving_link`, by tail
    leaving_link: Indices
    link_edge: Indices  # the edge under each link, or -1
    edges: Indices  # CSR starts of edges, by their earlier end
    earlier: Indices
    later: Indices
    lower: Indices  # CSR starts of `lower_edge`, by the later end
    lower_edge: Indices


def build_graph(network: Network) -> Graph:
    nodes = network.node_count
    tail, head = network.tail.astype(np.int64), network.head.astype(np.int64)
    ends = np.sort(np.concatenate([tail * nodes + head, head * nodes + tail]))
    one, other = np.divmod(ends[np.diff(ends, prepend=-1) > 0], nodes)
    one, other = one[one != other], other[one != other]
    # A dead end is no way through, whatever the input allows.
    passable = network.through & (np.bincount(one, minlength=nodes) > 1)
    junctions = int(passable.sum())

    number = np.cumsum(passable) - 1
    inner = passable[one] & passable[other]
    order, edges, later = eliminate(
        _starts(number[one[inner]], junctions).astype(np.int64),
        number[other[inner]].astype(np.int32),
        _ELIMINATION_WORK_LIMIT,
    )
    if len(order) < junctions:
        raise InputError(
            "The network is too densely interconnected. The limit is about three million links "
            "for a road network, and ten thousand nodes for a random graph."
        )
    node_of = np.empty(nodes, np.uint32)
    node_of[np.concatenate([np.flatnonzero(passable)[order], np.flatnonzero(~passable)])] = (
        np.arange(nodes)
    )
    earlier = np.repeat(np.arange(junctions), np.diff(edges))
    edge_keys = np.sort(earlier * nodes + node_of[passable][later])
    later = edge_keys - earlier * nodes

    tail, head = node_of[tail].astype(np.int64), node_of[head].astype(np.int64)
    links = _canonical_order(network, head * nodes + tail)
    tail, head = tail[links], head[links]
    low, high = np.minimum(tail, head), np.maximum(tail, head)
    link_edge = np.searchsorted(edge_keys, low * nodes + high)
    link_edge[(high >= junctions) | (low == high)] = -1
    return Graph(
        junctions=junctions,
        node_of=node_of,
        network_link=links,
        tail=tail.astype(np.uint32),
        head=head.astype(np.uint32),
        entering=_starts(head, nodes),
        leaving=_starts(tail, nodes),
        leaving_link=_grouped(tail),
        link_edge=link_edge,
        edges=edges.astype(np.uint32),
        earlier=earlier.astype(np.uint32),
        later=later.astype(np.uint32),
        lower=_starts(later, junctions),
        lower_edge=_grouped(later),
    )


def _canonical_order(network: Network, ends: Indices) -> Indices:
    links = _grouped(ends).astype(np.int64)
    same = np.diff(ends[links]) == 0
    parallel = np.flatnonzero(np.append(same, False) | np.append(False, same))
    tied = links[parallel]
    data = (network.toll, network.length, network.capacity, network.free_flow_time, ends)
    links[parallel] = tied[np.lexsort([column[tied] for column in data])]
    return links


def _starts(keys: Indices, count: int) -> Indices:
    return np.append(0, np.cumsum(np.bincount(keys, minlength=count))).astype(np.uint32)


def _grouped(keys: Indices) -> Indices:
    """A stable argsort, by way of numpy's much faster plain sort."""
    return (np.sort(keys * len(keys) + np.arange(len(keys))) % max(len(keys), 1)).astype(np.uint32)
