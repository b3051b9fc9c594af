"""Travel times and their integrals as Pyomo expressions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.numeric_types import native_numeric_types

from invtraffic.core.family import Family
from invtraffic.core.formula import NUMPY, Operations
from invtraffic.core.latency import Latency

TermParameters = Sequence[Sequence[Sequence[Any]]]
"""For each term of a latency, rows x parameters: numbers, Pyomo variables or expressions."""


def _variable_power(base: Any, exponent: Any) -> Any:
    if type(exponent) in native_numeric_types and float(exponent).is_integer():
        return base ** int(exponent) if exponent else 1.0
    return NUMPY["variable_power"](base, exponent)


def _where_positive(test: Any, then: Any) -> Any:
    return pyo.Expr_if(test > 0, then, 0.0)


PYOMO: Operations = {
    **NUMPY,
    "variable_power": _variable_power,
    "exp": pyo.exp,
    "log": pyo.log,
    "ramp": lambda z: _where_positive(z, z),
    "step": lambda z: _where_positive(z, 1.0),
}


def link_times(
    latency: Latency, flows: Sequence[Any], parameters: TermParameters | None = None
) -> list[Any]:
    """Each link's travel time.

    Args:
        latency: The formulas, and the background flow that `flows` ride on.
        flows: For each link, a number or a Pyomo variable or expression, in passenger cars.
        parameters: What to use in place of the latency's own parameters.
    """

    def time(family: Family, flow: Any, background: float, constants: list[Any]) -> Any:
        return family.program(()).run([flow + background, *constants], PYOMO)[0]

    return _summed(latency, flows, parameters, time)


def link_integrals(
    latency: Latency, flows: Sequence[Any], parameters: TermParameters | None = None
) -> list[Any]:
    """Each link's share of the Beckmann potential. The arguments are those of `link_times`."""

    def area(family: Family, flow: Any, background: float, constants: list[Any]) -> Any:
        below = family.integrate([background, *constants], PYOMO) if background else 0.0
        return family.integrate([flow + background, *constants], PYOMO) - below

    return _summed(latency, flows, parameters, area)


def _summed(
    latency: Latency,
    flows: Sequence[Any],
    parameters: TermParameters | None,
    formula: Callable[[Family, Any, float, list[Any]], Any],
) -> list[Any]:
    totals: list[Any] = [0.0] * latency.size
    background = latency.background.tolist()
    if parameters is None:
        parameters = [term.parameters.tolist() for term in latency.terms]
    for term, rows in zip(latency.terms, parameters, strict=True):
        columns = np.column_stack([term.weight, term.free_flow_time, term.capacity]).tolist()
        for link, (weight, *constants), row in zip(term.links.tolist(), columns, rows, strict=True):
            value = formula(term.family, flows[link], background[link], [*constants, *row])
            totals[link] = totals[link] + weight * value
    return totals
