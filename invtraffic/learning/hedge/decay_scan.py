"""Find every rate and decay that the moves allow, where the misfit is far from quadratic.

Play that settles within a few steps hardly bounds the decay on one side. The curvature at the
best fit cannot show that, but the profile of the divergence along the decay does.
"""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import kernel
from invtraffic.learning.hedge.divergence import INFO_RATE, SCORE_RATE, TERMS, Model, walk
from invtraffic.learning.hedge.play import Records

_SHIFTS = 0.1 * 1.3 ** np.arange(19)
_NEWTON_STEPS = 8
_HOPELESS = 1.5


@kernel
def scan_decays(
    records: Records, players: Indices, fits: Floats, model: Model, bounds: Floats
) -> None:
    """Widen each player's `bounds` to hold the points whose divergence is within a limit.

    A row of `fits` is the rate, the decay and that limit. One of `bounds` is the lowest and
    highest rate, then the same of the decay.
    """
    for player in players:
        first, end = records.turns[player], records.turns[player + 1]
        terms = np.empty((end - first - 1, TERMS))
        predicted = np.empty(records.cells[end] - records.cells[first])
        best, limit, own = fits[player, 1], fits[player, 2], bounds[player]
        start = float(records.step[first])
        for side in (-1.0, 1.0):
            rate = fits[player, 0] * start**-best
            for point in range(len(_SHIFTS) - 1):
                decay = best + side * _SHIFTS[point]
                rate, value, information = _best_rate(
                    records, first, end, rate, decay, model, terms, predicted
                )
                if not value <= _HOPELESS * limit:
                    break
                if value > limit:
                    continue
                reach = np.sqrt(2 * (limit - value) / information)
                own[0] = min(own[0], (rate - reach) * start**decay)
                own[1] = max(own[1], (rate + reach) * start**decay)
                # The edge lies somewhere before the next point.
                edge = best + side * _SHIFTS[point + 1]
                own[2], own[3] = min(own[2], edge), max(own[3], edge)


@kernel
def _best_rate(
    records: Records,
    first: int,
    end: int,
    rate: float,
    decay: float,
    model: Model,
    terms: Floats,
    predicted: Floats,
) -> tuple[float, float, float]:
    """At one decay: the best rate, its divergence, and the curvature there."""
    least, information, change = np.inf, 1.0, 0.0
    for _ in range(_NEWTON_STEPS):
        value = walk(records, first, end, rate + change, decay, model, terms, predicted)
        curvature = terms[:, INFO_RATE].sum()
        if not (value < least and curvature > 0):
            change /= 4
            continue
        rate, least, information = rate + change, value, curvature
        change = -terms[:, SCORE_RATE].sum() / information
        if information * change * change < 1e-4 * least:
            break
    return rate, least, information
