"""How many routes to bring into play, and how finely to balance them, from pass to pass."""

from typing import NamedTuple

import numpy as np

USUAL_ROUNDS = 12
_STALLED_PASSES = 40
_DENSE_DEMAND = 12
# Rounding blurs gaps smaller than this.
_NOISE = 1e-14


class Margins(NamedTuple):
    """What a pass does with routes, by their cost above the least, as a share of it."""

    keep: float = 0.0  # an idle route stays within this
    add: float = 0.0  # a shortest route is added if the best one in play lies beyond this
    least_weight: float = 1.0  # for light commodities, `add` is divided by as little as this


class Pace:
    """Follows one solve. Gaps are relative.

    Attributes:
        gap: At the last pass.
        balanced: The gap among the routes in play since then.
        rounds: The most rounds for the next balancing.
        crowded: Whether the routes in play make so many cycles that balancing outweighs a pass.
    """

    def __init__(self, target: float, commodities_per_link: float) -> None:
        # Leave room for the rounding by which the final check differs from these gaps.
        self.target = target - min(target / 2, _NOISE)
        self.gap, self.balanced, self.rounds, self.crowded = 1.0, np.inf, USUAL_ROUNDS, False
        self._ratio = 0.0  # of the last two gaps
        # Of very many commodities, half would get a new route, and most would soon drop it.
        self._first_margin = 0.15 if commodities_per_link > _DENSE_DEMAND else 0.0
        self._best, self._passes_since_best = np.inf, 0

    def note_warm_start(self, balanced: float, change: float) -> None:
        """The greater the relative `change` of the total cost, the colder the start."""
        # What balancing left undone tells tied routes apart. To add them would spread the flow.
        self._first_margin = max(3 * balanced, self._first_margin * min(change, 1.0) ** 2)
        self.balanced = balanced

    def note_pass(self, gap: float) -> None:
        self._first_margin = 0.0
        self._ratio = min(gap / self.gap, 1.0) if self.gap > 0 else 1.0
        self._passes_since_best = 0 if gap < self._best else self._passes_since_best + 1
        self.gap, self._best = gap, min(gap, self._best)

    def note_balancing(self, balanced: float) -> None:
        self.balanced = balanced
        # The routes are there, but balancing them is stiff work.
        if balanced > max(0.1 * self.gap, self.tolerance, _NOISE):
            self.rounds *= 2

    @property
    def stalled(self) -> bool:
        return self._passes_since_best > _STALLED_PASSES

    @property
    def end_is_likely(self) -> bool:
        return max(self.balanced, 0.1 * self.gap * self._ratio) <= self.target

    @property
    def margins(self) -> Margins:
        """Routes that save less than the gap now expected only slow the balancing."""
        # To ask more than that might admit no route at all, so it lasts only while the gap falls.
        falling = self._ratio < 0.9
        factor = 1.8 if falling and self._laboured else 0.8
        return Margins(
            # A slow solve keeps coming back to routes that it has left idle.
            keep=min(self.gap * (1 + 30 * self._ratio**2), 5e-3),
            add=max(factor * self.gap * self._ratio, self._first_margin, 0.5 * self.target),
            least_weight=0.03 if falling else 1.0,
        )

    @property
    def tolerance(self) -> float:
        """Fine balancing pays only near the end, and while new routes are closing the gap fast."""
        least_share = 0.05 if self._laboured else 1e-4
        share = max(0.02 * self._ratio**2, min(0.1, 0.5 * self.gap**0.5), least_share)
        return max(share * self.gap, min(0.3 * self.target, 0.05 * self.gap))

    @property
    def _laboured(self) -> bool:
        """Whether many more passes are ahead, each with much balancing."""
        return self.crowded and self._ratio > 0.3
