"""Score predictions of play, several steps ahead, on each player's held-out steps."""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.learning.hedge.divergence import advance, divergence
from invtraffic.learning.hedge.play import Records

METHODS = ("last rate", "mean rate", "fitted model")


@kernel
def score_predictions(
    records: Records,
    players: Indices,
    ends: Indices,
    rates: Floats,
    fits: Floats,
    epsilon: float,
    totals: Floats,
    cases: Indices,
) -> None:
    """Add to `totals`, steps ahead x methods, the divergences of the turns from `ends[player]` on.

    `fits` saw none of those turns, and a prediction uses only the one-step `rates` before its
    start. The losses on the way are the recorded ones. All methods are scored on the same cases.
    """
    for player in players:
        first, end = records.turns[player], records.turns[player + 1]
        width = records.cells[first + 1] - records.cells[first]
        state, moved = np.empty((len(METHODS), width)), np.empty(width)
        last, total, count = 0.0, 0.0, 0
        for origin in range(first + 1, end - 1):
            if not np.isnan(rates[origin - 1]):
                last, total, count = rates[origin - 1], total + rates[origin - 1], count + 1
            if origin < ends[player] - 1 or count == 0 or np.isnan(fits[player, 0]):
                continue
            for method in range(len(METHODS)):
                _copy(records.share[records.cells[origin] :], state[method])
            for turn in range(origin, min(origin + len(cases), end - 1)):
                if records.step[turn + 1] != records.step[turn] + 1:
                    break
                here, there = records.cells[turn], records.cells[turn + 1]
                fitted = fits[player, 0] * records.step[turn] ** -fits[player, 1]
                for method, rate in enumerate((last, total / count, fitted)):
                    share = state[method]
                    advance(share, records.loss[here:there], rate, epsilon, share, moved)
                    _copy(moved, share)
                    actual = records.share[there : there + width]
                    totals[turn - origin, method] += divergence(actual, share, epsilon)
                cases[turn - origin] += 1


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for route in range(len(target)):
        target[route] = source[route]
