"""The standard deviation of each residual, where the data does not give its own.

Rows of one kind share sd = scale · √(level² + floor²), where the level is the modelled value.
Weighting by the observed value would favour the counts that happen to be low.
"""

import numpy as np

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.estimation.objective.losses import SQUARED
from invtraffic.estimation.objective.measurements import (
    COUNT,
    PRIOR,
    TIME,
    TIME_AT_COUNT,
    Measurements,
)

LEAST_SCALE = 1e-3
"""Exact data still gets residuals of a finite size."""

USUAL_FLOOR = 0.1
"""As a share of the mean level."""

_FLOOR_STEPS = 2.0 ** np.arange(11)
_MOST_ROWS = 20_000
_FEWEST_ROWS = 20
NORMAL_MEDIAN = 0.6745


def modelled_sd(data: Measurements, modelled: Floats, pilot: bool = False) -> Floats:
    """Every row's sd. The `pilot` ones suit modelled values that may still be far off."""
    sd, pulled = data.own_sd.copy(), data.kind == PRIOR
    noisiest = 1e-3 if np.isnan(sd[~pulled]).all() and not pulled.all() else 1.0
    for kind in np.flatnonzero(np.bincount(data.kind[np.isnan(sd)])):
        rows = np.isnan(sd) & (data.kind == kind)
        observed, errors = data.observed[rows], (modelled - data.observed)[rows]
        level = np.abs(observed if kind == TIME_AT_COUNT else modelled[rows])
        mean = _mean_size(observed)
        # Rows that are zero in both the data and the model say nothing about the noise.
        telling = np.flatnonzero((level > 1e-9 * mean) | (observed != 0))
        telling = telling[
            np.linspace(0, len(telling) - 1, min(len(telling), _MOST_ROWS), dtype=int)
        ]
        robust = bool((data.loss[rows] != SQUARED).any())
        if kind in (TIME, TIME_AT_COUNT):
            shape = np.where(level > 0, level, mean)
        elif pilot:
            shape = np.hypot(np.minimum(np.abs(observed), 3 * mean) if kind == COUNT else 0, mean)
            shape = np.broadcast_to(shape, level.shape)
        elif len(telling) < _FEWEST_ROWS:
            shape = np.hypot(level, mean / 2)
        else:
            floors = _least_floor(observed) * _FLOOR_STEPS
            floor = _likeliest_floor(errors[telling], level[telling], floors, robust)
            shape = np.hypot(level, floor)
        scale = error_scale(errors[telling] / shape[telling], robust)
        least = LEAST_SCALE * mean / shape.mean()
        sd[rows], noisiest = max(scale, least) * shape, max(noisiest, scale / least)
    # Data that is more exact than its least sd must outweigh shrinkage all the more.
    sd[pulled] /= min(noisiest, 1.0)
    return sd


def relative_sd(data: Measurements, modelled: Floats, noise: float) -> Floats:
    """The sd of rows with the given relative noise. Shrinkage keeps its own."""
    counted = data.kind == COUNT
    floor = _least_floor(modelled[counted]) * counted
    shape = np.hypot(modelled, floor)
    shape = np.where(shape > 0, shape, _mean_size(modelled[~counted]))
    return np.where(data.source < 0, data.own_sd, noise * shape)


def _mean_size(values: Floats) -> float:
    return float(np.abs(values).mean()) if values.any() else 1.0


def _least_floor(levels: Floats) -> float:
    """A link that a route is just entering must not decide a fit. Among many, it cannot."""
    return _mean_size(levels) * float(
        np.clip(20 / (int(np.count_nonzero(levels)) or 1), 0.03, USUAL_FLOOR)
    )


def _likeliest_floor(errors: Floats, level: Floats, floors: Floats, robust: bool) -> float:
    shapes = np.hypot(level, floors[:, None])
    scales = np.array([error_scale(errors / shape, robust) for shape in shapes])
    surprise = np.log(shapes).mean(axis=1) + np.log(np.maximum(scales, 1e-6))
    return float(floors[surprise.argmin()])


def error_scale(errors: Floats, robust: bool) -> float:
    """The root mean square; if robust, with gross errors cut down to size."""
    if not len(errors):
        return 0.0
    size = np.abs(errors)
    if robust:
        size = np.minimum(size, 2.5 * np.median(size) / NORMAL_MEDIAN)
    return root_mean_square(size)
