"""Options of `observe`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions
from invtraffic.options.schema import Count, File, NonNegative, option

DEFAULT_SHARE = 0.3


@dataclass(frozen=True, kw_only=True)
class ObserveOptions(RunOptions, GameOptions):
    share: Annotated[float, Meta(gt=0, le=1)] | None = option(
        None, f"Share of the links to count: {DEFAULT_SHARE} by default, or all of the given links."
    )
    noise: NonNegative = option(0.05, "Standard deviation of a count, relative to the true volume.")
    days: Count = option(1, "Days on which each link is counted.")
    links: File = option(None, "Table of the link_id to count; from Python, also a list.")
    travel_times: bool = option(False, "Also record travel times, with the same relative noise.")
