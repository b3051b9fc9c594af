"""Options of `solve`."""

from dataclasses import dataclass
from typing import Literal

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions
from invtraffic.options.schema import File, option


@dataclass(frozen=True, kw_only=True)
class SolveOptions(RunOptions, GameOptions):
    objective: Literal["user", "system"] = option("user", "Wardrop equilibrium or system optimum.")
    method: Literal["routes", "pyomo"] = option(
        "routes", "The compiled engine, or Pyomo and Ipopt."
    )
    tolls: File = option(None, "Table of link_id and toll, in cost units.")
    price_of_anarchy: bool = option(False, "Also solve the other objective, and compare costs.")
    routes: bool = option(False, "Also list the routes, with their most likely flows.")
    skims: bool = option(False, "Also give the cost, time and distance between all zones.")
    select_link: tuple[str, ...] = option(
        (), "Links whose traffic to trace by link and OD pair; 12+13 takes two together."
    )
