"""The same problem on a few dozen blocks of steps, with the plan a straight line across each.

Learners undo a slow change of plan, so the cost is nearly flat along it, and the flatter the longer
the horizon. Descent makes such changes in many small steps, and on blocks those are cheap.

One long update would make learners overshoot. So a block is played in the stages of a
Runge-Kutta-Chebyshev step: updates with momentum, of which n are as stable as n² plain ones.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import csc_array, csr_array

from invtraffic.control.routing.adjoint import Path
from invtraffic.control.routing.choices import Choices, Problem
from invtraffic.core.arrays import Floats, Indices
from invtraffic.learning.hedge.response import strongest_response

# Plans change fastest at both ends, so a block is at most these parts of the steps before it, of
# the steps after it, and of all.
_OF_EARLIER, _OF_LATER, _OF_ALL = 0.33, 0.35, 1 / 16
# The most of a disturbance that learners may undo in a block, over the square of its stages.
# With this damping, about 1.15 is stable.
_MOST_RESPONSE = 0.87
_DAMPING = 1.5
_SAMPLES = 5


class Line:
    """Straight lines through values at `nodes`, read at `times` that each last `duration`."""

    def __init__(self, nodes: Indices, times: Floats, duration: Floats) -> None:
        place = np.interp(times, nodes, np.arange(len(nodes)))
        left = np.minimum(place.astype(int), len(nodes) - 2)
        weights = np.column_stack([left + 1 - place, place - left]).ravel()
        columns, rows = (left[:, None] + [0, 1]).ravel(), 2 * np.arange(len(times) + 1)
        self._stretch = csr_array((weights, columns, rows), (len(times), len(nodes)))
        parts = weights * np.repeat(duration, 2)
        self.duration = np.bincount(columns, parts, len(nodes)).astype(float)
        parts /= self.duration[columns]
        self._mean = csc_array((parts, columns, rows), (len(nodes), len(times)))

    def stretch(self, by_node: Floats) -> Floats:
        flat = self._stretch @ by_node.reshape(len(by_node), -1)
        return flat.reshape(len(flat), *by_node.shape[1:])

    def mean(self, by_time: Floats) -> Floats:
        """Around each node: the transpose of `stretch`, over the node's duration."""
        return self._mean @ by_time


def block_starts(steps: int, length: float = 1.0) -> Indices:
    """The first step of each block, for `length` times the usual blocks. The last is one step."""
    starts = [0]
    while (first := starts[-1]) < steps - 1:
        longest = min(_OF_EARLIER * first, _OF_LATER * (steps - 1 - first), _OF_ALL * steps)
        starts.append(first + 1 + int(length * longest))
    return np.array(starts)


class Stages:
    """The blocks' updates, as many as the play in `path` needs.

    Attributes:
        problem: With a row for each stage.
        starts: The blocks' first steps.
        line: From those to the stages.
    """

    def __init__(self, problem: Problem, starts: Indices, path: Path) -> None:
        choices, lengths = problem.choices, np.diff(starts, append=problem.horizon)
        response = np.add.reduceat(_responses(choices, path), starts)
        counts = np.fmin(1 + np.sqrt(response / _MOST_RESPONSE), lengths).astype(int)
        pace, momentum, elapsed, part = np.hstack([_chebyshev(count) for count in counts])
        block = np.repeat(np.arange(len(starts)), counts)
        rates = pace[:, None] * np.add.reduceat(choices.rates, starts)[block]
        times, duration = starts[block] + elapsed * lengths[block], part * lengths[block]
        staged = choices._replace(rates=rates, momentum=momentum, duration=duration)
        self.problem, self.line = replace(problem, choices=staged), Line(starts, times, duration)
        self.starts, self._lengths, self._block, self._times = starts, lengths, block, times

    def tracking(self, path: Path, link_flows: Floats) -> Floats:
        """The authority's link flows, by stage, that keep the learners on `path`.

        With them, each stage has its block's mean flow.
        """
        mean = np.add.reduceat(path.flow, self.starts) / self._lengths[:, None]
        around = np.array([np.floor(self._times), np.ceil(self._times)], dtype=int)
        early, late = path.flow[around] - link_flows[around]
        return mean[self._block] - early - (self._times % 1)[:, None] * (late - early)


@cache
def _chebyshev(stages: int) -> Floats:
    """By stage: its part of the block's rate, its momentum, the part of the block before it, and
    its weight in the whole update."""
    angle, order = np.arccosh(1 + _DAMPING / stages**2), np.arange(stages + 1)
    value, slope = np.cosh(order * angle), order * np.sinh(order * angle) / np.sinh(angle)
    scale = value[-1] / slope[-1]
    pace = np.where(order[:-1], 2, 1) * scale * value[:-1] / value[1:]
    momentum = np.append(0, value[:-2] / value[2:])
    repeats = [1 + np.cumprod(momentum[stage + 1 :]).sum() for stage in range(stages)]
    return np.array([pace, momentum, (scale * slope / value)[:-1], pace * repeats])


def _responses(choices: Choices, path: Path) -> Floats:
    """`strongest_response` at every step, from a few of them."""
    rates = np.abs(choices.rates)
    fastest = rates[:, np.unique(choices.kind)].max(axis=1)
    sampled = np.unique(np.geomspace(1, len(rates), _SAMPLES).round().astype(int)) - 1
    pace = rates[sampled][:, choices.kind] / np.maximum(fastest[sampled, None], 1e-300)
    cells = np.ones(len(choices.links)), choices.links, choices.cells
    incidence = csr_array(cells, (len(choices.weight), len(choices.base)))
    play = choices.selfish * pace, path.share[sampled], path.slope[sampled]
    found = strongest_response(incidence, choices.groups, *play)
    return fastest * np.interp(np.arange(len(rates)), sampled, found)
