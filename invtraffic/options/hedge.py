"""Options of `hedge`, which `control` shares."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from invtraffic.core.errors import InputError
from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions
from invtraffic.options.schema import Count, File, NonNegative, Object, option

MAX_SHORTEST_ROUTES = 1000


@dataclass(frozen=True, kw_only=True)
class HedgeOptions(RunOptions, GameOptions):
    horizon: Count = option(50, "Number of steps.")
    rate: NonNegative | None = option(
        None,
        "The rate at step t is rate * t^-decay. By default 1 / (mean cost of a trip), or less if "
        "learners would overshoot.",
    )
    decay: NonNegative = option(0.5, "How fast the rate falls.")
    rates: File = option(
        None, "Each player's own rate and decay, or rate by step: a table, or a result of `rates`."
    )
    routes: Object = option(
        None,
        "K, for each pair's K shortest routes at free flow, or a table of routes. By default, "
        "the routes that tie for shortest at the equilibrium or the optimum.",
    )
    route_cap: Count = option(16, "The most tied routes to list for a pair, at each of the two.")
    epsilon: NonNegative | None = option(
        None, "Smoothing of the entropy, which lets shares reach zero. By default 0, or the rates'."
    )
    start: File = option(
        None, "Observed play to go on from, or a table of route and share. By default uniform."
    )
    noise: NonNegative = option(0.0, "Standard deviation of each perceived loss, in cost units.")
    players: Annotated[int, Meta(ge=1, le=10**12)] | None = option(
        None, "Drivers of each player, who each draw one route. By default, a continuum."
    )
    tolls: File = option(None, "Table of link_id and toll, in cost units.")

    @property
    def shortest_routes(self) -> int | None:
        """K, if `routes` is a number."""
        try:
            number = float(self.routes)
        except TypeError, ValueError:
            return None
        if not (number.is_integer() and 1 <= number <= MAX_SHORTEST_ROUTES):
            raise InputError(
                f"--routes cannot be {self.routes!r}. Give a whole number from 1 to "
                f"{MAX_SHORTEST_ROUTES}, or a table of routes."
            )
        return int(number)
