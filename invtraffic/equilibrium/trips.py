"""One period's commodities, arranged for the kernels."""

from typing import NamedTuple

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.jit import kernel
from invtraffic.equilibrium.distances import distance_table, find_distances
from invtraffic.equilibrium.graph import Graph
from invtraffic.equilibrium.lanes import LANES


class Trips(NamedTuple):
    """A source is an origin of one class. A batch is up to `LANES` sources of one class."""

    batches: Indices  # CSR starts of sources
    origin: Indices  # by source
    vehicle_class: Indices  # by source
    commodities: Indices  # CSR starts, by source
    destination: Indices  # by commodity


def arrange_trips(graph: Graph, demand: Demand) -> Trips:
    commodities = demand.origin_starts().astype(np.int64)
    vehicle_class = demand.vehicle_class[commodities[:-1]].astype(np.int64)
    sources = len(vehicle_class)
    place_in_class = np.arange(sources) - np.searchsorted(vehicle_class, vehicle_class)
    return Trips(
        batches=np.append(np.flatnonzero(place_in_class % LANES == 0), sources),
        origin=graph.node_of[demand.origin[commodities[:-1]]],
        vehicle_class=vehicle_class,
        commodities=commodities,
        destination=graph.node_of[demand.destination],
    )


@kernel
def find_least_costs(
    batches: Indices, graph: Graph, trips: Trips, costs: Floats, shortcuts: Floats, least: Floats
) -> None:
    """Fill `least` with the cost of each commodity's shortest route."""
    distance = distance_table(graph)
    for batch in batches:
        first, end = trips.batches[batch], trips.batches[batch + 1]
        kind = trips.vehicle_class[first]
        find_distances(graph, costs[kind], shortcuts[kind], trips.origin[first:end], distance)
        for source in range(first, end):
            for commodity in range(trips.commodities[source], trips.commodities[source + 1]):
                least[commodity] = distance[trips.destination[commodity], source - first]
