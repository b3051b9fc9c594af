"""Group pairs of routes by the links in which they differ.

Thousands of OD pairs choose between the same two stretches of road. Each such choice is one
cycle, and shifting flow around it takes one Newton step, whoever's flow it is.

Pairs are matched by the difference of their signatures. Two cycles share one with odds of 2^-64.
That could only slow a solve, because the flows that it returns are loaded afresh from the routes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from invtraffic.core.arrays import NONE, Flags, Floats, Indices
from invtraffic.core.jit import inlined, kernel, leaf
from invtraffic.equilibrium.crew import Crew
from invtraffic.equilibrium.grouping import group_by
from invtraffic.equilibrium.route_trees import LINK, PARENT, Forest, Routes
from invtraffic.equilibrium.trips import Trips

_TYPICAL_LENGTH = 64
# Tracing a cycle takes as long as scanning this many links.
_EFFORT = 50


class Cycles(NamedTuple):
    """Side s of cycle c is `links[sides[2c + s]:sides[2c + s + 1]]`."""

    sides: Indices
    links: Indices
    offset: Floats  # by cycle: the fixed cost of side 0 less that of side 1
    members: Indices  # CSR starts of `pairs`, by cycle
    pairs: Indices  # the route over side 0 and the route over side 1
    touched: Indices  # the links on any cycle
    key: Indices  # by cycle: the difference of its routes' signatures


_NO_CYCLES = Cycles(
    np.zeros(1, np.uint32),
    np.empty(0, np.uint32),
    np.empty(0),
    np.zeros(1, np.uint32),
    np.empty((0, 2), np.uint32),
    np.empty(0, np.uint32),
    np.empty(0, np.int64),
)


class _Tracing(NamedTuple):
    """By cycle: whose trees to trace, and what is found."""

    known_as: Indices  # its number among the earlier cycles, which spares the tracing
    source: Indices
    ends: Indices  # the prefixes of its first pair of routes
    lengths: Indices  # of both sides
    offset: Floats


def find_cycles(
    trips: Trips,
    forest: Forest,
    routes: Routes,
    fixed_costs: Floats,
    earlier: Cycles | None,
    crew: Crew,
) -> Cycles:
    """`earlier` are those of other routes under the same fixed costs. Most of them recur."""
    earlier = earlier or _NO_CYCLES
    paired = (*_pair_routes(trips, routes), routes.signature)
    members, pairs, source, key, known_as = _match_pairs(*paired, earlier.key)
    count, touched = len(source), np.zeros(fixed_costs.shape[1], np.bool_)
    sides = np.zeros(2 * count + 1, np.uint32)
    ends = routes.prefix.take(pairs.take(members[:-1], axis=0))
    found = _Tracing(known_as, source, ends, sides[1:].reshape(-1, 2), np.empty(count))
    given = (found, earlier, trips.vehicle_class, forest, fixed_costs, touched)
    parts = crew.share(_trace_cycles, np.arange(count), _EFFORT, *given)
    links = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint32), *parts])
    starts = sides.cumsum(dtype=np.uint32)
    on_cycles = touched.nonzero()[0].astype(np.uint32)
    return Cycles(starts, links, found.offset, members, pairs, on_cycles, key)


@kernel
def _trace_cycles(
    cycles: Indices,
    found: _Tracing,
    earlier: Cycles,
    vehicle_class: Indices,
    forest: Forest,
    fixed_costs: Floats,
    touched: Flags,
) -> Indices:
    """The links of these consecutive cycles."""
    link_count = len(touched)
    links = np.empty(_TYPICAL_LENGTH * len(cycles) + 2 * link_count, np.uint32)
    last_cycle = np.full((2, link_count), NONE, np.int32)
    stretch = np.empty((2, link_count), np.uint32)
    cycle, end, size = cycles[0], cycles[-1] + 1, 0
    while cycle < end:
        if size + 2 * link_count > len(links):
            links = np.concatenate((links, np.empty(len(links), np.uint32)))
        source = found.source[cycle]
        tree, fixed = forest[source], fixed_costs[vehicle_class[source]]
        room = len(links) - 2 * link_count
        while cycle < end and found.source[cycle] == source and size <= room:
            if found.known_as[cycle] == NONE:
                size = _trace(found, cycle, tree, fixed, stretch, last_cycle, links, size)
            else:
                size = _copy(found, cycle, earlier, links, size)
            cycle += 1
    for link in links[:size]:
        touched[link] = True
    return links[:size]


@inlined
def _copy(found: _Tracing, cycle: int, earlier: Cycles, links: Indices, size: int) -> int:
    known = found.known_as[cycle]
    start, middle, end = earlier.sides[2 * known : 2 * known + 3]
    found.lengths[cycle, 0], found.lengths[cycle, 1] = middle - start, end - middle
    found.offset[cycle] = earlier.offset[known]
    for cell in range(start, end):
        links[size] = earlier.links[cell]
        size += 1
    return size


@leaf
def _trace(
    found: _Tracing,
    cycle: int,
    tree: Indices,
    fixed: Floats,
    stretch: Indices,
    last_cycle: Indices,
    links: Indices,
    start: int,
) -> int:
    """Follow two routes back to their fork, and append the links that they do not share."""
    one, other = found.ends[cycle, 0], found.ends[cycle, 1]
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
    size, offset = uint32(start), 0.0
    for side, length in enumerate((one_length, other_length)):
        before = size
        for step in range(length):
            links[size] = link = stretch[side, step]
            own = last_cycle[1 - side, link] != cycle
            offset += (1 - 2 * side) * own * fixed[link]
            size = uint32(size + own)
        found.lengths[cycle, side] = size - before
    found.offset[cycle] = offset
    return int64(size)


@kernel
def _pair_routes(trips: Trips, routes: Routes) -> tuple[Indices, Indices]:
    """Pairs of one commodity's routes, the greater signature first, and each pair's source."""
    flow, signature = routes.flow, routes.signature
    room = len(flow)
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
    pairs: Indices, pair_source: Indices, signature: Indices, earlier_keys: Indices
) -> tuple[Indices, Indices, Indices, Indices, Indices]:
    """Sort pairs into cycles.

    Returns CSR starts and the pairs; and each cycle's first source, key and earlier number.
    """
    room = 16
    while room <= 2 * len(pairs):
        room *= 2
    table = np.full(room, NONE, np.int32)
    difference = np.empty(len(pairs), np.int64)
    cycle_of, cycle_source = np.empty(len(pairs), np.uint32), np.empty(len(pairs), np.uint32)
    count = 0
    for pair in range(len(pairs)):
        key = signature[pairs[pair, 0]] - signature[pairs[pair, 1]]
        slot = _slot(table, difference, key)
        if table[slot] == NONE:
            table[slot], difference[count], cycle_source[count] = count, key, pair_source[pair]
            count += 1
        cycle_of[pair] = table[slot]
    known_as = np.full(count, NONE, np.int32)
    for number, key in enumerate(earlier_keys):
        slot = _slot(table, difference, key)
        if table[slot] != NONE:
            known_as[table[slot]] = number
    members, order = group_by(cycle_of, count)
    grouped = np.empty_like(pairs)
    for place, pair in enumerate(order):
        grouped[place, 0], grouped[place, 1] = pairs[pair, 0], pairs[pair, 1]
    return members, grouped, cycle_source[:count], difference[:count].copy(), known_as


@leaf
def _slot(table: Indices, keys: Indices, key: int) -> int:
    """Where a hash table of positions in `keys` holds `key`, or would put it."""
    slot = key & (len(table) - 1)
    while table[slot] != NONE and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot
