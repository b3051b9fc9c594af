"""Grow the routes of the weighted sum by alternating directions, without a factorisation of them.

The objective is the saddle function cost(x, theta)'(x - y) + λ r_obs(x), with x minimising and a
witness y maximising over the feasible flows. A copy v of x takes Newton steps link by link, with
theta; x and y follow by sweeps over their choices; and prices tie them together. v only has to
balance at the nodes and stay above the routes' flow, which is how loops enter.
"""

from typing import Any

import numpy as np
from scipy.sparse import block_diag, csc_array, csr_array, diags_array, vstack
from scipy.sparse.linalg import splu

from invtraffic.core.arrays import Floats
from invtraffic.estimation.imputation.choices import Choices, RouteFlows
from invtraffic.estimation.imputation.road_points import Roads, RoadState, in_cost_units
from invtraffic.estimation.imputation.road_program import typical_units
from invtraffic.estimation.imputation.route_splitting import shift_flows
from invtraffic.estimation.imputation.sweep import Goal, Imputed
from invtraffic.estimation.objective.losses import ABSOLUTE, SmoothLoss, phi
from invtraffic.estimation.objective.measurements import COUNT
from invtraffic.estimation.objective.problem import Problem
from invtraffic.estimation.search.quadratic import box_minimum
from invtraffic.formulations.node_link import passing_incidence

_MOST_PARAMETERS = 100
_BLOCKS, _STEPS, _SWEEPS = 5, 10, 3
# Penalties, in units of a typical cost over a typical flow.
_FLOW_PENALTY, _COUNT_PENALTY, _WITNESS_PENALTY = 5.0, 0.2, 0.2
_THETA_REACH = 0.05
_NEAR_TIE = 0.02
_UNUSED_SHARE = 1e-8


def can_alternate(problem: Problem) -> bool:
    """It takes counts under a smooth loss, of one vehicle class."""
    data = problem.data
    smooth = bool(np.all((data.kind == COUNT) & (data.loss != ABSOLUTE)))
    return smooth and len(problem.game.classes) == 1 and len(problem.parameters) <= _MOST_PARAMETERS


