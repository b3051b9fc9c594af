"""Options of `tolls`."""

from dataclasses import dataclass
from typing import Literal

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions
from invtraffic.options.schema import File, option


@dataclass(frozen=True, kw_only=True)
class TollsOptions(RunOptions, GameOptions):
    method: Literal["marginal", "min-revenue"] = option(
        "marginal", "Charge each link's external cost, or the least that still gives the optimum."
    )
    links: File = option(
        None, "Table of the link_id that may be tolled, for the best tolls on those; or a list."
    )
