"""Options on how a game is read."""

from dataclasses import dataclass

from invtraffic.options.schema import File, NonNegative, Options, option


@dataclass(frozen=True, kw_only=True)
class GameOptions(Options):
    period: str | None = option(None, "Use only this period of the demand.")
    demand: File = option(None, "Demand to use in place of the source's own.")
    distance_weight: NonNegative | None = option(None, "Cost of one unit of link length.")
    toll_weight: NonNegative | None = option(None, "Cost of one unit of the link toll column.")
