"""A latency family: one formula, from which slopes, gradients and machine code are derived."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from invtraffic.core.formula import NUMPY, Node, Operations, Program, differentiate, trace

FLOW, FREE_FLOW_TIME, CAPACITY, FIRST_PARAMETER = range(4)
"""Positions of a formula's inputs."""

_QUADRATURE_POINTS = 32


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family, read from the link column `vdf_<name>`.

    Attributes:
        name: The name in columns and results.
        start: A typical value, from which fits start.
        bounds: The range that a fit searches.
        valid: The range that input may take.
        default: The value for a link that gives none. Without one, the column is required.
        fitted: False for a constant of the formula, which fits leave alone.
    """

    name: str
    start: float = 1.0
    bounds: tuple[float, float] = (0.0, math.inf)
    valid: tuple[float, float] = (-math.inf, math.inf)
    default: float | None = None
    fitted: bool = True


@dataclass(frozen=True)
class Family:
    """A shape of latency function.

    Attributes:
        name: The name in the `vdf` column and in results.
        time: `time(flow, free_flow_time, capacity, *parameters)`, written with arithmetic and
            numpy's exp, log, sqrt, abs, maximum and minimum. It must not fall as flow rises.
        parameters: The parameters, in the order that `time` takes them.
        integral: The integral of `time` from zero flow, with the same arguments. Without it,
            Gauss-Legendre quadrature stands in.
    """

    name: str
    time: Callable[..., Any]
    parameters: Sequence[Parameter]
    integral: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", tuple(self.parameters))

    @property
    def inputs(self) -> int:
        return FIRST_PARAMETER + len(self.parameters)

    @cached_property
    def linear(self) -> tuple[int, ...]:
        """The parameters, by number, in which the time is jointly affine."""
        found: list[int] = []
        for position in range(FIRST_PARAMETER, self.inputs):
            if all(self._node((position, other)) == 0.0 for other in (*found, position)):
                found.append(position)
        return tuple(position - FIRST_PARAMETER for position in found)

    def program(self, *derivatives: tuple[int, ...]) -> Program:
        """A program for derivatives of the time, each given as the inputs to differentiate by.

        `program((), (FLOW,))` computes the time and its slope.
        """
        return _time_program(self, derivatives)

    def integrate(self, inputs: Sequence[Any], operations: Operations = NUMPY) -> Any:
        """The integral of the time from zero to the flow in `inputs`."""
        if self.integral is not None:
            return _traced_program(self.integral, self.inputs).run(inputs, operations)[0]
        flow, *constants = inputs
        points, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
        time = self.program(())
        return flow * sum(
            weight / 2 * time.run([(point + 1) / 2 * flow, *constants], operations)[0]
            for point, weight in zip(points.tolist(), weights.tolist(), strict=True)
        )

    def _node(self, positions: tuple[int, ...]) -> Node:
        node = trace(self.time, self.inputs)
        for position in positions:
            node = differentiate(node, position)
        return node


@lru_cache(maxsize=512)
def _time_program(family: Family, derivatives: tuple[tuple[int, ...], ...]) -> Program:
    return Program.of([family._node(positions) for positions in derivatives], family.inputs)


@lru_cache(maxsize=512)
def _traced_program(formula: Callable[..., Any], inputs: int) -> Program:
    return Program.of([trace(formula, inputs)], inputs)
