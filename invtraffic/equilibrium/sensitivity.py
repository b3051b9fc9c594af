"""Exact derivatives of equilibrium flows.

Let C hold the cycles between used routes and D the slopes of the link costs. Used routes stay
equally dear, so a change g in link costs moves the flows by -C (CᵀDC)⁺ Cᵀ g.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import splu

from invtraffic.core.arrays import Floats
from invtraffic.equilibrium.cycle_basis import independent_cycles
from invtraffic.equilibrium.route_pool import RoutePool

# Keeps the factors finite where flow can move along constant-cost links alone.
_RIDGE = 1e-11


class Sensitivity:
    """The derivatives of an engine's last solution, valid until it solves again.

    They hold while the same routes stay in use. Flows are in passenger-car equivalents. Each
    argument is one vector, or a matrix with a column for each.
    """

    def __init__(self, pool: RoutePool, slope: Floats, pce: Floats) -> None:
        self._pool, self._pce = pool, pce
        self._slope = pool.in_network_order(slope)
        self._cycles = _cycle_matrix(pool, self._slope)
        self._to_links = self._cycles.T
        weighted = self._cycles.copy()
        weighted.data *= self._slope[weighted.indices]
        self._system = (weighted @ self._to_links).T
        ridged = self._system + _RIDGE * eye_array(self._system.shape[0], format="csc")
        self._factors = splu(
            ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )

    def flow_response(self, cost_change: Floats) -> Floats:
        """The change in link flows when link costs rise by `cost_change` at unchanged flows.

        Pass ∂ℓ/∂θ for a latency parameter, or a change in tolls. The map is symmetric, so it is
        its own adjoint: given ∂f/∂x, it returns the gradient of f in the link costs.
        """
        imbalance = self._cycles @ cost_change
        shift = self._factors.solve(imbalance)
        shift += self._factors.solve(imbalance - self._system @ shift)
        return -(self._to_links @ shift)

    def demand_response(self, volume_change: Floats) -> Floats:
        """The change in link flows when each commodity gains `volume_change` vehicles."""
        direct = self._main_routes.T @ volume_change
        return direct + self.flow_response(self._dearer(direct))

    def demand_gradient(self, flow_gradient: Floats) -> Floats:
        """The adjoint of `demand_response`: given ∂f/∂x, the gradient of f in the volumes."""
        rerouted = self._dearer(self.flow_response(flow_gradient))
        return self._main_routes @ (flow_gradient + rerouted)

    def _dearer(self, flow_change: Floats) -> Floats:
        return (self._slope * flow_change.T).T

    @cached_property
    def _main_routes(self) -> csr_array:
        """Commodities x links: the load of one more vehicle on the commodity's busiest route."""
        routes, flow = self._pool.route_set(used_only=False)
        busiest = np.lexsort((flow, routes.commodity))
        busiest = busiest[routes.commodity_starts(len(self._pce))[1:] - 1]
        return diags_array(self._pce) @ routes.select(busiest).incidence(self._pool.shape[1])


def _cycle_matrix(pool: RoutePool, slope: Floats) -> csr_array:
    """A basis of the cycles between used routes, as rows over the network's links.

    Short cycles are preferred, since they keep the factors sparse. Each row is scaled to unit
    stiffness, or to zero if no cost along it responds to flow.
    """
    (sides, links), link_count = pool.diamonds(), pool.shape[1]
    starts = sides[::2].copy()
    signs = np.repeat(np.resize([1.0, -1.0], len(sides) - 1), np.diff(sides))
    basis = independent_cycles(sides, links, np.argsort(np.diff(starts), kind="stable"), link_count)
    cells = (signs, pool.graph.network_link[links], starts)
    cycles = csr_array(cells, shape=(len(starts) - 1, link_count))[basis]
    row = np.repeat(np.arange(len(basis)), np.diff(cycles.indptr))
    stiffness = np.bincount(row, slope[cycles.indices])[row]
    cycles.data /= np.sqrt(np.where(stiffness > 0, stiffness, np.inf))
    return cycles
