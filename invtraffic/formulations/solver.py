"""Solve a Pyomo model with Ipopt, whichever copy of it the user chose."""

import shutil
from functools import partial
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from invtraffic.core.errors import InputError
from invtraffic.core.interrupt import guarding_ctrl_c
from invtraffic.formulations.easing import eased
from invtraffic.formulations.executable import IpoptProgram, is_ipopt
from invtraffic.formulations.libraries import BundledIpopt, Cyipopt
from invtraffic.formulations.model import check_model, store_duals
from invtraffic.formulations.solution import Solution

_OPTIONS = {
    # Iterates stay within their bounds: a fractional power of -1e-8 is not a number.
    "bound_relax_factor": 0.0,
    # Ipopt's "acceptable" stop counts as success, so it must not be loose unless asked.
    "acceptable_tol": 1e-8,
    "acceptable_constr_viol_tol": 1e-6,
    "acceptable_compl_inf_tol": 1e-6,
}


class Solver:
    """A model that is compiled once and solved many times.

    Mutable parameters, bounds and the values of fixed variables may change between solves at no
    cost. Any other change compiles the model again.

    Args:
        model: A Pyomo model with one objective and continuous variables.
        ipopt: `bundled`, `cyipopt`, `idaes`, or the path of an `ipopt` executable.
        **ipopt_options: Ipopt's own options. They override the model's `ipopt_options`, a
            dictionary in which a builder may leave what suits its model.
    """

    def __init__(
        self, model: Any, ipopt: str | PathLike[str] = "bundled", **ipopt_options: Any
    ) -> None:
        self.model = model
        self._options = {**_OPTIONS, **getattr(model, "ipopt_options", {}), **ipopt_options}
        self._route = _route(model, fspath(ipopt))

    def solve(self, warm: bool = False, **ipopt_options: Any) -> Solution:
        """Solve from the variables' values; if `warm`, also from the last solve's multipliers.

        The solution goes into the variables, and into `model.dual` if that suffix is declared.

        Raises:
            SolveError: If Ipopt did not converge. The variables then keep their values.
        """
        return self.attempt(warm, **ipopt_options).checked()

    @guarding_ctrl_c()
    def attempt(self, warm: bool = False, **ipopt_options: Any) -> Solution:
        """As `solve`, for a caller who will look at `converged`."""
        check_model(self.model)
        solve = partial(self._route.solve, warm=warm)
        return store_duals(self.model, eased(self.model, solve, self._options | ipopt_options))


def solve_model(
    model: Any, ipopt: str | PathLike[str] = "bundled", **ipopt_options: Any
) -> Solution:
    """Solve a Pyomo model once. See `Solver` for the arguments and the errors."""
    return Solver(model, ipopt, **ipopt_options).solve()


def check_ipopt(ipopt: str) -> None:
    """Refuse an unusable Ipopt before any long work starts."""
    _route(None, ipopt)


def _route(model: Any, ipopt: str) -> BundledIpopt | Cyipopt | IpoptProgram:
    name = ipopt.lower()
    if name == "bundled":
        return BundledIpopt(model)
    if name == "cyipopt":
        _require(
            "cyipopt",
            "Install it with `conda install -c conda-forge cyipopt`, or, where a compiler and "
            "Ipopt's headers are present, `pip install 'invtraffic[cyipopt]'`.",
        )
        return Cyipopt(model)
    if name == "idaes":
        fix = "Install it with `pip install 'invtraffic[idaes]'`, then `idaes get-extensions`."
        path = shutil.which("ipopt", path=_require("idaes", fix).bin_directory)
    else:
        fix = (
            "Choose bundled, cyipopt or idaes, or give the path of an ipopt executable; "
            "`conda install -c conda-forge ipopt` installs one."
        )
        path = shutil.which(Path(ipopt).expanduser())
    if path is None or not is_ipopt(str(Path(path).absolute())):
        raise InputError(f"--ipopt {ipopt}: found no Ipopt program that runs. {fix}")
    return IpoptProgram(model, str(Path(path).absolute()))


def _require(module: str, fix: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"--ipopt {module} cannot be used ({error}). {fix}") from None
