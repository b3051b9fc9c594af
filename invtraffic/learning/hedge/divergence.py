"""How far a player's recorded moves lie from those of Hedge, with derivatives in the rate."""

from typing import NamedTuple

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.jit import kernel, leaf
from invtraffic.learning.hedge.play import Records
from invtraffic.learning.hedge.update import rescale

SCORE_RATE, SCORE_DECAY, INFO_RATE, INFO_CROSS, INFO_DECAY, DIVERGENCE, SQUARES, FREEDOM = range(8)
"""What `walk` gives for each move: the divergence's gradient and Gauss-Newton Hessian, its value,
the squared error of the shares, and how many of them were free."""
TERMS = 8

# Below this, the rounding of the losses would show in a rate's sixth digit.
EQUAL_LOSSES = 1e-7
EXACT = 1e-25
"""A divergence this small is rounding alone."""
_TINY = 1e-300


class Model(NamedTuple):
    """The ε of the entropy, and how far a recorded share corrects the predicted one."""

    epsilon: float
    gain: float


@leaf
def advance(
    share: Floats, loss: Floats, rate: float, epsilon: float, held: Floats, moved: Floats
) -> None:
    """One step of Hedge, into `moved`. A route that it cannot move takes its share in `held`."""
    top, mass = -np.inf, 0.0
    for route in range(len(share)):
        if movable(share[route], loss[route], epsilon):
            top, mass = max(top, -rate * loss[route]), mass + held[route]
    for route in range(len(share)):
        free = movable(share[route], loss[route], epsilon)
        moved[route] = (share[route] + epsilon) * np.exp(-rate * loss[route] - top) if free else 0.0
    if mass > 0:
        rescale(moved, 0, len(moved), epsilon, mass)
    for route in range(len(share)):
        if mass == 0 or not movable(share[route], loss[route], epsilon):
            moved[route] = held[route]


@leaf
def movable(share: float, loss: float, epsilon: float) -> bool:
    return share + epsilon > 0 and not np.isnan(loss)


@leaf
def divergence(actual: Floats, predicted: Floats, epsilon: float) -> float:
    """The Bregman divergence of the ε-smoothed entropy, in a form that is exact near zero."""
    total = 0.0
    for route in range(len(actual)):
        seen, expected = actual[route] + epsilon, max(predicted[route] + epsilon, _TINY)
        excess = (seen - expected) / expected
        log = np.log1p(excess) if abs(excess) < 0.5 else np.log(max(seen, _TINY) / expected)
        total += seen * log - (seen - expected)
    return max(total, 0.0)


@leaf
def loss_spread(share: Floats, loss: Floats, epsilon: float) -> float:
    """The range of the losses on the movable routes; 0 if it is only rounding."""
    low, high = np.inf, -np.inf
    for route in range(len(share)):
        if movable(share[route], loss[route], epsilon):
            low, high = min(low, loss[route]), max(high, loss[route])
    return high - low if high - low > EQUAL_LOSSES * max(abs(low), abs(high)) else 0.0


@kernel
def walk(
    records: Records,
    first: int,
    end: int,
    rate: float,
    decay: float,
    model: Model,
    terms: Floats,
    predicted: Floats,
) -> float:
    """The total divergence over one player's turns, at rates rate * (t / first step)^-decay.

    Row k of `terms` is for the move out of turn `first + k`, and `predicted` has the turns' cells.
    The state is the last prediction, moved toward the recorded share by the gain; it starts afresh
    after a missing step.
    """
    epsilon, origin = model.epsilon, records.cells[first]
    width = records.cells[first + 1] - origin
    work = np.empty((3, width))
    state, tangent, total, run = work[0], work[1:], 0.0, 0
    for turn in range(first, end - 1):
        here, row = records.cells[turn], terms[turn - first]
        row.fill(0.0)
        if records.step[turn + 1] != records.step[turn] + 1:
            run = 0
            continue
        run += 1
        gain = max(model.gain, 1 / run)
        for route in range(width):
            if gain == 1:
                state[route], tangent[0, route], tangent[1, route] = (
                    records.share[here + route],
                    0,
                    0,
                )
            else:
                state[route] = gain * records.share[here + route]
                state[route] += (1 - gain) * predicted[here - origin + route]
                tangent[0, route] *= 1 - gain
                tangent[1, route] *= 1 - gain
        loss, actual = (
            records.loss[here : here + width],
            records.share[here + width : here + 2 * width],
        )
        moved = predicted[here + width - origin : here + 2 * width - origin]
        age = np.log(records.step[turn] / records.step[first])
        fade = np.exp(-decay * age)
        advance(state, loss, rate * fade, epsilon, actual, moved)
        informs = 1.0 if loss_spread(state, loss, epsilon) > 0 else 0.0
        _differentiate(state, loss, moved, epsilon, informs * fade, -age * rate, tangent)
        _collect(actual, moved, epsilon, tangent, row)
        row[DIVERGENCE] = divergence(actual, moved, epsilon)
        total += row[DIVERGENCE]
    return total


@leaf
def _differentiate(
    state: Floats,
    loss: Floats,
    moved: Floats,
    epsilon: float,
    by_rate: float,
    decay_factor: float,
    tangent: Floats,
) -> None:
    """Turn the derivatives of the state in the rate and decay into those of the prediction."""
    # Measuring from the busiest route keeps the digits of the tiny shares.
    centre, most = 0.0, 0.0
    for route in range(len(state)):
        if moved[route] > most and movable(state[route], loss[route], epsilon):
            centre, most = loss[route], moved[route]
    for parameter in range(2):
        change = by_rate * decay_factor if parameter else by_rate
        mean, mass = 0.0, _TINY
        for route in range(len(state)):
            slope = 0.0
            if moved[route] > 0 and movable(state[route], loss[route], epsilon):
                slope = tangent[parameter, route] / (state[route] + epsilon)
                slope -= change * (loss[route] - centre)
                mean += (moved[route] + epsilon) * slope
                mass += moved[route] + epsilon
            tangent[parameter, route] = slope
        for route in range(len(state)):
            if moved[route] > 0 and movable(state[route], loss[route], epsilon):
                slope = tangent[parameter, route] - mean / mass
                tangent[parameter, route] = (moved[route] + epsilon) * slope


@leaf
def _collect(actual: Floats, moved: Floats, epsilon: float, tangent: Floats, row: Floats) -> None:
    for route in range(len(actual)):
        error = moved[route] - actual[route]
        row[SQUARES] += error * error
        if moved[route] > 0 and (tangent[0, route] != 0 or error != 0):
            one, other = tangent[0, route], tangent[1, route]
            size = moved[route] + epsilon
            row[SCORE_RATE] += error * (one / size)
            row[SCORE_DECAY] += error * (other / size)
            row[INFO_RATE] += one * (one / size)
            row[INFO_CROSS] += one * (other / size)
            row[INFO_DECAY] += other * (other / size)
            # A route that nobody would take can hardly be mispredicted.
            row[FREEDOM] += moved[route] > 1e-3
    row[FREEDOM] = max(row[FREEDOM] - 1, 0.0)
