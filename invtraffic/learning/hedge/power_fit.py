"""Fit rate * t^-decay to each player's moves, by Gauss-Newton on their divergence."""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.learning.hedge.divergence import (
    DIVERGENCE,
    EXACT,
    FREEDOM,
    INFO_CROSS,
    INFO_DECAY,
    INFO_RATE,
    SCORE_DECAY,
    SCORE_RATE,
    SQUARES,
    TERMS,
    Model,
    walk,
)
from invtraffic.learning.hedge.play import Records
from invtraffic.learning.hedge.step_fit import INFORMATION, RATE

FIT_COLUMNS = (
    *("rate", "rate_jackknife", "rate_pooled", "rate_moves"),
    *("decay", "decay_jackknife", "decay_pooled", "decay_moves"),
    *("divergence", "squares", "freedom", "even_freedom"),
)
"""Each parameter with what `_variances` gives, then sums over the moves. `even_freedom` is how many
errors of equal size the misfit is worth."""

_STEEPEST_DECAY = 10.0
_DOUBT = 2.0
_SINGULAR = 1e-11
_ITERATIONS = 300


@kernel
def fit_powers(
    records: Records,
    players: Indices,
    ends: Indices,
    estimates: Floats,
    model: Model,
    fits: Floats,
    predicted: Floats,
) -> None:
    """Fill the rows of `players`, each from its turns before `ends[player]`.

    A rate and decay that the moves do not determine stay NaN.
    """
    for player in players:
        first, end = records.turns[player], ends[player]
        terms = np.empty((max(end - first - 1, 0), TERMS))
        own = predicted[records.cells[first] : records.cells[end]]
        rate, decay = _first_guess(records.step[first:end], estimates[first:end])
        rate, decay, found = _descend(records, first, end, rate, decay, model, terms, own)
        fit, sums = fits[player], _sums(terms)
        fit[:8] = np.nan
        fit[8], fit[9], fit[10] = sums[DIVERGENCE], sums[SQUARES], sums[FREEDOM]
        fit[11] = _even_freedom(terms, sums)
        if found:
            step = records.step[first:end]
            scale = float(step[0]) ** decay
            fit[0], fit[4] = rate * scale, decay
            by_decay = fit[0] * np.log(step[0])
            fit[1], fit[2], fit[3] = _variances(terms, sums, step, decay, scale, by_decay)
            fit[5], fit[6], fit[7] = _variances(terms, sums, step, decay, 0.0, 1.0)
        elif rate == 0 and sums[DIVERGENCE] <= EXACT and sums[INFO_RATE] > 0:
            fit[:4] = 0.0  # A player who never moves has no decay.


@kernel
def _sums(terms: Floats) -> Floats:
    sums = np.zeros(TERMS)
    for row in terms:
        for column in range(TERMS):
            sums[column] += row[column]
    return sums


@kernel
def _even_freedom(terms: Floats, sums: Floats) -> float:
    """Satterthwaite's count. A chi-square of k degrees has a mean square of k (k + 2)."""
    spread = 1e-300
    for row in terms:
        spread += row[DIVERGENCE] ** 2 / (row[FREEDOM] + 2)
    return min(sums[FREEDOM], sums[DIVERGENCE] ** 2 / spread)


@kernel
def _first_guess(step: Indices, estimates: Floats) -> tuple[float, float]:
    """A line through the logs of the one-step estimates if all are positive, else their mean."""
    weight, mean, positive = 0.0, 0.0, True
    total, mean_age, mean_log, variance, covariance = 0.0, 0.0, 0.0, 0.0, 0.0
    for turn in range(len(step) - 1):
        rate, information = estimates[turn, RATE], estimates[turn, INFORMATION]
        if np.isnan(rate):
            continue
        weight += information
        mean += (rate - mean) * (information / weight)
        positive &= rate > 0
        size = information * rate * rate
        if size > 0 and positive:
            age, log = np.log(step[turn] / step[0]), np.log(rate)
            total, apart = total + size, age - mean_age
            mean_age += apart * (size / total)
            mean_log += (log - mean_log) * (size / total)
            variance += size * apart * (age - mean_age)
            covariance += size * apart * (log - mean_log)
    if not (positive and variance > 0 and abs(covariance) < _STEEPEST_DECAY * variance):
        return mean, 0.0
    return np.exp(mean_log - covariance / variance * mean_age), -covariance / variance


