"""Sweeps over bushes. An arc's share is its part of the traffic that arrives at its head."""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.equilibrium.splits.bushes import Bushes


@kernel
def logit_shares(bushes: Bushes, penalty: Floats) -> tuple[Floats, Floats]:
    """The shares under which a route weighs exp(-its penalties), and each end's log weight."""
    entering, tail, link = bushes.entering, bushes.tail, bushes.link
    share, log_weight = np.ones(len(tail)), np.zeros(len(entering) - 1)
    for vertex in range(len(log_weight)):
        first, end = entering[vertex], entering[vertex + 1]
        if end == first + 1:
            log_weight[vertex] = log_weight[tail[first]] - penalty[link[first]]
        elif end > first:
            top, total = -np.inf, 0.0
            for arc in range(first, end):
                share[arc] = log_weight[tail[arc]] - penalty[link[arc]]
                top = max(top, share[arc])
            for arc in range(first, end):
                share[arc] = np.exp(share[arc] - top)
                total += share[arc]
            for arc in range(first, end):
                share[arc] /= total
            log_weight[vertex] = top + np.log(total)
    return share, log_weight[bushes.end]


@kernel
def load_bushes(bushes: Bushes, share: Floats, volume: Floats, flow: Floats) -> Floats:
    """Add the links' traffic to `flow`, given the volume at each end. Returns the vertices'."""
    entering, tail, link = bushes.entering, bushes.tail, bushes.link
    passing = np.zeros(len(entering) - 1)
    for end, vertex in enumerate(bushes.end):
        passing[vertex] += volume[end]
    for vertex in range(len(passing) - 1, -1, -1):
        for arc in range(entering[vertex], entering[vertex + 1]):
            carried = share[arc] * passing[vertex]
            passing[tail[arc]] += carried
            flow[link[arc]] += carried
    return passing


@kernel
def mean_sums(bushes: Bushes, share: Floats, values: Floats) -> Floats:
    """For each vertex, the mean over the routes to it of their links' summed `values`."""
    entering, tail, link = bushes.entering, bushes.tail, bushes.link
    mean = np.empty(len(entering) - 1)
    for vertex in range(len(mean)):
        total = 0.0
        for arc in range(entering[vertex], entering[vertex + 1]):
            total += share[arc] * (mean[tail[arc]] + values[link[arc]])
        mean[vertex] = total
    return mean


@kernel
def add_covariance(
    bushes: Bushes, share: Floats, passing: Floats, values: Floats, total: Floats
) -> None:
    """Load each route's flow times how far its summed `values` exceed its commodity's mean."""
    entering, tail, link = bushes.entering, bushes.tail, bushes.link
    mean, onward = mean_sums(bushes, share, values), np.zeros(len(passing))
    for vertex in range(len(passing) - 1, -1, -1):
        for arc in range(entering[vertex], entering[vertex + 1]):
            excess = mean[tail[arc]] + values[link[arc]] - mean[vertex]
            carried = share[arc] * (passing[vertex] * excess + onward[vertex])
            onward[tail[arc]] += carried
            total[link[arc]] += carried


@kernel
def detours(
    bushes: Bushes, share: Floats, passing: Floats, keys: Indices
) -> tuple[Indices, Floats, Indices, Indices]:
    """The distinct cycles that lesser arcs close with the tree of busiest arcs.

    Returns a hash of each, the variance of the flow round it, and CSR starts and links, with ~link
    where the cycle runs against a link. Cycles are told apart by hash alone: they serve only to
    precondition.
    """
    entering, tail, link = bushes.entering, bushes.tail, bushes.link
    busiest, path_key = np.zeros((2, len(passing)), np.int64)
    hashes, variance = np.empty(len(tail), np.int64), np.zeros(len(tail))
    number, starts, cells = {0: 0}, [0], [np.int64(0)][:0]
    number.clear()
    for vertex in range(len(passing)):
        first, end = entering[vertex], entering[vertex + 1]
        if first == end:
            continue
        main = np.int64(first)
        for arc in range(first + 1, end):
            main = np.int64(arc) if share[arc] > share[main] else main
        busiest[vertex], path_key[vertex] = main, path_key[tail[main]] + keys[link[main]]
        for arc in range(first, end):
            if arc == main:
                continue
            key = abs(path_key[tail[arc]] + keys[link[arc]] - path_key[vertex])
            if key not in number:
                hashes[len(number)], number[key] = key, len(number)
                cells.append(np.int64(link[arc]))
                one, other = np.int64(tail[arc]), np.int64(vertex)
                while one != other:
                    if one > other:
                        cells.append(np.int64(link[busiest[one]]))
                        one = np.int64(tail[busiest[one]])
                    else:
                        cells.append(~np.int64(link[busiest[other]]))
                        other = np.int64(tail[busiest[other]])
                starts.append(len(cells))
            variance[number[key]] += passing[vertex] * share[arc] * share[main]
    count = len(number)
    return hashes[:count].copy(), variance[:count].copy(), np.array(starts), np.array(cells)


@kernel
def count_routes(bushes: Bushes, share: Floats) -> Floats:
    """For each vertex, how many routes reach it by arcs whose share is not zero."""
    entering, tail = bushes.entering, bushes.tail
    count = np.zeros(len(entering) - 1)
    for vertex in range(len(count)):
        count[vertex] = entering[vertex] == entering[vertex + 1]
        for arc in range(entering[vertex], entering[vertex + 1]):
            if share[arc] > 0:
                count[vertex] += count[tail[arc]]
    return count


@kernel
def numbered_routes(
    bushes: Bushes, share: Floats, count: Floats, vertices: Indices, numbers: Floats
) -> tuple[Indices, Indices, Floats]:
    """Route `numbers[k]`, from 0, of those to `vertices[k]`: CSR starts, links, and its share."""
    entering, tail = bushes.entering, bushes.tail
    starts, part = np.zeros(len(vertices) + 1, np.int64), np.ones(len(vertices))
    links, size = np.empty(1024, np.int32), 0
    for route, vertex in enumerate(vertices):
        number, taken = numbers[route], np.int64(0)
        while entering[vertex] < entering[vertex + 1]:
            for arc in range(entering[vertex], entering[vertex + 1]):
                if share[arc] > 0:
                    taken = np.int64(arc)
                    if number < count[tail[arc]]:
                        break
                    number -= count[tail[arc]]
            if size == len(links):
                links = np.concatenate((links, links))
            links[size], vertex = bushes.link[taken], tail[taken]
            part[route] *= share[taken]
            size += 1
        links[starts[route] : size] = links[starts[route] : size][::-1].copy()
        starts[route + 1] = size
    return starts, links[:size].copy(), part
