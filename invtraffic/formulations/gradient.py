"""The gradient of a function that is written for Pyomo."""

from collections.abc import Callable, Sequence
from typing import Any

import pyomo.environ as pyo
from pyomo.core.expr import replace_expressions
from pyomo.core.expr.calculus.derivatives import Modes, differentiate


def gradient(function: Callable[[list[Any]], Any], point: Sequence[Any]) -> list[Any]:
    """The gradient at a point whose entries are numbers, variables or expressions."""
    symbols = pyo.Var(range(len(point)))
    symbols.construct()
    variables = list(symbols.values())
    slopes = differentiate(function(variables), wrt_list=variables, mode=Modes.reverse_symbolic)
    places = {id(variable): entry for variable, entry in zip(variables, point, strict=True)}
    return [replace_expressions(slope, places) for slope in slopes]
