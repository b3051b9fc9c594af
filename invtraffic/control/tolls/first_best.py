"""The least-revenue tolls under which the system optimum is an equilibrium.

Under such tolls the optimum's routes tie, and no other route is cheaper. The ties are few. Of the
other routes, only those that turn out to be cheaper become rows of the linear program.
"""

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.errors import SolveError
from invtraffic.core.progress import stage
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.assignment import Assignment
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.equilibrium.splits.path_ranks import path_ranks
from invtraffic.formulations.least_revenue import RevenueProgram

_CHEAPER = 1e-9
_MAX_ROUNDS = 500
_ROWS_PER_ROUND = 3000
# A toll on an empty link raises nothing, and should still be no higher than it must.
_EMPTY_LINK_WEIGHT = 1e-7


def least_revenue_tolls(engine: Engine, optimum: Assignment, tollable: Flags) -> Floats | None:
    """The tolls, or None if the links cannot give the optimum. It is the engine's last solve."""
    game, demand = engine.game, engine.demand
    used, flow = engine.routes()
    busiest = np.lexsort((flow, used.commodity))[used.commodity_starts(len(demand))[1:] - 1]
    rows = _Rows(engine, optimum, used.select(busiest), tollable)
    paths, tolls = ShortestPaths(game, demand), np.zeros(len(tollable))
    if not rows.add(used.select(np.delete(np.arange(len(used)), busiest)), ties=True):
        return None
    with stage("Lowering the revenue") as advance:
        for _ in range(_MAX_ROUNDS):
            if rows.added:
                if (found := rows.program.solve()) is None:
                    return None
                tolls[tollable] = found * rows.unit
            advance(f"revenue {tolls @ optimum.flow:.8g}")
            rows.added = 0
            shortest = paths.routes(rows.costs + tolls)
            saving = rows.cost_of(rows.main, tolls) - rows.cost_of(shortest, tolls)
            cheaper = np.flatnonzero(saving > _CHEAPER * rows.unit)
            if not rows.add(shortest.select(cheaper), ties=False):
                return None
            if not rows.added:
                return tolls
    raise SolveError(f"The least-revenue tolls still changed after {_MAX_ROUNDS} rounds.")


class _Rows:
    """The program's rows: each compares a route with the busiest one of its commodity."""

    def __init__(
        self, engine: Engine, optimum: Assignment, main: RouteSet, tollable: Flags
    ) -> None:
        self.main, self._tollable, self._demand = main, tollable, engine.demand
        self.costs = optimum.time + engine.game.fixed_costs()
        self._marginal = optimum.latency.externality(optimum.flow)
        self.unit = float(optimum.least_costs.mean()) or 1.0
        weight = optimum.flow[tollable] / optimum.flow.mean() + _EMPTY_LINK_WEIGHT
        self.program, self.added = RevenueProgram(weight), 0
        self._seen: set[tuple[int, bytes]] = set()

    def cost_of(self, routes: RouteSet, tolls: Floats) -> Floats:
        vehicles = np.repeat(self._demand.vehicle_class[routes.commodity], np.diff(routes.starts))
        cells = self.costs[vehicles, routes.links] + tolls[routes.links]
        return np.add.reduceat(cells, routes.starts[:-1])

    def add(self, routes: RouteSet, ties: bool) -> bool:
        """Keep the routes no cheaper or, for `ties`, as dear. False if no toll could."""
        if not len(routes):
            return True
        links, main = len(self._tollable), self.main.select(routes.commodity)
        difference = routes.incidence(links) - main.incidence(links)
        new = self._unseen(difference, self._demand.vehicle_class[routes.commodity], ties)
        if not len(new):
            return True
        none = np.zeros(links)
        needed = self.cost_of(main.select(new), none) - self.cost_of(routes.select(new), none)
        # The optimum is exact only to its gap, so allow what marginal tolls miss by.
        marginal = difference[new] @ self._marginal
        lower = np.minimum(needed, marginal) / self.unit
        upper = np.maximum(needed, marginal) / self.unit if ties else np.full(len(new), np.inf)
        matrix = difference[new][:, self._tollable]
        empty = np.diff(matrix.indptr) == 0
        self.program.require(matrix[~empty], lower[~empty], upper[~empty])
        self.added += int((~empty).sum())
        return not ((lower[empty] > _CHEAPER) | (upper[empty] < -_CHEAPER)).any()

    def _unseen(self, difference: csr_array, vehicles: Indices, ties: bool) -> Indices:
        """Rows that are new, the shortest first: long ones are mostly sums of those."""
        difference.eliminate_zeros()
        difference.sort_indices()
        signed = 2 * difference.indices.astype(np.int64) + (difference.data > 0)
        starts = difference.indptr
        new: list[int] = []
        kinds = path_ranks(starts, signed) * len(self.costs) + vehicles
        distinct = np.unique(kinds, return_index=True)[1]
        for row in distinct[np.argsort(np.diff(starts)[distinct], kind="stable")].tolist():
            key = (vehicles[row], signed[starts[row] : starts[row + 1]].tobytes())
            if key not in self._seen and (ties or len(new) < _ROWS_PER_ROUND):
                self._seen.add(key)
                new.append(row)
        return np.array(new, dtype=np.int64)
