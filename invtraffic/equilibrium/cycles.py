"""Group pairs of routes by the links in which they differ.

Thousands of OD pairs choose between the same two stretches of road. Each such choice is one
cycle, and shifting flow around it takes one Newton step, whoever's flow it is.

Pairs are matched by the difference of their signatures. Two cycles share one with odds of 2^-64.
That could only slow a solve, because the flows that it returns are loaded afresh from the routes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel, leaf
from invtraffic.equilibrium.route_trees import LINK, PARENT, Forest, Routes
from invtraffic.equilibrium.trips import Trips

NONE = -1
_TYPICAL_LENGTH = 64


class Cycles(NamedTuple):
    """Side s of cycle c is `links[sides[2c + s]:sides[2c + s + 1]]`."""

    sides: Indices
    links: Indices
    offset: Floats  # by cycle: the fixed cost of side 0 less that of side 1
    members: Indices  # CSR starts of `pairs`, by cycle
    pairs: Indices  # the route over side 0 and the route over side 1


@kernel
def find_cycles(
    trips: Trips, forest: Forest, routes: Routes, fixed_costs: Floats
) -> tuple[Indices, Indices, Floats, Indices, Indices]:
    """The fields of `Cycles`. Numba can crash on Ctrl-C while it returns a named tuple."""
    pairs, pair_source = _pair_routes(trips, routes)
    members, pairs, cycle_source = _match_pairs(pairs, pair_source, routes.signature)
    count, link_count = len(cycle_source), fixed_costs.shape[1]
    sides, offset = np.zeros(2 * count + 1, np.uint32), np.empty(count)
    links = np.empty(_TYPICAL_LENGTH * count + 2 * link_count, np.uint32)
    last_cycle = np.full((2, link_count), count, np.uint32)
    stretch = np.empty((2, link_count), np.uint32)
    cycle = 0
    while cycle < count:
        if sides[2 * cycle] + 2 * link_count > len(links):
            links = np.concatenate((links, np.empty(len(links), np.uint32)))
        source = cycle_source[cycle]
        tree, fixed = forest[source], fixed_costs[trips.vehicle_class[source]]
        cycles, room = Cycles(sides, links, offset, members, pairs), len(links) - 2 * link_count
        while cycle < count and cycle_source[cycle] == source and sides[2 * cycle] <= room:
            _trace(cycles, cycle, routes.prefix, tree, fixed, stretch, last_cycle)
            cycle += 1
    return sides, links[: sides[-1]], offset, members, pairs


@leaf
def _trace(
    cycles: Cycles,
    cycle: int,
    prefix: Indices,
    tree: Indices,
    fixed: Floats,
    stretch: Indices,
    last_cycle: Indices,
) -> None:
    """Follow the cycle's first two routes back to their fork, and keep the links not shared."""
    pair = cycles.members[cycle]
    one, other = prefix[cycles.pairs[pair, 0]], prefix[cycles.pairs[pair, 1]]
    one_length = other_length = uint32(0)
    while one != other:
        while one > other:
            link = stretch[0, one_length] = tree[one, LINK]
            last_cycle[0, link] = cycle
            one, one_length = tree[one, PARENT], uint32(one_length + 1)
        while other > one:
            link = stretch[1, other_length] = tree[other, LINK]
            last_cycle[1, link] = cycle
            other, other_length = tree[other, PARENT], uint32(other_length + 1)
    size, offset = cycles.sides[2 * cycle], 0.0
    for side, length in enumerate((one_length, other_length)):
        for step in range(length):
            cycles.links[size] = link = stretch[side, step]
            own = last_cycle[1 - side, link] != cycle
            offset += (1 - 2 * side) * own * fixed[link]
            size = uint32(size + own)
        cycles.sides[2 * cycle + side + 1] = size
    cycles.offset[cycle] = offset


@kernel
def _pair_routes(trips: Trips, routes: Routes) -> tuple[Indices, Indices]:
    """Pairs of one commodity's routes, the greater signature first, and each pair's source."""
    flow, signature = routes.flow, routes.signature
    room = 0
    for commodity in range(len(routes.first)):
        count = int64(routes.end[commodity]) - routes.first[commodity]
        room += count * (count - 1) // 2
    pairs, pair_source = np.empty((room, 2), np.uint32), np.empty(room, np.uint32)
    size = 0
    for source in range(len(trips.origin)):
        for commodity in range(trips.commodities[source], trips.commodities[source + 1]):
            first, end = routes.first[commodity], routes.end[commodity]
            if end - first < 2:
                continue
            main = first
            for route in range(first, end):
                if flow[route] > flow[main]:
                    main = route
            for route in range(first, end):
                if route == main:
                    continue
                side = int64(signature[route] - signature[main] < 0)
                pairs[size, side], pairs[size, 1 - side] = route, main
                pair_source[size] = source
                size += 1
    return pairs[:size], pair_source[:size]


@kernel
def _match_pairs(
    pairs: Indices, pair_source: Indices, signature: Indices
) -> tuple[Indices, Indices, Indices]:
    """Sort pairs into cycles. Returns CSR starts, the pairs, and each first pair's source."""
    mask = 15
    while mask < 2 * len(pairs):
        mask = 2 * mask + 1
    table = np.full(mask + 1, NONE, np.int32)
    difference = np.empty(len(pairs), np.int64)
    cycle_of, cycle_source = np.empty(len(pairs), np.uint32), np.empty(len(pairs), np.uint32)
    members = np.zeros(len(pairs) + 2, np.uint32)
    count = 0
    for pair in range(len(pairs)):
        key = signature[pairs[pair, 0]] - signature[pairs[pair, 1]]
        slot = key & mask
        while table[slot] != NONE and difference[table[slot]] != key:
            slot = (slot + 1) & mask
        if table[slot] == NONE:
            table[slot], difference[count], cycle_source[count] = count, key, pair_source[pair]
            count += 1
        cycle_of[pair] = table[slot]
        members[table[slot] + 2] += 1
    for cycle in range(count):
        members[cycle + 2] += members[cycle + 1]
    grouped = np.empty_like(pairs)
    for pair in range(len(pairs)):
        cycle = int64(cycle_of[pair])
        place = members[cycle + 1]
        grouped[place, 0], grouped[place, 1] = pairs[pair, 0], pairs[pair, 1]
        members[cycle + 1] += 1
    return members[: count + 1], grouped, cycle_source[:count]
