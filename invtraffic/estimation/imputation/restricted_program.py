"""One round of route generation: Ipopt on the weighted sum over a few routes, then pricing.

Routes are priced on both sides. A shortest route under the costs restores dual feasibility, and a
shortest route under the objective's gradient lets the flows move toward the counts.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack

from invtraffic.core.arrays import Floats
from invtraffic.estimation.imputation.choices import Choices
from invtraffic.estimation.imputation.pricing import Pricing
from invtraffic.estimation.imputation.road_points import Roads, RoadState
from invtraffic.estimation.imputation.road_program import (
    road_imputation,
    road_inequality,
    typical_units,
)
from invtraffic.estimation.imputation.sweep import Goal, Imputed
from invtraffic.formulations.algebra import values_of
from invtraffic.formulations.imputation import weighted_sum_model
from invtraffic.formulations.inequality import Inequality
from invtraffic.formulations.restart import Start, duals_of, point_of, start_at
from invtraffic.formulations.solution import Solution
from invtraffic.formulations.solver import Solver

_UNUSED_SHARE = 1e-3
_NEAR_TIE = 0.01
_BARRIER_FALL = 10


class RestrictedProgram:
    """The weighted sum over a point's routes and all loops."""

    def __init__(self, roads: Roads, goal: Goal, point: Imputed) -> None:
        self._roads, self._goal, self._point = roads, goal, point
        problem, state = roads.problem, point.state
        self._units = typical_units(state.flows, state.costs)
        self._periods = list(zip(roads.choices(state.routed), roads.pricing, strict=True))
        names = zip(roads.game.demands, self._periods, strict=True)
        cases = {name: self._case(*period) for name, period in names}
        data, sd = problem.data.select(goal.kept), roads.sd[goal.kept]
        self._program = road_imputation(
            problem.parameters, point.theta, cases, data, sd, roads.game
        )
        scales = goal.eq_scale, goal.obs_scale
        self._model = weighted_sum_model(self._program, goal.inner_weight, *scales)
        # Under this factor, r_eq counts in typical flows times typical costs.
        self._factor = goal.eq_scale / (1 - goal.inner_weight) / np.prod(self._units)

    def solve(self, accuracy: float, prune: bool, steps: int = 500) -> tuple[Imputed, float]:
        """The optimum, to `accuracy`, with more routes; and what they would save. In cost units.

        With `prune`, routes that are unused and far from a tie are dropped.
        """
        state = self._point.state
        bounds = sum(2 * len(c.choice) + len(p.loop_links) for c, p in self._periods)
        last_barrier = accuracy / np.prod(self._units) / max(bounds, 1)
        barrier = _BARRIER_FALL * last_barrier
        starts = {
            name: self._centred(choices, loops[pricing.loop_links], costs, barrier)
            for name, (choices, pricing), loops, costs in zip(
                self._program.cases, self._periods, state.loops, state.costs, strict=True
            )
        }
        start_at(self._model, self._program, starts, barrier)
        solver = Solver(self._model, self._roads.problem.options.ipopt)
        solution = solver.attempt(**_ipopt_options(self._factor, barrier, last_barrier, steps))
        if not solution.converged:
            return replace(self._point, failure=f"Ipopt stopped: {solution.status}"), np.inf
        return self._priced(solution, _NEAR_TIE if prune else np.inf)

    def _case(self, choices: Choices, pricing: Pricing) -> Inequality:
        options, size = len(choices.choice), len(choices.offset)
        cells = (np.ones(options), (choices.choice, np.arange(options)))
        sums = csr_array(cells, shape=(len(choices.volume), options))
        loops = eye_array(size, format="csc")[:, pricing.loop_links]
        return road_inequality(
            self._roads.game,
            self._roads.problem.parameters,
            self._units,
            matrix=csr_array(block_diag([sums, pricing.loop_balance])),
            bound=np.append(choices.volume, np.zeros(pricing.loop_balance.shape[0])),
            loading=csr_array(hstack([choices.loading, loops])),
            offset=choices.offset,
            # No loop has a negative cost, so its dual constraints always hold.
            priced=np.arange(options + loops.shape[1]) < options,
        )

    def _centred(self, choices: Choices, loops: Floats, costs: Floats, barrier: float) -> Start:
        """The period's flows, moved inside their bounds by about what the barrier term asks."""
        flow_unit, cost_unit = self._units
        by_option = costs @ choices.loading
        least, volume = choices.least(by_option), choices.volume[choices.choice]
        push = barrier * flow_unit * cost_unit
        slack = by_option - least[choices.choice] + _NEAR_TIE * cost_unit
        x = volume * choices.shares(choices.flow + np.minimum(push / slack, volume))
        x = np.append(x, np.maximum(loops, barrier * flow_unit))
        return Start(x, least - 2 * push / choices.volume, costs)

    def _priced(self, solution: Solution, margin: float) -> tuple[Imputed, float]:
        theta, cost_unit = values_of(self._model.parameter), self._units[1]
        flows, loops, prices = np.zeros((3, *self._point.state.flows.shape))
        routed, missed = [], 0.0
        for k, (name, case) in enumerate(self._program.cases.items()):
            block, (choices, pricing) = self._model.case[name], self._periods[k]
            flow, loop = np.split(point_of(block, case).x, [len(choices.choice)])
            flow = choices.shares(flow) * choices.volume[choices.choice]
            flows[k], loops[k, pricing.loop_links] = case.flows(np.append(flow, loop)), loop
            prices[k] = duals_of(block.loaded, solution.duals) * self._factor * cost_unit
            sides = [self._roads.costs(theta, flows[[k]])[0], prices[k]]
            near = choices.near_ties(sides, margin * cost_unit)
            witness = duals_of(block.dual_feasible, solution.duals)
            routed.append(choices.routed(flow, witness, near, _UNUSED_SHARE))
            for side in sides:
                routes, gain = pricing.missing_routes(choices, side)
                routed[k], missed = routed[k].including(routes), missed + gain
        costs = self._roads.costs(theta, flows)
        state = RoadState(routed, loops, flows, costs, prices, self._goal.odds)
        return self._roads.assessed(theta, state), missed


def _ipopt_options(
    factor: float, barrier: float, last_barrier: float, steps: int
) -> dict[str, Any]:
    """Start where the point is, and stop at the barrier that the accuracy allows."""
    return {
        "obj_scaling_factor": float(factor),
        "nlp_scaling_method": "none",
        "mu_init": float(barrier),
        "mu_target": float(last_barrier),
        "tol": float(barrier),
        # These two apply without the factor, where they mean nothing.
        "compl_inf_tol": 1e10,
        "dual_inf_tol": 1e10,
        "bound_push": 1e-12,
        "bound_frac": 1e-12,
        "slack_bound_push": 1e-12,
        "bound_mult_init_method": "mu-based",
        "max_iter": steps,
        "mumps_scaling": 0,
        "mumps_permuting_scaling": 0,
    }
