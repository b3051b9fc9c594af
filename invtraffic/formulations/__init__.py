"""Unsolved Pyomo models, and the one place that solves them.

```
from invtraffic.formulations import solve_model, wardrop_model
```
"""

from importlib import import_module
from typing import Any

# Names load on first use, since importing Pyomo takes about a second.
_MODULES = {
    "solve_model": "solver",
    "Solver": "solver",
    "Solution": "solution",
    "HighsSolver": "highs",
    "link_times": "latency",
    "link_integrals": "latency",
    "inverse_vi_model": "imputation",
    "bilevel_model": "imputation",
    "weighted_sum_model": "imputation",
    "hedge_control_model": "hedge_control",
    "wardrop_model": "wardrop",
    "system_optimum_model": "wardrop",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
