"""Who travels where: vehicle classes, and the trips of one period."""

from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats, Indices, freeze


@dataclass(frozen=True)
class VehicleClass:
    """Vehicles that weigh costs alike and may use the same links.

    Attributes:
        name: As in the demand's `class` column; empty where there is none.
        pce: Passenger-car equivalents of one vehicle.
        toll_weight: Cost of one unit of the network's `toll` column.
        distance_weight: Cost of one unit of length.
        barred: The links, by position, that the class may not use.
    """

    name: str = ""
    pce: float = 1.0
    toll_weight: float = 0.0
    distance_weight: float = 0.0
    barred: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Demand:
    """The commodities of one period. A commodity is an OD pair of one vehicle class.

    Commodities are distinct, sorted by class, origin and destination, have positive volume, and
    leave their node. Trips that stay within a zone are only counted, in `intrazonal`.

    Attributes:
        origin: Positions among the network's nodes.
        destination: Positions among the network's nodes.
        vehicle_class: Positions among the game's classes.
        volume: Vehicles.
        intrazonal: Vehicles that use no link.
    """

    origin: Indices
    destination: Indices
    vehicle_class: Indices
    volume: Floats
    intrazonal: float = 0.0

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.volume)

    def __repr__(self) -> str:
        return f"Demand({len(self)} commodities, {self.volume.sum():g} trips)"

    def origin_starts(self) -> Indices:
        """Where each run of commodities with one class and origin starts, then where all end."""
        changes = np.diff(self.origin, prepend=-1) | np.diff(self.vehicle_class, prepend=-1)
        return np.append(np.flatnonzero(changes), len(self))
