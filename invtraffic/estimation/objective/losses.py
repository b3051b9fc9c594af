"""The losses φ(r) on residuals that are in units of their standard deviation."""

from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats, Indices

LOSSES = ("squared", "huber", "absolute")
SQUARED, HUBER, ABSOLUTE = range(3)
HUBER_THRESHOLD = 1.345
# Searches round off the corner of the absolute loss within this distance of zero.
_CORNER = 1e-3
_THRESHOLDS = np.array([1e150, HUBER_THRESHOLD, _CORNER])
_FACTORS = np.array([1.0, 1.0, 0.5 / _CORNER])


def phi(residuals: Floats, loss: Indices) -> Floats:
    """r²; or r² up to Huber's threshold k and 2k|r| - k² beyond; or |r|."""
    return np.where(loss == ABSOLUTE, np.abs(residuals), SmoothLoss.of(loss).values(residuals))


@dataclass(frozen=True, eq=False)
class SmoothLoss:
    """Each row's loss as a multiple of a Huber function."""

    threshold: Floats
    factor: Floats
    quadratic: bool

    @classmethod
    def of(cls, loss: Indices) -> SmoothLoss:
        return cls(_THRESHOLDS[loss], _FACTORS[loss], not loss.any())

    def values(self, residuals: Floats) -> Floats:
        size = np.abs(residuals)
        inner = np.minimum(size, self.threshold)
        return self.factor * inner * (2 * size - inner)

    def total(self, residuals: Floats) -> float:
        return float(residuals @ residuals if self.quadratic else self.values(residuals).sum())

    def weights(self, residuals: Floats) -> Floats:
        """w, such that w r² and a constant touch the loss from above at these residuals."""
        return self.factor * (self.threshold / np.maximum(np.abs(residuals), self.threshold))
