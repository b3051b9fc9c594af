"""Whether every solve must arrive at the same link flows."""

import numpy as np

from invtraffic.core.latency import Latency
from invtraffic.core.network import Network


def flows_are_unique(network: Network, latency: Latency) -> bool:
    """True if each link of constant cost is the one way to or from a dead end.

    The other links' flows are unique because their costs rise, and these links' follow from demand.
    """
    constant, size = latency.constant_links(), network.node_count
    if not constant.any():
        return True
    tail, head = network.tail, network.head
    entering, leaving = np.bincount(head, minlength=size), np.bincount(tail, minlength=size)
    turns_back = np.bincount(head, tail, size) == np.bincount(tail, head, size)
    dead_end = (entering + leaving == 1) | ((entering == 1) & (leaving == 1) & turns_back)
    return bool((dead_end[tail] | dead_end[head])[constant].all())
