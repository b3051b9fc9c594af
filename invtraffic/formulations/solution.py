"""What a solve of a Pyomo model returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from invtraffic.core.errors import InputError, SolveError


@dataclass(frozen=True, eq=False)
class Solution:
    """How a solve ended. The variables' values are on the model.

    Attributes:
        solver: The solver's name.
        converged: Whether it met its tolerance.
        status: Why it stopped, in its own words.
        objective: NaN unless it converged.
        iterations: The solver's own count.
        duals: For each constraint, the rise of the optimal objective for a unit rise of the
            constraint's bound. Empty unless it converged.
    """

    solver: str
    converged: bool
    status: str
    objective: float = float("nan")
    iterations: int = 0
    duals: Mapping[Any, float] = field(default_factory=dict, repr=False)

    def checked(self) -> Solution:
        """This solution, or a `SolveError` that carries it."""
        if not self.converged:
            raise SolveError(f"{self.solver} found no solution: {self.status}.", self)
        return self


def option_error(reason: str) -> InputError:
    return InputError(f"Ipopt refused an option ({reason}). Check its name, type and range.")
