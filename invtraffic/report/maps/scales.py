"""How values become colours."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.ticker import MaxNLocator

from invtraffic.core.arrays import Floats, Indices
from invtraffic.report.text import number

NO_VALUE = "#d3d9df"
BLUES = ("#a9c8e4", "#72a6d3", "#3f82bd", "#1f5c9b", "#0f3560")
PURPLES = ("#c7b5de", "#a688cb", "#835bb3", "#603593", "#3a1663")


@dataclass(frozen=True)
class Scale:
    """Classes of value, each from its edge up to the next. Class 0 is that of links with none."""

    edges: tuple[float, ...]
    colours: tuple[str, ...]
    labels: tuple[str, ...]

    def classes(self, values: Floats) -> Indices:
        return np.where(np.isnan(values), 0, np.searchsorted(self.edges, values, side="right") + 1)


def _scale(edges: tuple[float, ...], colours: tuple[str, ...], blank: str) -> Scale:
    inner = (f"{number(low)} to {number(high)}" for low, high in pairwise(edges))
    labels = (f"Under {number(edges[0])}", *inner, f"{number(edges[-1])} or more")
    return Scale(edges, (NO_VALUE, *colours), (blank, *labels))


CONGESTION = _scale(
    (0.5, 0.8, 1.0, 1.25), ("#8fb8d8", "#3f82bd", "#e9b04a", "#d9692b", "#9c1f2e"), "No flow"
)
DIFFERENCE = _scale(
    (-15, -5, 5, 15), ("#17508f", "#72b0e0", "#6f7b86", "#eda562", "#b8322a"), "Not observed"
)
CHOSEN = Scale((), (NO_VALUE, "#d9692b"), ("Other links", "New sensor"))


def sequential(values: Floats, colours: tuple[str, ...], blank: str) -> Scale:
    """Round, even classes that a few extreme values cannot stretch."""
    finite = values[np.isfinite(values)]
    low, high = min(finite.min(), 0.0), max(np.quantile(finite, 0.98, method="higher"), 0.0)
    ticks = MaxNLocator(len(colours), steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    edges = tuple(map(float, ticks[1:-1][: len(colours) - 1])) or (float(high),)
    shades = np.linspace(0, len(colours) - 1, len(edges) + 1).round().astype(int)
    return _scale(edges, tuple(colours[shade] for shade in shades), blank)
