"""One step of Hedge: mirror descent under the plain or the ε-smoothed entropy.

The state is log(share + ε), up to a constant for each population, so a share that underflows
can still come back.
"""

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import inlined, kernel


@inlined
def project(weight: Floats, share: Floats, first: int, end: int, epsilon: float) -> None:
    """Set `share` to max(0, exp(weight)/Z - ε) over one population, with Z so that it sums to 1."""
    top = -np.inf
    for route in range(first, end):
        top = max(top, weight[route])
    for route in range(first, end):
        weight[route] -= top
        share[route] = np.exp(weight[route]) if weight[route] < 0 else 1.0
    rescale(share, first, end, epsilon, 1.0)
    if epsilon > 0:
        for route in range(first, end):
            weight[route] = np.log(share[route] + epsilon)


@inlined
def rescale(share: Floats, first: int, end: int, epsilon: float, mass: float) -> None:
    """Replace w by max(0, w/Z - ε), with Z so that the sum is `mass`."""
    # Z only rises as routes drop out, so each pass drops some for good, or is the last.
    floor, scale, before = -1.0, 0.0, -1
    while True:
        total, count = 0.0, 0
        for route in range(first, end):
            if share[route] > floor:
                total += share[route]
                count += 1
        if count in (before, 0):
            break
        scale, before = (mass + count * epsilon) / total, count
        if epsilon == 0:
            break
        floor = max(floor, epsilon / scale)
    for route in range(first, end):
        share[route] = max(0.0, share[route] * scale - epsilon)


@kernel
def shares_of(weight: Floats, starts: Indices, epsilon: float) -> Floats:
    """Every population's shares. `weight` is brought back to its normal form in place."""
    share = np.empty(len(weight))
    for population in range(len(starts) - 1):
        project(weight, share, starts[population], starts[population + 1], epsilon)
    return share
