"""How far demand may move: the spreads that make the counts likeliest, and the prior's strength.

Both work on the linearised model, in which the counts are jointly normal.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, lapack

from invtraffic.core.arrays import Floats, Indices
from invtraffic.estimation.assessment.stations import members
from invtraffic.estimation.objective.noise import LEAST_SCALE

STRENGTHS = 2.0 ** np.array([-4, -3, -2, -1, 0, 1, 2, 3, 4])
# Where the counts cannot tell, a spread stays within about this factor of the usual one.
_DEMAND_LATITUDE, _NOISE_LATITUDE = np.log(4.0), np.log(30.0)
_LOG_RANGE = (np.log(LEAST_SCALE), np.log(2.0))
_MAX_STEPS = 30


def likeliest_spreads(
    errors: Floats,
    known: Floats,
    demand: Sequence[Floats],
    noise: Floats,
    usual: Floats,
    start: Floats,
) -> Floats:
    """The s for which `errors` are likeliest under known + Σ s² (each demand, then each noise).

    `demand` holds covariance matrices, and the rows of `noise` are diagonals. The search takes
    average-information Newton steps in log s, under a weak log-normal prior about `usual`.
    """
    stiffness = np.repeat([_DEMAND_LATITUDE, _NOISE_LATITUDE], [len(demand), len(noise)]) ** -2.0

    def factorised(logs: Floats) -> tuple[Floats, float]:
        variances = np.exp(2 * logs)
        covariance = known + np.diag(variances[len(demand) :] @ noise)
        for variance, matrix in zip(variances, demand, strict=False):
            covariance += variance * matrix
        factor = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        misfit = errors @ lapack.dpotrs(factor, errors, lower=True)[0]
        remoteness = stiffness @ (logs - np.log(usual)) ** 2
        return factor, np.log(factor.diagonal()).sum() + (misfit + remoteness) / 2

    logs = np.log(start)
    factor, surprise = factorised(logs)
    for _ in range(_MAX_STEPS):
        inverse, variances = _inverse(factor), np.exp(2 * logs)
        weights = inverse @ errors
        pushes = variances[:, None] * np.array([*(m @ weights for m in demand), *(noise * weights)])
        traces = np.array([*(np.vdot(inverse, m) for m in demand), *(noise @ inverse.diagonal())])
        gradient = variances * traces - pushes @ weights + stiffness * (logs - np.log(usual))
        curvature = 2 * pushes @ inverse @ pushes.T + np.diag(stiffness + abs(gradient) / 2)
        free = np.clip(logs - 1e-9 * np.sign(gradient), *_LOG_RANGE) != logs
        step = np.zeros(len(logs))
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        while -gradient @ step > 0.05:
            trial = np.clip(logs + step, *_LOG_RANGE)
            factor, lower = factorised(trial)
            if lower < surprise:
                logs, surprise = trial, lower
                break
            step /= 2
        else:
            break
    return np.exp(logs)


def held_out_errors(errors: Floats, covariance: Floats, station: Indices) -> Floats:
    """Each row's error when its whole station is predicted from the other stations."""
    inverse = _inverse(cholesky(covariance, lower=True, check_finite=False))
    weights, held_out = inverse @ errors, np.empty(len(errors))
    for rows in members(station):
        held_out[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return held_out


def score_strengths(
    errors: Floats, known: Floats, demand: Floats, noise: Floats, station: Indices
) -> pd.DataFrame:
    """Each strength's mean squared held-out error, in units of the noise, and which is `chosen`.

    Of those within a standard error of the best, it is the weakest: that one follows the counts
    most closely, and claims the least about the curves.
    """
    steady = known + np.diag(noise)
    misses = [held_out_errors(errors, steady + demand / one, station) for one in STRENGTHS]
    codes = np.unique(station, return_inverse=True)[1]
    losses = np.array([np.bincount(codes, miss**2 / noise) for miss in misses])
    excess = losses - losses[losses.sum(axis=1).argmin()]
    close = excess.sum(axis=1) <= excess.std(axis=1) * np.sqrt(excess.shape[1])
    chosen = close.argmax()
    return pd.DataFrame(
        {
            "demand_strength": STRENGTHS,
            "held_out_loss": losses.sum(axis=1) / len(errors),
            "chosen": np.arange(len(STRENGTHS)) == chosen,
        }
    )


def _inverse(factor: Floats) -> Floats:
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T
