"""Trust-region Gauss-Newton within bounds, for any of the losses.

Steps are measured by how far they move the curves, so that a family's units and the trade-offs
between its parameters do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.estimation.losses import SmoothLoss
from invtraffic.estimation.model import Model, Point
from invtraffic.estimation.quadratic import gram, trusted_minimum

PRECISE = 1e-4
"""A gain of this many times one row's mean loss moves theta by 1% of a standard error."""

_MAX_STEPS = 200
_MAX_REWEIGHTINGS = 25
_LARGEST_RADIUS = 1.0
_SMALLEST_RADIUS = 1e-9
# Residuals below this share of the observations are the rounding error of a solve.
_EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Descent:
    """The least loss of a model's rows, at fixed standard deviations.

    Attributes:
        tolerance: The search ends when a step promises less than this times one row's mean loss.
        gap: A relative gap that is good enough for the equilibria on the way.
        bounds: In place of the parameterisation's.
        watch: Sees each better point, and returns True to end the search.
    """

    model: Model
    sd: Floats
    tolerance: float = PRECISE
    gap: float = 0.0
    bounds: tuple[Floats, Floats] | None = None
    watch: Callable[[Point], bool] = lambda point: False

    def residuals(self, point: Point) -> Floats:
        return (point.modelled - self.model.data.observed) / self.sd

    def cost(self, point: Point) -> float:
        return SmoothLoss.of(self.model.data.loss).total(self.residuals(point))

    def run(self, point: Point) -> tuple[Point, bool]:
        """The minimum reached from a differentiated point, and whether the search settled."""
        model, radius = self.model, _LARGEST_RADIUS / 2
        lower, upper = self.bounds or (model.parameters.lower, model.parameters.upper)
        loss, reach = SmoothLoss.of(model.data.loss), model.reach(point)
        rounding = loss.total(_EXACT * model.data.observed / self.sd)
        cost = loss.total(self.residuals(point))
        for _ in range(_MAX_STEPS):
            metric = model.parameters.metric(point.theta, reach)
            enough = max(self.tolerance * cost / len(self.sd), rounding)
            step, promise = self.step(point, loss, metric, radius, enough)
            length = float(step @ metric @ step) ** 0.5
            if promise <= enough or length < _SMALLEST_RADIUS:
                return point, True
            with np.errstate(over="ignore", invalid="ignore"):
                trial = model.at(np.clip(point.theta + step, lower, upper), self.gap)
                gain = cost - loss.total(self.residuals(trial))
            if not gain > 0.25 * promise:
                radius = length / (2 if gain > 0 else 4)
            elif gain > 0.7 * promise:
                radius = min(max(radius, 2.5 * length), _LARGEST_RADIUS)
            if gain > 0:
                point, cost = model.differentiated(trial), loss.total(self.residuals(trial))
                reach = model.reach(point) if point.solved else reach
                if self.watch(point):
                    return point, True
        return point, False

    def step(
        self, point: Point, loss: SmoothLoss, metric: Floats, radius: float, enough: float
    ) -> tuple[Floats, float]:
        """The best step for the linearised rows, and the fall in loss that it promises."""
        lower, upper = self.bounds or (self.model.parameters.lower, self.model.parameters.upper)
        room = (lower - point.theta, upper - point.theta)
        residuals = moved = self.residuals(point)
        cost = least = loss.total(residuals)
        best = np.zeros(len(point.theta))
        for _ in range(1 if loss.quadratic else _MAX_REWEIGHTINGS):
            weights = loss.weights(moved) / self.sd
            hessian = gram(point.jacobian, weights / self.sd)
            gradient = point.jacobian.T @ (weights * residuals)
            step = trusted_minimum(hessian, gradient, metric, radius, *room)
            moved = residuals + point.jacobian @ step / self.sd
            gain = least - loss.total(moved)
            if gain > 0:
                best, least = step, least - gain
            if gain <= max(0.1 * enough, 0.01 * (cost - least)):
                break
        return best, cost - least
