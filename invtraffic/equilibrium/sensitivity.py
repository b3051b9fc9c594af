"""Exact derivatives of equilibrium flows.

Let C hold the cycles between used routes and D the slopes of the link costs. Used routes stay
equally dear, so a change g in link costs moves the flows by -C (CᵀDC)⁺ Cᵀ g.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from invtraffic.core.arrays import NONE, Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.equilibrium.cycle_basis import independent_cycles
from invtraffic.equilibrium.grouping import group_by
from invtraffic.equilibrium.route_pool import RoutePool

# Keeps the factors finite where flow can move along constant-cost links alone.
_RIDGE = 1e-11
# Up to this many cells, dense algebra is done sooner than SciPy has built a sparse matrix.
_MOST_DENSE = 100_000


class Sensitivity:
    """The derivatives of an engine's last solution.

    They hold while the same routes stay in use. Flows are in passenger-car equivalents.
    """

    def __init__(self, pool: RoutePool, slope: Floats) -> None:
        (sides, links), link_count = pool.diamonds(), len(slope)
        # Short cycles are preferred, since they keep the factors sparse.
        shortest_first = np.argsort(sides[2::2] - sides[:-2:2], kind="stable")
        basis = independent_cycles(sides, links, shortest_first, link_count)
        values, cells, starts = _scaled_cycles(sides, links, basis, slope)
        self._cycles = _matrix(values, pool.graph.network_link.take(cells), starts, link_count)
        self._to_links = self._cycles.T
        self._system = _matrix(*_stiffness(values, cells, starts, slope), len(starts) - 1)
        self._solve = _solver(self._system)

    def flow_response(self, cost_change: Floats) -> Floats:
        """The change in link flows when link costs rise by `cost_change` at unchanged flows.

        Pass ∂ℓ/∂θ for a latency parameter or a change in tolls: one vector, or a column for each.
        The map is its own adjoint: given ∂f/∂x, it returns the gradient of f in the link costs.
        """
        imbalance = self._cycles @ cost_change
        shift = self._solve(imbalance)
        shift += self._solve(imbalance - self._system @ shift + _RIDGE * shift)
        return -(self._to_links @ shift)


def _matrix(values: Floats, columns: Indices, starts: Indices, width: int) -> Any:
    rows = len(starts) - 1
    if rows * width > _MOST_DENSE:
        return csr_array((values, columns.astype(np.int32), starts), shape=(rows, width))
    return _spread(values, columns, starts, np.zeros((rows, width)))


def _solver(symmetric: Any) -> Callable[[Floats], Floats]:
    if not isinstance(symmetric, np.ndarray):
        options = {"SymmetricMode": True}
        return splu(symmetric.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
    if not len(symmetric):
        return np.copy
    factor, failed = dpotrf(symmetric.T, clean=False)
    if failed:
        return _solver(csr_array(symmetric))
    return lambda right: dpotrs(factor, right)[0]


@kernel
def _spread(values: Floats, columns: Indices, starts: Indices, dense: Floats) -> Floats:
    for row in range(len(dense)):
        for cell in range(starts[row], starts[row + 1]):
            dense[row, columns[cell]] = values[cell]
    return dense


@kernel
def _scaled_cycles(
    sides: Indices, links: Indices, basis: Indices, slope: Floats
) -> tuple[Floats, Indices, Indices]:
    """Sparse rows of unit stiffness. A cycle on which no cost responds to flow is left out."""
    values, cells = np.empty(len(links)), np.empty(len(links), np.uint32)
    starts, rows = np.zeros(len(basis) + 1, np.int32), 0
    for cycle in basis:
        start, middle, end = sides[2 * cycle], sides[2 * cycle + 1], sides[2 * cycle + 2]
        stiffness = 0.0
        for cell in range(start, end):
            stiffness += slope[links[cell]]
        if stiffness > 0:
            for cell in range(start, end):
                place = starts[rows] + cell - start
                values[place] = (1.0 if cell < middle else -1.0) / np.sqrt(stiffness)
                cells[place] = links[cell]
            starts[rows + 1] = starts[rows] + end - start
            rows += 1
    return values[: starts[rows]].copy(), cells[: starts[rows]], starts[: rows + 1]


@kernel
def _stiffness(
    values: Floats, cells: Indices, starts: Indices, slope: Floats
) -> tuple[Floats, Indices, Indices]:
    """CᵀDC with its ridge, in compressed form."""
    count = len(starts) - 1
    cycle_of = np.repeat(np.arange(count), np.diff(starts))
    by_link, sharing = group_by(cells, len(slope))
    entries, rows = np.empty(4 * count), np.empty(4 * count, np.int32)
    ends, place, size = np.zeros(count + 1, np.int32), np.full(count, NONE), 0
    for cycle in range(count):
        if size + count > len(rows):
            entries, rows = np.concatenate((entries, entries)), np.concatenate((rows, rows))
        for cell in range(starts[cycle], starts[cycle + 1]):
            link = cells[cell]
            for other in sharing[by_link[link] : by_link[link + 1]]:
                row = cycle_of[other]
                if place[row] < ends[cycle]:
                    place[row], rows[size], entries[size] = size, row, _RIDGE * (row == cycle)
                    size += 1
                entries[place[row]] += values[cell] * slope[link] * values[other]
        ends[cycle + 1] = size
    return entries[:size].copy(), rows[:size].copy(), ends
