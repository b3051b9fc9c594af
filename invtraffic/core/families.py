"""The built-in latency families. To add one, define it here and list it in `_FAMILIES`.

Formulas take the flow x, the free-flow time t0 and the capacity c, then the parameters.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import factorial, inf
from typing import Any

import numpy as np

from invtraffic.core.errors import InputError, suggest
from invtraffic.core.family import Family, Parameter

DEFAULT_DEGREE = 6
_NON_NEGATIVE = (0.0, inf)
_POSITIVE = (1e-12, inf)
# The hyperbola turns into its tangent at this share of the way to the pole.
_KNEE = 0.999


def _bpr(x: Any, t0: Any, c: Any, alpha: Any, beta: Any) -> Any:
    return t0 * (1 + alpha * (x / c) ** beta)


def _bpr_integral(x: Any, t0: Any, c: Any, alpha: Any, beta: Any) -> Any:
    return t0 * (x + alpha * c / (beta + 1) * (x / c) ** (beta + 1))


BPR = Family(
    "bpr",
    _bpr,
    (
        Parameter("alpha", 0.15, valid=_NON_NEGATIVE, default=0.15),
        Parameter("beta", 4.0, bounds=(0.5, 20.0), valid=_NON_NEGATIVE, default=4.0),
    ),
    _bpr_integral,
)


def _polynomial(x: Any, t0: Any, c: Any, *theta: Any) -> Any:
    total = 0.0
    for coefficient in reversed(theta):
        total = (total + coefficient) * (x / c)
    return t0 * (1 + total)


def _polynomial_integral(x: Any, t0: Any, c: Any, *theta: Any) -> Any:
    return x * _polynomial(x, t0, c, *(value / (k + 2) for k, value in enumerate(theta)))


@cache
def polynomial(degree: int) -> Family:
    """t0 (1 + theta1 u + ... + theta<degree> u^degree), with u = x / c."""
    parameters = [Parameter(f"theta{k + 1}", 0.15 / degree, default=0.0) for k in range(degree)]
    return Family("polynomial", _polynomial, parameters, _polynomial_integral)


def _affine(x: Any, t0: Any, c: Any, alpha: Any) -> Any:
    return t0 + alpha * x


def _affine_integral(x: Any, t0: Any, c: Any, alpha: Any) -> Any:
    return x * (t0 + alpha * x / 2)


AFFINE = Family("affine", _affine, (Parameter("alpha", valid=_NON_NEGATIVE),), _affine_integral)


def _split_at_knee(u: Any, beta: Any) -> tuple[Any, Any]:
    """The distance left to the pole, and how far u runs along the tangent."""
    beyond = np.maximum(u - _KNEE * beta, 0.0)
    return beta - u + beyond, beyond


def _hyperbolic(x: Any, t0: Any, c: Any, alpha: Any, beta: Any) -> Any:
    room, beyond = _split_at_knee(x / c, beta)
    return t0 * (1 + alpha * ((1 + beyond / room) / room - 1 / beta))


def _hyperbolic_integral(x: Any, t0: Any, c: Any, alpha: Any, beta: Any) -> Any:
    room, beyond = _split_at_knee(x / c, beta)
    area = np.log(beta / room) + beyond / room * (1 + beyond / room / 2)
    return t0 * (x + alpha * (c * area - x / beta))


HYPERBOLIC = Family(
    "hyperbolic",
    _hyperbolic,
    (
        Parameter("alpha", 1.0, valid=_NON_NEGATIVE),
        Parameter("beta", 3.0, bounds=(0.2, 100.0), valid=_POSITIVE),
    ),
    _hyperbolic_integral,
)


def _area_under_root(z: Any, offset: Any) -> Any:
    """An antiderivative of sqrt(z² + offset)."""
    root = np.sqrt(z * z + offset)
    return (z * root + offset * np.log(z + root)) / 2


def _conical(x: Any, t0: Any, c: Any, alpha: Any) -> Any:
    b = (2 * alpha - 1) / (2 * alpha - 2)
    spare = alpha * (1 - x / c)
    return t0 * (2 + np.sqrt(spare * spare + b * b) - spare - b)


def _conical_integral(x: Any, t0: Any, c: Any, alpha: Any) -> Any:
    b = (2 * alpha - 1) / (2 * alpha - 2)
    u = x / c
    root = (_area_under_root(alpha, b * b) - _area_under_root(alpha * (1 - u), b * b)) / alpha
    return t0 * c * ((2 - b - alpha * (1 - u / 2)) * u + root)


CONICAL = Family(
    "conical",
    _conical,
    (Parameter("alpha", 4.0, bounds=(1.01, 100.0), valid=(1 + 1e-6, inf)),),
    _conical_integral,
)


def _akcelik(x: Any, t0: Any, c: Any, alpha: Any, duration: Any) -> Any:
    u = x / c
    return t0 + duration / 4 * (u - 1 + np.sqrt((u - 1) * (u - 1) + 8 * alpha * u / (c * duration)))


def _akcelik_integral(x: Any, t0: Any, c: Any, alpha: Any, duration: Any) -> Any:
    u, k = x / c, 4 * alpha / (c * duration)
    root = np.sqrt((u - 1) * (u - 1) + 2 * k * u)
    # The logarithm's argument is (u - 1 + k + root) / k, in a form that keeps its digits.
    logarithm = np.log((u + 1 + root) / (root + 1 - u))
    area = ((u - 1 + k) * root - (k - 1) + k * (2 - k) * logarithm) / 2
    return t0 * x + duration / 4 * c * (u * u / 2 - u + area)


AKCELIK = Family(
    "akcelik",
    _akcelik,
    (
        Parameter("alpha", 0.4, bounds=(1e-6, inf), valid=_POSITIVE),
        Parameter("T", 1.0, valid=_POSITIVE, default=1.0, fitted=False),
    ),
    _akcelik_integral,
)


def _spline_power(x: Any, c: Any, parameters: tuple[Any, ...], power: int) -> Any:
    """The slope, which runs straight from knot to knot, integrated `power` - 1 times over u."""
    span, *slopes = parameters
    u, width = x / c, span / max(len(slopes) - 1, 1)
    rises = [0.0, *((after - before) / width for before, after in pairwise(slopes)), 0.0]
    total = slopes[0] * u ** (power - 1) / factorial(power - 1)
    for knot, (before, after) in enumerate(pairwise(rises)):
        beyond = np.maximum(u - knot * width, 0.0)
        total = total + (after - before) * beyond**power / factorial(power)
    return total


def _spline(x: Any, t0: Any, c: Any, *parameters: Any) -> Any:
    return t0 * (1 + _spline_power(x, c, parameters, 2))


def _spline_integral(x: Any, t0: Any, c: Any, *parameters: Any) -> Any:
    return t0 * (x + c * _spline_power(x, c, parameters, 3))


@cache
def spline(knots: int) -> Family:
    """Any rising curve: time / t0 has a slope of its own at each of `knots` even steps of u.

    The knots run from 0 to `span`, and past it the curve goes straight on.
    """
    # A slope of zero would leave the equilibrium's flows open.
    slopes = [Parameter(f"slope{k + 1}", 0.15, (1e-6, inf), _NON_NEGATIVE) for k in range(knots)]
    span = Parameter("span", 2.0, valid=_POSITIVE, default=2.0, fitted=False)
    return Family("spline", _spline, [span, *slopes], _spline_integral)


# A function in this table takes the number of parameters.
_FAMILIES: dict[str, Family | Callable[[int], Family]] = {
    "bpr": BPR,
    "polynomial": polynomial,
    "affine": AFFINE,
    "hyperbolic": HYPERBOLIC,
    "conical": CONICAL,
    "akcelik": AKCELIK,
    "spline": spline,
}
FAMILY_NAMES = tuple(_FAMILIES)
SIZED_FAMILIES = tuple(name for name, entry in _FAMILIES.items() if not isinstance(entry, Family))


def family_named(name: str, degree: int = DEFAULT_DEGREE) -> Family:
    """A built-in family. `degree` sizes those that can have any number of parameters."""
    if name not in _FAMILIES:
        raise InputError(f"There is no latency family {name!r}. {suggest(name, _FAMILIES)}")
    entry = _FAMILIES[name]
    return entry if isinstance(entry, Family) else entry(degree)
