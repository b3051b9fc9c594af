"""Equalise the costs of the routes in play, by Newton steps around one cycle at a time."""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import inlined, kernel
from invtraffic.equilibrium.cycles import Cycles
from invtraffic.equilibrium.link_costs import (
    COST,
    EXACT_AT,
    FLOW,
    SLOPE,
    Curves,
    evaluate_link,
    evaluate_links,
)

# A cost follows its slope until the flow has moved by this share.
_LINEAR_RANGE = 0.02
_OVER_RELAXATION = 1.5
_SWEEPS_PER_ROUND = 8
_RETREATS = 60
_FLAT = 1e-200


@kernel
def balance_round(cycles: Cycles, route_flow: Floats, state: Floats, curves: Curves) -> float:
    """Sweep all cycles, then those that keep moving. Returns the excess cost that is left."""
    count = len(cycles.offset)
    moving = np.arange(count).astype(np.uint32)
    cursor = cycles.members[:count].copy()
    for sweep in range(_SWEEPS_PER_ROUND + 1):
        relaxation = _OVER_RELAXATION if sweep else 1.0
        count = _sweep(cycles, moving[:count], cursor, relaxation, route_flow, state, curves)
    evaluate_links(state, curves)
    return _excess_cost(cycles, route_flow, state)


@kernel
def _sweep(
    cycles: Cycles,
    moving: Indices,
    cursor: Indices,
    relaxation: float,
    route_flow: Floats,
    state: Floats,
    curves: Curves,
) -> int:
    """Take a step on each cycle, and keep in `moving` those that moved."""
    sides, links, offset, members, pairs = cycles
    count = 0
    for cycle in moving:
        start, middle, end = sides[2 * cycle], sides[2 * cycle + 1], sides[2 * cycle + 2]
        difference, stiffness = offset[cycle], _FLAT
        for cell in range(start, middle):
            difference += state[links[cell], COST]
            stiffness += state[links[cell], SLOPE]
        for cell in range(middle, end):
            difference -= state[links[cell], COST]
            stiffness += state[links[cell], SLOPE]
        step, taken = relaxation * difference / stiffness, 0.0
        for _ in range(_RETREATS):
            step = _transfer(members, pairs, cursor, cycle, step, route_flow)
            if step == 0:
                break
            taken += step
            after = offset[cycle]
            for cell in range(start, end):
                link = links[cell]
                sign = 1.0 if cell < middle else -1.0
                state[link, FLOW] -= sign * step
                exact_at = state[link, EXACT_AT]
                if abs(state[link, FLOW] - exact_at) > _LINEAR_RANGE * exact_at:
                    evaluate_link(state, curves, link)
                else:
                    state[link, COST] -= sign * step * state[link, SLOPE]
                after += sign * state[link, COST]
            # A step from a flat part of a curve into a steep one can leave things worse.
            if after / difference >= -0.9 or abs(after) < 1e-13 * abs(state[links[start], COST]):
                break
            step = -taken / 2
        moving[count] = cycle
        count += taken != 0
    return count


@inlined
def _transfer(
    members: Indices, pairs: Indices, cursor: Indices, cycle: int, step: float, route_flow: Floats
) -> float:
    """Move up to `step` from side 0 to side 1, or back if negative. Returns the amount moved."""
    giver = 0 if step > 0 else 1
    wanted, moved = abs(step), 0.0
    first, end = np.int64(members[cycle]), np.int64(members[cycle + 1])
    # Members are emptied in turn, so few of them are ever split between the sides.
    pair = np.int64(cursor[cycle])
    for _ in range(end - first):
        held = route_flow[pairs[pair, giver]]
        amount = min(held, wanted - moved)
        route_flow[pairs[pair, giver]] = held - amount
        route_flow[pairs[pair, 1 - giver]] += amount
        moved += amount
        if amount < held:
            break
        pair += 1 - 2 * giver
        pair = first if pair == end else end - 1 if pair < first else pair
    cursor[cycle] = pair
    return moved if giver == 0 else -moved


@kernel
def _excess_cost(cycles: Cycles, route_flow: Floats, state: Floats) -> float:
    sides, links, offset, members, pairs = cycles
    excess = 0.0
    for cycle in range(len(offset)):
        difference = offset[cycle]
        for cell in range(sides[2 * cycle], sides[2 * cycle + 1]):
            difference += state[links[cell], COST]
        for cell in range(sides[2 * cycle + 1], sides[2 * cycle + 2]):
            difference -= state[links[cell], COST]
        dearer = 0 if difference > 0 else 1
        for pair in range(members[cycle], members[cycle + 1]):
            excess += abs(difference) * route_flow[pairs[pair, dearer]]
    return excess
