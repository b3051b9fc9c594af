"""The weighted sum for roads: one weight as a fit, or the whole Pareto curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.estimation.assessment.identification import identify
from invtraffic.estimation.assessment.judge import fitted_game
from invtraffic.estimation.assessment.verdict import verdict
from invtraffic.estimation.imputation import sweep
from invtraffic.estimation.imputation.choices import RouteFlows
from invtraffic.estimation.imputation.pareto_result import (
    ParetoResult,
    curve_fields,
    validation_table,
)
from invtraffic.estimation.imputation.road_points import Roads
from invtraffic.estimation.imputation.road_program import parameter_names
from invtraffic.estimation.imputation.route_generation import solve_weight
from invtraffic.estimation.imputation.sweep import Goal, Imputed
from invtraffic.estimation.objective.curves import curve_columns, curve_ratios
from invtraffic.estimation.objective.model import Equilibria, Model
from invtraffic.estimation.objective.problem import Estimate, Problem
from invtraffic.estimation.search.bilevel import fit_bilevel, minimise
from invtraffic.estimation.search.descent import PRECISE, Descent
from invtraffic.formulations.solver import check_ipopt
from invtraffic.options.fit import FitOptions
from invtraffic.options.pareto import SLIDE_WEIGHTS, ParetoOptions

_MOST_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """A problem with its sd held fixed, and its equilibrium end."""

    roads: Roads
    model: Model
    goal: Goal
    first: Imputed
    groups: pd.DataFrame
    unidentified: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem, executor: Executor) -> Tradeoff:
        game, options = problem.game, problem.options
        if not game.demands:
            raise InputError(
                "The weighted sum needs demand, and the source has none. Add a demand.csv, or use "
                "fit --method regression."
            )
        if options.shrinkage:
            raise InputError("--shrinkage has no part in the weighted sum. Drop it.")
        if problem.data.at_equilibrium.any() and len(problem.data.point_rows) > _MOST_POINTS:
            raise InputError(
                f"Beside counts at an equilibrium, the weighted sum takes at most {_MOST_POINTS:,} "
                "travel times with equilibrium 0. Keep fewer, or use fit --method bilevel."
            )
        check_ipopt(options.ipopt)
        problem = replace(problem, options=replace(options, shrinkage=0.0))
        found = fit_bilevel(problem, executor)
        assert found.model is not None and found.point is not None and found.sd is not None
        groups = identify(found.model, found.point)
        equilibria = found.model.equilibria or Equilibria(game, options.gap, options.threads)
        model = replace(found.model, equilibria=equilibria)
        roads = Roads(problem, found.sd)
        first = _equilibrium(roads, model, found.theta, found.converged)
        reasons = tuple(verdict(problem, found.model, found.point, groups)[1])
        return cls(roads, model, Goal.normalised_at(first), first, groups, reasons)

    def solve(self, goal: Goal, start: Imputed) -> Imputed:
        if goal.w_obs > 0:
            return solve_weight(self.roads, goal, start)
        model = self.model
        descent = Descent(model, self.roads.sd, PRECISE)
        point, settled = minimise(descent, model.differentiated(model.at(start.theta)))
        return _equilibrium(self.roads, model, point.theta, settled)

    def held_out_losses(self, weights: Sequence[float], executor: Executor) -> dict[float, Floats]:
        """Whole stations are held out, since a station's other periods and days give it away."""
        problem = self.roads.problem
        stations = np.where(problem.data.at_equilibrium, problem.data.station, -1)
        rows = sweep.quarters(stations, problem.options.folds, problem.options.seed)
        solve = partial(_solve_apart, problem, self.roads.sd)
        return sweep.held_out_losses(solve, self.goal, self.first, weights, rows, executor)


def _solve_apart(problem: Problem, sd: Floats, goal: Goal, start: Imputed) -> Imputed:
    """With shortest-path searches of its own, which neither threads nor workers can share."""
    return solve_weight(Roads(problem, sd), goal, start)


