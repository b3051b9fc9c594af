"""Wardrop equilibria and system optima, by column generation over routes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.core.progress import stage
from invtraffic.core.routes import RouteSet
from invtraffic.equilibrium.assignment import Assignment, Objective, assess, paid, tolls_felt
from invtraffic.equilibrium.balance import balance
from invtraffic.equilibrium.cycles import Cycles
from invtraffic.equilibrium.link_costs import (
    COST,
    EXACT_AT,
    FLOW,
    SLOPE,
    arrange_curves,
    evaluate_links,
)
from invtraffic.equilibrium.pace import USUAL_ROUNDS, Pace
from invtraffic.equilibrium.route_pool import RoutePool

if TYPE_CHECKING:
    from invtraffic.equilibrium.sensitivity import Sensitivity

MAX_PASSES = 500
_MOST_SEED_STAGES = 8
# A warm start balances no further than this before it looks for new routes.
_WARM_GAP = 1e-7


class Engine:
    """Solves one period of a game, again and again: each solve starts from the last one's routes.

    Flows are in passenger-car equivalents. One engine serves one thread at a time.
    """

    def __init__(self, game: Game, demand: Demand, threads: int = 1) -> None:
        self.game, self.demand = game, demand
        self._pool = RoutePool(game, demand, threads)
        self._pce = game.pce(demand)
        self._own_volume = self._pce * demand.volume
        self._own_costs = game.fixed_costs()
        self._untolled = self._pool.in_graph_order(self._own_costs)
        self._state = np.zeros((game.network.link_count, 4))
        self._links = np.arange(game.network.link_count, dtype=np.uint32)
        self._fixed = self._volume = np.empty(0)
        # Each is kept, from solve to solve too, until the routes or their flows change.
        self._cycles: Cycles | None = None
        self._flows: Floats | None = None
        self._earlier_cycles: Cycles | None = None
        self._running = False  # whether the state holds the one class's flows
        self._warm_gap = _WARM_GAP
        self._total = 0.0  # the cost of the flows, as last summed

    def solve(
        self,
        latency: Latency | None = None,
        *,
        objective: Objective = "user",
        tolls: Floats | None = None,
        volume: Floats | None = None,
        gap: float = 1e-10,
        max_passes: int = MAX_PASSES,
        afresh: bool = True,
    ) -> Assignment:
        """Solve to a relative gap. Check `converged` on the answer.

        Args:
            latency: In place of the network's own.
            objective: "user" for the equilibrium, "system" for the optimum.
            tolls: By link, in cost units. They are transfers, so the optimum ignores them.
            volume: Vehicles of each commodity, in place of the demand's own. Zeros are allowed.
            gap: The relative gap to reach.
            max_passes: The most shortest-path passes to make.
            afresh: Whether to sum the flows anew from the routes. A mere step of a search can take
                the running totals, which carry rounding drift.
        """
        pool = self._pool
        latency, tolls = latency or self.game.network.latency, tolls_felt(objective, tolls)
        fixed = self._untolled if tolls is None else pool.in_graph_order(self._own_costs + tolls)
        volume = self._own_volume if volume is None else self._pce * volume
        if fixed is not self._fixed and not np.array_equal(fixed, self._fixed):
            self._fixed, self._cycles, self._earlier_cycles = fixed, None, None
        if volume is not self._volume and not np.array_equal(volume, self._volume):
            self._volume, self._flows, self._running = volume, None, False
        self._curves = arrange_curves(latency, pool.graph.network_link, objective == "system")

        def least_costs(costs: Floats) -> Floats:
            return pool.least_costs(pool.in_graph_order(costs))

        def judge() -> Assignment:
            time = None
            if afresh or objective == "system":
                self._costs_under(self._loaded())
            else:
                self._costs()  # Refuses those that are unusable.
                time = pool.in_network_order(self._state[:, COST])
            trips = (pool.in_network_order(self._tracked()), self._volume, least_costs)
            return assess(self._own_costs, latency, objective, tolls, *trips, gap, time)

        try:
            return self._iterate(Pace(gap, len(volume) / len(self._links)), max_passes, judge)
        except BaseException:
            pool.clear()  # A pass that stops halfway leaves no routes to start from.
            raise

    def routes(self) -> tuple[RouteSet, Floats]:
        """The routes that the last solve used, and their flows: one split of many that fit."""
        return self._pool.route_set(used_only=True)

    def sensitivity(self) -> "Sensitivity":
        """The derivatives of the last solution."""
        from invtraffic.equilibrium.sensitivity import Sensitivity

        return Sensitivity(self._pool, self._state[:, SLOPE].copy())

    def _iterate(self, pace: Pace, max_passes: int, judge: Callable[[], Assignment]) -> Assignment:
        """Alternate between renewing the routes and balancing them."""
        warm = not self._pool.is_empty
        self._state[:, EXACT_AT] = np.nan
        if warm:
            self._rebalance(pace)
        else:
            self._seed()
        with stage("Solving the equilibrium") as advance:
            for passes in range(max_passes):
                # Judging costs less than a renewal.
                if pace.end_is_likely and (answer := judge()).converged:
                    return answer
                self._renew(pace)
                if warm and passes == 0:
                    # Where new routes had little to add, the next solve balances finely at once.
                    self._warm_gap = min(0.1 * max(pace.gap - 3 * pace.balanced, 0.0), _WARM_GAP)
                advance(f"relative gap {pace.gap:.1e}")
                if pace.gap <= pace.target and (answer := judge()).converged:
                    return answer
                if pace.stalled:
                    break
                pace.crowded = 2 * len(self._found_cycles().links) > self._pool.pass_work
                pace.note_balancing(self._balance(pace.tolerance, pace.rounds))
        return judge()

    def _seed(self) -> None:
        # A stage costs about as much as routing one commodity for each link.
        stages = min(2 + len(self._volume) // len(self._links), _MOST_SEED_STAGES)
        self._cycles, self._flows = None, self._pool.seed(self._costs_under, self._volume, stages)
        self._costs_under(self._flows)

    def _rebalance(self, pace: Pace) -> None:
        """Balance the last solve's routes under the new costs."""
        flows = self._tracked()
        before, self._total = self._total, paid(flows, self._costs_under(flows))
        balanced = self._balance(max(0.3 * pace.target, self._warm_gap), USUAL_ROUNDS)
        pace.note_warm_start(balanced, abs(self._total / before - 1) if before > 0 else 1.0)

    def _renew(self, pace: Pace) -> None:
        self._cycles = None
        least, excess = self._pool.renew(self._costs(), pace.margins)
        self._total = least + excess
        pace.note_pass(excess / self._total if excess > 0 else 0.0)

    def _balance(self, tolerance: float, rounds: int) -> float:
        """Returns the relative gap among the routes in play."""
        self._flows, route_flow, allowed = None, self._pool.routes.flow, tolerance * self._total
        excess = balance(
            self._found_cycles(), route_flow, self._state, self._curves, allowed, rounds
        )
        return excess / self._total if self._total > 0 else 0.0

    def _found_cycles(self) -> Cycles:
        if self._cycles is None:
            self._earlier_cycles = self._pool.cycles(self._fixed, self._earlier_cycles)
            self._cycles = self._earlier_cycles
        return self._cycles

    def _loaded(self) -> Floats:
        """Link flows summed afresh from the routes, which clears rounding drift."""
        if self._flows is None:
            self._pool.rescale(self._volume)
            self._flows = self._pool.load()
        return self._flows

    def _tracked(self) -> Floats:
        """Link flows as balancing left them, where that tells them by class."""
        if self._flows is None and self._running:
            return self._state[None, :, FLOW].copy()
        return self._loaded()

    def _costs_under(self, flows: Floats) -> Floats:
        self._state[:, FLOW], self._running = flows.sum(axis=0), len(flows) == 1
        evaluate_links(self._state, self._curves, self._links)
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
