"""How the noise on different links moves together."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.errors import InputError


class Correlation(Protocol):
    """A correlation matrix R = L Lᵀ. Vectors lie along the last axis."""

    def among(self, links: Indices) -> Correlation:
        """The marginal on some links."""

    def colour(self, independent: Floats) -> Floats:
        """L z."""

    def whiten(self, correlated: Floats) -> Floats:
        """L⁻¹ z."""

    def scaled_trace(self, scales: Floats) -> Floats:
        """tr(R⁻¹ A R A), where A is the diagonal of `scales`."""


@dataclass(frozen=True)
class EqualCorrelation:
    """The same correlation between any two of `size` links. Zero is independence."""

    value: float
    size: int

    def __post_init__(self) -> None:
        if self.size > 1 and not (self.value < 1 and self._common > 1e-12):
            raise InputError(
                f"With --correlation {self.value:g} on {self.size} links, the covariance is not "
                f"positive definite. Give a value above {-1 / (self.size - 1):.3g} and below 1."
            )

    @property
    def _common(self) -> float:
        """The eigenvalue along the all-ones vector. The others are 1 - value."""
        return 1 + (self.size - 1) * self.value

    def among(self, links: Indices) -> EqualCorrelation:
        return EqualCorrelation(self.value, len(links))

    def colour(self, independent: Floats) -> Floats:
        return self._power(independent, 0.5)

    def whiten(self, correlated: Floats) -> Floats:
        return self._power(correlated, -0.5)

    def scaled_trace(self, scales: Floats) -> Floats:
        diagonal = np.square(self.whiten(np.eye(1, self.size))).sum()
        shared = np.square(self.whiten(scales)).sum(axis=-1)
        return (1 - self.value) * diagonal * np.square(scales).sum(axis=-1) + self.value * shared

    def _power(self, vectors: Floats, exponent: float) -> Floats:
        if self.value == 0 or self.size < 2:
            return vectors
        mean = vectors.mean(axis=-1, keepdims=True)
        return (1 - self.value) ** exponent * (vectors - mean) + self._common**exponent * mean


class FullCorrelation:
    """Any positive definite correlation matrix."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix
        self._factor = np.linalg.cholesky(matrix)
        self._inverse = np.linalg.inv(self._factor)
        self._marginals: dict[bytes, FullCorrelation] = {}

    def among(self, links: Indices) -> FullCorrelation:
        """The used links seldom change, so the last few marginals are kept."""
        if len(links) == len(self._matrix):
            return self
        key, known = links.tobytes(), self._marginals
        if key not in known:
            marginal = FullCorrelation(self._matrix[np.ix_(links, links)])
            known = self._marginals = dict([*known.items()][-3:]) | {key: marginal}
        return known[key]

    def colour(self, independent: Floats) -> Floats:
        return independent @ self._factor.T

    def whiten(self, correlated: Floats) -> Floats:
        return correlated @ self._inverse.T

    def scaled_trace(self, scales: Floats) -> Floats:
        weights = (self._inverse.T @ self._inverse) * self._matrix
        return (scales @ weights * scales).sum(axis=-1)
