"""Reach a program with a very thin feasible set by way of looser ones."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

import pyomo.environ as pyo

from invtraffic.formulations.solution import Solution

Options = dict[str, Any]

_LOOSER = (1e6, 1e4, 1e2)
_LOST = ("infeasib", "restoration")
# In so thin a set, Ipopt either arrives within this many iterations or wanders on to its limit.
_PATIENCE = 200
# Which of the two it does turns on the last digits, so another way in often succeeds.
_WAYS_IN: tuple[Options, ...] = (
    {"bound_push": 1e-5, "bound_frac": 1e-5},
    {"mu_strategy": "adaptive"},
    {"bound_relax_factor": 1e-10},
)


def eased(model: Any, solve: Callable[[Options], Solution], options: Options) -> Solution:
    """If Ipopt gets lost, tighten the parameter named by `model.easing` in steps."""
    name = getattr(model, "easing", None)
    # No factor loosens zero.
    if name is None or not (wanted := (limit := model.component(name)).value):
        return solve(options)
    # A caller's own lower limit on iterations ends the solve, and is no sign of wandering.
    most = options.get("max_iter", inf)
    limited = not (isinstance(most, Real) and float(most) > _PATIENCE)
    brief = options if limited else options | {"max_iter": _PATIENCE}
    step, signs = solve(brief), _LOST if limited else (*_LOST, "iterations")
    if step.converged or not any(word in step.status.lower() for word in signs):
        return step
    start = [(variable, variable.value) for variable in model.component_data_objects(pyo.Var)]
    tries = [(factor, options) for factor in _LOOSER]
    tries += [*((1.0, brief | way) for way in _WAYS_IN), (1.0, options)]
    iterations = step.iterations
    try:
        for factor, own in tries:
            limit.value = factor * wanted
            step = solve(own)
            iterations += step.iterations
            if step.converged and factor == 1:
                start.clear()
                break
        return replace(step, iterations=iterations)
    finally:
        limit.value = wanted
        for variable, value in start:
            variable.set_value(value, skip_validation=True)
