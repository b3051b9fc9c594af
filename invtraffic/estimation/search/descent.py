"""Trust-region Gauss-Newton within bounds, for any of the losses.

Steps are measured by how far they move the curves, so that a family's units and the trade-offs
between its parameters do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.estimation.objective.losses import SmoothLoss
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.search.quadratic import gram, trusted_minimum

PRECISE = 0.015**2
"""The tolerance of a final estimate."""

LOOSEST_GAP = 1e-8
"""At a looser gap, a warm solve hardly answers a step of one standard error."""

_MAX_STEPS = 200
_MAX_REWEIGHTINGS = 25
_LARGEST_RADIUS = 1.0
_MOST_STRETCH = 4.0
# A step that promises less than this many tolerances, and fails, has met a kink at the minimum.
_AT_KINK = 100
_SMALLEST_RADIUS = 1e-9
# Residuals below this share of the observations are the rounding error of a solve.
_EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Descent:
    """The least loss of a model's rows, at fixed standard deviations.

    Attributes:
        tolerance: The search ends when its steps, in standard errors squared, fall below this.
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
        observations = np.count_nonzero(model.data.source >= 0) or len(self.sd)
        residuals, stretch = self.residuals(point), 1.0
        for _ in range(_MAX_STEPS):
            metric, cost = model.parameters.metric(point.theta, reach), loss.total(residuals)
            # What noise alone gains by moving every parameter one standard error.
            chance = cost / observations * len(point.theta)
            enough = max(self.tolerance * chance, rounding)
            step, promise = self.step(point, loss, metric, radius, enough)
            length = float(step @ metric @ step) ** 0.5
            if promise <= enough or length < _SMALLEST_RADIUS:
                return point, True
            stretch = max(
                1.0, min(stretch, radius / length, _room(point.theta, step, lower, upper))
            )
            trial, change = self._tried(np.clip(point.theta + stretch * step, lower, upper), point)
            gain = cost - loss.total(residuals + change)
            if not gain > 0:
                if stretch == 1 and promise <= min(_AT_KINK * enough, 0.05 * chance):
                    return point, True
                radius, stretch = length / 4 if stretch == 1 else length, 1.0
                continue
            pull = loss.weights(residuals + change) * change
            further = 1 - float(pull @ (residuals + change) / (pull @ change))
            if gain > 0.7 * promise or further > 1.2:
                radius = min(max(radius, 2.5 * stretch * length), _LARGEST_RADIUS)
            elif gain < 0.25 * promise:
                radius = stretch * length / 2
            # Exact derivatives overstate how far flows move once routes enter and leave.
            stretch = min(stretch * further, _MOST_STRETCH if gain > _AT_KINK * enough else 1.0)
            point, residuals = model.differentiated(trial), self.residuals(trial)
            reach = model.reach(point) if point.solved else reach
            if self.watch(point):
                return point, True
        return point, False

    def _tried(self, theta: Floats, point: Point) -> tuple[Point, Floats]:
        """The trial point and its change in residuals, which is NaN if its curves are unusable."""
        try:
            with np.errstate(all="ignore"):
                trial = self.model.at(theta, self.gap)
                return trial, (trial.modelled - point.modelled) / self.sd
        except InputError:
            return point, np.full(len(self.sd), np.nan)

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


def _room(theta: Floats, step: Floats, lower: Floats, upper: Floats) -> float:
    """How many times a step can be taken within the bounds."""
    moving = step != 0
    return float(((np.where(step > 0, upper, lower) - theta)[moving] / step[moving]).min())


def sufficient_gap(model: Model, point: Point) -> float:
    """A relative gap whose error in the flows is lost in the residuals, as they stand."""
    observed = model.data.observed
    errors = np.abs(point.modelled - observed)[observed != 0] / np.abs(observed[observed != 0])
    return min(LOOSEST_GAP, 1e-5 * float(np.median(errors)) ** 2) if len(errors) else 0.0
