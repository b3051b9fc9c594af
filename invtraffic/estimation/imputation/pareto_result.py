"""What `pareto` and `impute` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.game import Game
from invtraffic.core.result import NETWORK, Result
from invtraffic.estimation.imputation.sweep import Curve, Goal, recommended

CURVE_COLUMNS = ("w_obs", "r_eq", "r_obs", "converged", "relative_gap")
_MOST_NAMED = 6


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurveResult(Result):
    """The trade-off between being an equilibrium and agreeing with the observations.

    Attributes:
        pareto: For each `w_obs`: the raw `r_eq` and `r_obs`, `converged`, `relative_gap`, and the
            parameters.
        validation: The mean loss of the held-out observations, at each weight that was tried.
        eq_scale: The divisor of r_eq in the weighted sum.
        obs_scale: The divisor of r_obs.
        recommended_w_obs: The smallest weight that predicts held-out observations within one
            standard error of the best.
    """

    pareto: pd.DataFrame
    validation: pd.DataFrame | None
    eq_scale: float
    obs_scale: float
    recommended_w_obs: float | None

    def headline(self) -> dict[str, str]:
        table = self.pareto
        first, last = table.iloc[0], table.iloc[-1]
        lines = {
            "Weights": f"{table['converged'].sum()} of {len(table)} converged, with both ends",
            "r_obs": f"from {first['r_obs']:.4g} at equilibrium to {last['r_obs']:.4g}",
            "r_eq": f"up to {last['r_eq']:.4g}, a relative gap of {last['relative_gap']:.2g}",
        }
        if self.recommended_w_obs is not None:
            basis = "" if self.validation is None else ", chosen on held-out observations"
            lines["Recommended"] = f"w_obs {self.recommended_w_obs:g}{basis}"
            chosen = table[table["w_obs"] == self.recommended_w_obs].iloc[0]
            theta = chosen.drop(list(CURVE_COLUMNS))
            if len(theta) <= _MOST_NAMED:
                lines["Its parameters"] = ", ".join(f"{k} {v:.4g}" for k, v in theta.items())
        return lines

    def preview(self) -> pd.DataFrame:
        return self.pareto


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParetoResult(CurveResult):
    """A road network's curve. `game` holds the latencies of the recommended weight, or else of 0.

    Attributes:
        links: The imputed `flow` and `cost` at each weight. They are feasible, and no equilibrium.
        curves: Time over free-flow time against flow/capacity, for each weight and group.
        identified: Whether the data pins down the curves at the equilibrium end.
    """

    links: pd.DataFrame
    curves: pd.DataFrame
    identified: bool

    def sources(self) -> dict[str, Game]:
        return {} if self.game is None else {NETWORK: self.game}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImputationResult(CurveResult):
    """A general problem's curve.

    Attributes:
        decisions: For each `w_obs`, `case` and `variable`: its imputed `value`, and the `map`.
    """

    decisions: pd.DataFrame


def curve_fields(
    curve: Curve, goal: Goal, names: Sequence[str], held_out: dict[float, Floats]
) -> dict[str, Any]:
    """The fields that every `CurveResult` has."""
    rows = [
        {
            "w_obs": weight,
            "r_eq": point.r_eq,
            "r_obs": point.r_obs,
            "converged": not point.failure,
            "relative_gap": point.r_eq / point.size if point.size else 0.0,
            **dict(zip(names, point.theta.tolist(), strict=True)),
        }
        for weight, point in curve.items()
    ]
    problems = [f"At w_obs {w:g}, {point.failure}." for w, point in curve.items() if point.failure]
    return {
        "converged": not problems,
        "problems": tuple(problems),
        "pareto": pd.DataFrame(rows),
        "validation": validation_table(held_out),
        "eq_scale": goal.eq_scale,
        "obs_scale": goal.obs_scale,
        "recommended_w_obs": recommended(held_out),
    }


def validation_table(held_out: dict[float, Floats]) -> pd.DataFrame | None:
    rows = [
        {"w_obs": w, "held_out_loss": own.mean(), "std_error": own.std() / np.sqrt(len(own))}
        for w, own in held_out.items()
    ]
    return pd.DataFrame(rows) if rows else None
