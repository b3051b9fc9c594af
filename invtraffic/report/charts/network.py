"""Charts of a network's state: congestion, tolls and sensors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from invtraffic.report import style
from invtraffic.report.charts.estimation import RATIO
from invtraffic.report.contents import Contents
from invtraffic.report.style import BLUE, FAINT, Chart
from invtraffic.report.text import number


def charts(contents: Contents) -> Iterator[tuple[str, Chart]]:
    if contents.has("links", "marginal_toll"):
        yield "savings", _savings(contents)
        if contents.get("method") != "marginal":
            yield "tolls", _tolls(contents.table("links"))
    if contents.has("sensors", "curve_error", "flow_error"):
        yield "errors", _sensor_errors(contents)
    if contents.verb in ("solve", "tolls") and contents.has("links", "flow_capacity_ratio"):
        yield "congestion", _congestion(contents.table("links"))


def _sensor_errors(contents: Contents) -> Chart:
    caption = "The relative standard errors to expect, as sensors are added in the order chosen."
    figure, axes = style.chart("What each sensor adds", "Sensors", "Expected error, %", caption)
    sensors = contents.table("sensors")
    for column, name in (("curve_error", "Curves"), ("flow_error", "Flows")):
        errors = 100 * np.array([contents.get(f"{column}_before"), *sensors[column]], dtype=float)
        style.line(axes, np.arange(len(errors)), errors, name, marker="o", markersize=4)
    style.logarithmic(axes, "y")
    style.legend(axes)
    return figure


def _savings(contents: Contents) -> Chart:
    caption = "Tolls are transfers, so no cost includes them."
    figure, axes = style.chart("Cost above the system optimum", "Total cost", "", caption)
    keys = {"Without tolls": "equilibrium_cost", "With these tolls": "total_cost"}
    costs = np.array([contents.get(key) for key in (*keys.values(), "optimum_cost")], dtype=float)
    excess = np.where(np.isclose(costs[:2], costs[2], 1e-8, 0), 0.0, costs[:2] - costs[2])
    bars = axes.barh([1, 0], np.nan_to_num(excess), 0.5, color=[FAINT, BLUE])
    shares = excess / (costs[2] or 1.0)
    texts = [f"{number(cost)} ({share:.2%})" for cost, share in zip(excess, shares, strict=True)]
    axes.bar_label(bars, texts, padding=6)
    axes.set_yticks([1, 0], list(keys))
    axes.set(xlim=(0, 1.5 * np.nan_to_num(excess).max() or 1), ylim=(-0.7, 1.7))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(False, axis="y")
    return figure


def _tolls(links: pd.DataFrame) -> Chart:
    caption = "A dot for each link. Those under the diagonal charge less than the marginal cost."
    figure, axes = style.chart("Tolls against marginal cost", "Marginal-cost toll", "Toll", caption)
    style.dots(axes, links["marginal_toll"], links["toll"], BLUE)
    style.diagonal(axes)
    return figure


def _congestion(links: pd.DataFrame) -> Chart:
    caption = "The share of all flow that is on links at or above each ratio."
    figure, axes = style.chart("How full the links are", RATIO, "Share of flow, %", caption)
    periods = links.groupby("period", sort=False) if "period" in links else [("", links)]
    curves = {}
    for period, rows in periods:
        used = rows[rows["flow"] > 0].sort_values("flow_capacity_ratio", kind="stable")
        above = 100 * used["flow"][::-1].cumsum()[::-1] / used["flow"].sum()
        ratios = np.append(0, used["flow_capacity_ratio"].repeat(2))
        curves[period] = ratios, np.append(above.repeat(2), 0)
    if len(curves) > len(style.COLOURS):
        style.crowd(axes, list(curves.values()), "Each period")
    else:
        for period, curve in curves.items():
            style.line(axes, *curve, period)
    style.legend(axes, 6)
    return figure
