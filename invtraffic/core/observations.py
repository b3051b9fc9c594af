"""Counts and travel times: what estimation takes, and what simulations give."""

from dataclasses import dataclass

import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Indices

COLUMNS = ("period", "day", "class", "link_id", "volume", "sd", "travel_time", "equilibrium")


@dataclass(frozen=True, eq=False)
class Observations:
    """Checked rows of a count table, in a canonical order.

    Attributes:
        table: Has all of `COLUMNS`, then the user's other columns. `period`, `day` and `class`
            are text, empty where not given, and `period` may be a total such as `AM+PM`. `volume`,
            `sd` and `travel_time` are NaN where not given. `equilibrium` is boolean.
        links: Rows x links, 1 where the row sums over the link.
        periods: Rows x the game's periods, 1 where the row sums over the period. It has no
            columns if the game has no demand.
    """

    table: pd.DataFrame
    links: csr_array
    periods: csr_array

    def __len__(self) -> int:
        return len(self.table)

    def select(self, rows: Flags | Indices) -> Observations:
        table = self.table.iloc[rows].reset_index(drop=True)
        return Observations(table, self.links[rows], self.periods[rows])
