"""State an imputation problem that is not about roads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invtraffic.core.errors import InputError, suggest
from invtraffic.core.family import Parameter
from invtraffic.estimation.imputation.gaps import checked_polyhedron, finite_vector
from invtraffic.estimation.imputation.pareto_result import CURVE_COLUMNS
from invtraffic.estimation.objective.losses import HUBER_THRESHOLD, LOSSES
from invtraffic.formulations.gradient import gradient
from invtraffic.formulations.inequality import ByCase, Imputation, Inequality


def vi_problem(
    mapping: Callable[[Any, Any, Any], Sequence[Any]],
    parameters: Sequence[Parameter],
    polyhedron: Callable[[Any], tuple[Any, ArrayLike]],
    data: Iterable[tuple[Any, ArrayLike]],
    *,
    observation: Callable[[Any, Any], Sequence[Any]] | None = None,
    sd: ArrayLike = 1.0,
    loss: str = "squared",
    constraints: Callable[[Any], Sequence[Any]] | None = None,
) -> Imputation:
    """Observed solutions of VI(K(p), F(., p)), where F has unknown parameters theta.

    The functions get x and theta as numpy arrays, of numbers or of Pyomo variables. Write them
    with arithmetic, `@`, and the `log`, `exp` and `sqrt` of `pyomo.environ`. Any multiple of F has
    the same solutions, so part of F must be known, or a constraint must fix its size.

    Args:
        mapping: `mapping(x, p, theta)` is F, with an entry for each entry of x.
        parameters: The name, start and bounds of each entry of theta.
        polyhedron: `polyhedron(p)` is A and b of K = {x >= 0: Ax = b}.
        data: Pairs of p, which may be anything, and the observed vector z. NaN marks a gap in z.
        observation: `observation(x, p)` is the smooth g that z measures; by default x itself.
        sd: The noise of z: one number, or one for each entry.
        loss: `squared`, `huber` or `absolute`.
        constraints: `constraints(theta)` gives values that must not be negative.
    """
    _check(parameters, loss)
    mapping, observe = _explained(mapping), _explained(observation or (lambda x, p: x))
    start = [parameter.start for parameter in parameters]
    cases, records = {}, []
    for number, (p, z) in enumerate(data):
        where = f" of case {number}"
        matrix, bound = checked_polyhedron(*polyhedron(p), where)
        probe = np.ones(matrix.shape[1])

        def cost(x: list[Any], theta: list[Any], p: Any = p) -> list[Any]:
            return list(mapping(_array(x), p, _array(theta)))

        finite_vector(cost(probe.tolist(), start), f"F{where}, at x = 1,", len(probe))
        cases[str(number)] = Inequality(matrix, bound, cost, range(len(probe)))
        records.append((p, *_measured(z, sd, len(np.ravel(observe(probe, p))), where)))
    size = sum(len(seen) for _, seen, _, _ in records)
    if not size:
        raise InputError("The data holds no observation. Give pairs of p and z.")

    def residuals(flows: ByCase, costs: ByCase, theta: list[Any]) -> list[Any]:
        found = []
        for x, (p, seen, z, noise) in zip(flows.values(), records, strict=True):
            found += list((_array(observe(_array(x), p))[seen] - z) / noise)
        return found

    restrict = None if constraints is None else lambda theta: constraints(_array(theta))
    return Imputation(tuple(parameters), cases, residuals, [loss] * size, HUBER_THRESHOLD, restrict)


def convex_problem(
    objective: Callable[[Any, Any, Any], Any],
    parameters: Sequence[Parameter],
    polyhedron: Callable[[Any], tuple[Any, ArrayLike]],
    data: Iterable[tuple[Any, ArrayLike]],
    **others: Any,
) -> Imputation:
    """Observed minimisers of `objective(x, p, theta)`: `vi_problem` with its gradient for F.

    The objective must be convex in x for every theta that the bounds and constraints allow.
    """

    def mapping(x: Any, p: Any, theta: Any) -> list[Any]:
        return gradient(lambda symbols: objective(_array(symbols), p, theta), x.tolist())

    return vi_problem(mapping, parameters, polyhedron, data, **others)


def _explained(function: Callable[..., Any]) -> Callable[..., Any]:
    """Neither numpy's functions nor those of `math` take a model's variables."""

    def called(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except TypeError as error:
            raise InputError(
                f"A function of the problem failed: {error!s:.120}. Write it with "
                "arithmetic, and with log, exp and sqrt from pyomo.environ, one entry at a time."
            ) from error

    return called


def _array(entries: Any) -> np.ndarray:
    """Pyomo's expressions can look like sequences to numpy, so each goes in as one object."""
    listed = list(entries) if isinstance(entries, Iterable) else [entries]
    return np.fromiter(listed, dtype=object, count=len(listed))


def _measured(z: ArrayLike, sd: ArrayLike, size: int, where: str) -> tuple[np.ndarray, ...]:
    """Which entries were observed, their values and their sd."""
    values = np.ravel(np.asarray(z, dtype=float))
    finite_vector(np.where(np.isnan(values), 0.0, values), f"z{where}", size)
    noise = finite_vector(np.full(size, sd) if np.ndim(sd) == 0 else sd, "sd", size)
    if noise.min(initial=1.0) <= 0:
        raise InputError(f"sd cannot be {sd!r}. Give numbers above 0.")
    seen = np.flatnonzero(~np.isnan(values))
    return seen, values[seen], noise[seen]


def _check(parameters: Sequence[Parameter], loss: str) -> None:
    if loss not in LOSSES:
        raise InputError(f"There is no loss {loss!r}. {suggest(str(loss), LOSSES)}")
    if not parameters:
        raise InputError("There is nothing to impute. Give at least one Parameter.")
    taken = set(CURVE_COLUMNS)
    for parameter in parameters:
        if parameter.name in taken:
            raise InputError(f"The name {parameter.name!r} is taken. Rename that parameter.")
        if not parameter.bounds[0] <= parameter.start <= parameter.bounds[1]:
            raise InputError(f"{parameter.name!r} starts outside its bounds. Change either.")
        taken.add(parameter.name)
