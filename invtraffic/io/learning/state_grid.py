"""A grid of latency parameters, as a table of states."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from invtraffic.core.errors import InputError, suggest
from invtraffic.core.network import Network, column_name
from invtraffic.io.columns import Table

_SETTING = re.compile(r"[,;\s]*([A-Za-z_]\w*)\s*=")
_DIGITS = 12  # so that the third of 0.1:0.5:5 is 0.3


def grid_table(grid: Any, network: Network, limit: int) -> Table:
    """A row for each combination, named as in `alpha=0.15,beta=4`."""
    axes = _axes(grid, limit)
    if (size := math.prod(map(len, axes.values()))) > limit:
        raise InputError(f"--grid makes {size:,} states. On this network the limit is {limit:,}.")
    known = [column_name(p.name) for term in network.latency.terms for p in term.family.parameters]
    for name in axes:
        if name not in known:
            hint = suggest(name, dict.fromkeys(known))
            raise InputError(f"--grid names {name!r}, which is no parameter of the links. {hint}")
    points = list(product(*axes.values()))
    names = np.array([_name(dict(zip(axes, point, strict=True))) for point in points], dtype=object)
    columns = {f"vdf_{name}": values for name, values in zip(axes, np.array(points).T, strict=True)}
    return Table("--grid", {"state": names, **columns}, names)


def state_named(text: str, names: Sequence[str]) -> int:
    """The position of a state. A grid's may be spelt in any order, as `beta=4.0 alpha=.15`."""
    try:
        point = {name: value for name, (value,) in _axes(text, 1).items()}
        spellings = [text.strip(), _name(point)]
    except ValueError:
        spellings = [text.strip()]
    for spelling in spellings:
        if spelling in names:
            return list(names).index(spelling)
    raise InputError(f"--truth {text!r} is an unknown state. {suggest(spellings[-1], names)}")


def _name(point: Mapping[str, float]) -> str:
    return ",".join(f"{name}={value:.{_DIGITS}g}" for name, value in sorted(point.items()))


def _axes(grid: Any, limit: int) -> dict[str, list[float]]:
    try:
        settings = list(grid.items()) if isinstance(grid, Mapping) else _settings(grid)
        axes = {
            column_name(name).removeprefix("vdf_"): _values(values, limit)
            for name, values in settings
        }
        if axes and len(axes) == len(settings) and all(axes.values()):
            return axes
    except InputError:
        raise
    except TypeError, ValueError, AttributeError:
        pass
    raise InputError(
        f"--grid cannot be {grid!r}. Name each parameter once, with a list of numbers or with "
        "from:to:count, as in alpha=0.1:0.5:9,beta=2,4."
    )


def _settings(text: str) -> list[tuple[str, str]]:
    before, *parts = _SETTING.split(text)
    if before:
        raise ValueError(before)
    return list(zip(parts[::2], parts[1::2], strict=True))


def _values(given: Any, limit: int) -> list[float]:
    values: list[float] = []
    for item in given.split(",") if isinstance(given, str) else np.ravel(given).tolist():
        if ":" in str(item):
            first, last, count = item.split(":")
            if int(count) > limit:
                raise InputError(f"--grid has {count} values in one range. The limit is {limit:,}.")
            values += np.linspace(float(first), float(last), int(count)).tolist()
        else:
            values.append(float(item))
    if not np.isfinite(values).all():
        raise ValueError(given)
    return sorted({float(f"{value:.{_DIGITS}g}") for value in values})
