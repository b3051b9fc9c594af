"""From a table of trips to each period's `Demand`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Flags, Floats, Indices, id_order
from invtraffic.core.demand import Demand, VehicleClass
from invtraffic.core.errors import InputError
from invtraffic.core.game import NO_PERIOD
from invtraffic.core.network import Network
from invtraffic.io.cells import Texts, unknown_id_hint
from invtraffic.io.columns import Table
from invtraffic.io.game.matrix import read_omx, read_square
from invtraffic.io.game.reach import reachable
from invtraffic.io.game.tntp import read_trips
from invtraffic.io.table import read_table
from invtraffic.options.game import GameOptions

ZONE_KEYS = ("o_zone_id", "d_zone_id")
DEMAND_COLUMNS = (*ZONE_KEYS, "volume")
_ALIASES = dict.fromkeys(["total", "trips", "demand", "flow"], "volume")


def read_demand_table(source: Any, options: GameOptions) -> Table:
    """Trips as a long table, whatever their format."""
    suffix = Path(source).suffix.lower() if isinstance(source, str | PathLike) else ""
    if suffix == ".omx":
        return read_omx(Path(source).expanduser(), options.matrix, options.lookup)
    refuse_omx_options(options)
    if suffix == ".tntp":
        return read_trips(Path(source).expanduser())
    if isinstance(source, Mapping | pd.Series):
        source = _from_pairs(source)
    try:
        return read_table(source, "demand", DEMAND_COLUMNS, ["period", "class"], _ALIASES)
    except InputError as error:
        square = Path(source).expanduser() if isinstance(source, str | PathLike) else source
        if isinstance(square, Path | pd.DataFrame) and (trips := read_square(square)) is not None:
            return trips
        matrix = " A matrix needs zone ids along its top and its left, and a corner cell."
        raise InputError(f"{error}{matrix * ('is missing' in str(error))}") from None


def refuse_omx_options(options: GameOptions) -> None:
    if options.matrix is not None or options.lookup is not None:
        raise InputError("--matrix and --lookup apply to OMX demand only. Leave them out.")


def _from_pairs(volumes: Mapping[Any, Any] | pd.Series) -> pd.DataFrame:
    pairs = list(volumes.keys())
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise InputError("Demand as a mapping takes (origin, destination) pairs as its keys.")
    rows = [(*pair, volume) for pair, volume in volumes.items()]
    return pd.DataFrame(rows, list(map(str, pairs)), DEMAND_COLUMNS, dtype=object)


@dataclass(frozen=True)
class Trips:
    """The rows of a demand table, as positions in a network."""

    table: Table
    origin: Indices
    destination: Indices
    vehicle_class: Indices
    volume: Floats
    period: Indices
    periods: Texts

    @classmethod
    def of(cls, table: Table, network: Network, class_names: Sequence[str]) -> Trips:
        volume = table.numbers("volume", minimum=0)
        for column in ("period", "class"):
            table.refuse_sums(column, volume)
        period, periods = table.labels("period", None if table.has("period") else NO_PERIOD)
        origin, destination = (_nodes(table, key, network, volume) for key in ZONE_KEYS)
        if table.has("class") or len(class_names) > 1:
            vehicle_class = table.positions("class", class_names, "class")
        else:
            vehicle_class = np.zeros(len(table), dtype=np.int64)
        keys: dict[str, Any] = {
            "o_zone_id": origin,
            "d_zone_id": destination,
            "class": vehicle_class,
        }
        fix = "Add their volumes up in one row, or tell them apart in a column `period` or `class`."
        table.require_unique(fix, **keys, period=period)
        return cls(table, origin, destination, vehicle_class, volume, period, periods)

    @property
    def travelling(self) -> Flags:
        return (self.volume > 0) & (self.origin != self.destination)

    def require_routes(self, network: Network, classes: Sequence[VehicleClass]) -> None:
        for number, vehicles in enumerate(classes):
            rows = np.flatnonzero(self.travelling & (self.vehicle_class == number))
            ends = self.origin[rows], self.destination[rows]
            stranded = rows[~reachable(network, network.through, vehicles.barred, *ends)]
            if len(stranded):
                wrong = np.isin(np.arange(len(self.table)), stranded)
                self.table.refuse(wrong, "d_zone_id", self._no_route(network, vehicles, stranded))

    def _no_route(self, network: Network, vehicles: VehicleClass, rows: Indices) -> str:
        ends = self.origin[rows[:1]], self.destination[rows[:1]]
        if reachable(network, network.through, (), *ends).all():
            why = f" on the links open to the class {vehicles.name!r}. Open a link to it"
        elif reachable(network, np.ones_like(network.through), vehicles.barred, *ends).all():
            why = " without passing a zone that has no through traffic. Set `through` to 1 there"
        else:
            why = ": no route leads there. Add the missing links, check their direction"
        return (
            f"is unreachable from {network.zone_ids[ends[0][0]]!r}{why}, or delete the row. In "
            f"all, {self.volume[rows].sum():g} of {self.volume.sum():g} trips have no route."
        )

    def demands(self) -> dict[str, Demand]:
        order = np.lexsort((self.destination, self.origin, self.vehicle_class, self.period))
        starts = np.searchsorted(self.period[order], np.arange(len(self.periods) + 1))
        travelling, demands = self.travelling, {}
        for code in id_order(self.periods):
            rows = order[starts[code] : starts[code + 1]]
            moving = rows[travelling[rows]]
            demands[self.periods[code]] = Demand(
                self.origin[moving],
                self.destination[moving],
                self.vehicle_class[moving],
                self.volume[moving],
                float(self.volume[rows[~travelling[rows]]].sum()),
            )
        return demands


def _nodes(table: Table, column: str, network: Network, volume: Floats) -> Indices:
    """The node of each row's zone. A zone without trips need not exist: its node is negative."""
    codes, names = table.coded(column)
    zones = network.zone_ids
    alone = np.flatnonzero(~zones.duplicated(keep=False))
    found = zones[alone].get_indexer(pd.Index(names, dtype=str))
    nodes = np.where(found < 0, -1 - np.arange(len(names)), np.append(alone, -1)[found])[codes]
    lost = (nodes < 0) & (volume > 0)
    if lost.any():
        table.refuse(lost, column, _no_zone(names[codes[lost.argmax()]], network))
    return nodes


def _no_zone(name: str, network: Network) -> str:
    members = network.node_ids[network.zone_ids == name]
    by_node = "If the demand names nodes, give --zones node_id."
    if len(members):
        return (
            f"is a zone of {len(members)} nodes ({', '.join(members[:4])}). Give the one at which "
            f"trips start and end the node_type centroid. {by_node}"
        )
    if name in network.node_ids:
        return f"is a node, but no node has it as its zone_id. {by_node}"
    zones = network.zone_ids[network.zone_ids != ""]
    return f"is not a known zone or node. {unknown_id_hint(name, zones)}"
