"""Turn Pyomo expressions into CasADi's, a whole array of like operations at a time.

A call into CasADi costs far more than a step of Python, so operations are first recorded, then
replayed in batches of one kind and depth. A shared part is recorded once.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import casadi as ca
import numpy as np
from pyomo.common.numeric_types import native_numeric_types
from pyomo.core import expr, value
from scipy.sparse import coo_array, csc_array

from invtraffic.core.errors import InputError

_FUNCTIONS = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(ca, name) for name in [*_FUNCTIONS.split(), "ceil", "floor"]},
    "abs": ca.fabs,
    "prod": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "Expr_if": ca.if_else,
}


def casadi_matrix(matrix: Any) -> ca.DM:
    """A scipy sparse matrix as CasADi's."""
    columns = csc_array(matrix)
    columns.sum_duplicates()
    pattern = ca.Sparsity(*columns.shape, columns.indptr.tolist(), columns.indices.tolist())
    return ca.DM(pattern, columns.data.tolist())


class Tape(expr.StreamBasedExpressionVisitor):
    """Records expressions. `walk_expression` returns the slot that will hold one's value.

    Attributes:
        variables: The free variables met, by slot.
        parameters: The mutable parameters and fixed variables met, by slot.
    """

    def __init__(self) -> None:
        super().__init__()
        self.variables: dict[int, Any] = {}
        self.parameters: dict[int, Any] = {}
        self._constants: dict[float, int] = {}
        self._slots: dict[int, int] = {}
        self._depths: list[int] = []
        self._batches: dict[tuple[int, str], list[list[int]]] = defaultdict(list)

    def initializeWalker(self, node: Any) -> tuple[bool, int | None]:
        return self.beforeChild(None, node, 0)

    def beforeChild(self, parent: Any, node: Any, position: int) -> tuple[bool, int | None]:
        if type(node) in native_numeric_types:
            return False, self._constant(float(node))
        if id(node) in self._slots:
            return False, self._slots[id(node)]
        if node.is_expression_type():
            return True, None
        if node.is_constant():
            return False, self._constant(float(value(node)))
        slot = self._slots[id(node)] = self._new_slot(0)
        free = node.is_variable_type() and not node.fixed
        (self.variables if free else self.parameters)[slot] = node
        return False, slot

    def exitNode(self, node: Any, operands: list[int]) -> int:
        if node.is_named_expression_type():
            slot = operands[0]
        else:
            depth = 1 + max((self._depths[operand] for operand in operands), default=0)
            slot = self._new_slot(depth)
            self._batches[depth, _operation(node)].append([slot, *operands])
        self._slots[id(node)] = slot
        return slot

    def replay(self, variables: ca.SX, parameters: ca.SX, slots: Sequence[int]) -> ca.SX:
        """The expressions in `slots`, given symbols for the variables and parameters."""
        values = ca.SX.zeros(len(self._depths))
        constants = ca.SX(ca.DM(list(self._constants)))
        leaves = [*self.variables, *self.parameters, *self._constants.values()]
        if leaves:
            values.nz[leaves] = ca.vertcat(variables, parameters, constants)
        for (_, name), batch in sorted(self._batches.items()):
            values.nz[[step[0] for step in batch]] = _apply(name, batch, values)
        return values[list(slots), 0]

    def _constant(self, number: float) -> int:
        if number not in self._constants:
            self._constants[number] = self._new_slot(0)
        return self._constants[number]

    def _new_slot(self, depth: int) -> int:
        self._depths.append(depth)
        return len(self._depths) - 1


def _operation(node: Any) -> str:
    if isinstance(node, expr.SumExpression):
        return "sum"
    if isinstance(node, expr.ProductExpression):
        return "prod"
    if isinstance(node, expr.InequalityExpression):
        return "<" if node.strict else "<="
    name = "==" if isinstance(node, expr.EqualityExpression) else node.getname()
    if name not in _OPERATIONS:
        raise InputError(
            f"The bundled Ipopt and cyipopt cannot evaluate {type(node).__name__}. "
            "Rewrite the expression, or choose an ipopt executable."
        )
    return name


def _apply(name: str, batch: list[list[int]], values: ca.SX) -> ca.SX:
    if name != "sum":
        _, *columns = zip(*batch, strict=True)
        return _OPERATIONS[name](*(values[list(column), 0] for column in columns))
    operands = [slot for step in batch for slot in step[1:]]
    rows = np.repeat(np.arange(len(batch)), [len(step) - 1 for step in batch])
    cells = (np.ones(len(rows)), (rows, np.arange(len(rows))))
    adder = casadi_matrix(coo_array(cells, shape=(len(batch), len(rows))))
    return ca.densify(ca.mtimes(adder, values[operands, 0]))
