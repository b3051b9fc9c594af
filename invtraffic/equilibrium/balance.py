"""Equalise the costs of the routes in play, by Newton steps around one cycle at a time.

Such steps zigzag where cycles share a steep link. So between sweeps each cycle coasts on in the
direction that it has been moving, as in Nesterov's method, until that stops paying.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import inlined, leaf
from invtraffic.core.progress import stop_if_asked
from invtraffic.equilibrium.cycles import Cycles
from invtraffic.equilibrium.link_costs import COST, SLOPE, Curves, add_flow, evaluate_links

_SWEEPS_PER_ROUND = 12
_OVER_RELAXATION = 1.1
_RETREATS = 60
_FLAT = 1e-200
# Cycle links visited in one compiled call: a fraction of a second, so Ctrl-C is heard.
_CALL_WORK = 50_000_000
# Rounds times cycle links: some seconds, after which new routes get their turn.
_MOST_WORK = 50_000_000


class _Motion(NamedTuple):
    moving: Indices  # the cycles that have moved in every sweep of this round
    cursor: Indices  # by cycle: the pair of routes that takes the next step
    velocity: Floats  # by cycle
    drift: Floats  # by link: scratch space


def balance(
    cycles: Cycles, route_flow: Floats, state: Floats, curves: Curves, tolerance: float, rounds: int
) -> float:
    """Shift flow until its cost above the cheaper side of its cycles is within `tolerance`.

    Returns that excess cost, which is greater if the rounds ran out.
    """
    count = len(cycles.offset)
    every = np.arange(count, dtype=np.uint32)
    motion = _Motion(
        every.copy(), cycles.members[:-1].copy(), np.zeros(count), np.zeros(len(state))
    )
    stride = max(1, _CALL_WORK // (len(cycles.links) + 1))
    age = -_SWEEPS_PER_ROUND  # The first round's long steps say nothing about where to go next.
    for left in reversed(range(min(rounds, 16 + _MOST_WORK // (len(cycles.links) + 4000)))):
        motion.moving[:], moving = every, count
        for first in range(0, _SWEEPS_PER_ROUND, stride):
            stop_if_asked()
            end = min(first + stride, _SWEEPS_PER_ROUND)
            moving, age = _sweeps(
                first, end, moving, age, cycles, motion, route_flow, state, curves
            )
        excess = _excess_cost(cycles, route_flow, state, tolerance if left else np.inf)
        if excess <= tolerance:
            break
    return excess


@leaf
def _sweeps(
    first: int,
    end: int,
    moving: int,
    age: int,
    cycles: Cycles,
    motion: _Motion,
    route_flow: Floats,
    state: Floats,
    curves: Curves,
) -> tuple[int, int]:
    """Some sweeps of a round. `age` counts the sweeps since the motion last stopped."""
    for sweep in range(first, end):
        relaxation = _OVER_RELAXATION if sweep else 1.0
        moving = _sweep(cycles, motion, moving, relaxation, route_flow, state, curves)
        age += 1
        if age <= 0:
            motion.velocity[:] = 0.0
        elif sweep < _SWEEPS_PER_ROUND - 2:
            momentum = age / (age + 3)
            if _coast(cycles, motion, moving, momentum, route_flow, state, curves) > 0:
                motion.velocity[:], age = 0.0, 0
    evaluate_links(state, curves, cycles.touched)
    return moving, age


@leaf
def _sweep(
    cycles: Cycles,
    motion: _Motion,
    moving: int,
    relaxation: float,
    route_flow: Floats,
    state: Floats,
    curves: Curves,
) -> int:
    """Take a step on each moving cycle. Returns how many did move."""
    sides, links, offset = cycles.sides, cycles.links, cycles.offset
    count = 0
    for cycle in motion.moving[:moving]:
        start, middle, end = sides[2 * cycle], sides[2 * cycle + 1], sides[2 * cycle + 2]
        difference, stiffness = offset[cycle], _FLAT
        for cell in range(start, end):
            difference += _sign(cell, middle) * state[links[cell], COST]
            stiffness += state[links[cell], SLOPE]
        wanted, taken = relaxation * difference / stiffness, 0.0
        for _ in range(_RETREATS):
            step = _transfer(cycles, motion, cycle, wanted, route_flow)
            if step == 0:
                break
            taken += step
            after = offset[cycle]
            for cell in range(start, end):
                add_flow(state, curves, links[cell], -_sign(cell, middle) * step)
                after += _sign(cell, middle) * state[links[cell], COST]
            # A step from a flat part of a curve into a steep one can leave things worse.
            if after / difference >= -0.9 or abs(after) < 1e-13 * state[links[start], COST]:
                break
            wanted = -taken / 2
        motion.velocity[cycle] = motion.velocity[cycle] + taken if taken == wanted else 0.0
        motion.moving[count] = cycle
        count += taken != 0
    return count


@leaf
def _coast(
    cycles: Cycles,
    motion: _Motion,
    moving: int,
    momentum: float,
    route_flow: Floats,
    state: Floats,
    curves: Curves,
) -> float:
    """Carry on at `momentum` times the velocities. Returns the slope of the potential that way."""
    sides, links, velocity, drift = cycles.sides, cycles.links, motion.velocity, motion.drift
    slope = 0.0
    for cycle in motion.moving[:moving]:
        wanted = momentum * velocity[cycle]
        if wanted != 0:
            step = _transfer(cycles, motion, cycle, wanted, route_flow)
            velocity[cycle] = step if step == wanted else 0.0
            slope -= step * cycles.offset[cycle]
            middle = sides[2 * cycle + 1]
            for cell in range(sides[2 * cycle], sides[2 * cycle + 2]):
                drift[links[cell]] -= _sign(cell, middle) * step
    for link in cycles.touched:
        if drift[link] != 0:
            slope += drift[link] * state[link, COST]
            add_flow(state, curves, link, drift[link])
            drift[link] = 0.0
    return slope


@inlined
def _sign(cell: int, middle: int) -> float:
    return 1.0 if cell < middle else -1.0


@inlined
def _transfer(
    cycles: Cycles, motion: _Motion, cycle: int, step: float, route_flow: Floats
) -> float:
    """Move up to `step` from side 0 to side 1, or back if negative. Returns the amount moved."""
    giver = uint32(step <= 0)
    taker = uint32(1 - giver)
    moved = 0.0
    first, end = int64(cycles.members[cycle]), int64(cycles.members[cycle + 1])
    # Pairs are emptied in turn, so few of them are ever split between the sides.
    pair = int64(motion.cursor[cycle])
    for _ in range(end - first):
        source, target = cycles.pairs[pair, giver], cycles.pairs[pair, taker]
        held, rest = route_flow[source], abs(step) - moved
        if rest < held:
            route_flow[source] -= rest
            route_flow[target] += rest
            motion.cursor[cycle] = pair
            return step
        route_flow[source] = 0.0
        route_flow[target] += held
        moved += held
        pair += 1 if step > 0 else -1
        pair = first if pair == end else end - 1 if pair < first else pair
    return moved if step > 0 else -moved


@leaf
def _excess_cost(cycles: Cycles, route_flow: Floats, state: Floats, limit: float) -> float:
    """The sum stops once it has passed `limit`."""
    sides, links, offset, members, pairs, _, _ = cycles
    excess = 0.0
    for cycle in range(len(offset)):
        difference, middle = offset[cycle], sides[2 * cycle + 1]
        for cell in range(sides[2 * cycle], sides[2 * cycle + 2]):
            difference += _sign(cell, middle) * state[links[cell], COST]
        dearer, held = uint32(difference <= 0), 0.0
        for pair in range(members[cycle], members[cycle + 1]):
            held += route_flow[pairs[pair, dearer]]
        excess += abs(difference) * held
        if excess > limit:
            break
    return excess
