"""How observations respond to the demand's effects, near one equilibrium.

There are far more OD pairs than counts, so the Jacobian is never formed. It is kept as two factors:
from effects to the load on today's routes, and from that load to the observations.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array

from invtraffic.core.arrays import Floats, Indices
from invtraffic.equilibrium.assignment import Assignment
from invtraffic.equilibrium.engine import Engine
from invtraffic.estimation.demand.prior import DemandPrior
from invtraffic.estimation.objective.measurements import Measurements

# Columns in one product, which keeps each call short enough for Ctrl-C.
_BLOCK = 256


class PeriodResponse:
    """One period's part. A load is classes x links, flattened.

    With several classes, rerouted traffic is taken to have each link's present mix of them.

    Attributes:
        loading: Load x effects.
        rows: The observations that involve the period.
        seen: Load x `rows`: their response to a load, once traffic has rerouted.
    """

    def __init__(
        self, engine: Engine, solved: Assignment, design: csr_array, data: Measurements, period: int
    ) -> None:
        classes, links = solved.class_flows.shape
        routes, flow = engine.routes()
        lengths = np.diff(routes.starts)
        shift = np.repeat(engine.demand.vehicle_class[routes.commodity] * links, lengths)
        starts = routes.starts[routes.commodity_starts(len(engine.demand))]
        cells = (np.repeat(flow, lengths), routes.links + shift, starts)
        loads = csr_array(cells, shape=(len(engine.demand), classes * links))
        self.loading = csc_array((design.T.tocsr() @ loads).T)
        self._sensitivity = engine.sensitivity()
        self._slope = np.where(solved.flow > 0, solved.latency.slope(solved.flow), 0.0)[:, None]

        of_flows = data.of_flows[:, period * classes * links : (period + 1) * classes * links]
        of_times = data.of_times[:, period * links : (period + 1) * links]
        self.rows = np.flatnonzero(np.diff(of_flows.indptr) + np.diff(of_times.indptr))
        mix = (solved.class_flows / np.maximum(solved.flow, 1e-300))[:, :, None]
        mix = np.where(solved.flow[:, None] > 0, mix, 1 / classes)
        self.seen = np.empty((classes * links, len(self.rows)))
        for block in _blocks(len(self.rows)):
            direct = of_flows[self.rows[block]].T.toarray().reshape(classes, links, -1)
            direct += self._slope * of_times[self.rows[block]].T.toarray()
            rerouted = self._slope * self._sensitivity.flow_response((mix * direct).sum(axis=0))
            self.seen[:, block] = (direct + rerouted).reshape(classes * links, -1)

    def flow_change(self, effects: Floats) -> Floats:
        """Links x columns, for effects x columns."""
        load = (self.loading @ effects).reshape(-1, len(self._slope), effects.shape[1]).sum(axis=0)
        return load + self._sensitivity.flow_response(self._slope * load)


@dataclass(frozen=True, eq=False)
class DemandResponse:
    """The Jacobian A of `size` observations in the effects of a prior."""

    prior: DemandPrior
    periods: list[PeriodResponse]
    size: int

    def forward(self, effects: Floats) -> Floats:
        change = np.zeros((self.size, *effects.shape[1:]))
        for period in self.periods:
            change[period.rows] += period.seen.T @ (period.loading @ effects)
        return change

    def adjoint(self, weights: Floats) -> Floats:
        return sum(  # type: ignore[return-value]
            period.loading.T @ (period.seen @ weights[period.rows]) for period in self.periods
        )

    def covariance(self, variances: Floats, rows: Indices) -> Floats:
        """A K Aᵀ on some rising `rows`, where K gives each kind of effect its variance."""
        prior, total = self.prior, np.zeros((len(rows), len(rows)))
        # Effects that many cells share load nearly every link, and are few.
        few = prior.by_effect(np.array(["cell" not in kind for kind in prior.kinds])) > 0
        spread = prior.by_effect(np.sqrt(variances))
        broad, narrow = (np.flatnonzero(kept & (spread > 0)) for kept in (few, ~few))
        shared, parts = np.zeros((len(rows), len(broad))), []
        for period in self.periods:
            wanted = np.isin(period.rows, rows)
            seen = period.seen if wanted.all() else period.seen[:, wanted]
            place = np.searchsorted(rows, period.rows[wanted])
            for block in _blocks(len(broad)):
                loads = period.loading[:, broad[block]].toarray() * spread[broad[block]]
                shared[place, block] += seen.T @ loads
            parts.append((place, seen, period.loading[:, narrow] @ diags_array(spread[narrow])))
        for block in _blocks(len(rows)):
            total[block] = shared[block] @ shared.T
        for one, other in combinations_with_replacement(parts if len(narrow) else (), 2):
            overlap = csr_array(one[2] @ other[2].T)
            for block in _blocks(len(other[0]) if overlap.nnz else 0):
                part = one[1].T @ (overlap @ other[1][:, block])
                total[np.ix_(one[0], other[0][block])] += part
                if one is not other:
                    total[np.ix_(other[0][block], one[0])] += part.T
        return total


def _blocks(size: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
