"""The distribution of observed costs in each state."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.errors import InputError
from invtraffic.core.jit import kernel
from invtraffic.learning.bayes.correlation import Correlation
from invtraffic.learning.bayes.states import Forecast

_DIVERGENCE_SAMPLES = 2000
# A log-normal cost needs a positive mean. A link without cost gets this share of the noise.
_LEAST_MEAN = 1e-12


class Law(Protocol):
    """The costs of the observed links, at one load."""

    def sample(self, random: Generator, state: int) -> Floats: ...

    def log_likelihood(self, cost: Floats) -> Floats:
        """By state, up to a constant."""

    def divergence(self, truth: int) -> Floats:
        """By state, the Kullback-Leibler divergence of the truth's distribution from its own."""


class Noise(Protocol):
    def law(self, forecast: Forecast) -> Law: ...


@dataclass(frozen=True, eq=False)
class NormalNoise:
    """Costs, or their logarithms, are jointly normal. Each link's mean cost is its latency.

    Attributes:
        sd: By link, the standard deviation of the cost at no load.
        growth: By link, what a unit of load adds to it.
        correlation: Of the costs, or of their logarithms.
        logarithmic: Whether the costs are log-normal.
    """

    sd: Floats
    growth: Floats
    correlation: Correlation
    logarithmic: bool

    def sd_of(self, forecast: Forecast) -> Floats:
        return self.sd[forecast.links] + self.growth[forecast.links] * forecast.load

    def law(self, forecast: Forecast) -> Law:
        kind = _LogNormal if self.logarithmic else _Gaussian
        return kind(forecast, self.sd_of(forecast), self.correlation.among(forecast.links))


class _Gaussian:
    """Whitening is linear, so it is applied to the few curves and not to the many states."""

    def __init__(self, forecast: Forecast, sd: Floats, correlation: Correlation) -> None:
        self._forecast, self._sd, self._correlation = forecast, sd, correlation
        self._curves = np.ascontiguousarray(correlation.whiten(forecast.curves / sd))

    def sample(self, random: Generator, state: int) -> Floats:
        errors = self._correlation.colour(random.standard_normal(len(self._sd)))
        return self._forecast.mean_of(state) + self._sd * errors

    def log_likelihood(self, cost: Floats) -> Floats:
        loadings, point = self._forecast.loadings, self._correlation.whiten(cost / self._sd)
        sparse = (loadings.indptr, loadings.indices, loadings.data)
        return -0.5 * _squared_distances(*sparse, self._curves, point)

    def divergence(self, truth: int) -> Floats:
        gaps = (self._forecast.mean - self._forecast.mean[truth]) / self._sd
        return 0.5 * np.square(self._correlation.whiten(gaps)).sum(axis=1)


@kernel
def _squared_distances(
    starts: Indices, columns: Indices, loadings: Floats, curves: Floats, point: Floats
) -> Floats:
    """From `point` to each row of the sparse loadings times `curves`, which is never stored."""
    size = len(point)
    distances, gap = np.empty(len(starts) - 1), np.zeros(size + 3)
    for state in range(len(distances)):
        for link in range(size):
            gap[link] = point[link]
        for cell in range(starts[state], starts[state + 1]):
            loading, curve = loadings[cell], curves[columns[cell]]
            for link in range(size):
                gap[link] -= loading * curve[link]
        # Four sums, so that no addition waits for the one before it.
        a = b = c = d = 0.0
        for link in range(0, size, 4):
            a += gap[link] ** 2
            b += gap[link + 1] ** 2
            c += gap[link + 2] ** 2
            d += gap[link + 3] ** 2
        distances[state] = (a + b) + (c + d)
    return distances


class _LogNormal:
    def __init__(self, forecast: Forecast, sd: Floats, correlation: Correlation) -> None:
        mean = np.maximum(forecast.mean, _LEAST_MEAN * sd)
        variance = np.log1p(np.square(sd / mean))
        self._centre, self._scale = np.log(mean) - variance / 2, np.sqrt(variance)
        self._log_volume = np.log(self._scale).sum(axis=1)
        self._correlation = correlation

    def sample(self, random: Generator, state: int) -> Floats:
        errors = self._correlation.colour(random.standard_normal(len(self._centre[state])))
        return np.exp(self._centre[state] + self._scale[state] * errors)

    def log_likelihood(self, cost: Floats) -> Floats:
        return -self._half_distance(np.log(cost)) - self._log_volume

    def divergence(self, truth: int) -> Floats:
        spread = self._correlation.scaled_trace(self._scale[truth] / self._scale) / 2
        total = spread + self._half_distance(self._centre[truth]) + self._log_volume
        return np.maximum(total - total[truth], 0.0)

    def _half_distance(self, logarithm: Floats) -> Floats:
        errors = self._correlation.whiten((logarithm - self._centre) / self._scale)
        return np.vecdot(errors, errors) / 2


@dataclass(frozen=True, eq=False)
class OwnNoise:
    """A user's density: `sample(random, forecast, state)` and `log_density(cost, forecast)`."""

    density: Any

    def __post_init__(self) -> None:
        if not callable(getattr(self.density, "log_density", None)):
            raise InputError(
                f"density cannot be {self.density!r}. Give a Python object with the methods "
                "sample(random, forecast, state) and log_density(cost, forecast)."
            )

    def law(self, forecast: Forecast) -> Law:
        return _OwnLaw(self.density, forecast)


@dataclass(frozen=True, eq=False)
class _OwnLaw:
    density: Any
    forecast: Forecast

    def sample(self, random: Generator, state: int) -> Floats:
        if not hasattr(self.density, "sample"):
            raise InputError("To simulate, the density needs sample(random, forecast, state).")
        cost = np.asarray(self.density.sample(random, self.forecast, state), dtype=float)
        if cost.shape != self.forecast.links.shape or not np.isfinite(cost).all():
            raise InputError(
                f"The density's sample must be {len(self.forecast.links)} finite costs, one for "
                f"each observed link. It gave {cost}."
            )
        return cost

    def log_likelihood(self, cost: Floats) -> Floats:
        values = np.asarray(self.density.log_density(cost, self.forecast), dtype=float)
        if values.shape != self.forecast.states.shape or not (values < np.inf).all():
            raise InputError(
                f"The density's log_density must be {len(self.forecast.states)} numbers, one for "
                f"each state, none of them NaN or +inf. It gave {values}."
            )
        return values

    def divergence(self, truth: int) -> Floats:
        """A Monte Carlo mean of r - 1 - log r, or of -log r where that varies less.

        For the likelihood ratio r both have the divergence as their mean. The first is never
        negative and is precise for close states; the second is for distant ones.
        """
        random = np.random.default_rng(0)
        draws = (self.sample(random, truth) for _ in range(_DIVERGENCE_SAMPLES))
        logs = np.array([self.log_likelihood(cost) for cost in draws])
        ratios = logs - logs[:, [truth]]
        plain = -ratios.mean(axis=0)
        with np.errstate(over="ignore"):
            return np.where(plain < 0.5, plain + np.expm1(ratios).mean(axis=0), plain)
