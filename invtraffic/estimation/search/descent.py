"""Trust-region Gauss-Newton within bounds, for any of the losses.

Steps are measured by how far they move the curves, so that a family's units and the trade-offs
between its parameters do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from invtraffic.core.arrays import Flags, Floats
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
_MOST_GROWTH = 2.0
# A step that promises less than this many tolerances, and fails, has met a kink at the minimum.
_AT_KINK = 100
# In units of chance. Within it, routes that enter and leave can roughen the loss beyond following.
_ROUGHNESS = 0.5
_NEAR, _SHORT = 10.0, 0.03  # in units of chance, and as a relative change of the curves
_GAP_PER_STEP = 1e-3  # times the square of the relative change of the curves
_USUAL_DELAY = 0.25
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
        return self._loss.total(self.residuals(point))

    def run(self, point: Point, far: bool = False) -> tuple[Point, bool]:
        """The minimum reached from a differentiated point, and whether the search settled.

        From a point that may be `far` off, the first step of an equilibrium is a long one.
        """
        model, region = self.model, _Region(_MOST_STRETCH if far and point.solved else 1.0)
        lower, upper = self._box
        rounding = self._loss.total(_EXACT * model.data.observed / self.sd)
        reach, cost = model.reach(point), self.cost(point)
        for _ in range(_MAX_STEPS):
            metric, chance = model.parameters.metric(point.theta, reach), self.chance(point)
            enough = max(self.tolerance * chance, rounding)
            step, promise = self.step(point, metric, region.radius, enough)
            length = float(step @ metric @ step) ** 0.5
            if promise <= enough or length < _SMALLEST_RADIUS:
                return point, True
            if telling := bool(point.solved and promise > chance):
                region.extrapolate(cost, promise, (promise / chance) ** 0.25)
            region.limit(length, min(cost / promise, _room(point.theta, step, lower, upper)))
            # The error of a loose solve is lost in a long step.
            gap = _GAP_PER_STEP * (region.stretch * length) ** 2 if far else 0.0
            theta = _moved(point.theta, region.stretch * step, model.parameters.scales & telling)
            trial = self.tried(theta, gap)
            gain = -np.inf if trial is None else cost - self.cost(trial)
            slight = min(_ROUGHNESS * chance, 0.004 * cost) if point.solved else 0.0
            if trial is None or not gain > 0:
                at_kink = region.stretch == 1 and promise <= min(_AT_KINK * enough, 0.05 * chance)
                if at_kink or promise < slight:
                    return point, True
                region.retreat(length)
                continue
            if promise < slight * (1.0 if gain < promise / 2 else 0.1):
                return replace(trial, jacobian=point.jacobian, responses=point.responses), True
            further = self._further(point, trial)
            region.advance(length, cost, promise, gain, further, gain > _AT_KINK * enough)
            point, cost = model.differentiated(trial), self.cost(trial)
            reach = model.reach(point) if point.solved else reach
            if self.watch(point):
                return point, True
        return point, False

    def solved_again(self, point: Point) -> Point:
        """A differentiated point at this search's gap, and a step on if that is a short one."""
        model, chance = self.model, self.chance(point)
        metric = model.metric(point)
        step, promise = self.step(point, metric, _LARGEST_RADIUS, chance)
        short = promise < _NEAR * chance and step @ metric @ step < _SHORT**2
        moved = self.tried(point.theta + step) if short else None
        if moved is not None and self.cost(moved) < self.cost(point) + chance:
            return model.differentiated(moved)
        return replace(
            model.at(point.theta, self.gap), jacobian=point.jacobian, responses=point.responses
        )

    def chance(self, point: Point) -> float:
        """What noise alone gains by moving every parameter one standard error."""
        observations = np.count_nonzero(self.model.data.source >= 0) or len(self.sd)
        return self.cost(point) / observations * len(point.theta)

    def step(
        self, point: Point, metric: Floats, radius: float, enough: float
    ) -> tuple[Floats, float]:
        """The best step for the linearised rows, and the fall in loss that it promises."""
        loss, room = self._loss, [end - point.theta for end in self._box]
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

    def tried(self, theta: Floats, gap: float = 0.0) -> Point | None:
        """The point of a theta, brought within bounds, unless its curves are unusable."""
        try:
            with np.errstate(all="ignore"):
                trial = self.model.at(np.clip(theta, *self._box), max(gap, self.gap))
                return trial if np.isfinite(self.cost(trial)) else None
        except InputError:
            return None

    @cached_property
    def _loss(self) -> SmoothLoss:
        return SmoothLoss.of(self.model.data.loss)

    @property
    def _box(self) -> tuple[Floats, Floats]:
        return self.bounds or (self.model.parameters.lower, self.model.parameters.upper)

    def _further(self, point: Point, trial: Point) -> float:
        """The best multiple of a step, if the rows went on changing as they did along it."""
        after = self.residuals(trial)
        change = after - self.residuals(point)
        pull = self._loss.weights(after) * change
        return 1 - float(pull @ after / (pull @ change))


