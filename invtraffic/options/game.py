"""Options on how a game is read."""

from dataclasses import dataclass
from typing import Literal

from invtraffic.options.schema import File, NonNegative, Object, Options, option


@dataclass(frozen=True, kw_only=True)
class GameOptions(Options):
    period: str | None = option(None, "Use only this period of the demand.")
    demand: File = option(None, "Demand to use in place of the source's own: CSV, TNTP or OMX.")
    matrix: str | None = option(None, "The matrix to take from an OMX file that holds several.")
    lookup: str | None = option(None, "An OMX file's zone lookup; `position` numbers from 1.")
    classes: File = option(None, "Table of class, pce, toll_weight, distance_weight, barred_links.")
    distance_weight: NonNegative | None = option(None, "Cost of one unit of link length.")
    toll_weight: NonNegative | None = option(None, "Cost of one unit of the link toll column.")
    zones: Literal["zone_id", "node_id"] | None = option(
        None, "The node column that the demand's zones refer to. By default zone_id, if given."
    )
    through_zones: Literal["allow", "forbid"] | None = option(
        None, "Whether routes may pass through zones, whatever the files say."
    )
    length_unit: str | None = option(None, "Unit of link lengths: mile, km, m or foot.")
    speed_unit: str | None = option(None, "Unit of free speeds: mph, kph or m/s.")
    time_unit: str | None = option(
        None, "Unit of times derived from length and speed: minutes (default), hours or seconds."
    )
    capacity_per: Literal["lane", "link"] | None = option(
        None, "Whether the lanes column multiplies capacity (lane, the default) or not."
    )
    fill: Object = option(
        None, "Values for blank link cells, also by facility type: lanes=1,ramp:capacity=1200."
    )
    families: Object = option(None, "From Python, your own latency families, for the vdf column.")

    @property
    def needs_counts(self) -> bool:
        """False for a verb that takes no counts, and so need not stop at a fault in them."""
        return type(self) is GameOptions or hasattr(self, "counts")
