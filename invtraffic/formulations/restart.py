"""Put a point into an imputation model, solve from there, and read the answer back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo

from invtraffic.core.arrays import Floats
from invtraffic.formulations.algebra import assign, values_of
from invtraffic.formulations.inequality import Imputation, Inequality


class Start(NamedTuple):
    """A case's primal and dual variables and its costs, in the user's units."""

    x: Floats
    y: Floats
    cost: Floats


def start_at(model: Any, problem: Imputation, starts: Mapping[str, Start], margin: float) -> None:
    """Give every variable a value. The tails of robust losses start `margin` above zero."""
    for name, case in problem.cases.items():
        block, start = model.case[name], starts[name]
        assign(block.x, start.x / case.flow_unit)
        assign(block.y, np.pad(start.y, (0, len(block.y) - len(start.y))) / case.cost_unit)
        assign(block.scaled_cost, start.cost / case.cost_unit)
        if case.loading is not None:
            assign(block.scaled_flow, case.flows(start.x) / case.flow_unit)
    for row, residual in model.residual.items():
        residual.value -= pyo.value(model.observed[row].body)
    for row in model.above:
        core = problem.huber_threshold if problem.losses[row] == "huber" else 0.0
        model.above[row].value = max(model.residual[row].value - core, 0.0) + margin
        model.below[row].value = max(-model.residual[row].value - core, 0.0) + margin


def point_of(block: Any, case: Inequality) -> Start:
    return Start(
        case.flow_unit * values_of(block.x),
        case.cost_unit * values_of(block.y),
        case.cost_unit * values_of(block.scaled_cost),
    )


def duals_of(constraint: Any, duals: Mapping[Any, float]) -> Floats:
    return np.array([duals.get(row, 0.0) for row in constraint.values()])
