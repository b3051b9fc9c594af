"""Choose the estimator that suits the data, and run it."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from invtraffic.core.errors import InputError
from invtraffic.core.executor import Executor, LocalExecutor
from invtraffic.equilibrium.uniqueness import flows_are_unique
from invtraffic.estimation.assessment.judge import build_result
from invtraffic.estimation.assessment.suspects import swayed_by_suspects
from invtraffic.estimation.demand.adjust import fit_with_demand
from invtraffic.estimation.fit_result import FitResult
from invtraffic.estimation.objective.measurements import COUNT, TIME_AT_LOAD
from invtraffic.estimation.objective.model import Model
from invtraffic.estimation.objective.problem import Estimate, Problem
from invtraffic.estimation.search.bilevel import fit_bilevel
from invtraffic.estimation.search.descent import LOOSEST_GAP
from invtraffic.options.fit import FitOptions
from invtraffic.options.schema import flag

_OWN_OPTIONS = {
    "weighted-sum": ("weight",),
    "inverse-vi": ("ridge", "monotone", "band_tolerance"),
}
_ROBUST = (
    "Some counts lie far from the rest, so the counts got Huber's loss, under which they cannot "
    "bend the curves. --loss squared gives them their full weight."
)


def fit(problem: Problem, options: FitOptions, executor: Executor) -> FitResult:
    start = perf_counter()
    if options.monotone and options.method == "inverse-vi":
        from invtraffic.estimation.imputation.inverse_vi import with_signs_free

        problem = with_signs_free(problem)
    _refuse_foreign_options(options)
    # The solve under the network's own curves comes first, since it warms the search's engines.
    model = problem.model()
    before = model.before(LOOSEST_GAP if model.dear else 0.0)
    found = estimate(problem, options, executor, model)
    seconds = perf_counter() - start
    reason = _reason(problem) if options.method == "auto" else None
    # Engines that are not kept make room for those of the check.
    warm = model.equilibria if _may_check_warm(problem, model, found) else None
    found = replace(found, model=None)
    del model
    result = build_result(problem, found, before, executor, warm)
    return replace(result, method_reason=reason, estimate_seconds=seconds)


def _may_check_warm(problem: Problem, model: Model, found: Estimate) -> bool:
    """A cold solve gives the very digits of `solve`, so only a dear one is worth sparing."""
    return (
        model.dear
        and found.demands is None
        and flows_are_unique(problem.game.network, problem.parameters.latency(found.theta))
    )


def estimate(
    problem: Problem,
    options: FitOptions,
    executor: Executor | None = None,
    model: Model | None = None,
) -> Estimate:
    """The point estimate by `options.method`."""
    if options.adjust_demand:
        return fit_with_demand(problem, options)
    if options.method not in ("auto", "regression") and not problem.data.at_equilibrium.any():
        lack = "counts at an equilibrium" if problem.game.demands else "demand"
        raise InputError(
            f"--method {options.method} needs {lack}, and the source has none. --method "
            "regression fits from flows and travel times alone."
        )
    if options.method == "inverse-vi":
        from invtraffic.estimation.imputation.inverse_vi import fit_inverse_vi

        return fit_inverse_vi(problem, options)
    if options.method == "weighted-sum":
        from invtraffic.estimation.imputation.weighted_sum import fit_weighted_sum

        return fit_weighted_sum(problem, options, executor or LocalExecutor(options.threads))
    return _fit_past_gross_errors(problem, executor, model)


def _fit_past_gross_errors(
    problem: Problem, executor: Executor | None, model: Model | None
) -> Estimate:
    """The bilevel fit. Unless a loss was asked for, counts that are far off get Huber's."""
    found = fit_bilevel(problem, executor, model)
    assert found.model is not None and found.point is not None and found.sd is not None
    if problem.options.loss or not swayed_by_suspects(problem.data, found.point.modelled, found.sd):
        return found
    robust = problem.robust()
    found = fit_bilevel(robust, executor, replace(found.model, data=robust.data))
    return replace(found, robust=True, notes=(_ROBUST,))


def _refuse_foreign_options(options: FitOptions) -> None:
    if options.demand_strength is not None and not options.adjust_demand:
        raise InputError("--demand-strength belongs to --adjust-demand. Add that, or drop it.")
    for method, names in _OWN_OPTIONS.items():
        for name in names:
            value = getattr(options, name)
            if method != options.method and value is not None and value is not False:
                raise InputError(
                    f"{flag(name)} belongs to --method {method}. Add that, or drop it."
                )


def _reason(problem: Problem) -> str:
    kind = problem.data.kind
    if problem.data.at_equilibrium.any():
        words = "counts" if np.all(kind == COUNT) else "observations"
        return f"it suits {words} that may be partial or noisy"
    if np.all(kind == TIME_AT_LOAD):
        return "the flows are no equilibria, and only their times inform the fit"
    return "there are flows and travel times, but no demand"
