"""The two measures of how far a point is from solving a variational inequality."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError, SolveError

_FEASIBLE = 1e-6


def vi_gap(matrix: Any, bound: ArrayLike, x: ArrayLike, cost: ArrayLike) -> float:
    """r_VI = max F(x)'(x - y) over K = {y >= 0: Ay = b}. It is infinite if nothing bounds it.

    Args:
        matrix: A, dense or sparse. It may have no rows.
        bound: b.
        x: A point of K.
        cost: F(x).
    """
    from scipy.optimize import linprog

    matrix, bound, x, cost = _checked(matrix, bound, x, cost)
    size = np.abs(cost).max() or 1.0
    best = linprog(cost / size, A_eq=matrix, b_eq=bound, method="highs")
    if best.status == 3:
        return np.inf
    if not best.success:
        raise SolveError(f"HiGHS could not find the gap: {best.message}")
    return max(float(cost @ (x - best.x)), 0.0)


def primal_dual_residual(
    matrix: Any, bound: ArrayLike, x: ArrayLike, cost: ArrayLike, y: ArrayLike
) -> float:
    """r_PD = F(x)'x - b'y, for a y with A'y <= F(x). Its least value over such y is `vi_gap`."""
    matrix, bound, x, cost = _checked(matrix, bound, x, cost)
    y = finite_vector(y, "y", len(bound))
    excess = y @ matrix - cost
    if excess.max() > _FEASIBLE * np.abs(cost).max():
        raise InputError(
            f"y is not dual feasible: A'y exceeds F(x) by {excess.max():g} in entry "
            f"{excess.argmax()}. Lower y."
        )
    return float(cost @ x - bound @ y)


def checked_polyhedron(matrix: Any, bound: ArrayLike, where: str = "") -> tuple[csr_array, Floats]:
    try:
        rows = csr_array(matrix if issparse(matrix) else np.atleast_2d(matrix), dtype=float)
    except TypeError, ValueError:
        rows = None
    if rows is None or not rows.shape[1] or not np.isfinite(rows.data).all():
        raise InputError(
            f"A{where} must be a matrix of finite numbers with a column for each variable. With "
            "no equalities, give numpy.zeros((0, variables))."
        )
    return rows, finite_vector(bound, f"b{where}", rows.shape[0])


def finite_vector(values: ArrayLike, name: str, size: int) -> Floats:
    try:
        vector = np.ravel(np.asarray(values, dtype=float))
    except TypeError, ValueError:
        vector = np.array([np.nan])
    if len(vector) != size or not np.isfinite(vector).all():
        raise InputError(f"{name} must be {size} finite numbers, and is {values!r:.80}.")
    return vector


def _checked(
    matrix: Any, bound: ArrayLike, x: ArrayLike, cost: ArrayLike
) -> tuple[csr_array, Floats, Floats, Floats]:
    matrix, bound = checked_polyhedron(matrix, bound)
    x, cost = finite_vector(x, "x", matrix.shape[1]), finite_vector(cost, "F(x)", matrix.shape[1])
    error = max(np.abs(matrix @ x - bound).max(initial=0.0), -x.min())
    if error > _FEASIBLE * max(np.abs(x).max(), np.abs(bound).max(initial=0.0)):
        raise InputError(f"x misses Ax = b, x >= 0 by {error:g}. Give a feasible point.")
    return matrix, bound, x, cost
