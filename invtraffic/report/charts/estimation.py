"""Charts of a fit: its curves, and the model against what was observed."""

from collections.abc import Iterator, Sized

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from invtraffic.report import style
from invtraffic.report.contents import Contents
from invtraffic.report.style import BLUE, COLOURS, FAINT, MUTED, RED, Chart
from invtraffic.report.text import counted

RATIO, TIME_RATIO = "Flow / capacity", "Travel time / free-flow time"
_MOST_CURVES = 200
_STEEP = 100
_MOST_DOTS = 20_000
_QUANTITIES = {
    "volume": ("counts", "Modelled against counted flows", "Counted flow", "Modelled flow"),
    "travel_time": ("times", "Modelled against observed times", "Observed time", "Modelled time"),
}


def charts(contents: Contents) -> Iterator[tuple[str, Chart]]:
    if contents.has("curves", "lower", "upper", "observed") and contents.has("parameters"):
        yield "curves", _curves(contents)
    if contents.has("bands", "flow_capacity_ratio", "time_ratio"):
        yield "allowed-curves", _allowed_curves(contents.table("bands"))
    if contents.has("residuals", "quantity", "observed", "modelled"):
        suspects = contents.table("suspects") if contents.has("suspects") else None
        for quantity, rows in contents.table("residuals").groupby("quantity", sort=False):
            yield _QUANTITIES[quantity][0], _against_observed(quantity, rows, suspects)
    if contents.has("demand_changes", "prior", "volume"):
        yield "demand", _demand(contents.table("demand_changes"))


def _curves(contents: Contents) -> Chart:
    curves = contents.table("curves")
    groups = dict(list(curves.groupby("group", sort=False)))
    figure, axes = style.chart("Fitted latency", RATIO, TIME_RATIO)
    if len(groups) > len(COLOURS):
        seen = [rows[rows["observed"]] for rows in groups.values()]
        seen = [seen[each] for each in style.spaced(len(seen), _MOST_CURVES)]
        style.crowd(axes, [(rows["flow_capacity_ratio"], rows["time_ratio"]) for rows in seen])
        figure.caption = (
            f"{_sample(seen, groups, 'curve')}, each over the range of its data. "
            "Their bands are in curves.csv."
        )
        return figure
    known = contents.table("groups").set_index("group")["identified"]
    for (group, rows), colour in zip(groups.items(), COLOURS, strict=False):
        name = "Fitted" if len(groups) == 1 else style.label(group, 20)
        _curve(axes, rows, colour, name if known[group] else f"{name} (not identified)")
    for (_, rows), first in zip(groups.items(), [True, *[False] * len(groups)], strict=False):
        look = {"color": MUTED, "linestyle": "--", "linewidth": 1.1}
        style.line(axes, rows["flow_capacity_ratio"], rows["before"], "Before" * first, **look)
    _limit_height(axes, curves[["time_ratio", "before"]], curves["upper"])
    figure.caption = "Shaded: the 95% band, over the range of the data."
    spread = (curves["upper"] - curves["lower"])[curves["observed"]].max()
    if axes.get_yscale() == "linear" and spread < np.ptp(axes.get_ylim()) / 50:
        figure.caption = "The 95% band, over the range of the data, is about as thin as the line."
    if not curves["observed"].all():
        figure.caption += " Dotted: where the network has flows but the data has none."
    style.legend(axes)
    return figure


def _curve(axes: Axes, rows: pd.DataFrame, colour: str, name: str) -> None:
    ratio, seen = rows["flow_capacity_ratio"], rows["observed"]
    style.line(axes, ratio, rows["time_ratio"], color=colour, linestyle=":", linewidth=1.2)
    style.line(axes, ratio, rows["time_ratio"].where(seen), name, color=colour)
    _band(axes, ratio[seen], rows[seen], rows["time_ratio"].max(), colour)


def _band(axes: Axes, ratio: pd.Series, rows: pd.DataFrame, top: float, colour: str) -> None:
    """An unbounded band runs off the chart, where matplotlib would leave it out.

    So does one that reaches zero, on a logarithmic axis.
    """
    low, high = (rows[side].clip(1e-9, 100 * top) for side in ("lower", "upper"))
    style.band(axes, ratio, low, high, colour, "")


def _limit_height(axes: Axes, curves: pd.DataFrame, upper: pd.Series) -> None:
    values = curves.to_numpy()[np.isfinite(curves.to_numpy())]
    if values.size:
        fitted = curves.iloc[:, 0].max()
        top = np.nanmin([2 * fitted, np.nanmax([values.max(), upper.max()])])
        margin = 0.05 * (top - values.min()) or 0.05
        if fitted > _STEEP * values.min() > 0 and style.logarithmic(axes, "y"):
            axes.set_ylim(values.min() / 1.5, top * 1.5)
        else:
            axes.set_ylim(values.min() - margin, top + margin)


def _allowed_curves(bands: pd.DataFrame) -> Chart:
    caption = "Every curve in the shaded range explains the flows about as well as the fitted one."
    figure, axes = style.chart("Curves that the flows allow", RATIO, TIME_RATIO, caption)
    groups = bands.groupby("group", sort=False)
    for (group, rows), colour in zip(groups, COLOURS, strict=False):
        style.line(
            axes,
            rows["flow_capacity_ratio"],
            rows["time_ratio"],
            group * (len(groups) > 1),
            color=colour,
        )
        _band(axes, rows["flow_capacity_ratio"], rows, bands["time_ratio"].max(), colour)
    if len(groups) > len(COLOURS):
        figure.caption += f" The first {len(COLOURS)} of {len(groups):,} groups."
    _limit_height(axes, bands[["time_ratio"]], bands["upper"])
    style.legend(axes)
    return figure


def _demand(changes: pd.DataFrame) -> Chart:
    shown = changes.iloc[style.spaced(len(changes), _MOST_DOTS)]
    caption = (
        f"{_sample(shown, changes, 'cell')} of the demand. On the diagonal, a cell did not move."
    )
    figure, axes = style.chart("Adjusted against prior demand", "Prior", "Adjusted", caption)
    style.dots(axes, shown["prior"], shown["volume"], BLUE)
    style.diagonal(axes)
    return figure


def _sample(shown: Sized, rows: Sized, noun: str) -> str:
    return f"{len(shown):,} of " * (len(shown) < len(rows)) + counted(len(rows), noun)


def _against_observed(quantity: str, rows: pd.DataFrame, suspects: pd.DataFrame | None) -> Chart:
    shown = rows.iloc[style.spaced(len(rows), _MOST_DOTS)]
    caption = f"{_sample(shown, rows, 'observation')}. On the diagonal, model and data agree."
    figure, axes = style.chart(*_QUANTITIES[quantity][1:], caption)
    if "before" in shown:
        style.dots(axes, shown["observed"], shown["before"], FAINT, "Before")
    style.dots(axes, shown["observed"], shown["modelled"], BLUE, "Fitted")
    if suspects is not None and len(odd := suspects[suspects["quantity"] == quantity]):
        odd = odd.head(_MOST_DOTS)
        style.dots(axes, odd["observed"], odd["modelled"], RED, "Suspect", alpha=1)
    style.diagonal(axes)
    ends = rows[["observed", "modelled"]].to_numpy()
    # Times are judged by their relative errors, and a few incidents would squeeze the rest.
    if not (quantity == "travel_time" and ends.min() > 0 and style.logarithmic(axes, "x", "y")):
        low, high = axes.get_ylim()
        if high > (top := 1.3 * ends.max()) > 0:
            axes.set_ylim(max(low, min(ends.min(), 0) - top / 20), top)
    style.legend(axes)
    return figure
