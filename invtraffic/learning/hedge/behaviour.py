"""Tell play that cycles from play that settles."""

from dataclasses import dataclass

import numpy as np

from invtraffic.core.arrays import Floats

_SHORTEST_WINDOW = 3
_AT_REST = 1e-7
_VISIBLE = 1e-4
_LONGEST_PERIOD = 16


@dataclass(frozen=True)
class Behaviour:
    """How play ends: `settled`, `settling` or `cycling`, with the cycle's length if it has one."""

    name: str
    period: int | None = None


def judge(flow: Floats) -> Behaviour:
    """Judge the last two windows of steps x links flows.

    A link cycles if its flow goes back and forth in both windows, and the swings have hardly
    shrunk from one to the next.
    """
    scale = np.maximum(flow.max(axis=0), 1e-3 * flow.max())
    window = max(_SHORTEST_WINDOW, len(flow) // 5)
    moves = np.diff(flow[-2 * window - 1 :], axis=0)
    if len(moves) == 2 * window:
        halves = moves.reshape(2, window, -1)
        path, net = np.abs(halves).sum(axis=1), np.abs(halves.sum(axis=1))
        lasting = (path[1] > 0.5 * path[0]) & (path[1] > _VISIBLE * window * scale)
        if (cycling := lasting & (path > 1.5 * net).all(axis=0)).any():
            return Behaviour("cycling", _period(flow[-2 * window - 1 :, cycling]))
    at_rest = len(moves) and (np.abs(moves[-1]) <= _AT_REST * scale).all()
    return Behaviour("settled" if at_rest else "settling")


def _period(flow: Floats) -> int | None:
    swing = np.abs(np.diff(flow, axis=0)).mean()
    for period in range(2, min(_LONGEST_PERIOD, len(flow) // 2) + 1):
        if np.abs(flow[period:] - flow[:-period]).mean() < 0.1 * swing:
            return period
    return None
