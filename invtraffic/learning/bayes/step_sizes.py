"""Step sizes: constant, diminishing, or a function of the state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from invtraffic.core.errors import InputError
from invtraffic.options.schema import flag


@dataclass(frozen=True, eq=False)
class StepState:
    """What a step-size function sees.

    Attributes:
        step: k, from 1.
        belief: By state, after the costs of step k.
        period: The period that is to move; empty if the demand has none.
        current: By link, the flows or the tolls of step k.
        target: By link, what they move towards.
    """

    step: int
    belief: pd.Series
    period: str
    current: pd.Series
    target: pd.Series


class StepSize:
    """`size * step**-decay`, where `size` is a number or a function of a `StepState`."""

    def __init__(self, size: Any, decay: float, option: str) -> None:
        self.decay, self._option = decay, option
        self.size = size if callable(size) else self._checked(size, "")

    def at(self, step: int, state: Callable[[], StepState]) -> float:
        size = self.size
        if callable(size):
            size = self._checked(size(state()), f", which the function gave at step {step}")
        return size * step**-self.decay

    def _checked(self, size: Any, origin: str) -> float:
        try:
            if 0 < float(size) <= 1 and not isinstance(size, bool):
                return float(size)
        except TypeError, ValueError:
            pass
        raise InputError(
            f"{flag(self._option)} cannot be {size!r}{origin}. A step size is a number above 0 "
            "and no more than 1."
        )
