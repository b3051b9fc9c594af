"""Judge any estimator's theta: solve and check its equilibrium, identify, bound and tabulate."""

from dataclasses import replace
from typing import Any

import numpy as np

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.equilibrium.assignment import unconverged
from invtraffic.estimation.assessment import intervals
from invtraffic.estimation.assessment import tables as fit_tables
from invtraffic.estimation.assessment.covariance import ASSUMED_NOISE, fitted_covariance
from invtraffic.estimation.assessment.identification import identify
from invtraffic.estimation.assessment.verdict import cautions, falling, mismatch, verdict
from invtraffic.estimation.fit_result import FitResult
from invtraffic.estimation.objective.losses import phi
from invtraffic.estimation.objective.measurements import COUNT, TIME_AT_LOAD, Measurements
from invtraffic.estimation.objective.model import Equilibria, Model, Point
from invtraffic.estimation.objective.noise import modelled_sd
from invtraffic.estimation.objective.problem import Estimate, Problem
from invtraffic.estimation.search.descent import LOOSEST_GAP
from invtraffic.options.fit import FitOptions

_MOST_PROFILED = 40
# Intervals narrower than this relative change of the curve hold no kink, and no more than rounding.
_NARROW = 1e-4
_LOOSE_GAP = (
    f"The intervals are linearised, and may be narrow: a profile needs a --gap of {LOOSEST_GAP:g} "
    "or less."
)


def build_result(
    problem: Problem,
    estimate: Estimate,
    before: Floats,
    executor: Executor,
    equilibria: Equilibria | None,
) -> FitResult:
    """`before` holds the modelled values under the network's own latencies and demand.

    `equilibria` are warm engines to go on with, if there are any.
    """
    problem = problem.under(estimate)
    game, parameters, data, theta = problem.game, problem.parameters, problem.data, estimate.theta
    options = problem.options
    if equilibria is None and game.demands:
        equilibria = Equilibria(game, options.gap, options.threads)
    whole = Model(parameters, data, equilibria)
    known = None if estimate.point is None else estimate.point.responses
    solution = whole.differentiated(replace(whole.at(theta), responses=known))
    model, point = whole, solution
    if not data.at_equilibrium.any():
        model, point = Model(parameters, data), replace(solution, solved=(), responses=None)
    sd = modelled_sd(data, point.modelled) if estimate.sd is None else estimate.sd
    if estimate.net_jacobian is not None:
        point = replace(point, jacobian=estimate.net_jacobian)
    groups = identify(model, point)
    adjusted = estimate.demands is not None
    identified, problems, notes = verdict(problem, model, point, groups, adjusted)
    spread, spread_notes = _spread(problem, estimate, model, point, sd, identified, executor)
    residuals = fit_tables.residual_table(problem, point.modelled, before, sd)
    problems += mismatch(data, point.modelled) + falling(parameters, theta, groups)
    doubts = cautions(model, point, groups, before, adjusted)
    fitted = fitted_game(problem, theta)
    solved = dict(zip(game.demands, solution.solved, strict=True))
    stalled = () if estimate.converged else ("The search stopped before it settled.",)
    failures = (*unconverged(solved, options.gap), *(() if estimate.problems else stalled))
    fields: dict[str, Any] = {
        "converged": estimate.converged and not failures,
        "problems": (*estimate.problems, *failures, *problems),
        "notes": (*problem.notes, *estimate.notes, *notes, *doubts, *spread_notes),
        "parameters": fit_tables.parameter_table(parameters, theta, spread, groups),
        "curves": fit_tables.curve_table(parameters, theta, spread, groups),
        "links": None
        if solution.responses is None
        else fit_tables.flow_table(fitted, parameters, solution.solved, solution.responses, spread),
        "suspects": fit_tables.suspect_table(data, residuals),
        "ratio_low": float(groups["ratio_low"].min()),
        "ratio_high": float(groups["ratio_high"].max()),
        "relative_gap": max((period.relative_gap for period in solution.solved), default=None),
        "r_obs": float(phi(residuals["residual"].to_numpy(), data.loss).sum()),
        **error_figures(data, point.modelled),
        **error_figures(data, before, "_before"),
    }
    return FitResult(
        game=fitted,
        groups=groups,
        residuals=residuals,
        method=estimate.method,
        family=parameters.family.name,
        identified=identified,
        intervals=spread.method,
        theta=theta,
        **(fields | dict(estimate.extras)),
    )


def fitted_game(problem: Problem, theta: Floats) -> Game:
    """The game with the latencies of theta, and with any factors on its links' own columns."""
    network, latency = problem.game.network, problem.parameters.latency(theta)
    term = latency.terms[-1]
    free_flow_time, capacity = network.free_flow_time.copy(), network.capacity.copy()
    free_flow_time[term.links], capacity[term.links] = term.free_flow_time, term.capacity
    network = replace(network, latency=latency, free_flow_time=free_flow_time, capacity=capacity)
    return replace(problem.game, network=network)


def _spread(
    problem: Problem,
    estimate: Estimate,
    model: Model,
    point: Point,
    sd: Floats,
    identified: bool,
    executor: Executor,
) -> tuple[intervals.Spread, list[str]]:
    if estimate.spread is not None:
        return estimate.spread, []
    if estimate.prior is not None:
        model = replace(model, data=model.data.joined(estimate.prior))
        point, sd = model.adopted(point), np.concatenate([sd, estimate.prior.own_sd])
    metric = model.metric(point)
    covariance = fitted_covariance(model.data, point, sd, metric)
    options = problem.options if isinstance(problem.options, FitOptions) else FitOptions()
    method, notes = options.intervals, []
    if not covariance.freedom:
        method = "linear"
        notes.append(
            f"There are too few observations to tell their noise, so the intervals assume "
            f"{ASSUMED_NOISE:.0%}. An sd column would state it."
        )
    width = np.sqrt(np.sum(covariance.root * (metric @ covariance.root)))
    if estimate.point is None or not identified or (method != "bootstrap" and width < _NARROW):
        method = "linear"
    elif method in ("auto", "profile") and point.solved and options.gap > LOOSEST_GAP:
        notes.append(_LOOSE_GAP)
        method = "linear"
    elif method == "auto" and point.solved and len(point.theta) <= _MOST_PROFILED:
        method = "profile"
    elif method == "auto" and point.solved:
        notes.append("With so many parameters the intervals are linearised, and may be narrow.")
    if method == "profile":
        return intervals.profile(model, point, sd, covariance, metric), notes
    if method == "bootstrap":
        resampled = replace(problem, data=model.data)
        return intervals.bootstrap(
            resampled, point, sd, covariance, options.resamples, executor
        ), notes
    return intervals.linear(covariance), notes


def error_figures(data: Measurements, modelled: Floats, suffix: str = "") -> dict[str, float]:
    kind, observed, errors = data.kind, data.observed, modelled - data.observed
    counted, timed = kind == COUNT, (kind != COUNT) & (kind != TIME_AT_LOAD) & (observed > 0)
    found = {}
    if counted.any():
        found[f"count_rmse{suffix}"] = root_mean_square(errors[counted])
    if timed.any():
        found[f"time_error{suffix}"] = float(np.mean(np.abs(errors[timed]) / observed[timed]))
    return found
