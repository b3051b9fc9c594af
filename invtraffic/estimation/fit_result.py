"""What `fit` returns."""

from dataclasses import dataclass

import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.game import Game
from invtraffic.core.result import NETWORK, Result, unsaved


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FitResult(Result):
    """Fitted latencies, and how far to trust them. `game` holds them, ready for any other verb.

    Attributes:
        parameters: Each group's `estimate`, `std_error` and 95% interval.
        groups: The range of flow/capacity that the data covers in each group, and its curve's
            standard error at a nominal 1% noise.
        curves: Time over free-flow time against flow/capacity: fitted, with a band, and `before`.
        links: The equilibrium solved again under the fitted latencies, with a band for each flow.
        residuals: Each observation beside its modelled value, before the fit and after.
        suspects: The observations that look wrong.
        bands: inverse-vi: the range of the curves that explain the flows.
        validation: The held-out scores by which a weight or a penalty was chosen.
        statistics: GEH, %RMSE and more, by group of observations: before, after and held out.
        screenlines: The totals across each screenline.
        comparison: Each family's held-out errors, the best first.
        demand_changes: Each OD pair's `prior` and adjusted `volume`.
        demand_factors: How far each kind of factor on the demand could move, and did.
        demand_ratio: The adjusted total over the prior one.
        demand_moved: The sum of the cells' absolute changes, over the prior total.
        count_rmse_held_out: As `count_rmse`, under the first kind of cross-validation.
        method: The estimator that was used.
        method_reason: Why `auto` took it.
        identified: Whether the data pins down the curves.
        intervals: How the intervals were found.
        ratio_low: The lowest flow/capacity that the data covers.
        ratio_high: The highest.
        relative_gap: The largest of the equilibria in `links`.
        count_rmse: The root mean square error of the counts.
        time_error: The mean absolute error of the travel times, relative to those observed.
        r_obs: The sum of the losses.
        r_eq: The total cost less the shortest-route cost, at the flows that the estimator imputed.
        estimate_seconds: The time that the point estimate took.
        theta: The estimates, in the order of `parameters`.
    """

    parameters: pd.DataFrame
    groups: pd.DataFrame
    curves: pd.DataFrame
    links: pd.DataFrame | None
    residuals: pd.DataFrame
    suspects: pd.DataFrame
    bands: pd.DataFrame | None = None
    validation: pd.DataFrame | None = None
    statistics: pd.DataFrame | None = None
    screenlines: pd.DataFrame | None = None
    comparison: pd.DataFrame | None = None
    demand_changes: pd.DataFrame | None = None
    demand_factors: pd.DataFrame | None = None
    demand_strength: float | None = None
    demand_ratio: float | None = None
    demand_moved: float | None = None
    count_rmse_held_out: float | None = None
    time_error_held_out: float | None = None
    method: str
    method_reason: str | None = None
    family: str
    identified: bool
    intervals: str
    ratio_low: float
    ratio_high: float
    relative_gap: float | None
    count_rmse: float | None = None
    count_rmse_before: float | None = None
    time_error: float | None = None
    time_error_before: float | None = None
    r_obs: float
    r_eq: float | None = None
    w_obs: float | None = None
    ridge: float | None = None
    estimate_seconds: float = 0.0
    theta: Floats = unsaved()

    def headline(self) -> dict[str, str]:
        curves = f"{len(self.groups):,} {self.family} curves"
        curves = f"One {self.family} curve" if len(self.groups) == 1 else curves
        fitted = f"{curves} on {self.groups['links'].sum():,} links"
        lines = {
            "Fitted": fitted if len(self.theta) else "The demand alone, with the curves held",
            "Method": self.method + (f", since {self.method_reason}" if self.method_reason else ""),
            "Data": f"{self._observations()}, at flow/capacity {self.ratio_low:.2f} to "
            f"{self.ratio_high:.2f}",
        }
        if self.count_rmse is not None:
            lines["Count RMSE"] = (
                f"{self.count_rmse:,.4g}, from {self.count_rmse_before:,.4g} before"
            )
        if self.time_error is not None:
            lines["Time error"] = f"{self.time_error:.2%}, from {self.time_error_before:.2%} before"
        if self.w_obs is not None:
            lines["Weight"] = f"w_obs {self.w_obs:g}"
        lines |= self._validation()
        if len(self.theta):
            lines["Identified"] = self._identification()
        if len(self.suspects):
            lines["Suspect"] = f"{len(self.suspects):,} of the observations, listed in suspects"
        lines["Intervals"] = f"95%, {self.intervals}"
        return lines

    def preview(self) -> pd.DataFrame:
        return self.parameters

    def sources(self) -> dict[str, Game]:
        return {} if self.game is None else {NETWORK: self.game}

    def _validation(self) -> dict[str, str]:
        lines = {}
        if self.count_rmse_held_out is not None:
            lines["Held-out RMSE"] = f"{self.count_rmse_held_out:,.4g}"
        if self.time_error_held_out is not None:
            lines["Held-out time error"] = f"{self.time_error_held_out:.2%}"
        if self.statistics is not None and self.count_rmse is not None:
            before, after = self.statistics["geh_under_5"][:2]
            lines["GEH under 5"] = f"{after:.0%} of the counts, from {before:.0%} before"
        if self.comparison is not None:
            lines["Families"] = f"{', '.join(self.comparison['family'])}, best held out first"
        if self.demand_ratio is not None:
            lines["Demand"] = (
                f"total {self.demand_ratio - 1:+.1%}, cells moved by {self.demand_moved:.1%}, at "
                f"strength {self.demand_strength:g}"
            )
        return lines

    def _observations(self) -> str:
        sizes = self.residuals["quantity"].value_counts()
        words = {"volume": "count", "travel_time": "travel time"}
        return " and ".join(
            f"{sizes[name]:,} {word}{'s' * int(sizes[name] != 1)}"
            for name, word in words.items()
            if name in sizes
        )

    def _identification(self) -> str:
        known = self.groups["identified"]
        if known.all():
            error = self.groups["curve_error"].max()
            subject = "the curve's" if len(known) == 1 else "the largest"
            return f"yes: {subject} standard error would be {100 * error:.2g}% at 1% noise"
        return "no" if len(known) == 1 else f"{known.sum():,} of {len(known):,} groups"
