"""Options of `rates`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from invtraffic.options.run import RunOptions
from invtraffic.options.schema import Count, NonNegative, option


@dataclass(frozen=True, kw_only=True)
class RatesOptions(RunOptions):
    model: Literal["step", "power"] = option(
        "step", "A rate for each player and step, or rate * t^-decay for each player."
    )
    epsilon: NonNegative | None = option(
        None, "Smoothing of the entropy. By default 0, or fitted if a share is zero."
    )
    gain: Annotated[float, Meta(ge=0, le=1)] | None = option(
        None,
        "How far the power model trusts a recorded share over its own prediction. By default 1, "
        "or fitted if the shares hold sampling error.",
    )
    ahead: Count = option(8, "The most steps ahead to predict.")
    holdout: Annotated[float, Meta(gt=0, lt=1)] = option(
        0.3, "Share of each player's steps, at the end, on which predictions are scored."
    )
    period: str | None = option(None, "Use only this period of the play.")
