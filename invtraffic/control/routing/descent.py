"""Improve a plan until it is stationary: steps of descent, and leaps that are found on blocks."""

from dataclasses import dataclass

import numpy as np

from invtraffic.control.routing.choices import Plan, Problem
from invtraffic.control.routing.leaps import Leaps
from invtraffic.control.routing.search import Search
from invtraffic.core.arrays import Floats
from invtraffic.core.progress import stage

_CHECK_EVERY = 5
_PATIENCE = 40
_STALL_WINDOW = 500


def descend(problem: Problem, start: Floats, tolerance: float, max_iterations: int) -> Plan:
    """Improve a plan until its gap is within the tolerance, or it stalls. Its cost never rises."""
    with stage("Planning by the adjoint method") as advance, np.errstate(all="ignore"):
        search, watch, iterations = Search(problem, start), _StallWatch(tolerance), 0
        leaps = Leaps.of(search, tolerance)
        due = 0 if leaps else max_iterations
        while True:
            gap = search.gap()
            stalled = search.stalled or watch.stalled(iterations, gap, search.cost)
            if stalled or gap <= tolerance or iterations == max_iterations:
                return Plan(search.point.flows, search.cost, gap, iterations, stalled)
            search.measure(with_echo=iterations >= _PATIENCE or gap > 1)
            if leaps and iterations == due:
                leaps.take(gap)
                iterations += 1
                due = min(iterations + leaps.pause, max_iterations)
            for _ in range(min(_CHECK_EVERY, due - iterations)):
                search.step()
                iterations += 1
                advance(f"mean cost {search.cost / problem.horizon:.8g}, gap {gap:.1e}")


@dataclass
class _StallWatch:
    """Compares each window of iterations with the one before."""

    tolerance: float
    due: int = _STALL_WINDOW
    least: float = np.inf
    earlier_least: float = np.inf
    earlier_cost: float = np.inf

    def stalled(self, iterations: int, gap: float, cost: float) -> bool:
        self.least = min(self.least, gap)
        if iterations < self.due:
            return False
        flat = self.earlier_cost - cost < 0.01 * self.tolerance * cost
        stalled = self.least > 1 or (flat and self.least > 0.7 * self.earlier_least)
        self.due, self.earlier_least, self.earlier_cost = self.due + _STALL_WINDOW, self.least, cost
        return stalled
