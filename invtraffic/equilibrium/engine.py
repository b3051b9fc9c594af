"""Wardrop equilibria and system optima, by column generation over routes."""

from typing import TYPE_CHECKING

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.core.progress import stage
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.assignment import Assignment, Objective, assess
from invtraffic.equilibrium.balance import balance_round
from invtraffic.equilibrium.link_costs import (
    COST,
    EXACT_AT,
    FLOW,
    SLOPE,
    arrange_curves,
    evaluate_links,
)
from invtraffic.equilibrium.route_pool import RoutePool

if TYPE_CHECKING:
    from invtraffic.equilibrium.sensitivity import Sensitivity

MAX_PASSES = 500
_SEED_STAGES = 8
_MAX_ROUNDS = 60


class Engine:
    """Solves one period of a game, again and again: each solve starts from the last one's routes.

    Flows are in passenger-car equivalents. One engine serves one thread at a time.
    """

    def __init__(self, game: Game, demand: Demand, threads: int = 1) -> None:
        self.game, self.demand = game, demand
        self._pool = RoutePool(game, demand, threads)
        self._pce = game.pce(demand)
        self._own_costs = game.fixed_costs()
        self._state = np.zeros((game.network.link_count, 4))

    def solve(
        self,
        latency: Latency | None = None,
        *,
        objective: Objective = "user",
        tolls: Floats | None = None,
        volume: Floats | None = None,
        gap: float = 1e-10,
        max_passes: int = MAX_PASSES,
    ) -> Assignment:
        """Solve to a relative gap. Check `converged` on the answer.

        Args:
            latency: In place of the network's own.
            objective: "user" for the equilibrium, "system" for the optimum.
            tolls: By link, in cost units. They are transfers, so the optimum ignores them.
            volume: Vehicles of each commodity, in place of the demand's own. Zeros are allowed.
            gap: The relative gap to reach.
            max_passes: The most shortest-path passes to make.
        """
        pool = self._pool
        latency = latency or self.game.network.latency
        tolls = None if objective == "system" else tolls
        self._volume = self._pce * (self.demand.volume if volume is None else volume)
        self._fixed = pool.in_graph_order(self._own_costs + (0.0 if tolls is None else tolls))
        self._curves = arrange_curves(latency, pool.graph.network_link, objective == "system")

        def least_costs(costs: Floats) -> Floats:
            return pool.least_costs(pool.in_graph_order(costs))

        try:
            self._start(gap)
            passes = 0
            while True:
                passes += self._iterate(gap, max_passes - passes)
                flows = pool.in_network_order(self._reload())
                answer = assess(
                    self.game, latency, objective, tolls, flows, self._volume, least_costs, gap
                )
                if answer.converged or passes >= max_passes:
                    return answer
        except BaseException:
            pool.clear()  # A pass that stops halfway leaves no routes to start from.
            raise

    def routes(self) -> tuple[RouteSet, Floats]:
        """The routes that the last solve used, and their flows: one split of many that fit."""
        return self._pool.route_set(used_only=True)

    def sensitivity(self) -> "Sensitivity":
        """The derivatives of the last solution."""
        from invtraffic.equilibrium.sensitivity import Sensitivity

        return Sensitivity(self._pool, self._state[:, SLOPE].copy(), self._pce)

    def _start(self, gap: float) -> None:
        self._state[:, EXACT_AT] = np.nan
        if self._pool.is_empty:
            self._costs_under(self._pool.seed(self._costs_under, self._volume, _SEED_STAGES))
            return
        total = self._total_cost(self._reload())
        self._balance(max(0.3 * gap, 1e-7) * total)

    def _iterate(self, target: float, max_passes: int) -> int:
        """Alternate between renewing the routes and balancing them. Returns the passes made."""
        gap = 1.0
        with stage("Solving the equilibrium") as advance:
            for passes in range(1, max_passes + 1):
                costs = self._costs()
                least, excess = self._pool.renew(costs, min(gap, 1e-3), 0.01 * target)
                total = least + excess
                gap = excess / total if total > 0 else 0.0
                advance(f"relative gap {gap:.1e}")
                if gap <= 0.99 * target:
                    return passes
                tolerance = 0.02 * gap * min(1.0, (gap / 1e-3) ** 0.5)
                self._balance(max(tolerance, min(0.3 * target, 0.05 * gap)) * total)
        return max_passes

    def _balance(self, tolerance: float) -> None:
        cycles = self._pool.cycles(self._fixed)
        for _ in range(_MAX_ROUNDS):
            if balance_round(cycles, self._pool.routes.flow, self._state, self._curves) < tolerance:
                break

    def _reload(self) -> Floats:
        """Load the links afresh from the routes, which clears rounding drift."""
        self._pool.rescale(self._volume)
        flows = self._pool.load()
        self._costs_under(flows)
        return flows

    def _costs_under(self, flows: Floats) -> Floats:
        self._state[:, FLOW] = flows.sum(axis=0)
        evaluate_links(self._state, self._curves)
        return self._costs()

    def _costs(self) -> Floats:
        costs = self._state[:, COST] + self._fixed
        if not (costs.min() >= 0 and self._state[:, COST].max() < np.inf):
            valid = (costs >= 0).all(axis=0) & np.isfinite(self._state[:, COST])
            link = valid.argmin()
            name = self.game.network.link_ids[self._pool.graph.network_link[link]]
            raise InputError(
                f"Link {name!r} costs {costs[:, link].min():g} at a flow of "
                f"{self._state[link, FLOW]:g}. Costs must be finite and not negative: check its "
                "latency parameters and its toll."
            )
        return costs

    def _total_cost(self, flows: Floats) -> float:
        return float((flows * np.where(flows > 0, self._costs(), 0.0)).sum())