class Alternation:
    """The search for one goal. Arrays are periods x links."""

    def __init__(self, roads: Roads, goal: Goal, start: Imputed) -> None:
        self._roads, self._goal, state = roads, goal, start.state
        self._parameters, data = roads.problem.parameters, roads.problem.data
        self._theta, self._routed = start.theta, state.routed
        self._v, self._loops = state.flows.copy(), state.loops.copy()
        self._prices, self._witness_prices = state.prices.copy(), state.costs.copy()
        self._flow_unit, self._cost_unit = typical_units(state.flows, state.costs)
        self._balance = csr_array(
            block_diag([passing_incidence(roads.game.network)] * len(self._v))
        )
        self._spread = csr_array(self._balance.T)

        self._weight = goal.odds * goal.eq_scale / goal.obs_scale * goal.kept
        self._rows = csr_array(data.of_flows / roads.sd[:, None])
        self._columns = csr_array(self._rows.T)
        self._targets = (data.observed - data.offset) / roads.sd
        self._threshold = SmoothLoss.of(data.loss).threshold
        curvature = self._columns @ (2 * self._weight * self._rows.sum(axis=1))
        self._curvature = curvature.reshape(self._v.shape)

    def round(self) -> tuple[Imputed, float]:
        """Some steps, then new routes. Returns a feasible point, and a bound on its excess."""
        roads = self._roads
        merged = roads.choices(self._routed)
        self._x = np.array([c.offset + c.loading @ c.flow for c in merged]) + self._loops
        self._y = np.array([c.offset + c.loading @ c.witness for c in merged])
        for _ in range(_BLOCKS):
            drift = self._block(merged)
        self._routed = [self._regrown(period, choices) for period, choices in enumerate(merged)]
        loops = _circling(self._balance, self._loops.ravel(), self._flow_unit).reshape(
            self._x.shape
        )
        flows = np.maximum(self._x - self._loops, 0.0) + loops
        costs = roads.costs(self._theta, flows)
        state = RoadState(self._routed, loops, flows, costs, self._prices.copy(), self._goal.odds)
        point = roads.assessed(self._theta, state)
        return point, in_cost_units(self._goal, point) - self._lower_bound() + drift

    def _block(self, merged: list[Choices]) -> float:
        """Steps on one linearisation. Returns what theta would gain in a hundred more."""
        v, x, y, shape = self._v, self._x, self._y, self._v.shape
        cost = self._roads.costs(self._theta, v)
        slope = self._parameters.latency(self._theta).slope(np.maximum(v, 1e-6 * self._flow_unit))
        gradient = vstack([self._parameters.time_gradient(self._theta, f) for f in v]).toarray()
        unit = self._cost_unit / self._flow_unit
        rho = _WITNESS_PENALTY * (unit + slope)
        sigma = _FLOW_PENALTY * (unit + np.maximum(self._prices - cost, 0) / self._flow_unit)
        sigma += slope + _COUNT_PENALTY * np.sqrt(self._curvature * unit)
        stiffness = self._curvature + sigma + slope * (2 + slope / rho)
        potentials = _laplacian_solver(self._balance, 1 / stiffness.ravel())
        hessian = (gradient.T / rho.ravel()) @ gradient
        hessian += np.diag(1e-6 * hessian.diagonal() + 1e-30)
        lower, upper = self._theta_range()
        for _ in range(_STEPS):
            excess = v - y - (self._witness_prices - cost) / rho
            pull = cost + slope * excess + self._count_pull(v) - self._prices + sigma * (v - x)
            self._heights = self._spread @ potentials(self._balance @ (pull / stiffness).ravel())
            step = (self._heights.reshape(shape) - pull) / stiffness
            v += step
            cost += slope * step
            tilt = (v - y - (self._witness_prices - cost) / rho).ravel() @ gradient
            change = box_minimum(hessian, tilt, lower - self._theta, upper - self._theta)
            self._theta = np.clip(self._theta + change, lower, upper)
            cost += (gradient @ change).reshape(shape)
            self._prices += sigma * (x - v)
            self._witness_prices = cost.copy()
            self._follow(merged, sigma, rho)
        return -100 * float(tilt @ change)

    def _follow(self, merged: list[Choices], sigma: Floats, rho: Floats) -> None:
        x, y, prices, witness_prices = self._x, self._y, self._prices, self._witness_prices
        for _ in range(_SWEEPS):
            for k, choices in enumerate(merged):
                shift_flows(*choices.layout, choices.flow, prices[k], sigma[k], x[k])
                shift_flows(*choices.layout, choices.witness, witness_prices[k], rho[k], y[k])
            more = np.maximum(-self._loops, -prices / sigma)
            self._loops += more
            x += more
            prices += sigma * more

    def _count_pull(self, flows: Floats) -> Floats:
        residuals = self._rows @ flows.ravel() - self._targets
        slopes = 2 * self._weight * np.clip(residuals, -self._threshold, self._threshold)
        return (self._columns @ slopes).reshape(flows.shape)

    def _theta_range(self) -> tuple[Floats, Floats]:
        parameters, theta = self._parameters, self._theta
        reach = np.where(parameters.linear, np.inf, _THETA_REACH * np.maximum(np.abs(theta), 1e-3))
        return np.maximum(parameters.lower, theta - reach), np.minimum(
            parameters.upper, theta + reach
        )

    def _regrown(self, period: int, choices: Choices) -> RouteFlows:
        sides = [np.maximum(side[period], 0.0) for side in (self._prices, self._witness_prices)]
        near = choices.near_ties(sides, _NEAR_TIE * self._cost_unit)
        routed = choices.routed(choices.flow, choices.witness, near, _UNUSED_SHARE)
        for prices in sides:
            routed = routed.including(
                self._roads.pricing[period].missing_routes(choices, prices)[0]
            )
        return routed

    def _lower_bound(self) -> float:
        """At this theta: the least over all feasible flows of the saddle's tangent at v."""
        roads, theta, v, y = self._roads, self._theta, self._v, self._y
        cost = roads.costs(theta, v)
        slope = self._parameters.latency(theta).slope(np.maximum(v, 1e-6 * self._flow_unit))
        tangent = cost + slope * (v - y) + self._count_pull(v) - self._heights.reshape(v.shape)
        losses = phi(self._rows @ v.ravel() - self._targets, roads.problem.data.loss)
        value = (cost * (v - y)).sum() + self._weight @ losses
        positive = np.maximum(tangent, 0.0)
        # A price below zero would draw flow around a loop, though curvature soon stops it.
        drawn = 0.05 * self._flow_unit * (positive - tangent).sum()
        return float(value - (positive * v).sum() + roads.least_cost(positive) - drawn)


def _laplacian_solver(balance: csr_array, conductance: Floats, leak: float = 0.0) -> Any:
    matrix = balance @ diags_array(conductance) @ balance.T
    matrix += diags_array(leak * matrix.diagonal() + (matrix.diagonal() == 0))
    symmetric = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    return splu(csc_array(matrix), permc_spec="MMD_AT_PLUS_A", **symmetric).solve


def _circling(balance: csr_array, flow: Floats, unit: float) -> Floats:
    """A circulation near `flow`, on the same links."""
    for _ in range(30):
        flow = np.where(flow > 1e-12 * unit, flow, 0.0)
        error = balance @ flow
        if np.abs(error).max(initial=0.0) <= 1e-10 * unit:
            return flow
        flow = flow * (1 - _laplacian_solver(balance, flow, 1e-10)(error) @ balance)
    return 0 * flow
