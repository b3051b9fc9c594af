"""Record a formula once, differentiate it exactly, and replay it on any kind of number.

A latency family is a plain function of arithmetic and numpy calls. Running it on `Symbol`s gives
an expression tree. A `Program` replays trees on numpy arrays, Pyomo expressions or machine code,
given only a table of the few primitive operations below.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from invtraffic.core.errors import InputError

# A constant, ("input", position), or (operation, *operands).
Node = float | tuple[Any, ...]
Operations = Mapping[str, Callable[..., Any]]

# Added to the base of a variable power: it changes no real flow, and keeps u^p / u finite at 0.
TINY = 1e-100


def _variable_power(base: Any, exponent: Any) -> Any:
    # numpy takes 25 times as long over a power that underflows.
    vanishes = (base == 0) & (exponent > 3)
    return (base + TINY + vanishes) ** exponent * (1.0 - vanishes)


NUMPY: Operations = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "variable_power": _variable_power,
    "exp": np.exp,
    "log": np.log,
    "ramp": lambda z: np.maximum(z, 0.0),
    "step": lambda z: np.heaviside(z, 0.0),
}

_NEUTRAL_RIGHT = {"add": 0.0, "subtract": 0.0, "multiply": 1.0, "divide": 1.0, "power": 1.0}


def _simplified(operation: str, operands: tuple[Node, ...]) -> Node:
    if all(isinstance(operand, float) for operand in operands):
        return float(NUMPY[operation](*operands))
    left, right = operands[0], operands[-1]
    if right == _NEUTRAL_RIGHT.get(operation):
        return left
    if (operation, left) in (("add", 0.0), ("multiply", 1.0)):
        return right
    if (operation, left) in (("multiply", 0.0), ("divide", 0.0)):
        return 0.0
    if right == 0.0 and operation in ("multiply", "power"):
        return float(operation == "power")
    return (operation, *operands)


class Symbol(NDArrayOperatorsMixin):
    """A number that records what is done to it."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Symbol:
        name = ufunc.__name__
        if name in _COMPOSED:
            return _COMPOSED[name](*map(_symbol, operands))
        if name not in NUMPY:
            raise InputError(
                f"A latency formula cannot use {name!r}. Write it with + - * / **, and numpy's "
                "exp, log, sqrt, abs, maximum and minimum."
            )
        if name == "power" and not isinstance(_symbol(operands[1]).node, float):
            name = "variable_power"
        return _apply(name, *operands)

    def __iadd__(self, other: Any) -> Symbol:
        return self + other

    def __isub__(self, other: Any) -> Symbol:
        return self - other

    def __imul__(self, other: Any) -> Symbol:
        return self * other

    def __itruediv__(self, other: Any) -> Symbol:
        return self / other


def _symbol(value: Any) -> Symbol:
    return value if isinstance(value, Symbol) else Symbol(float(value))


def _apply(operation: str, *operands: Any) -> Symbol:
    return Symbol(_simplified(operation, tuple(_symbol(operand).node for operand in operands)))


_COMPOSED: Operations = {
    "negative": lambda a: 0.0 - a,
    "positive": lambda a: a,
    "square": lambda a: a * a,
    "sqrt": lambda a: a**0.5,
    "log1p": lambda a: np.log(1 + a),
    "expm1": lambda a: np.exp(a) - 1,
    "maximum": lambda a, b: b + _apply("ramp", a - b),
    "minimum": lambda a, b: a - _apply("ramp", a - b),
    "absolute": lambda a: _apply("ramp", a) + _apply("ramp", -a),
}

# Each rule takes the operation's value, its operands, then their derivatives.
_CHAIN_RULES: Operations = {
    "add": lambda _, a, b, da, db: da + db,
    "subtract": lambda _, a, b, da, db: da - db,
    "multiply": lambda _, a, b, da, db: da * b + a * db,
    "divide": lambda value, a, b, da, db: (da - value * db) / b,
    "power": lambda _, a, b, da, db: b * a ** (b - 1) * da,
    "variable_power": lambda value, a, b, da, db: (
        value * (b * da / (a + TINY) + db * np.log(a + TINY))
    ),
    "exp": lambda value, a, da: value * da,
    "log": lambda _, a, da: da / a,
    "ramp": lambda _, a, da: _apply("step", a) * da,
    "step": lambda _, a, da: Symbol(0.0),
}


def trace(formula: Callable[..., Any], inputs: int) -> Node:
    """The expression tree of a function of `inputs` numbers."""
    return _symbol(formula(*(Symbol(("input", position)) for position in range(inputs)))).node


def differentiate(node: Node, position: int) -> Node:
    """The derivative with respect to one input. It is the constant 0.0 if there is none."""
    if isinstance(node, float):
        return 0.0
    operation, *operands = node
    if operation == "input":
        return float(operands[0] == position)
    derivatives = [differentiate(operand, position) for operand in operands]
    return _CHAIN_RULES[operation](*map(Symbol, (node, *operands, *derivatives))).node


@dataclass(frozen=True)
class Program:
    """Expression trees as straight-line steps, in which each shared part is computed once."""

    inputs: int
    steps: tuple[Node, ...]  # constants, and (operation, *slots); inputs take the first slots
    outputs: tuple[int, ...]

    @classmethod
    def of(cls, nodes: Sequence[Node], inputs: int) -> Program:
        slots: dict[Node, int] = {("input", position): position for position in range(inputs)}

        def place(node: Node) -> int:
            if not isinstance(node, float) and node[0] != "input":
                node = (node[0], *map(place, node[1:]))
            return slots.setdefault(node, len(slots))

        outputs = tuple(map(place, nodes))
        return cls(inputs, tuple(slots)[inputs:], outputs)

    def run(self, inputs: Sequence[Any], operations: Operations = NUMPY) -> list[Any]:
        values = list(inputs)
        for step in self.steps:
            if isinstance(step, float):
                values.append(step)
            elif len(step) == 2:
                values.append(operations[step[0]](values[step[1]]))
            else:
                values.append(operations[step[0]](values[step[1]], values[step[2]]))
        return [values[slot] for slot in self.outputs]
