"""Hand a map to its painters: matplotlib for files, and the page's canvas for zooming."""

import math
import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from invtraffic.core.arrays import Floats, Indices
from invtraffic.report.maps.link_map import Layer, LinkMap
from invtraffic.report.maps.values import LABELS
from invtraffic.report.style import MUTED, Chart, styled
from invtraffic.report.text import label

_GRID = 1_000_000
_INCHES = 6.4
_POINTS_A_PIXEL = 0.6
_TAG_PLACE = 0.35
_LANE_WIDTHS = 3.0
"""On a toy network, parallel links lie this many of the widest lines apart."""


def map_figures(links: LinkMap) -> dict[str, Chart]:
    """A figure for each layer and period."""
    figures = {}
    with styled():
        for layer in links.layers:
            for period, ending in zip(links.values, _endings(list(links.values)), strict=True):
                figures[f"map-{layer.name}{ending}"] = _figure(links, layer, period)
    return figures


def _endings(periods: list[str]) -> list[str]:
    """Periods as parts of file names; by number, if their own names would not do."""
    plain = all(re.fullmatch(r"[\w-]{1,40}", period, re.ASCII) for period in periods)
    if plain and len({period.lower() for period in periods}) == len(periods) > 1:
        return [f"-{period}" for period in periods]
    return [f"-{place + 1}" * (len(periods) > 1) for place in range(len(periods))]


def _figure(links: LinkMap, layer: Layer, period: str) -> Chart:
    width, height = links.extent
    title = layer.title + f", period {label(period)}" * bool(period)
    figure = Chart(title, links.caption, (_INCHES, 1.2 + _INCHES * max(height, 0.2)))
    axes = figure.add_subplot(aspect="equal")
    axes.set(xlim=(-0.03, width + 0.03), ylim=(-0.03 - 0.1 * (height < 0.1), height + 0.03))
    _paint(axes, links, layer, period)
    keys = [Line2D([], [], color=colour, linewidth=4) for colour in layer.scale.colours]
    legend = figure.legend(
        keys, layer.scale.labels, title=layer.unit, loc="outside lower center", ncols=3
    )
    legend.get_title().set_color(MUTED)
    return figure


def _paint(axes: Axes, links: LinkMap, layer: Layer, period: str) -> None:
    colours, widths = layer.colours[period], links.widths[layer.widths[period]]
    ends = links.ends.reshape(-1, 2, 2)
    along = ends[:, 1] - ends[:, 0]
    right = along[:, ::-1] * (1, -1) / np.maximum(np.hypot(*along.T), 1e-12)[:, None]
    step = (right * _POINTS_A_PIXEL / (72 * _INCHES))[:, None]
    beside = ends + step * (widths / 2 + 0.3)[:, None, None]
    shifted = beside + step * (links.lanes * _lane_gap(links))[:, None, None]
    paths = np.hstack([beside[:, :1], shifted, beside[:, 1:]]) if links.is_toy else shifted
    order = np.lexsort((colours, widths))
    strokes = LineCollection(
        list(paths[order]),
        colors=np.array(layer.scale.colours)[colours[order]],
        linewidths=_POINTS_A_PIXEL * widths[order],
        capstyle="round",
    )
    axes.add_collection(strokes, autolim=False)
    if links.is_toy:
        tag = {"boxstyle": "round", "facecolor": "white", "edgecolor": MUTED, "linewidth": 0.6}
        for name, (start, end) in zip(links.ids, shifted, strict=True):
            x, y = start + _TAG_PLACE * (end - start)
            axes.text(x, y, label(name, 12), ha="center", va="center", fontsize=8, bbox=tag)
    axes.set_axis_off()


def _lane_gap(links: LinkMap) -> float:
    return (_LANE_WIDTHS if links.is_toy else 1.0) * float(links.widths[-1])


def map_data(links: LinkMap) -> dict[str, Any]:
    """What `map.js` paints. A string of classes has one digit for each link."""
    return {
        "ids": links.ids.tolist(),
        "ends": (links.ends * _GRID).round().astype(int).ravel().tolist(),
        "extent": (links.extent * _GRID).tolist(),
        "lanes": links.lanes.tolist(),
        "laneGap": _lane_gap(links),
        "widths": links.widths.tolist(),
        "tags": [label(name, 12) for name in links.ids] if links.is_toy else [],
        "tagPlace": _TAG_PLACE,
        "values": [
            [[LABELS.get(key, key), _rounded(cells.to_numpy())] for key, cells in table.items()]
            for table in links.values.values()
        ],
        "layers": [
            {
                "unit": layer.unit,
                "palette": layer.scale.colours,
                "labels": layer.scale.labels,
                "colours": list(map(_digits, layer.colours.values())),
                "widths": list(map(_digits, layer.widths.values())),
            }
            for layer in links.layers
        ],
    }


def _rounded(values: Floats) -> list[float | None]:
    def short(value: float) -> float:
        return round(value) if abs(value) >= 1000 or value.is_integer() else float(f"{value:.4g}")

    return [short(value) if math.isfinite(value) else None for value in values.tolist()]


def _digits(classes: Indices) -> str:
    return (classes + ord("0")).astype(np.uint8).tobytes().decode()
