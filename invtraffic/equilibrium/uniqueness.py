"""Whether every solve must arrive at the same link flows."""

import numpy as np

from invtraffic.core.latency import Latency
from invtraffic.core.network import Network

_PROBES = (0.01, 0.5, 1.0, 2.0)  # of capacity


def flows_are_unique(network: Network, latency: Latency) -> bool:
    """True if each link whose cost is level somewhere is the one way to or from a dead end.

    The other links' flows are unique because their costs rise, and these links' follow from demand.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        slopes = np.array([latency.slope(ratio * network.capacity) for ratio in _PROBES])
    level, size = ~(slopes > 0).all(axis=0), network.node_count
    if not level.any():
        return True
    tail, head = network.tail, network.head
    entering, leaving = np.bincount(head, minlength=size), np.bincount(tail, minlength=size)
    turns_back = np.bincount(head, tail, size) == np.bincount(tail, head, size)
    dead_end = (entering + leaving == 1) | ((entering == 1) & (leaving == 1) & turns_back)
    return bool((dead_end[tail] | dead_end[head])[level].all())
