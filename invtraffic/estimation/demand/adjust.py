"""`--adjust-demand`: the joint estimate of curves and demand, and how far the demand moved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.progress import stage
from invtraffic.estimation.assessment.covariance import Covariance, least_squares_covariance
from invtraffic.estimation.assessment.identification import NOMINAL_NOISE
from invtraffic.estimation.assessment.intervals import Spread, linear
from invtraffic.estimation.demand.response import DemandResponse
from invtraffic.estimation.demand.search import DemandSearch, Linearised
from invtraffic.estimation.objective.measurements import PRIOR
from invtraffic.estimation.objective.noise import relative_sd
from invtraffic.estimation.objective.problem import Estimate, Problem
from invtraffic.estimation.search.bilevel import (
    pooled_parameters,
    shrinkage_prior,
    spread_over_groups,
)
from invtraffic.options.fit import FitOptions

_DRAWS, _DRAWS_AT_ONCE = 96, 8


def fit_with_demand(problem: Problem, options: FitOptions) -> Estimate:
    _refuse_unsupported(problem, options)
    model, parameters, prior = problem.model(), problem.parameters, None
    first = pooled_parameters(parameters) or parameters
    with stage("Fitting curves and demand") as advance:
        shared = replace(model, parameters=first)
        search = DemandSearch(shared, options.seed)
        search.run(advance, tune=True)
        if first is not parameters:
            prior = shrinkage_prior(problem, shared, search.point)
            full = model if prior is None else replace(model, data=model.data.joined(prior))
            search.resume(full, spread_over_groups(parameters, first, search.point.theta))
            search.run(advance, tune=True)
        scores = search.errors.strength_scores()
        strength = options.demand_strength or scores.query("chosen")["demand_strength"].item()
        converged = search.relax_to(strength, advance)
    volumes = search.prior.volumes(search.effects)
    demands = {
        period: replace(demand, volume=volume)
        for (period, demand), volume in zip(problem.game.demands.items(), volumes, strict=True)
    }
    extras = _movement(problem.game, search)
    extras["validation"] = scores.assign(chosen=scores["demand_strength"] == strength)
    if options.demand_strength is None:
        # That a firm prior predicts well is no evidence on what the observations cannot see.
        search.strength = min(strength, 1.0)
    response, rows = search.response(), len(problem.data)
    explained = search.explained(response)
    return Estimate(
        search.point.theta,
        "bilevel",
        converged,
        search.errors.sd[:rows],
        prior=prior,
        extras=extras,
        demands=demands,
        net_jacobian=_net_jacobian(search, response, explained)[:rows],
        spread=_spread(search, search.linearised(response, explained, search.precision()), options),
    )


def _refuse_unsupported(problem: Problem, options: FitOptions) -> None:
    if options.method not in ("auto", "bilevel"):
        raise InputError(f"--adjust-demand goes with --method bilevel, not {options.method}.")
    if not problem.data.at_equilibrium.any() or not any(map(len, problem.game.demands.values())):
        raise InputError("--adjust-demand needs a demand, and counts at its equilibrium.")
    if options.intervals not in ("auto", "linear"):
        raise InputError(
            f"--adjust-demand gives linearised intervals. Drop --intervals {options.intervals}."
        )


def _net_jacobian(search: DemandSearch, response: DemandResponse, explained: Floats) -> Floats:
    """A Jacobian that holds only the information left once demand has had its say."""
    data = search.model.data
    sd = relative_sd(data, search.point.modelled, NOMINAL_NOISE)
    white = search.linearised(response, explained, sd**-2.0).jacobian
    net = np.where(data.at_equilibrium[:, None], 0.0, search.point.jacobian)
    rows = search.quantities.first_rows
    net[rows] = white[: len(rows)] * sd[rows, None]
    return net


def _spread(search: DemandSearch, near: Linearised, options: FitOptions) -> Spread:
    """Intervals that allow for the demand's uncertainty, in the curves and in the flows."""
    model, point = search.model, search.point
    metric = model.metric(point)
    covariance = least_squares_covariance(near.jacobian, np.ones(len(near.jacobian)), metric)
    freedom = max(np.sum(model.data.kind != PRIOR) - len(point.theta), 1)
    covariance = replace(covariance, freedom=float(freedom))
    half = covariance.quantile * _flow_errors(search, near, covariance, options.seed)
    flow = np.array([period.flow for period in point.solved])
    return replace(linear(covariance), flows=np.array([flow - half, flow + half]))


def _flow_errors(search: DemandSearch, near: Linearised, curves: Covariance, seed: int) -> Floats:
    """Periods x links: standard errors, from draws of the linearised posterior."""
    random, variances = np.random.default_rng(seed), search.variances
    assert search.point.responses is not None
    responses, squares = search.point.responses.sum(axis=1), 0.0

    def normal(rows: int) -> Floats:
        return random.standard_normal((rows, _DRAWS_AT_ONCE))

    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        effects = np.sqrt(variances)[:, None] * normal(len(variances))
        seen = near.response.forward(effects) + np.sqrt(near.noise)[:, None] * normal(
            len(near.noise)
        )
        theta = curves.root @ normal(len(curves.root))
        white = solve_triangular(near.factor, seen, lower=True, check_finite=False)
        effects += near.effects(white + near.jacobian[: len(white)] @ theta, variances)
        moved = np.array([period.flow_change(effects) for period in near.response.periods])
        squares = squares + np.sum((moved + responses @ theta) ** 2, axis=-1)
    return np.sqrt(squares / _DRAWS)


def _movement(game: Game, search: DemandSearch) -> dict[str, Any]:
    prior = search.prior
    pairs = zip(game.demands.items(), prior.volumes(search.effects), strict=True)
    changes = game.stack_periods(
        {
            period: game.pair_table(demand).assign(prior=demand.volume, volume=volume)
            for (period, demand), volume in pairs
        }
    )
    effects = np.split(search.effects, prior.starts[1:-1])
    factors = {
        "kind": prior.kinds,
        "factors": np.diff(prior.starts),
        "allowed_spread": search.errors.spreads / np.sqrt(search.strength),
        "moved_spread": [root_mean_square(kind) for kind in effects],
    }
    total = changes["prior"].sum()
    return {
        "demand_changes": changes,
        "demand_factors": pd.DataFrame(factors),
        "demand_strength": search.strength,
        "demand_ratio": float(changes["volume"].sum() / total),
        "demand_moved": float((changes["volume"] - changes["prior"]).abs().sum() / total),
    }
