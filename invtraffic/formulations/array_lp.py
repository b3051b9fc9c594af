"""A small linear program given as arrays, for loops in which a Pyomo model would cost too much."""

import highspy
import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import SolveError


class ArrayProgram:
    """Variables within bounds. Rows are added, and HiGHS resumes from its last basis."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._highs = highspy.Highs()
        self._highs.silent()
        for name in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
            self._highs.setOptionValue(name, 1e-9)
        self._highs.setOptionValue("small_matrix_value", 1e-12)
        self._highs.setOptionValue("presolve", "off")
        self._highs.addVars(len(lower), lower, upper)

    def require(self, matrix: Floats, least: Floats) -> None:
        """Add the rows `matrix @ variables >= least`."""
        rows = csr_array(matrix)
        unbounded = np.full(len(least), np.inf)
        cells = (rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
        self._highs.addRows(len(least), least, unbounded, *cells)

    def minimum(self, cost: Floats) -> Floats:
        """The variables at which `cost @ variables` is least."""
        highs = self._highs
        highs.changeColsCost(len(cost), np.arange(len(cost)), cost)
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            # Nearly parallel rows can leave a basis from which the simplex method cannot go on.
            highs.clearSolver()
            highs.run()
        if (status := highs.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
            raise SolveError(f"HiGHS found no solution: {highs.modelStatusToString(status)}.")
        return np.array(highs.getSolution().col_value)
