"""A minimum-degree elimination order of an undirected graph, with the edges that it fills in."""

import numpy as np
from numba import int64

from invtraffic.core.arrays import Indices
from invtraffic.core.jit import inlined, kernel

NONE = -1


@kernel
def eliminate(
    starts: Indices, neighbours: Indices, work_limit: float
) -> tuple[Indices, Indices, Indices]:
    """Remove a node of least degree and join its neighbours, until none is left.

    Returns the order, and each node's neighbours when it was removed, as a CSR structure in that
    order. The order comes back short if the work passes `work_limit`.
    """
    count = len(starts) - 1
    first = starts[:-1].copy()
    degree = starts[1:] - first
    room = degree.copy()
    pool = neighbours.copy()
    used = len(pool)
    # Doubly linked rings of nodes by degree. Entry count + d heads the ring of degree d.
    following = np.arange(2 * count + 1)
    previous = np.arange(2 * count + 1)
    for node in range(count - 1, -1, -1):
        _insert(following, previous, count + degree[node], node)

    order = np.empty(count, np.int64)
    seen_by = np.full(count, NONE, np.int64)
    merged = np.empty(count, np.int32)
    least, visit, work = 0, 0, 0.0
    for rank in range(count):
        while following[count + least] >= count:
            least += 1
        node = order[rank] = following[count + least]
        _remove(following, previous, node)
        work += least * least
        if work > work_limit:
            return order[:rank], starts, neighbours
        for cell in range(first[node], first[node] + degree[node]):
            other = pool[cell]
            visit += 1
            seen_by[node] = seen_by[other] = visit
            size = 0
            for source in (int64(other), node):
                for candidate in pool[first[source] : first[source] + degree[source]]:
                    merged[size] = candidate
                    size += seen_by[candidate] != visit
                    seen_by[candidate] = visit
            if size > room[other]:
                first[other], room[other] = used, 2 * size
                used += 2 * size
                if used > len(pool):
                    pool = np.concatenate((pool, np.empty(used, np.int32)))
            for position in range(size):
                pool[first[other] + position] = merged[position]
            degree[other] = size
            _remove(following, previous, other)
            _insert(following, previous, count + size, other)
            least = min(least, size)

    later_starts = np.zeros(count + 1, np.int64)
    later = np.empty(degree.sum(), np.int32)
    for rank in range(count):
        node = order[rank]
        later_starts[rank + 1] = later_starts[rank] + degree[node]
        for position in range(degree[node]):
            later[later_starts[rank] + position] = pool[first[node] + position]
    return order, later_starts, later


@inlined
def _insert(following: Indices, previous: Indices, ring: int, node: int) -> None:
    last = previous[ring]
    following[last], previous[node], following[node], previous[ring] = node, last, ring, node


@inlined
def _remove(following: Indices, previous: Indices, node: int) -> None:
    following[previous[node]] = following[node]
    previous[following[node]] = previous[node]
