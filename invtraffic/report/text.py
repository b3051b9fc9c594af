"""Numbers and ids as they are shown."""

import math
import re
from typing import Any

BLANK = "–"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, and all those before the point."""
    if value is None or math.isnan(value):
        return BLANK
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e13:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:,.{digits}g}")


def power_of_ten(value: float) -> str:
    exponent = round(math.log10(value)) if value > 0 else 0
    if abs(exponent) < 4 or not math.isclose(value, 10.0**exponent):
        return number(value, 6)
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def label(text: Any, longest: int = 32) -> str:
    """A user's id in a figure: on one line, and free of what SVG cannot hold."""
    line = _UNPRINTABLE.sub(" ", str(text))
    return line if len(line) <= longest else line[: longest - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
