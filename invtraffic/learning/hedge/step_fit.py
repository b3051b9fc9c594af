"""The one-step estimate: the rate that best explains a single move."""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.learning.hedge.divergence import (
    DIVERGENCE,
    EXACT,
    FREEDOM,
    INFO_RATE,
    SCORE_RATE,
    TERMS,
    Model,
    loss_spread,
    movable,
    walk,
)
from invtraffic.learning.hedge.play import Records

STATUSES = (
    "ok",
    "toward costlier routes",
    "equal losses",
    "unbounded",
    "losses missing",
    "next step missing",
)
OK, COSTLIER, EQUAL, UNBOUNDED, BLANK, MISSING = range(len(STATUSES))
RATE, INFORMATION, MISFIT, SPARE = range(4)
"""Columns of an estimate: the last two are its divergence, and the shares left free to miss."""

_LEAST_INFORMATION = 1e-280
_ITERATIONS = 200


@kernel
def fit_steps(
    records: Records, first: int, end: int, epsilon: float, estimates: Floats, status: Indices
) -> None:
    """Fill the rows of the players from `first` to `end`. A row is for the move out of a turn."""
    terms = np.empty((1, TERMS))
    for player in range(first, end):
        turns = records.turns[player], records.turns[player + 1]
        width = records.cells[turns[0] + 1] - records.cells[turns[0]]
        predicted = np.empty(2 * width)
        for turn in range(turns[0], turns[1]):
            estimates[turn] = np.nan
            status[turn] = MISSING
            if turn + 1 < turns[1] and records.step[turn + 1] == records.step[turn] + 1:
                status[turn] = _fit_step(records, turn, epsilon, terms, predicted, estimates[turn])


@kernel
def _fit_step(
    records: Records, turn: int, epsilon: float, terms: Floats, predicted: Floats, estimate: Floats
) -> int:
    here, there = records.cells[turn], records.cells[turn + 1]
    share, loss = records.share[here:there], records.loss[here:there]
    actual = records.share[there : 2 * there - here]
    spread, model = loss_spread(share, loss, epsilon), Model(epsilon, 1.0)
    if spread == 0:
        if np.isnan(loss).sum() >= max(len(loss) - 1, 1):
            return BLANK
        return EQUAL if epsilon > 0 or loss_spread(share, loss, 1.0) == 0 else UNBOUNDED
    if _is_extreme(share, loss, actual, epsilon):
        return UNBOUNDED
    rate = _regression(share, loss, actual, epsilon)
    least = walk(records, turn, turn + 2, rate, 0.0, model, terms, predicted)
    if epsilon > 0 and least > EXACT:
        # The smoothed divergence is not convex, so look along the whole line first.
        for power in range(-24, 25):
            tried = np.sign(power) * 2.0 ** (abs(power) / 2 - 6) / spread
            value = walk(records, turn, turn + 2, tried, 0.0, model, terms, predicted)
            if value < least and terms[0, INFO_RATE] > 0:
                rate, least = tried, value
        walk(records, turn, turn + 2, rate, 0.0, model, terms, predicted)
    change = 0.0
    for _ in range(_ITERATIONS):
        if terms[0, DIVERGENCE] <= least * (1 + 1e-13):
            rate, least = rate + change, terms[0, DIVERGENCE]
            estimate[INFORMATION], estimate[SPARE] = terms[0, INFO_RATE], terms[0, FREEDOM] - 1
            if not estimate[INFORMATION] > _LEAST_INFORMATION:
                return UNBOUNDED
            if least <= EXACT:
                break  # Newton would fit the rounding of the large shares, and lose the tiny ones.
            limit = abs(rate) + 4 / spread
            change = min(max(-terms[0, SCORE_RATE] / terms[0, INFO_RATE], -limit), limit)
        else:
            change /= 2
        if abs(change) <= 1e-11 * abs(rate) + 1e-15 / spread:
            break
        walk(records, turn, turn + 2, rate + change, 0.0, model, terms, predicted)
    estimate[RATE], estimate[MISFIT] = rate + 0.0, least
    return COSTLIER if rate < 0 else OK


@kernel
def _is_extreme(share: Floats, loss: Floats, actual: Floats, epsilon: float) -> bool:
    """Whether all play went to routes of one loss, which a whole range of rates would explain."""
    low, high, used_low, used_high = np.inf, -np.inf, np.inf, -np.inf
    for route in range(len(share)):
        if movable(share[route], loss[route], epsilon):
            low, high = min(low, loss[route]), max(high, loss[route])
            if actual[route] > 0:
                used_low, used_high = min(used_low, loss[route]), max(used_high, loss[route])
    if loss_spread(actual, loss, 0.0) > 0 and used_high > used_low:
        return False
    return epsilon > 0 or used_low <= low or used_high >= high or used_low > used_high


@kernel
def _regression(share: Floats, loss: Floats, actual: Floats, epsilon: float) -> float:
    """The slope of the log-shares' fall against the loss: exact for noiseless play."""
    count, mean_loss, mean_fall, variance, covariance = 0, 0.0, 0.0, 0.0, 0.0
    for route in range(len(share)):
        if actual[route] > 0 and movable(share[route], loss[route], epsilon):
            fall = np.log((share[route] + epsilon) / (actual[route] + epsilon))
            count, apart = count + 1, loss[route] - mean_loss
            mean_loss += apart / count
            mean_fall += (fall - mean_fall) / count
            variance += apart * (loss[route] - mean_loss)
            covariance += apart * (fall - mean_fall)
    return covariance / variance if variance > 0 else 0.0
