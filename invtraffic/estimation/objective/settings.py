"""Read `--fix` and `--bounds`: values for parameters, for all groups or for one."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from invtraffic.core.errors import InputError, suggest

Groups = int | slice


def settings(
    given: Any, flag: str, groups: Sequence[str], columns: Sequence[str]
) -> list[tuple[Groups, int, Any]]:
    """The groups, column and raw value of each entry. Those for one group come last, and win."""
    by_name = {name.lower(): column for column, name in enumerate(columns)}
    found: dict[tuple[int, int], Any] = {}
    for key, value in _entries(given, flag):
        group, _, name = (part.strip() for part in key.rpartition(":"))
        column = by_name.get(name.lower().removeprefix("vdf_"))
        if column is None:
            raise InputError(f"{flag} names no parameter {name!r}. {suggest(name, columns[::-1])}")
        if group and group not in groups:
            raise InputError(f"{flag} names no group {group!r}. {suggest(group, groups)}")
        cell = (groups.index(group) if group else -1, column)
        if cell in found:
            raise InputError(f"{flag} gives {key.strip()!r} twice. Give it once.")
        found[cell] = value
    return [(slice(None) if g < 0 else g, column, found[g, column]) for g, column in sorted(found)]


def fixed_value(value: Any, name: str) -> float | None:
    """None stands for each link's own value."""
    if value is None or value == "":
        return None
    number = _number(value, math.nan)
    if not math.isfinite(number):
        raise InputError(f"--fix cannot hold {name} at {value!r}. Give a number, as in {name}=2.")
    return number


def search_range(value: Any, name: str) -> tuple[float, float]:
    """NaN stands for an end that is left as it is."""
    ends = re.split(r"\.\.|:", value) if isinstance(value, str) else value
    if isinstance(ends, list | tuple) and len(ends) == 2:
        low, high = (math.nan if end in (None, "") else _number(end, None) for end in ends)
        if low is not None and high is not None and not low > high:
            return low, high
    raise InputError(
        f"--bounds cannot keep {name} within {value!r}. Give the lower end, then the upper, "
        f"as in {name}=1..8."
    )


def _number(value: Any, otherwise: Any) -> Any:
    try:
        return float(value)
    except TypeError, ValueError:
        return otherwise


def _entries(given: Any, flag: str) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        for key, value in given.items():
            if isinstance(value, Mapping):
                yield from ((f"{key}:{name}", inner) for name, inner in value.items())
            else:
                yield str(key), value
    elif isinstance(given, str | list | tuple):
        for entry in given.split(",") if isinstance(given, str) else map(str, given):
            key, _, value = entry.partition("=")
            if entry.strip():
                yield key, value.strip()
    elif given is not None:
        raise InputError(f"{flag} cannot be {given!r}. Give name=value pairs, or a mapping.")
