"""Intervals that follow the equilibrium as routes enter and leave it: profile and bootstrap."""

from dataclasses import dataclass, replace

import numpy as np

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.core.executor import Executor
from invtraffic.core.progress import stage
from invtraffic.estimation.assessment.covariance import (
    LEVEL,
    Covariance,
    noise_sample,
    pools,
    station_effect,
)
from invtraffic.estimation.objective.measurements import COUNT
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.objective.problem import Problem
from invtraffic.estimation.search.bilevel import minimise
from invtraffic.estimation.search.descent import Descent, sufficient_gap
from invtraffic.estimation.search.quadratic import box_minimum

_MAX_TRIALS = 6
_LONGEST_STEP = 1.0
_SLIGHT = 0.15  # of the rise
_FORETOLD = 0.6  # the error of the linearised rows, as a share of their change
# In roots of the share risen: how near 1 a trial ends the search, and a jump between two trials.
_CLOSE, _CLIFF = 0.2, 1.0
# The last correction of an end is not checked, so the interval is widened by this share of it.
_ALLOWANCE = 0.3


@dataclass(frozen=True, eq=False)
class Spread:
    """How far the data lets a fit move.

    Attributes:
        method: "linear", "profile" or "bootstrap".
        thetas: The ends of the profiles, or the refits; none for linear.
        flows: For each of `thetas`, periods x links.
    """

    method: str
    covariance: Covariance
    thetas: Floats
    flows: Floats

    def band(self, value: Floats, std_error: Floats, others: Floats) -> tuple[Floats, Floats]:
        """The interval of quantities that take the values `others` at `thetas`."""
        if self.method == "bootstrap":
            # Widened as Student's quantile widens the normal one.
            widening = self.covariance.quantile / replace(self.covariance, freedom=np.inf).quantile
            ends = np.quantile(others, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, method="weibull")
            low, high = value + widening * (ends - value)
            return np.minimum(low, value), np.maximum(high, value)
        half = self.covariance.quantile * std_error
        low, high = others.min(axis=0, initial=np.inf), others.max(axis=0, initial=-np.inf)
        return np.minimum(value - half, low), np.maximum(value + half, high)


def linear(covariance: Covariance) -> Spread:
    return Spread("linear", covariance, np.empty((0, len(covariance.root))), np.empty((0, 0, 0)))


def profile(
    model: Model, best: Point, sd: Floats, covariance: Covariance, metric: Floats
) -> Spread:
    """Move each parameter both ways, refitting the rest, until the loss has risen too far."""
    rises = (covariance.quantile * covariance.std_error()) ** 2 / (2 * covariance.flexibility)
    descent = Descent(model, sd, gap=sufficient_gap(model, best))
    thetas, flows = [], []
    with stage("Profiling intervals", 2 * len(rises)) as advance:
        for position, rise in enumerate(rises):
            for side in (-1.0, 1.0):
                step = _linear_end(model, best, covariance, position, side, rise)
                step /= max(1.0, float(step @ metric @ step) ** 0.5 / _LONGEST_STEP)
                theta, end = _profile_end(descent, best, metric, position, step, rise)
                thetas.append(theta)
                flows.append(_flows(end))
                advance("")
    return Spread("profile", covariance, np.array(thetas), np.array(flows))


def _linear_end(
    model: Model, best: Point, covariance: Covariance, position: int, side: float, rise: float
) -> Floats:
    """The step within bounds that takes one parameter farthest, for a `rise` of the quadratic."""
    parameters, curvature = model.parameters, covariance.curvature
    room = (parameters.lower - best.theta, parameters.upper - best.theta)
    push = np.zeros(len(best.theta))
    push[position] = -side * np.sqrt(2 * rise / covariance.flexibility[position])
    for _ in range(12):
        step = box_minimum(curvature, push, *room)
        reached = float(step @ curvature @ step) / 2
        if reached > 0.95 * rise or step[position] in (room[0][position], room[1][position]):
            break
        push *= min(np.sqrt(rise / max(reached, 1e-300)), 30.0)
    return step


