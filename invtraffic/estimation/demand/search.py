"""Estimate curves and demand together, by Gauss-Newton in the space of the observations.

The loss is the fit's own, plus each demand effect squared over its variance. Once linearised, the
effects drop out: they only add A K Aᵀ to the covariance of the observations.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from invtraffic.core.arrays import Floats
from invtraffic.core.progress import Advance
from invtraffic.estimation.demand.errors import ErrorModel, Quantities
from invtraffic.estimation.demand.prior import DemandPrior
from invtraffic.estimation.demand.response import DemandResponse, PeriodResponse
from invtraffic.estimation.objective.losses import SmoothLoss
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.search.descent import sufficient_gap
from invtraffic.estimation.search.quadratic import trusted_minimum

_TUNING_STEPS = (0, 3, 7, 12, 18)
_MAX_STEPS = 100
_MAX_TRIALS = 12
# Of the logarithm of any cell's volume, in one step.
_LARGEST_CHANGE = 3.0
# In units of one row's mean loss: a gain that moves no estimate by a third of its standard error.
_ENOUGH = 0.1


@dataclass(frozen=True, eq=False)
class Linearised:
    """The rows near a point, at given precisions. Repeated days are pooled into one quantity.

    Attributes:
        noise: Each quantity's variance.
        factor: The Cholesky factor of the quantities' covariance, from noise and demand.
        jacobian: In theta, whitened: the quantities, then the rows that need no equilibrium.
        residuals: Likewise, as they would be with no demand effects.
    """

    response: DemandResponse
    noise: Floats
    factor: Floats
    jacobian: Floats
    residuals: Floats

    def effects(self, residuals: Floats, variances: Floats) -> Floats:
        """The effects that best take up whitened `residuals`, one vector or a column for each."""
        weights = solve_triangular(self.factor, residuals[: len(self.noise)], lower=True, trans="T")
        return -(variances * self.response.adjoint(weights).T).T


class DemandSearch:
    """The state of a search. The model's engines always hold the equilibria of `point`.

    Attributes:
        effects: The logarithms of the demand's factors.
        strength: What the effects' variances are divided by.
    """

    def __init__(self, model: Model, seed: int) -> None:
        assert model.equilibria is not None
        self.model, self._equilibria = model, model.equilibria
        self.prior = DemandPrior.of(model.equilibria.game)
        self.quantities = Quantities(model.data, len(self.prior.given), seed)
        self.errors = ErrorModel(self.prior, self.quantities)
        self.effects, self.strength, self._gap = np.zeros(self.prior.starts[-1]), 1.0, 0.0
        self.point = model.differentiated(self._solved(model.parameters.start, self.effects))

    @property
    def variances(self) -> Floats:
        return self.prior.by_effect(self.errors.spreads**2 / self.strength)

    def resume(self, model: Model, theta: Floats) -> None:
        """Go on with other unknowns, and perhaps more rows that need no equilibrium."""
        self.model, self.point = model, model.differentiated(model.at(theta))

    def run(self, advance: Advance, tune: bool) -> bool:
        """True if the search settled. With `tune`, it renews the spreads as it goes."""
        self._damping, self._radius, idle, trusted = 0.0, 1.0, 0, False
        tunings = list(_TUNING_STEPS) if tune else []
        for number in range(_MAX_STEPS):
            self._gap = sufficient_gap(self.model, self.point)
            tuned = bool(tunings) and (idle > 0 or number >= tunings[0])
            # The response to demand is the dear part, so it is kept while it predicts well.
            if tuned or not trusted:
                response = self.response()
                if tuned:
                    self.errors.tune(self.model, self.point, response, self.effects)
                    self._damping, self._radius = min(self._damping, 1.0), max(self._radius, 0.1)
                    tunings.pop(0)
                explained = self.explained(response)
            cost = self._cost(self.point, self.effects)
            enough = max(_ENOUGH * cost / len(self.model.data), 1e-3 * cost, 1e-9)
            gain, promise = self._step(response, explained, cost, enough)
            advance(f"demand x{np.exp(self.effects[0]):.3f}, loss {cost - gain:.5g}")
            idle, trusted = idle + 1 if gain <= enough else 0, gain > max(0.3 * promise, enough)
            if tuned and gain <= 10 * enough and number:
                return True
            if not tunings and (idle >= 2 or (idle and (tune or promise <= enough))):
                return True
        return False

    def relax_to(self, strength: float, advance: Advance) -> bool:
        """Go to a strength in stages, since long steps under a weak prior end in poor minima."""
        stages = max(1, int(np.ceil(-np.log(strength / self.strength) / np.log(4) - 1e-9)))
        for on_the_way in np.geomspace(self.strength, strength, stages + 1)[1:].tolist():
            self.strength = on_the_way
            settled = self.run(advance, tune=False)
        return settled

    def response(self) -> DemandResponse:
        quantities = self.model.data.select(self.quantities.first_rows)
        parts = zip(self._equilibria.engines, self.point.solved, self.prior.designs, strict=True)
        periods = [PeriodResponse(*part, quantities, number) for number, part in enumerate(parts)]
        return DemandResponse(self.prior, periods, len(self.quantities.first_rows))

    def explained(self, response: DemandResponse) -> Floats:
        """The covariance that the demand's effects give the quantities."""
        return response.covariance(self.errors.spreads**2 / self.strength, np.arange(response.size))

    def linearised(
        self, response: DemandResponse, explained: Floats, precision: Floats, damping: float = 0.0
    ) -> Linearised:
        """Damping holds the effects near their present values, with that times the prior's pull."""
        point, data, free = self.point, self.model.data, 1 / (1 + damping)
        pool, noise = self.quantities.pooled(precision)
        covariance = free * explained
        np.fill_diagonal(covariance, covariance.diagonal() * (1 + 1e-12) + noise)
        factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        both = np.column_stack([point.jacobian, point.modelled - data.observed])
        pooled, apart = pool @ both, ~data.at_equilibrium
        pooled[:, -1] -= free * response.forward(self.effects)
        white = np.vstack(
            [
                solve_triangular(factor, pooled, lower=True, check_finite=False),
                both[apart] * np.sqrt(precision[apart, None]),
            ]
        )
        return Linearised(response, noise, factor, white[:, :-1], white[:, -1])

    def precision(self) -> Floats:
        """The weights under which squared errors stand in for the loss at this point."""
        data = self.model.data
        residuals = (self.point.modelled - data.observed) / self.errors.sd
        return SmoothLoss.of(data.loss).weights(residuals) / self.errors.sd**2

    def _step(
        self, response: DemandResponse, explained: Floats, cost: float, enough: float
    ) -> tuple[float, float]:
        """Levenberg-Marquardt: damp a step until it lowers the loss. Returns gain and promise."""
        point, parameters = self.point, self.model.parameters
        metric = self.model.metric(point)
        room = (parameters.lower - point.theta, parameters.upper - point.theta)
        for _ in range(_MAX_TRIALS):
            linear = self.linearised(response, explained, self.precision(), self._damping)
            jacobian, residuals = linear.jacobian, linear.residuals
            quadratic = (jacobian.T @ jacobian, jacobian.T @ residuals)
            step = trusted_minimum(*quadratic, metric, self._radius, *room)
            best = linear.effects(residuals + jacobian @ step, self.variances)
            change = (best - self.effects) / (1 + self._damping)
            largest = max(np.abs(design @ change).max(initial=0) for design in self.prior.designs)
            share = _LARGEST_CHANGE / max(largest, _LARGEST_CHANGE)
            step, change = share * step, share * change
            theta = np.clip(point.theta + step, parameters.lower, parameters.upper)
            effects, expected = self.effects + change, point.modelled + point.jacobian @ step
            expected[self.quantities.rows] += response.forward(change)[self.quantities.of_row]
            promise = cost - self._cost(Point(theta, expected), effects)
            trial = self._solved(theta, effects)
            gain = cost - self._cost(trial, effects)
            if gain > 0.6 * promise:
                self._damping, self._radius = self._damping / 4, min(2 * self._radius, 1.0)
            elif not gain > 0.2 * promise:
                self._damping = max(4 * self._damping, 0.5)
                self._radius = max(float(step @ metric @ step) ** 0.5 / 2, self._radius / 8)
            if gain > 0:
                self.point, self.effects = self.model.differentiated(trial), effects
                return gain, promise
            if promise <= enough:
                break
        self.point = self.model.differentiated(self._solved(point.theta, self.effects))
        return 0.0, promise

    def _solved(self, theta: Floats, effects: Floats) -> Point:
        self._equilibria.volumes = self.prior.volumes(effects)
        return self.model.at(theta, self._gap)

    def _cost(self, point: Point, effects: Floats) -> float:
        data = self.model.data
        misfit = SmoothLoss.of(data.loss).total((point.modelled - data.observed) / self.errors.sd)
        return misfit + float(np.sum(effects**2 / self.variances))
