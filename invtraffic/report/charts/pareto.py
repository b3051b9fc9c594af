"""Charts of a Pareto sweep: the trade-off, and the latency at each weight."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from invtraffic.report import style
from invtraffic.report.charts.estimation import RATIO, TIME_RATIO
from invtraffic.report.contents import Contents
from invtraffic.report.style import BLUE, MUTED, ORANGE, RED, Chart
from invtraffic.report.text import label

_MOST_GROUPS = 4
_MOST_WEIGHTS = 12


def charts(contents: Contents) -> Iterator[tuple[str, Chart]]:
    if not contents.has("pareto", "w_obs", "r_eq", "r_obs", "converged"):
        return
    points, best = contents.table("pareto").sort_values("w_obs"), contents.get("recommended_w_obs")
    yield "pareto", _trade_off(points, best)
    if contents.has("curves", "w_obs", "group", "flow_capacity_ratio", "time_ratio"):
        groups = list(contents.table("curves").groupby("group", sort=False))
        for place, (group, rows) in enumerate(groups[:_MOST_GROUPS], 1):
            figure = _latencies(rows, points, best, f": {label(group, 20)}" * (len(groups) > 1))
            if len(groups) > 1:
                figure.caption += f" Group {place} of {len(groups):,}."
            yield "latencies" + f"-{place}" * (len(groups) > 1), figure


def _trade_off(points: pd.DataFrame, best: float | None) -> Chart:
    figure, axes = style.chart(
        "Pareto curve",
        "Distance from equilibrium, r_eq",
        "Distance from the data, r_obs",
        "Each point is labelled with its weight on the data, w_obs.",
    )
    solved, failed = points[points["converged"]], points[~points["converged"]]
    axes.plot(solved["r_eq"], solved["r_obs"], "o-", color=BLUE, markersize=5)
    if len(chosen := points[points["w_obs"] == best]):
        name = f"Recommended: {best:g}"
        axes.plot(*chosen[["r_eq", "r_obs"]].iloc[0], "o", c=ORANGE, mfc="none", ms=13, label=name)
    if len(failed):
        axes.plot(failed["r_eq"], failed["r_obs"], "x", color=RED, mew=2, label="Not converged")
    axes.margins(0.1)
    _name_weights(axes, points)
    style.legend(axes)
    return figure


def _name_weights(axes: Axes, points: pd.DataFrame) -> None:
    """Points that nearly coincide share one label."""
    points = points.dropna(subset=["r_eq", "r_obs"])
    sizes = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    clusters: list[tuple[np.ndarray, list[float]]] = []
    for weight, place in zip(points["w_obs"], points[["r_eq", "r_obs"]].to_numpy(), strict=True):
        if not clusters or (abs(place - clusters[-1][0]) / sizes > (0.14, 0.06)).any():
            clusters.append((place, []))
        clusters[-1][1].append(weight)
    for (x, y), weights in clusters:
        text = " to ".join(dict.fromkeys(f"{weight:g}" for weight in (weights[0], weights[-1])))
        axes.annotate(text, (x, y), (7, 7), textcoords="offset points", color=MUTED, fontsize=9)


def _latencies(curves: pd.DataFrame, points: pd.DataFrame, best: float | None, of: str) -> Chart:
    caption = "Darker lines give the data more weight."
    figure, axes = style.chart(f"Latency at each weight{of}", RATIO, TIME_RATIO, caption)
    weights = np.unique(curves["w_obs"])
    weights = np.union1d(
        weights[style.spaced(len(weights), _MOST_WEIGHTS)], weights[weights == best]
    )
    failed = set(points.loc[~points["converged"], "w_obs"])
    for weight, shade in zip(weights, np.linspace(0.3, 1, len(weights)), strict=True):
        rows = curves[curves["w_obs"] == weight]
        look = {"color": colormaps["Blues"](shade), "linewidth": 1.3}
        if weight == best:
            look = {"color": ORANGE, "linewidth": 2.2, "zorder": 3}
            figure.caption += " Orange is the recommended weight."
        name = f"{weight:g}" + " (failed)" * (weight in failed)
        dashes = ":" if weight in failed else "-"
        style.line(axes, rows["flow_capacity_ratio"], rows["time_ratio"], name, ls=dashes, **look)
    style.legend(axes, 4)
    return figure