def _profile_end(
    descent: Descent, best: Point, metric: Floats, position: int, step: Floats, rise: float
) -> tuple[Floats, Point]:
    """The theta at which the least loss, given one parameter, is `rise` above the best."""
    model, least = descent.model, descent.cost(best)
    lower, upper = model.parameters.lower, model.parameters.upper
    descent = replace(descent, tolerance=0.2 / len(step))
    bracket, point = _Bracket(), best
    for trial in range(_MAX_TRIALS if step[position] else 0):
        theta = np.clip(best.theta + step, lower, upper)
        own = np.arange(len(theta)) == position
        point = model.at(theta, descent.gap)
        cost = descent.cost(point)
        # Where the loss rises as the quadratic foretold, the other parameters need no refit.
        if len(theta) > 1 and (trial or abs((cost - least) / rise - 1) > _SLIGHT):
            bounds = np.where(own, theta, lower), np.where(own, theta, upper)
            held = replace(descent, bounds=bounds)
            point, theta, cost = _refitted(held, best, point, metric, _SLIGHT * rise)
        step, reached = theta - best.theta, np.sqrt(max(cost - least, 0.0) / rise)
        if reached < 1 and theta[position] in (lower[position], upper[position]):
            break
        factor = bracket.guess(abs(step[position]), reached) / abs(step[position])
        step *= factor
        if abs(reached - 1) < _CLOSE or bracket.is_narrow:
            step *= 1 + _ALLOWANCE * min(abs(factor - 1), abs(reached - 1))
            break
    return np.clip(best.theta + step, lower, upper), point


@dataclass
class _Bracket:
    """The last trials on either side of an end: the distance, and the root of the share risen."""

    inside: tuple[float, float] = (0.0, 0.0)
    outside: tuple[float, float] = (np.inf, np.inf)

    @property
    def is_narrow(self) -> bool:
        return self.outside[0] < 2 * self.inside[0]

    def guess(self, distance: float, reached: float) -> float:
        """The distance of the end, given one more trial."""
        if reached < 1:
            self.inside = distance, reached
        else:
            self.outside = distance, reached
        (near, low), (far, high) = self.inside, self.outside
        if near > 0 and far < np.inf:
            # Short of a cliff the loss is nearly level, and a straight line would only creep up.
            least = 0.5 if high - low > _CLIFF else 0.0
            return near + (far - near) * max((1 - low) / (high - low), least)
        return distance / min(max(reached, 1 / 3), 4)


def _refitted(
    held: Descent, best: Point, point: Point, metric: Floats, slight: float
) -> tuple[Point, Floats, float]:
    """The last point solved, and the theta and value of the least loss near `point`.

    While they hold, the derivatives at `best` tell small gains.
    """
    change = held.residuals(point) - held.residuals(best)
    miss = change - best.jacobian @ (point.theta - best.theta) / held.sd
    if miss @ miss < _FORETOLD**2 * (change @ change):
        linearised = replace(point, jacobian=best.jacobian)
        step, gain = held.step(linearised, metric, _LONGEST_STEP, slight)
        if gain < slight:
            return point, point.theta + step, held.cost(point) - gain
    point = held.run(held.model.differentiated(point))[0]
    return point, point.theta, held.cost(point)


def bootstrap(
    problem: Problem,
    best: Point,
    sd: Floats,
    covariance: Covariance,
    resamples: int,
    executor: Executor,
) -> Spread:
    """Refit to the fitted values plus residuals drawn anew. The problem's data holds any prior."""
    errors, share = noise_sample(problem.data, best, sd)
    errors *= np.sqrt(np.count_nonzero(~np.isnan(errors)) / covariance.freedom) or 1.0
    shared = (problem.for_worker(), best.theta, best.modelled, sd, errors, share)
    refits = executor.map(_refit, shared, range(resamples), "Bootstrapping")
    thetas, flows = map(np.array, zip(*refits, strict=True))
    return Spread("bootstrap", covariance, thetas, flows)


def _refit(
    shared: tuple[Problem, Floats, Floats, Floats, Floats, Floats], number: int
) -> tuple[Floats, Floats]:
    problem, theta, modelled, sd, errors, share = shared
    data, random = problem.data, np.random.default_rng([problem.options.seed, number])
    observed = data.observed.copy()
    for rows in pools(data):
        sample = rows & ~np.isnan(errors)
        draws = random.standard_normal(rows.sum())
        spread = root_mean_square(errors[sample]) if sample.any() else 0.0
        # Residuals stand in for the noise, unless the data's own sd says that it is larger.
        if spread > (0.0 if np.isnan(data.own_sd[rows.argmax()]) else 1.0):
            effect = station_effect(errors[sample], data.station[sample])
            signs = random.choice([-1.0, 1.0], len(draws))
            draws = np.sqrt(effect) * signs * random.choice(errors[sample], len(draws))
        observed[rows] = modelled[rows] + draws * (sd * share)[rows]
    observed = np.where(data.kind == COUNT, np.maximum(observed, 0.0), observed)
    model = replace(problem, data=replace(data, observed=observed)).model()
    gap = sufficient_gap(model, Point(theta, modelled))
    start = model.differentiated(model.at(theta, gap))
    point = minimise(Descent(model, sd, 1e-2, gap), start)[0]
    return point.theta, _flows(point)


def _flows(point: Point) -> Floats:
    return np.array([period.flow for period in point.solved], dtype=np.float32)
