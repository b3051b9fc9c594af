"""Solve linear and convex quadratic Pyomo models with HiGHS."""

from typing import Any

from pyomo.contrib.solver.common.results import TerminationCondition
from pyomo.contrib.solver.solvers.highs import Highs

from invtraffic.formulations.solution import Solution


class HighsSolver:
    """A model that stays loaded in HiGHS.

    Between solves, add or remove constraints and change bounds or mutable parameters on the
    model. Only the changes are passed on, and the simplex method resumes from its last basis.

    Args:
        model: A Pyomo model with linear constraints.
        **highs_options: HiGHS's own options.
    """

    def __init__(self, model: Any, **highs_options: Any) -> None:
        self.model = model
        self._highs = Highs(
            solver_options=highs_options,
            load_solutions=False,
            raise_exception_on_nonoptimal_result=False,
        )

    def solve(self) -> Solution:
        """Put the optimum into the variables, or raise `SolveError`. Duals are as Ipopt's."""
        return self.attempt().checked()

    def attempt(self) -> Solution:
        """As `solve`, for a caller who will look at `converged`."""
        results = self._highs.solve(self.model)
        status = results.termination_condition
        if status != TerminationCondition.convergenceCriteriaSatisfied:
            return Solution("HiGHS", False, status.name)
        results.solution_loader.load_vars()
        duals = results.solution_loader.get_duals()
        return Solution("HiGHS", True, status.name, results.incumbent_objective, duals=duals)
