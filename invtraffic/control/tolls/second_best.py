"""The best tolls on some of the links: a search with the equilibrium solved inside it.

The total cost has kinks, plateaus and local minima, so descent on its exact gradient starts from
several points, and a scan along each toll looks for what the gradient cannot see.
"""

import numpy as np
from scipy.optimize import minimize

from invtraffic.core.arrays import Flags, Floats
from invtraffic.core.progress import Advance, stage
from invtraffic.equilibrium.assignment import Assignment
from invtraffic.equilibrium.engine import Engine

_START_SCALES = (0.0, 1.0, 0.5, 2.0)
_SCAN = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10])
_MOST_SCANNED_LINKS = 30
_MAX_ROUNDS = 30
_SETTLED = 1e-7
_ROUNDING = 1e-12


def best_tolls(
    engine: Engine, untolled: Assignment, optimum: Assignment, tollable: Flags, gap: float
) -> tuple[Floats, bool]:
    """The tolls, and whether the search came to rest."""
    latency = untolled.latency
    marginal = latency.externality(optimum.flow)[tollable]
    reach = np.maximum(latency.externality(untolled.flow)[tollable], marginal)
    reach = np.maximum(reach, 0.1 * untolled.least_costs.mean())
    with stage("Searching for tolls") as advance:
        search = _Search(engine, tollable, gap, untolled.total_cost - optimum.total_cost, advance)
        for scale in _START_SCALES:
            search.descend(scale * marginal, reach)
        for _ in range(_MAX_ROUNDS):
            before = search.cost
            if len(reach) <= _MOST_SCANNED_LINKS:
                search.scan(reach)
            search.descend(search.tolls[tollable], reach)
            if before - search.cost <= _SETTLED * before:
                return search.tolls, True
    return search.tolls, False


class _Search:
    """Remembers the best tolls of all that were tried."""

    def __init__(
        self, engine: Engine, tollable: Flags, gap: float, stake: float, advance: Advance
    ) -> None:
        self._engine, self._tollable, self._gap, self._advance = engine, tollable, gap, advance
        self._stake = stake
        self.tolls, self.cost = np.zeros(len(tollable)), np.inf

    def descend(self, start: Floats, reach: Floats) -> None:
        unit = float(np.median(reach))

        def value(scaled: Floats) -> tuple[float, Floats]:
            tolls, solved = self._solve(scaled * unit)
            # Used routes tie with their tolls, so moving flow among them costs only this excess.
            excess = solved.latency.externality(solved.flow) - tolls
            gradient = self._engine.sensitivity().flow_response(excess)[self._tollable]
            return solved.total_cost / self._stake, gradient * unit / self._stake

        settings = {"ftol": 0.01 * _SETTLED, "gtol": 1e-8, "maxfun": 300, "maxls": 15}
        bounds = [(0, None)] * len(start)
        minimize(value, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=settings)

    def scan(self, reach: Floats) -> None:
        for link, size in enumerate(reach):
            for level in _SCAN * size:
                tried = self.tolls[self._tollable]
                tried[link] = level
                self._solve(tried)

    def _solve(self, own: Floats) -> tuple[Floats, Assignment]:
        tolls = np.zeros(len(self._tollable))
        tolls[self._tollable] = np.where(own > _ROUNDING * own.max(), own, 0.0)
        solved = self._engine.solve(tolls=tolls, gap=self._gap)
        # A gain within the solver's own error would only put tolls where they do nothing.
        if solved.converged and solved.total_cost < self.cost * (1 - 10 * self._gap):
            self.tolls, self.cost = tolls, solved.total_cost
        self._advance(f"total cost {self.cost:.9g}")
        return tolls, solved
