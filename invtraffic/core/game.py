"""A congestion game: a network, and its demand in one or more periods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand, VehicleClass
from invtraffic.core.errors import InputError, suggest
from invtraffic.core.latency import Latency
from invtraffic.core.network import Network
from invtraffic.core.observations import Observations

NO_PERIOD = ""


@dataclass(frozen=True, eq=False)
class Game:
    """A checked, immutable congestion game. `read_game` makes one.

    Attributes:
        network: The links and their latencies.
        demands: Each period's demand, in `id_order`. Input without periods has the one key "",
            and input without demand has none.
        classes: The vehicle classes; one unnamed class unless the demand names some.
        counts: The observations that came with the source, if any.
        notes: What the reader did or assumed that the user should know.
        attribution: The source's credit and terms of use, which go wherever the game is written.
    """

    network: Network
    demands: Mapping[str, Demand]
    classes: tuple[VehicleClass, ...] = (VehicleClass(),)
    counts: Observations | None = None
    notes: tuple[str, ...] = ()
    attribution: str = ""

    @property
    def has_periods(self) -> bool:
        return any(period != NO_PERIOD for period in self.demands)

    @property
    def demand(self) -> Demand:
        """The demand, for work that takes a single period."""
        self.require_demand()
        if len(self.demands) > 1:
            periods = ", ".join(self.demands)
            raise InputError(f"The demand has several periods ({periods}). Pick one with --period.")
        return next(iter(self.demands.values()))

    def require_demand(self) -> None:
        if not self.demands:
            raise InputError("The source has no demand. Add a demand.csv or give --demand FILE.")

    def in_period(self, period: str) -> Game:
        """The game of one period, with the counts that belong to it alone."""
        if not self.demands and self.counts is not None:
            labels = self.counts.table["period"]
            if not (labels == period).any():
                hint = suggest(period, labels.unique()) if labels.any() else "They have none."
                raise InputError(f"The counts have no period {period!r}. {hint}")
            return replace(self, counts=self.counts.select((labels == period).to_numpy()))
        if period not in self.demands:
            hint = suggest(period, self.demands) if self.has_periods else "It has no periods."
            raise InputError(f"The demand has no period {period!r}. {hint}")
        counts = self.counts
        if counts is not None:
            counts = counts.select((counts.table["period"] == period).to_numpy())
            counts = replace(counts, periods=counts.periods[:, [list(self.demands).index(period)]])
        return replace(self, demands={period: self.demands[period]}, counts=counts)

    def with_latency(self, latency: Latency) -> Game:
        return replace(self, network=self.network.with_latency(latency))

    def fixed_costs(self) -> Floats:
        """Classes x links: the weighted toll and length, and infinity where a class is barred."""
        network = self.network
        costs = np.empty((len(self.classes), network.link_count))
        for row, vehicles in zip(costs, self.classes, strict=True):
            row[:] = vehicles.toll_weight * network.toll + vehicles.distance_weight * network.length
            row[list(vehicles.barred)] = np.inf
        return costs

    def finite_fixed_costs(self) -> Floats:
        """`fixed_costs` to multiply flows by: zero where a class is barred, and so has no flow."""
        return np.nan_to_num(self.fixed_costs(), posinf=0.0)

    def class_pce(self) -> Floats:
        """The passenger-car equivalents of one vehicle of each class."""
        return np.array([vehicles.pce for vehicles in self.classes])

    def pce(self, demand: Demand) -> Floats:
        """The passenger-car equivalents of one vehicle of each commodity."""
        return self.class_pce()[demand.vehicle_class]

    def pair_table(self, demand: Demand) -> pd.DataFrame:
        """Each commodity's zones and, if there are several, its class."""
        zones = self.network.zone_ids
        columns = {"o_zone_id": zones[demand.origin], "d_zone_id": zones[demand.destination]}
        if len(self.classes) > 1:
            names = pd.Index([vehicles.name for vehicles in self.classes])
            columns["class"] = names[demand.vehicle_class]
        return pd.DataFrame(columns)

    def demand_table(self) -> pd.DataFrame:
        """The demand as `demand.csv` holds it. Intrazonal trips are put in one zone."""
        self.require_demand()
        zones = self.network.zone_ids
        home = int(np.argmax((zones != "") & ~zones.duplicated(keep=False)))
        names = np.array([vehicles.name for vehicles in self.classes], dtype=object)
        tables = {}
        for period, demand in self.demands.items():
            rows = len(demand) + (demand.intrazonal > 0 or not len(demand))
            inside = demand.origin[0] if len(demand) else home
            table = {
                "o_zone_id": zones[np.append(demand.origin, inside)],
                "d_zone_id": zones[np.append(demand.destination, inside)],
                "volume": np.append(demand.volume, demand.intrazonal),
            }
            if any(names):
                table["class"] = names[np.append(demand.vehicle_class, 0)]
            tables[period] = pd.DataFrame(table).head(rows)
        return self.stack_periods(tables)

    def stack_periods(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """One table from a table for each period, led by `period` if the input has periods."""
        if not self.has_periods:
            return tables[NO_PERIOD]
        stacked = pd.concat(tables.values(), ignore_index=True)
        periods = pd.array(list(tables), dtype=str).repeat(list(map(len, tables.values())))
        stacked.insert(0, "period", pd.Series(periods, copy=False))
        return stacked
