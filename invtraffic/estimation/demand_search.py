"""Estimate curves and demand together, by Gauss-Newton in the space of the observations.

The loss is the fit's own, plus each demand effect squared over its variance. Once linearised, the
effects drop out: they only add A K Aᵀ to the covariance of the observations.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.core.progress import Advance
from invtraffic.estimation.demand_prior import DemandPrior
from invtraffic.estimation.demand_response import DemandResponse, PeriodResponse
from invtraffic.estimation.demand_spread import USUAL_SPREAD, likeliest_spreads, score_strengths
from invtraffic.estimation.losses import HUBER, SmoothLoss
from invtraffic.estimation.measurements import COUNT, TIME
from invtraffic.estimation.model import Model, Point
from invtraffic.estimation.noise import modelled_sd, relative_sd
from invtraffic.estimation.quadratic import trusted_minimum
from invtraffic.estimation.stations import shared_stations

MAX_QUANTITIES = 10_000
MAX_CELLS = 400_000_000
_TUNING_QUANTITIES = 1200
_MAX_TUNINGS = 8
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
        spreads: The standard deviation of each kind of effect, at a strength of 1.
        strength: What the effects' variances are divided by.
        scores: The held-out loss of each strength.
        sd: Of each row.
        first_rows: The row that stands for each quantity.
    """

    def __init__(self, model: Model, strength: float | None, seed: int) -> None:
        assert model.equilibria is not None
        self.model, self._equilibria = model, model.equilibria
        self.prior = DemandPrior.of(model.equilibria.game)
        self.effects = np.zeros(self.prior.starts[-1])
        self.strength, self._choose_strength = strength or 1.0, strength is None
        self.scores: pd.DataFrame | None = None
        self._all_spreads = np.full(len(self.prior.kinds) + 4, USUAL_SPREAD)
        self._arrange_rows(seed)
        self.point = model.differentiated(self._solved(model.parameters.start, self.effects))

    @property
    def spreads(self) -> Floats:
        return self._all_spreads[: len(self.prior.kinds)]

    @property
    def variances(self) -> Floats:
        return self.prior.by_effect(self.spreads**2 / self.strength)

    def resume(self, model: Model, theta: Floats) -> None:
        """Go on with other unknowns, and perhaps more rows that need no equilibrium."""
        self.model, self.point = model, model.differentiated(model.at(theta))

    def run(self, advance: Advance) -> bool:
        """Search, choosing the spreads anew while the point still moves. True if it settled."""
        self._damping, self._radius, tuning, idle = 0.0, 0.5, True, 0
        for number in range(_MAX_STEPS):
            response = self.response()
            metric = self.model.parameters.metric(self.point.theta, self.model.reach(self.point))
            if tuning and number < _MAX_TUNINGS:
                self._tune(response, metric)
            cost = self._cost(self.point, self.effects)
            enough = max(_ENOUGH * cost / len(self.sd), 1e-4 * cost, 1e-9)
            gain, promise = self._step(response, metric, cost, enough)
            advance(f"demand x{np.exp(self.effects[0]):.3f}, loss {cost - gain:.5g}")
            idle = idle + 1 if gain <= enough else 0
            if idle == 2 or (idle and promise <= enough):
                return True
            tuning &= gain > 20 * enough
        return False

    def response(self) -> DemandResponse:
        quantities = self.model.data.select(self.first_rows)
        parts = zip(self._equilibria.engines, self.point.solved, self.prior.designs, strict=True)
        periods = [PeriodResponse(*part, quantities, number) for number, part in enumerate(parts)]
        return DemandResponse(self.prior, periods, len(self.first_rows))

    def explained(self, response: DemandResponse) -> Floats:
        """The covariance that the demand's effects give the quantities."""
        return response.covariance(self.spreads**2 / self.strength, np.arange(response.size))

    def linearised(
        self, response: DemandResponse, explained: Floats, precision: Floats, damping: float = 0.0
    ) -> Linearised:
        """Damping holds the effects near their present values, with that times the prior's pull."""
        point, data, free = self.point, self.model.data, 1 / (1 + damping)
        pool, noise = self._pooled(precision)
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
        residuals = (self.point.modelled - data.observed) / self.sd
        return SmoothLoss.of(data.loss).weights(residuals) / self.sd**2

    def _arrange_rows(self, seed: int) -> None:
        data, random = self.model.data, np.random.default_rng(seed)
        self._rows = np.flatnonzero(data.at_equilibrium)
        keys = sum(m @ random.random(m.shape[1]) for m in (data.of_flows, data.of_times))
        _, first, self._quantity = np.unique(keys[self._rows], True, True)  # type: ignore[index]
        order = np.argsort(first)
        self.first_rows, self._quantity = (
            self._rows[first[order]],
            np.argsort(order)[self._quantity],
        )
        _require_size(len(first), data.of_flows.shape[1] // len(self.prior.given))
        stations = shared_stations(data)
        self._station = stations[self.first_rows]
        # Links that repeat one counter's figures share its weight.
        self._copies = pd.Series(data.station).groupby(stations).transform("nunique").to_numpy()
        rank = random.permutation(stations.max() + 1)[self._station]
        self._sample = np.sort(np.argsort(rank, kind="stable")[:_TUNING_QUANTITIES])

    def _pooled(self, precision: Floats) -> tuple[csr_array, Floats]:
        noise = 1 / np.bincount(self._quantity, precision[self._rows])
        cells = (precision[self._rows] * noise[self._quantity], (self._quantity, self._rows))
        return csr_array(cells, shape=(len(noise), len(precision))), noise

    def _noise_shapes(self) -> Floats:
        """4 x rows: a relative and an absolute variance for counts, and the same for times."""
        data = self.model.data
        level, shapes = relative_sd(data, self.point.modelled, 1.0) ** 2, []
        copies = np.pad(self._copies, (0, len(data) - len(self._copies)))
        for kind in (COUNT, TIME):
            rows = (data.kind == kind) & np.isnan(data.own_sd)
            mean = level[rows].mean() if rows.any() else 0.0
            shapes += [rows * copies * level, rows * copies * mean]
        return np.array(shapes)

    def _tune(self, response: DemandResponse, metric: Floats) -> None:
        data, point, sample = self.model.data, self.point, self._sample
        kinds, shapes = len(self.prior.kinds), self._noise_shapes()
        unmodelled = np.where(shapes.any(axis=0), 0.0, modelled_sd(data, point.modelled) ** 2)
        variance = unmodelled + self._all_spreads[kinds:] ** 2 @ shapes
        errors = point.modelled - data.observed
        trust = SmoothLoss.of(np.minimum(data.loss, HUBER)).weights(errors / np.sqrt(variance))
        pool = self._pooled(trust / variance)[0][sample]
        noise = (pool**2 @ (np.vstack([unmodelled, shapes]) / trust).T).T
        errors = pool @ errors - response.forward(self.effects)[sample]
        # The curves are unknown too: they may be off by their own size.
        jacobian = pool @ point.jacobian
        curves = jacobian @ cho_solve((cholesky(metric), False), jacobian.T)
        curves += np.diag(1e-10 * curves.diagonal())
        demand = [response.covariance(one, sample) for one in np.eye(kinds)]
        known = curves + np.diag(noise[0])
        self._all_spreads = likeliest_spreads(errors, known, demand, noise[1:], self._all_spreads)
        scales = self._all_spreads[kinds:] ** 2
        self.sd = np.sqrt(unmodelled + scales @ shapes)
        if self._choose_strength:
            total = sum(spread**2 * one for spread, one in zip(self.spreads, demand, strict=True))
            noise = noise[0] + scales @ noise[1:]
            self.scores = score_strengths(errors, curves, total, noise, self._station[sample])
            self.strength = float(self.scores.query("chosen")["demand_strength"].item())

    def _step(
        self, response: DemandResponse, metric: Floats, cost: float, enough: float
    ) -> tuple[float, float]:
        """Levenberg-Marquardt: damp a step until it lowers the loss. Returns gain and promise."""
        point, parameters, explained = self.point, self.model.parameters, self.explained(response)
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
            expected[self._rows] += response.forward(change)[self._quantity]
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
        return self.model.at(theta)

    def _cost(self, point: Point, effects: Floats) -> float:
        data = self.model.data
        misfit = SmoothLoss.of(data.loss).total((point.modelled - data.observed) / self.sd)
        return misfit + float(np.sum(effects**2 / self.variances))


def _require_size(quantities: int, loads: int) -> None:
    limit = min(MAX_QUANTITIES, MAX_CELLS // loads)
    if quantities > limit:
        raise InputError(
            f"--adjust-demand takes up to {limit:,} distinct counts and times on this network, "
            f"repeated days aside, and there are {quantities:,}. Fit one --period at a time, or "
            "use fewer counts."
        )
