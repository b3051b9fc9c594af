"""Options of `control`."""

from dataclasses import dataclass
from typing import Literal

from invtraffic.core.errors import InputError
from invtraffic.options.hedge import HedgeOptions
from invtraffic.options.schema import Count, File, Positive, Share, option

DEFAULT_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class ControlOptions(HedgeOptions):
    share: Share | None = option(
        None,
        f"Share of the demand that the authority routes: {DEFAULT_SHARE} by default, or 0 for the "
        "pairs that --shares leaves out.",
    )
    shares: File = option(None, "Table of o_zone_id, d_zone_id and that pair's share.")
    sweep: tuple[Share, ...] = option((), "More shares to plan for, such as 0,0.1,0.3,1.")
    method: Literal["adjoint", "greedy", "pyomo"] = option(
        "adjoint", "Mirror descent on the adjoint gradient, the best for each step alone, or Ipopt."
    )
    lookahead: Count | None = option(
        None, "Plan this many steps ahead, and plan again from the play that is observed."
    )
    replan_every: Count | None = option(
        None, "Steps between plans. By default 1 with --lookahead, and otherwise never."
    )
    tolerance: Positive = option(1e-6, "Stationarity gap to reach, relative to the plan's cost.")
    max_iterations: Count = option(20000, "The most iterations of a descent. A plan may take two.")

    def __post_init__(self) -> None:
        if self.lookahead and (self.replan_every or 1) > self.lookahead:
            raise InputError(
                f"--replan-every {self.replan_every} outlasts a plan of --lookahead "
                f"{self.lookahead} steps. Plan further ahead, or more often."
            )
