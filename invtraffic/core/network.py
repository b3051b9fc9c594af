"""A road network: its graph, latencies and the user's own columns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Flags, Floats, Indices, freeze
from invtraffic.core.errors import InputError, suggest
from invtraffic.core.latency import Latency


def column_name(heading: str) -> str:
    """A heading in the form that columns are known by: `Link ID` is `link_id`."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


@dataclass(frozen=True, eq=False)
class Network:
    """Directed links between nodes, both in `id_order`, so that input order leaves no trace.

    Attributes:
        node_ids: The user's text ids.
        zone_ids: For each node, the name that demand uses for it; empty if it is in no zone.
        through: For each node, whether routes may pass through it.
        coordinates: Nodes x 2, NaN where unknown.
        link_ids: The user's text ids.
        tail: The node that each link leaves.
        head: The node that each link enters.
        free_flow_time: In the unit of all costs.
        capacity: Of the whole link, all lanes together.
        length: Zero where the input gives none.
        toll: The input's toll column, in money.
        latency: The travel times.
        attributes: The links' other columns, such as `facility_type`, as text under their
            `column_name`.
        through_stated: Whether the input says which nodes are `through`.
        crs: The coordinate system, such as an EPSG code; empty if unknown.
        stated_per_lane: Whether the input's `capacity` column is for one lane.
    """

    node_ids: pd.Index
    zone_ids: pd.Index
    through: Flags
    coordinates: Floats
    link_ids: pd.Index
    tail: Indices
    head: Indices
    free_flow_time: Floats
    capacity: Floats
    length: Floats
    toll: Floats
    latency: Latency
    attributes: pd.DataFrame
    through_stated: bool = True
    crs: str = ""
    stated_per_lane: bool = True

    def __post_init__(self) -> None:
        freeze(self)

    def __repr__(self) -> str:
        return f"Network({self.node_count} nodes, {self.link_count} links)"

    @property
    def node_count(self) -> int:
        return len(self.node_ids)

    @property
    def link_count(self) -> int:
        return len(self.link_ids)

    def column(self, heading: str) -> np.ndarray:
        """Any column of the link table as text, for grouping links."""
        columns = {
            "link_id": self.link_ids,
            "from_node_id": self.node_ids[self.tail],
            "to_node_id": self.node_ids[self.head],
            "free_flow_time": self.free_flow_time,
            "capacity": self.capacity,
            "length": self.length,
            "toll": self.toll,
            **dict(self.attributes.items()),
        }
        name = column_name(heading)
        if name not in columns:
            raise InputError(f"The links have no column {heading!r}. {suggest(name, columns)}")
        values = np.asarray(columns[name])
        if values.dtype == float:
            return np.array([str(value).removesuffix(".0") for value in values], dtype=object)
        return values.astype(object)

    def with_latency(self, latency: Latency) -> Network:
        return replace(self, latency=latency)

    def net_inflow(self, flow: Floats) -> Floats:
        """Flow into each node less flow out of it."""
        arriving = np.bincount(self.head, flow, self.node_count)
        return np.subtract(arriving, np.bincount(self.tail, flow, self.node_count), dtype=float)
