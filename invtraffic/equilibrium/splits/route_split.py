"""The most likely route flows: of all that give a solution's link flows, those of most entropy.

They are logit flows over the tied routes, with one penalty for each link. Newton's method finds
the penalties that reproduce the link flows, by sweeps over bushes that never list a route.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.progress import stage
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.splits.bush_flows import (
    add_covariance,
    count_routes,
    detours,
    load_bushes,
    logit_shares,
    mean_sums,
)
from invtraffic.equilibrium.splits.bushes import chains, grow_bushes
from invtraffic.equilibrium.splits.tied_routes import list_routes

TOLERANCE = 1e-7
_AIM = 1e-10
_MAX_STEPS = 200
_LEAST_DAMPING = 1e-12
_NEGLIGIBLE_SHARE = 1e-10


class RouteSplit:
    """The most likely split of an engine's last solution, in passenger-car equivalents.

    Attributes:
        class_flows: Classes x links.
        residual: The largest miss of a link's flow, relative to that flow plus the mean one.
    """

    def __init__(self, engine: Engine, costs: Floats, gap: float = 1e-10) -> None:
        """`costs` are the `choice_costs` of the solution, and `gap` is what it was solved to."""
        game, demand = engine.game, engine.demand
        used, flow = engine.routes()
        self._shape, self._commodities = costs.shape, len(demand)
        self._target = used.incidence(costs.shape[1]).T @ flow
        self._scale = self._target + (self._target.mean() or 1.0)
        self._chunks, left_out = grow_bushes(game, demand, costs, gap, used, self._target > 0)
        volume = np.bincount(used.commodity, flow * ~left_out, len(demand)).astype(float)
        self._volumes = [volume[bushes.commodity] for bushes in self._chunks]
        kinds = demand.vehicle_class[used.commodity]
        for kind in np.unique(kinds[left_out]):
            apart = left_out & (kinds == kind)
            self._chunks.append(chains(used.select(apart), int(kind)))
            self._volumes.append(flow[apart])
        self._keys = np.random.default_rng(0).integers(-(2**63), 2**63, costs.shape[1:])
        self._match_link_flows()

    @property
    def converged(self) -> bool:
        return self.residual <= TOLERANCE

    def mean_by_commodity(self, values: Floats) -> Floats:
        """The mean over each commodity's traffic of `values`, summed along the route.

        `values` are by link, or classes x links.
        """
        by_class = np.broadcast_to(values, self._shape).copy()
        total, volume = np.zeros((2, self._commodities))
        for bushes, share, ends in zip(self._chunks, self._shares, self._volumes, strict=True):
            means = mean_sums(bushes, share, by_class[bushes.vehicle_class])
            np.add.at(total, bushes.commodity, ends * means[bushes.end])
            np.add.at(volume, bushes.commodity, ends)
        return total / np.where(volume > 0, volume, np.nan)

    def flows_using(self, selected: Floats) -> Floats:
        """Classes x links: the flows, with each trip counted once for each `selected` link."""
        flows = self._covariance(selected)
        for bushes, share, ends in zip(self._chunks, self._shares, self._volumes, strict=True):
            crossing = ends * mean_sums(bushes, share, selected)[bushes.end]
            load_bushes(bushes, share, crossing, flows[bushes.vehicle_class])
        return flows

    def class_response(self, flow_change: Floats) -> Floats:
        """Classes x links x columns: how the columns of a `flow_response` divide among classes."""
        solve = self._solver(_LEAST_DAMPING)
        return np.stack([self._covariance(solve(column, 1e-8)) for column in flow_change.T], -1)

    def route_count(self) -> float:
        pairs = zip(self._chunks, self._listed_shares(), strict=True)
        return sum(float(count_routes(bushes, share)[bushes.end].sum()) for bushes, share in pairs)

    def routes(self) -> tuple[RouteSet, Floats]:
        """Every route with flow, and that flow. Ask `route_count` first: it can be astronomical."""
        nothing = np.zeros(0, dtype=np.int32)
        parts: list[tuple[Indices, Indices, Indices, Floats]] = [
            (nothing, nothing, nothing, np.zeros(0))
        ]
        for bushes, share, ends in zip(
            self._chunks, self._listed_shares(), self._volumes, strict=True
        ):
            routes, end, part = list_routes(bushes, share, np.iinfo(np.int32).max)
            flow = ends[end] * part / np.bincount(end, part)[end]
            parts.append((routes.commodity, np.diff(routes.starts), routes.links, flow))
        commodity, lengths, links, flow = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(commodity, kind="stable")
        order = order[flow[order] > 0]
        return RouteSet(commodity, np.append(0, lengths.cumsum()), links).select(order), flow[order]

    def _listed_shares(self) -> list[Floats]:
        return [np.where(share > _NEGLIGIBLE_SHARE, share, 0.0) for share in self._shares]

    def _match_link_flows(self) -> None:
        penalty, damping = np.zeros(self._shape[1]), 1.0
        excess, dual = self._load(penalty)
        with stage("Finding the most likely routes") as advance:
            for _ in range(_MAX_STEPS):
                if self.residual <= _AIM:
                    return
                step = self._solver(damping)(excess, 0.1)
                slope, ceiling = (
                    abs(excess @ step),
                    dual + 1e-13 * self._target @ (1 + abs(penalty)),
                )
                excess, dual = self._load(penalty + step)
                damping = max(damping / 5, _LEAST_DAMPING)
                while dual > ceiling or excess @ step < -0.5 * slope:
                    step, slope, damping = step / 2, slope / 2, damping * 5
                    excess, dual = self._load(penalty + step)
                penalty += step
                advance(f"residual {self.residual:.1e}")

    def _load(self, penalty: Floats) -> tuple[Floats, float]:
        """Split the demand by these penalties. Returns the links' excess flow, and the dual."""
        self.class_flows = np.zeros(self._shape)
        logits = [logit_shares(bushes, penalty) for bushes in self._chunks]
        self._shares, log_weights = [share for share, _ in logits], [log for _, log in logits]
        self._passing = [
            load_bushes(bushes, share, ends, self.class_flows[bushes.vehicle_class])
            for bushes, share, ends in zip(self._chunks, self._shares, self._volumes, strict=True)
        ]
        excess = self.class_flows.sum(axis=0) - self._target
        self.residual = float(np.max(abs(excess) / self._scale))
        return excess, penalty @ self._target + sum(
            map(np.dot, self._volumes, log_weights, strict=True)
        )

    def _covariance(self, values: Floats) -> Floats:
        """Classes x links: the flow lost as the penalties rise by `values`."""
        total = np.zeros(self._shape)
        for bushes, share, passing in zip(self._chunks, self._shares, self._passing, strict=True):
            add_covariance(bushes, share, passing, values, total[bushes.vehicle_class])
        return total

    def _solver(self, damping: float) -> Callable[[Floats, float], Floats]:
        """Conjugate gradients for the rise in penalties that removes given flows."""
        from scipy.sparse.linalg import LinearOperator, cg, splu

        ridge = damping * (self._target + 1e-6 * self._scale)
        nearly = (self._detour_covariance() + diags_array(ridge)).tocsc()
        factors = splu(
            nearly, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        exact = LinearOperator(
            nearly.shape, lambda rise: self._covariance(rise).sum(0) + ridge * rise, dtype=float
        )
        inverse = LinearOperator(nearly.shape, factors.solve, dtype=float)
        return lambda flows, accuracy: cg(exact, flows, rtol=accuracy, maxiter=100, M=inverse)[0]

    def _detour_covariance(self) -> csr_array:
        """The covariance of link flows if each detour from the busiest routes were independent."""
        links = self._shape[1]
        hashes, variances, rows = [], [], []
        for bushes, share, passing in zip(self._chunks, self._shares, self._passing, strict=True):
            keys, variance, starts, cells = detours(bushes, share, passing, self._keys)
            entries = (np.where(cells < 0, -1.0, 1.0), np.maximum(cells, ~cells), starts)
            rows.append(csr_array(entries, shape=(len(keys), links)))
            hashes.append(keys)
            variances.append(variance)
        _, first, which = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
        cycles = vstack(rows, format="csr")[first]
        variance = np.bincount(which, np.concatenate(variances), len(first)).astype(float)
        return cycles.T @ (diags_array(variance) @ cycles)
