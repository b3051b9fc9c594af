import pyomo.environ as pyo
import pytest

from invtraffic.formulations.easing import eased
from invtraffic.formulations.solution import Solution


def wandering(options):
    """Ease a program that only its fifth solve finishes. Returns the end, and each tolerance."""
    model, tolerances = pyo.ConcreteModel(), []
    model.tolerance, model.easing = pyo.Param(initialize=1.0, mutable=True), "tolerance"

    def solve(own):
        tolerances.append(model.tolerance.value)
        if len(tolerances) == 5:
            return Solution("Ipopt", True, "Solve_Succeeded", iterations=1)
        return Solution(
            "Ipopt", False, "Maximum_Iterations_Exceeded", iterations=own.get("max_iter", 9)
        )

    return eased(model, solve, options), tolerances


@pytest.mark.parametrize("options", [{}, {"max_iter": 5000}])
def test_a_wandering_solve_starts_again_from_a_loose_tolerance(options):
    solution, tolerances = wandering(options)
    assert solution.converged
    assert tolerances == [1.0, 1e6, 1e4, 1e2, 1.0]


def test_a_low_limit_on_iterations_is_kept():
    solution, tolerances = wandering({"max_iter": 3})
    assert (solution.converged, solution.iterations, tolerances) == (False, 3, [1.0])