@dataclass
class _Region:
    """How far the next step may go, and by how much it is stretched.

    Exact derivatives overstate how far flows move once routes enter and leave, so steps fall short.

    Attributes:
        last: The loss and the promise before the last step, if that succeeded.
    """

    stretch: float
    radius: float = _LARGEST_RADIUS / 2
    last: tuple[float, float] | None = None

    def extrapolate(self, cost: float, promise: float, most: float) -> None:
        """Where steps fall short k times, the loss falls k times as fast as the promise."""
        if self.last is not None:
            shortfall = (self.last[0] - cost) / max(self.last[1] - promise, 1e-9 * promise)
            self.stretch = min(shortfall, most, _MOST_STRETCH)

    def limit(self, length: float, most: float) -> None:
        self.stretch = max(1.0, min(self.stretch, self.radius / length, most))

    def retreat(self, length: float) -> None:
        self.radius = length / 4 if self.stretch == 1 else length
        self.stretch, self.last = 1.0, None

    def advance(
        self, length: float, cost: float, promise: float, gain: float, further: float, large: bool
    ) -> None:
        if gain > 0.7 * promise or further > 1.2:
            self.radius = min(max(self.radius, 2.5 * self.stretch * length), _LARGEST_RADIUS)
        elif gain < 0.25 * promise:
            self.radius = self.stretch * length / 2
        self.stretch = min(self.stretch * further, _MOST_STRETCH if large else 1.0)
        self.last = cost, promise


def _moved(theta: Floats, step: Floats, by_factor: Flags) -> Floats:
    """Flows follow the logarithm of a curve's scale. A straight step would often flatten it."""
    by_factor = by_factor & (theta > 0)
    power = np.minimum(step / np.where(by_factor, theta, np.inf), _MOST_GROWTH)
    return np.where(by_factor, theta * np.exp(power), theta + step)


def _room(theta: Floats, step: Floats, lower: Floats, upper: Floats) -> float:
    """How many times a step can be taken within the bounds."""
    moving = step != 0
    return float(((np.where(step > 0, upper, lower) - theta)[moving] / step[moving]).min())


def sufficient_gap(model: Model, point: Point) -> float:
    """A relative gap whose error in the flows is lost in the residuals, as they stand."""
    observed = model.data.observed
    errors = np.abs(point.modelled - observed)[observed != 0] / np.abs(observed[observed != 0])
    if not len(errors):
        return 0.0
    gap = min(LOOSEST_GAP, 1e-5 * float(np.median(errors)) ** 2)
    return gap * min(_delay_share(model, point) / _USUAL_DELAY, 1.0) ** 2


def _delay_share(model: Model, point: Point) -> float:
    """The share of travel time that is delay. The less there is, the less a gap says of flows."""
    if not point.solved:
        return 1.0
    term = model.parameters.term(point.theta)
    free = sum(period.flow[term.links] @ term.free_flow_time for period in point.solved)
    spent = sum(period.flow[term.links] @ period.time[term.links] for period in point.solved)
    return float(1 - free / spent) if spent > free else 0.0
