"""How strongly learners react to a disturbance of the link flows."""

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices

_POWER_ITERATIONS = 6


def strongest_response(
    incidence: csr_array, starts: Indices, mass: Floats, share: Floats, slope: Floats
) -> Floats:
    """The largest part of a disturbance that one update undoes, for each row of play.

    That is an eigenvalue of the update's Jacobian. Above 1 learners overshoot, and above 2 the
    disturbance grows.

    Args:
        incidence: Routes x links.
        starts: Where each player's routes start, then where all end.
        mass: Rows x players: the learners' flow, times their rate.
        share: Rows x routes.
        slope: Rows x links, of the latencies.
    """
    sizes, root = np.diff(starts), np.sqrt(np.nan_to_num(slope, posinf=0.0).clip(0))
    moving = np.repeat(mass, sizes, axis=1) * share
    vector, by_link = np.random.default_rng(0).normal(size=root.shape), incidence.T
    for _ in range(_POWER_ITERATIONS):
        vector /= np.maximum(np.linalg.norm(vector, axis=1, keepdims=True), 1e-300)
        loss = (incidence @ (vector * root).T).T
        mean = np.add.reduceat(loss * share, starts[:-1], axis=1)
        vector = root * (by_link @ ((loss - np.repeat(mean, sizes, axis=1)) * moving).T).T
    return np.linalg.norm(vector, axis=1)