@kernel
def _solve(a: float, b: float, c: float, one: float, other: float) -> tuple[float, float]:
    """Solve with the matrix [[a, b], [b, c]]; NaN if it is singular."""
    if not (a > 0 and c - b * (b / a) > _SINGULAR * c):
        return np.nan, np.nan
    second = (other - one * (b / a)) / (c - b * (b / a))
    return (one - b * second) / a, second


@kernel
def _descend(
    records: Records,
    first: int,
    end: int,
    rate: float,
    decay: float,
    model: Model,
    terms: Floats,
    predicted: Floats,
) -> tuple[float, float, bool]:
    least, by_rate, by_decay, regular = np.inf, 0.0, 0.0, False
    for _ in range(_ITERATIONS):
        value = walk(records, first, end, rate - by_rate, decay - by_decay, model, terms, predicted)
        if value <= least:
            settled = value > least * (1 - 1e-12) or value <= EXACT
            rate, decay, least, sums = rate - by_rate, decay - by_decay, value, _sums(terms)
            a, b, c = sums[INFO_RATE], sums[INFO_CROSS], sums[INFO_DECAY]
            by_rate, by_decay = _solve(a, b, c, sums[SCORE_RATE], sums[SCORE_DECAY])
            regular = not np.isnan(by_rate)
            if not regular:
                by_rate, by_decay = sums[SCORE_RATE] / a if a > 0 else 0.0, 0.0
            shrink = 1 / max(1.0, 2 * abs(by_decay))
            by_rate, by_decay = shrink * by_rate, shrink * by_decay
            if abs(decay) > _STEEPEST_DECAY:
                break
            if settled or (abs(by_rate) <= 1e-11 * abs(rate) and abs(by_decay) <= 1e-11):
                return rate, decay, regular
        elif abs(by_rate) <= 1e-11 * abs(rate) and abs(by_decay) <= 1e-11:
            return rate, decay, regular
        else:
            by_rate, by_decay = by_rate / 4, by_decay / 4
    return rate, decay, False


@kernel
def _variances(
    terms: Floats, sums: Floats, step: Indices, decay: float, by_rate: float, by_decay: float
) -> tuple[float, float, float]:
    """Two variances of a linear function of the fit, and how many moves it in effect rests on.

    The jackknife lets each move have its own noise, but sees little where few moves matter. The
    pooled one is the larger of those for steady noise, and for noise in the losses, which fades
    with the rate.
    """
    decay = min(max(decay, 0.0), 1.0)
    a, b, c = sums[INFO_RATE], sums[INFO_CROSS], sums[INFO_DECAY]
    one, other = _solve(a, b, c, by_rate, by_decay)
    unit = by_rate * one + by_decay * other
    jackknife, concentration, faded_unit, unfaded_misfit = 0.0, 0.0, 0.0, 0.0
    for move, row in enumerate(terms):
        left = a - row[INFO_RATE], b - row[INFO_CROSS], c - row[INFO_DECAY]
        shift = _solve(left[0], left[1], left[2], row[SCORE_RATE], row[SCORE_DECAY])
        if not np.isnan(shift[0]):
            jackknife += (by_rate * shift[0] + by_decay * shift[1]) ** 2
        part = row[INFO_RATE] * one * one + 2 * row[INFO_CROSS] * one * other
        part += row[INFO_DECAY] * other * other
        fade = (step[move] / step[0]) ** (-2 * decay)
        concentration += (part / unit) ** 2
        faded_unit += fade * part
        unfaded_misfit += row[DIVERGENCE] / fade
    steady, fading = sums[DIVERGENCE] * unit, unfaded_misfit * faded_unit
    # Under steady noise the fading variance is far too large, so their likelihoods decide.
    misfit_ratio = unfaded_misfit * _mean_fade(terms, step, decay) / sums[DIVERGENCE]
    pooled = fading if sums[FREEDOM] * np.log(misfit_ratio) < _DOUBT else steady
    return jackknife, 2 * max(pooled, steady) / max(sums[FREEDOM] - 2, 1.0), 1 / concentration


@kernel
def _mean_fade(terms: Floats, step: Indices, decay: float) -> float:
    """The geometric mean of the fading, over the moves' free shares."""
    total, count = 0.0, 1e-300
    for move, row in enumerate(terms):
        total += row[FREEDOM] * np.log(step[move] / step[0])
        count += row[FREEDOM]
    return np.exp(-2 * decay * total / count)
