"""Solve a compiled model with an Ipopt library: CasADi's copy, or cyipopt's."""

from collections.abc import Mapping
from operator import is_
from types import SimpleNamespace
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.executor import abandonable
from invtraffic.core.progress import should_stop, stop_if_asked
from invtraffic.formulations.bundled import Functions, Instance, solve_in_child
from invtraffic.formulations.compiled import CompiledModel, structure
from invtraffic.formulations.solution import Solution, option_error

NONZEROS_IN_PROCESS = 150_000
"""Beyond this many derivatives, an iteration can outlast the time that Ctrl-C may take."""

# A stray ipopt.opt in the working folder would otherwise change the solve.
_OPTIONS = {"print_level": 0, "sb": "yes", "option_file_name": ""}
_WARM_OPTIONS = {
    "warm_start_init_point": "yes",
    "mu_init": 1e-6,
    "warm_start_bound_push": 1e-9,
    "warm_start_slack_bound_push": 1e-9,
    "warm_start_mult_bound_push": 1e-9,
}

_Instances = dict[Any, Instance]


class _Outcome(NamedTuple):
    converged: bool
    status: str
    iterations: int
    objective: float
    point: Floats
    row_multipliers: Floats
    bound_multipliers: Floats  # of the upper bounds, less those of the lower


class _Library:
    """Compiles a model when its structure has changed, and keeps multipliers for warm starts."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._structure: list[Any] = []
        self._instances: _Instances = {}
        self._last: _Outcome | None = None

    def solve(self, options: Mapping[str, Any], warm: bool) -> Solution:
        self._refresh()
        compiled, instances = self._compiled, self._instances
        arguments = compiled.arguments()
        if (arguments["lbx"] > arguments["ubx"]).any() or (
            arguments["lbg"] > arguments["ubg"]
        ).any():
            return Solution("Ipopt", False, "a lower bound exceeds its upper bound")
        if warm and self._last is not None:
            options = {**_WARM_OPTIONS, **options}
            arguments["lam_g0"] = self._last.row_multipliers
            arguments["lam_x0"] = self._last.bound_multipliers
        # An abandoned solve ends its iteration first, so the next one must not share its instance.
        self._instances = {}
        outcome = abandonable(
            lambda: self._run(compiled, instances, arguments, {**_OPTIONS, **options})
        )
        self._instances = instances
        stop_if_asked()
        if not outcome.converged:
            return Solution("Ipopt", False, outcome.status, iterations=outcome.iterations)
        self._last = outcome
        for variable, number in zip(compiled.variables, outcome.point.tolist(), strict=True):
            variable.set_value(number, skip_validation=True)
        prices = (-compiled.sense * outcome.row_multipliers).tolist()
        duals = dict(zip(compiled.constraints, prices, strict=True))
        objective = compiled.sense * outcome.objective
        return Solution("Ipopt", True, outcome.status, objective, outcome.iterations, duals)

    def _refresh(self) -> None:
        current = structure(self._model)
        if len(current) != len(self._structure) or not all(
            map(is_, current, self._structure, strict=True)
        ):
            self._compiled = CompiledModel(self._model)
            self._instances = {}
            self._structure, self._last = current, None

    def _run(
        self,
        compiled: CompiledModel,
        instances: _Instances,
        arguments: dict[str, Floats],
        options: dict[str, Any],
    ) -> _Outcome:
        raise NotImplementedError


class BundledIpopt(_Library):
    """The Ipopt and MUMPS inside the casadi wheel."""

    def _run(
        self,
        compiled: CompiledModel,
        instances: _Instances,
        arguments: dict[str, Floats],
        options: dict[str, Any],
    ) -> _Outcome:
        key = tuple(sorted(options.items()))
        functions = Functions(compiled.problem, compiled.jacobian, compiled.hessian)
        try:
            if compiled.jacobian.nnz_out(1) + compiled.hessian.nnz_out(0) > NONZEROS_IN_PROCESS:
                answer = solve_in_child(functions, options, arguments)
            else:
                if key not in instances:
                    instances[key] = Instance(functions, options)
                answer = instances[key].solve(arguments)
        except RuntimeError as error:
            if "option" not in str(error).lower():
                raise
            raise option_error(str(error).splitlines()[-1].split(": ", 1)[-1]) from None
        status = answer["return_status"].replace("_", " ").lower()
        converged = status in ("solve succeeded", "solved to acceptable level")
        vectors = (answer[name] for name in ("x", "lam_g", "lam_x"))
        return _Outcome(
            converged, status, answer.get("iter_count", 0), answer["f"].item(), *vectors
        )


class Cyipopt(_Library):
    """The Ipopt library that cyipopt was built against."""

    def _run(
        self,
        compiled: CompiledModel,
        instances: _Instances,
        arguments: dict[str, Floats],
        options: dict[str, Any],
    ) -> _Outcome:
        import cyipopt

        steps: list[int] = []
        callbacks = _callbacks(compiled, arguments["p"])

        def go_on(mode: int, iteration: int, *figures: float) -> bool:
            steps.append(iteration)
            return not should_stop()

        callbacks.intermediate = go_on
        bounds = (arguments[name] for name in ("lbx", "ubx", "lbg", "ubg"))
        problem = cyipopt.Problem(len(arguments["x0"]), len(arguments["lbg"]), callbacks, *bounds)
        for name, setting in options.items():
            try:
                problem.add_option(name, setting)
            except TypeError:
                raise option_error(f"{name}={setting!r}") from None
        start = {}
        if "lam_x0" in arguments:
            lower, upper = np.maximum(-arguments["lam_x0"], 0), np.maximum(arguments["lam_x0"], 0)
            start = {"lagrange": arguments["lam_g0"].tolist(), "zl": [*lower], "zu": [*upper]}
        point, record = problem.solve(arguments["x0"], **start)
        return _Outcome(
            record["status"] in (0, 1),
            record["status_msg"].decode().rstrip("."),
            max(steps, default=0),
            record["obj_val"],
            point,
            record["mult_g"],
            record["mult_x_U"] - record["mult_x_L"],
        )


def _callbacks(compiled: CompiledModel, given: Floats) -> SimpleNamespace:
    x, p = compiled.problem.mx_in()
    f, g = compiled.problem.call([x, p], True, False)

    def function(expression: ca.MX) -> Any:
        evaluate = ca.Function("part", [x, p], [ca.densify(expression)])
        return lambda point: evaluate(point, given).full().ravel()

    objective = function(f)
    return SimpleNamespace(
        objective=lambda point: objective(point)[0],
        gradient=function(ca.gradient(f, x)),
        constraints=function(g),
        jacobian=lambda point: np.array(compiled.jacobian(point, given)[1].nonzeros()),
        jacobianstructure=lambda: compiled.jacobian.sparsity_out(1).get_triplet(),
        hessian=lambda point, rows, weight: np.array(
            compiled.hessian(point, given, weight, rows).nonzeros()
        ),
        # cyipopt takes the lower triangle.
        hessianstructure=lambda: compiled.hessian.sparsity_out(0).get_triplet()[::-1],
    )
