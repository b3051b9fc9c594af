"""Estimation, learning and control in congestion games."""

from importlib import import_module
from typing import Any

from invtraffic.options.verbs import VERBS
from invtraffic.version import __version__ as __version__

# Names load on first use, so that `--help` waits for neither numpy nor numba.
_MODULES = {
    **{verb.function: verb.module for verb in VERBS.values()},
    "read_game": "invtraffic.api.source",
    "game_from_frames": "invtraffic.api.source",
    "game_from_networkx": "invtraffic.api.source",
    "write_game": "invtraffic.api.source",
    "write_spreadsheet": "invtraffic.api.source",
    "Learner": "invtraffic.api.learn",
    "control_model": "invtraffic.api.control",
    "road_problem": "invtraffic.api.pareto",
    "vi_problem": "invtraffic.estimation.imputation.general_problem",
    "convex_problem": "invtraffic.estimation.imputation.general_problem",
    "impute": "invtraffic.estimation.imputation.imputing",
    "vi_gap": "invtraffic.estimation.imputation.gaps",
    "primal_dual_residual": "invtraffic.estimation.imputation.gaps",
    "write_report": "invtraffic.api.report",
    "build_report": "invtraffic.api.report",
    "save_result": "invtraffic.io.result_folder",
    "read_result": "invtraffic.io.result_folder",
    "Game": "invtraffic.core.game",
    "Family": "invtraffic.core.family",
    "Parameter": "invtraffic.core.family",
    "InputError": "invtraffic.core.errors",
    "SolveError": "invtraffic.core.errors",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'invtraffic' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
