"""Accelerated mirror descent on the adjoint gradient, one step at a time.

The mirror map is the quadratic model of each step's own cost in its link flows. Unlike the
entropy, it knows which pairs share a link and how steep the link is, so the number of iterations
hardly grows with the network.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from invtraffic.control.routing.adjoint import (
    Path,
    backward,
    curvatures,
    fixed_cost,
    forward,
    on_links,
)
from invtraffic.control.routing.choices import Problem
from invtraffic.control.routing.shifts import SWEEPS, shift_plan, stationarity_gap
from invtraffic.control.routing.walls import Walls
from invtraffic.core.arrays import Floats

_PROBES = 2
_LEAP_LENGTHS = (1.0, 0.4)
_STIFFEST = 1e14
_ROUNDING = 1e-15
# A move has met a wall if it bends this many times more than the steps' own costs do.
_WALL = 2.5


class Point(NamedTuple):
    """The authority's flows by option and by link, with a row for each step."""

    flows: Floats
    link_flows: Floats


class Search:
    """Nesterov's momentum, which starts afresh whenever it would raise the cost.

    Attributes:
        stiffness: The factor on the mirror map, which a move that bends too much raises.
        echo: The part of the mirror map that comes from later steps, once it is measured.
        walls: What the mirror map knows beyond each step's own links.
    """

    sweeps, finds_walls = SWEEPS, False

    def __init__(self, problem: Problem, start: Floats, played: Problem | None = None) -> None:
        """`played` stands in for the problem's own steps, through `_spread` and `_gather`."""
        self.problem, self._played = problem, played or problem
        self.path, self._spare = Path.blank(self._played.choices), Path.blank(self._played.choices)
        self.stiffness, self._random = 1.0, np.random.default_rng(0)
        self.walls = Walls.none(problem.horizon, len(problem.choices.base))
        self.point = Point(start, on_links(problem.choices, start))
        self._before, self._run = self.point, 0
        self.echo: Floats | None = None
        self._tilt: Floats | None = None
        self._gradient: Floats | None = None
        self._fixed = fixed_cost(problem.choices, start)
        self.cost = self._link_cost(self.point.link_flows, self.path) + self._fixed

    def tilt(self, gradient: Floats) -> None:
        """Add a linear term to the cost, once, so that it has `gradient` at the present plan."""
        self._tilt, self._gradient = gradient - self.gradient(), gradient
        self._tilted_at = self._dot(self._tilt, self.point.link_flows)

    @property
    def stalled(self) -> bool:
        return self.stiffness > _STIFFEST

    def gradient(self) -> Floats:
        if self._gradient is None:
            self._gradient = self._price(self.path)
        return self._gradient

    def gap(self) -> float:
        return stationarity_gap(self.problem.choices, self.point.flows, self.gradient(), self.cost)

    def measure(self, with_echo: bool) -> None:
        """Renew the mirror map at the present flows."""
        flow = self._gather(self.path.flow)
        self._metric = metric = curvatures(self.problem, flow)
        if with_echo or self.echo is not None:
            played = metric if flow is self.path.flow else curvatures(self._played, self.path.flow)
            echo = np.mean([self._probe(played) for _ in range(_PROBES)], axis=0)
            self.echo = echo = echo if self.echo is None else 0.7 * self.echo + 0.3 * echo
            metric += echo
        metric += 1e-4 * self.cost / self._dot(flow, flow)

    def balanced_price(self) -> Floats:
        """The gradient, as the mirror map expects it after one step."""
        no_walls = Walls.none(*self._metric.shape)
        return self._shift(self.point, self.gradient(), no_walls)[1]

    def step(self) -> None:
        if self._run < 2:
            self.step_from(self.point)
        else:
            pace = (self._run - 1) / (self._run + 1)
            ends = zip(self.point, self._before, strict=True)
            self.step_from(Point(*((1 + pace) * now - pace * before for now, before in ends)))

    def step_from(self, anchor: Point) -> None:
        """Take a step from `anchor`, whose flows may be negative, and keep it if it gains."""
        pushed = anchor is not self.point
        if pushed:
            anchor_cost = self._link_cost(anchor.link_flows, self._spare)
            gradient = self._price(self._spare)
        else:
            anchor_cost, gradient = self.cost - self._fixed, self.gradient()
        point, _, heights = self._shift(anchor, gradient, self.walls)
        reached = self._link_cost(point.link_flows, self._spare)
        fixed = fixed_cost(self.problem.choices, point.flows)

        move, rounding = point.link_flows - anchor.link_flows, _ROUNDING * abs(self.cost)
        bend = reached - anchor_cost - self._dot(gradient, move) - rounding
        own = self._dot(move * self._metric, move)
        too_soft = not 2 * bend <= self.stiffness * own + heights @ heights
        if self.finds_walls and too_soft and _WALL * own < 2 * bend < np.inf:
            change = self._price(self._spare) - gradient
            self._add_wall(move, change - self._metric * move - self.walls.push(heights))
        self.walls = self.walls.faded()
        self.stiffness *= 2.0 if too_soft else 0.9
        if reached + fixed <= self.cost + rounding:
            self._before, self._run, self._gradient = self.point, self._run + 1, None
            self.point, self._fixed, self.cost = point, fixed, reached + fixed
            self.path, self._spare = self._spare, self.path
        elif not too_soft:
            self.stiffness *= 1.0 if pushed else 4.0
            self._run = 0

    def leap(self, change: Point) -> None:
        """A step from far away, or else from less far. It is no guide to the next one."""
        start = self.point
        for length in _LEAP_LENGTHS:
            ends = zip(start, change, strict=True)
            self.step_from(Point(*(now + length * by for now, by in ends)))
            if self.point is not start:
                break
        self._run = 0

    def _add_wall(self, move: Floats, surprise: Floats) -> None:
        """The symmetric rank-one update, from the change of gradient that was not foreseen."""
        if (bend := self._dot(surprise, move)) > 0:
            scale = self.problem.choices.duration[:, None] / self._metric
            self.walls = self.walls.joined(surprise / np.sqrt(bend), scale)

    def _spread(self, link_flows: Floats) -> Floats:
        """From the plan's rows to those that are played."""
        return link_flows

    def _gather(self, played: Floats) -> Floats:
        return played

    def _shift(self, anchor: Point, gradient: Floats, walls: Walls) -> tuple[Point, Floats, Floats]:
        point, price = Point(anchor.flows.copy(), anchor.link_flows.copy()), gradient.copy()
        curvature = self.stiffness * self._metric
        model = price, curvature, walls.normals
        return point, price, shift_plan(self.problem.choices, *point, *model, self.sweeps)

    def _link_cost(self, link_flows: Floats, path: Path) -> float:
        cost = forward(self._played, self._spread(link_flows), path)
        return (
            cost
            if self._tilt is None
            else cost + self._dot(self._tilt, link_flows) - self._tilted_at
        )

    def _price(self, path: Path) -> Floats:
        price = self._gather(backward(self._played, path))
        return price if self._tilt is None else price + self._tilt

    def _dot(self, one: Floats, other: Floats) -> float:
        return float(self.problem.choices.duration @ np.vecdot(one, other))

    def _probe(self, curvature: Floats) -> Floats:
        """An unbiased estimate of the curvature that a link's flow adds through the later steps.

        Learners who overreact amplify an early change. The adjoint of a random sum of the later
        flows measures that, as in Hutchinson's estimate of a diagonal.
        """
        choices = self._played.choices
        duration = choices.duration[:, None]
        coins = self._random.choice(np.array([-1.0, 1.0]), curvature.shape)
        signs = np.sqrt(curvature / duration) * coins
        path = self.path._replace(time=signs, flow=np.sign(self.path.flow) * np.finfo(float).tiny)
        free = choices._replace(fixed_cost=np.zeros_like(choices.fixed_cost))
        echo = self._gather(backward(replace(self._played, choices=free), path) - signs)
        return self.problem.choices.duration[:, None] * echo**2