def fit_weighted_sum(problem: Problem, options: FitOptions, executor: Executor) -> Estimate:
    tradeoff = Tradeoff.of(problem, executor)
    weight, held_out = options.weight, {}
    if weight is None:
        held_out = tradeoff.held_out_losses(SLIDE_WEIGHTS, executor)
        weight = sweep.recommended(held_out)
    if weight is None:
        raise InputError("No counts could be held out to choose a weight. Give --weight.")
    point = sweep.sweep(tradeoff.solve, tradeoff.goal, {0.0: tradeoff.first}, [weight])[weight]
    return Estimate(
        point.theta,
        "weighted-sum",
        not point.failure,
        tradeoff.roads.sd,
        problems=(f"At w_obs {weight:g}, {point.failure}.",) if point.failure else (),
        extras={
            "w_obs": weight,
            "r_eq": point.r_eq,
            "r_obs": point.r_obs,
            "validation": validation_table(held_out),
        },
    )


def trace(problem: Problem, options: ParetoOptions, executor: Executor) -> ParetoResult:
    tradeoff = Tradeoff.of(problem, executor)
    solve, goal = tradeoff.solve, tradeoff.goal
    curve = sweep.sweep(solve, goal, {0.0: tradeoff.first}, [*options.weights, 1.0])
    curve = sweep.refined(solve, goal, curve, options.refine)
    held_out = tradeoff.held_out_losses(list(curve), executor)
    fields = curve_fields(curve, goal, parameter_names(problem.parameters), held_out)
    notes = list(problem.notes)
    if not problem.data.at_equilibrium.any():
        notes.append(
            "No observation is of an equilibrium, so nothing pulls against r_eq: every weight "
            "has the curve that fits the travel times, and its equilibrium."
        )
        fields["recommended_w_obs"] = min((w for w in curve if 0 < w < 1), default=0.0)
    fields["problems"] += tradeoff.unidentified
    links = {weight: _link_table(problem.game, point) for weight, point in curve.items()}
    ratios = curve_ratios(tradeoff.groups["network_ratio_high"].to_numpy())
    curves = {
        w: pd.DataFrame(curve_columns(problem.parameters, point.theta, ratios))
        for w, point in curve.items()
    }
    return ParetoResult(
        game=fitted_game(problem, curve[fields["recommended_w_obs"] or 0.0].theta),
        links=_by_weight(links),
        curves=_by_weight(curves),
        identified=not tradeoff.unidentified,
        notes=tuple(notes),
        **fields,
    )


def _equilibrium(roads: Roads, model: Model, theta: Floats, settled: bool) -> Imputed:
    assert model.equilibria is not None
    solved = model.equilibria.solve(model.parameters.latency(theta))
    routed = [RouteFlows.of(*engine.routes()) for engine in model.equilibria.engines]
    converged = settled and all(period.converged for period in solved)
    failure = "" if converged else "the bilevel search stopped before it settled"
    return replace(roads.on_routes(theta, routed), failure=failure)


def _link_table(game: Game, point: Imputed) -> pd.DataFrame:
    """With several classes, `cost` is the mean over their flows, and each has its own columns."""
    tables = {}
    allowed = np.isfinite(game.fixed_costs())
    for period, name in enumerate(game.demands):
        flows, costs = (
            a[period].reshape(allowed.shape) for a in (point.state.flows, point.state.costs)
        )
        shares = (flows + 1e-100) * allowed + 1e-200
        columns = {
            "link_id": game.network.link_ids,
            "flow": flows.sum(axis=0),
            "cost": np.average(costs, axis=0, weights=shares),
        }
        if len(game.classes) > 1:
            for vehicles, flow in zip(game.classes, flows, strict=True):
                columns[f"flow_{vehicles.name}"] = flow / vehicles.pce
        tables[name] = pd.DataFrame(columns)
    return game.stack_periods(tables)


def _by_weight(tables: dict[float, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["w_obs"]).reset_index(level=0).reset_index(drop=True)
