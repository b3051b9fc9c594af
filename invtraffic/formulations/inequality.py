"""What the imputation programs are built from: variational inequalities, and data about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Floats
from invtraffic.core.errors import InputError
from invtraffic.core.family import Parameter


@dataclass(frozen=True, eq=False)
class Inequality:
    """VI(K, F) with K = {x >= 0: matrix @ x = bound}, where F has unknown parameters.

    The map may act through `flow = offset + loading @ x`, as link costs act on route flows. Then
    F(x) = loading.T @ cost(flow), which keeps the programs sparse. Otherwise flow is x itself.

    Attributes:
        matrix: A.
        bound: b.
        cost: `cost(flow, parameters)`, a value for each flow, from numbers or Pyomo variables.
        labels: A name for each flow.
        loading: Flows x variables.
        offset: Flow that no variable moves.
        priced: The variables that need a row of A'y <= F; by default, all.
        flow_unit: A typical flow. Variables are held in these units, for the solver's sake.
        cost_unit: A typical cost.
    """

    matrix: csr_array
    bound: Floats
    cost: Callable[[list[Any], list[Any]], Sequence[Any]]
    labels: Sequence[Any]
    loading: csr_array | None = None
    offset: Floats | None = None
    priced: Flags | None = None
    flow_unit: float = 1.0
    cost_unit: float = 1.0

    def flows(self, x: Floats) -> Floats:
        moved = x if self.loading is None else self.loading @ x
        return moved if self.offset is None else self.offset + moved


ByCase = Mapping[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Imputation:
    """Unknown parameters, the inequalities that share them, and what was observed.

    Attributes:
        parameters: Their names, starts and bounds.
        cases: An inequality for each period or experiment, by name.
        residuals: `residuals(flows, costs, parameters)` gives (modelled - observed) / sd for each
            observation. Flows and costs come by case.
        losses: For each observation, `squared`, `huber` or `absolute`.
        huber_threshold: The residual beyond which Huber's loss is linear.
        constraints: `constraints(parameters)` gives values that must not be negative.
        known_flows: By case, if the observations are the flows themselves.
    """

    parameters: Sequence[Parameter]
    cases: Mapping[str, Inequality]
    residuals: Callable[[ByCase, ByCase, list[Any]], Sequence[Any]]
    losses: Sequence[str]
    huber_threshold: float
    constraints: Callable[[list[Any]], Sequence[Any]] | None = None
    known_flows: Mapping[str, Floats] | None = None

    def keeping(self, rows: Flags) -> Imputation:
        """The problem with only some of its observations."""

        def residuals(flows: ByCase, costs: ByCase, parameters: list[Any]) -> list[Any]:
            return list(compress(self.residuals(flows, costs, parameters), rows))

        losses = list(compress(self.losses, rows))
        return replace(self, residuals=residuals, losses=losses, known_flows=None)


def require_imputation(problem: Any) -> None:
    if not isinstance(problem, Imputation):
        raise InputError(
            f"This needs a problem, not {type(problem).__name__}. Make one with road_problem, "
            "vi_problem or convex_problem."
        )
