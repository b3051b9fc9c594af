"""Accelerated mirror descent on the adjoint gradient.

The mirror map is the quadratic model of each step's own cost in its link flows. Unlike the
entropy, it knows which pairs share a link and how steep the link is, so the number of iterations
hardly grows with the network.
"""

from dataclasses import dataclass, replace

import numpy as np

from invtraffic.control.routing.adjoint import (
    Path,
    backward,
    evaluate,
    forward,
    link_loads,
    spans,
)
from invtraffic.control.routing.choices import Choices, Problem
from invtraffic.control.routing.shifts import excess_cost, shift
from invtraffic.core.arrays import Floats
from invtraffic.core.jit import kernel
from invtraffic.core.progress import stage
from invtraffic.equilibrium.link_costs import Curves

_SWEEPS = 3
_CHECK_EVERY = 5
_PATIENCE = 40
_PROBES = 2
_STALL_WINDOW = 500
_STIFFEST = 1e14
_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
class Plan:
    """The authority's flows, with a row for each step.

    Attributes:
        flows: By option.
        cost: The total over the steps, by the planner's own model.
        gap: The most that the gradient promises from any other plan, over the cost. For the greedy
            plan, the largest such gap of a step's own problem.
        iterations: The method's own count.
        stalled: Whether it stopped because it had ceased to gain.
    """

    flows: Floats
    cost: float
    gap: float
    iterations: int
    stalled: bool = False


def plan_cost(problem: Problem, flows: Floats, path: Path) -> float:
    loads = link_loads(problem.choices, flows)
    return forward(problem, loads, path) + _fixed_cost(problem.choices, flows)


def stationarity_gap(problem: Problem, flows: Floats, path: Path, cost: float) -> float:
    """The gap of the plan whose forward pass filled `path`."""
    choices, price = problem.choices, backward(problem, path)
    excess = sum(_excess_steps(choices, flows[a:b], price[a:b]) for a, b in spans(choices))
    return max(excess / cost, 0.0) if cost > 0 else 0.0


def descend(problem: Problem, start: Floats, tolerance: float, max_iterations: int) -> Plan:
    """Improve a plan until its gap is within the tolerance, or it stalls. Its cost never rises."""
    search = _Search(problem, start)
    least, earlier_least, earlier_cost = np.inf, np.inf, np.inf
    with stage("Planning by the adjoint method") as advance, np.errstate(all="ignore"):
        for iteration in range(max_iterations + 1):
            last = iteration == max_iterations
            stalled = search.stiffness > _STIFFEST
            if last or stalled or iteration % _CHECK_EVERY == 0:
                gap = stationarity_gap(problem, search.flows, search.path, search.cost)
                least = min(least, gap)
                if iteration and iteration % _STALL_WINDOW == 0:
                    flat = earlier_cost - search.cost < 0.01 * tolerance * search.cost
                    stalled |= least > 1 or (flat and least > 0.7 * earlier_least)
                    earlier_least, earlier_cost = least, search.cost
                if last or stalled or gap <= tolerance:
                    break
                search.measure(with_echo=iteration >= _PATIENCE or gap > 1)
            search.step()
            advance(f"mean cost {search.cost / problem.horizon:.8g}, gap {gap:.1e}")
    return Plan(search.flows, search.cost, gap, iteration, stalled)


class _Search:
    """Nesterov's momentum, which starts afresh whenever it would raise the cost."""

    def __init__(self, problem: Problem, start: Floats) -> None:
        self.problem, choices = problem, problem.choices
        self.flows, self.loads = start, link_loads(choices, start)
        self.path, self._spare = Path.blank(choices), Path.blank(choices)
        self._fixed = _fixed_cost(choices, start)
        self.cost = forward(problem, self.loads, self.path) + self._fixed
        self._before, self._run, self.stiffness = self.loads, 0, 1.0
        self._metric, self._random = np.empty_like(self.loads), np.random.default_rng(0)
        self._echo: Floats | None = None

    def measure(self, with_echo: bool) -> None:
        """Renew the mirror map at the present flows."""
        flow, metric = self.path.flow, self._metric
        for first, end in spans(self.problem.choices):
            _curvatures(self.problem.marginal_costs, flow[first:end], metric[first:end])
        if with_echo:
            echo = np.mean([self._probe(metric) for _ in range(_PROBES)], axis=0)
            self._echo = echo = echo if self._echo is None else 0.7 * self._echo + 0.3 * echo
            metric += echo
        metric += 1e-4 * self.cost / np.vdot(flow, flow)

    def _probe(self, curvature: Floats) -> Floats:
        """An unbiased estimate of the curvature that a link's flow adds through the later steps.

        Learners who overreact amplify an early change. The adjoint of a random sum of the later
        flows measures that, as in Hutchinson's estimate of a diagonal.
        """
        choices = self.problem.choices
        signs = np.sqrt(curvature) * self._random.choice([-1.0, 1.0], curvature.shape)
        path = self.path._replace(time=signs, flow=np.sign(self.path.flow) * np.finfo(float).tiny)
        free = choices._replace(fixed_cost=np.zeros_like(choices.fixed_cost))
        return (backward(replace(self.problem, choices=free), path) - signs) ** 2

    def step(self) -> None:
        problem, choices = self.problem, self.problem.choices
        anchor, path, anchor_cost = self.loads, self.path, self.cost - self._fixed
        if self._run > 1:
            anchor = self.loads + (self._run - 1) / (self._run + 2) * (self.loads - self._before)
            anchor_cost = forward(problem, anchor, path := self._spare)
        gradient, curvature = backward(problem, path), self.stiffness * self._metric
        price = gradient + curvature * (self.loads - anchor)
        flows, loads = self.flows.copy(), self.loads.copy()
        for a, b in spans(choices):
            _shift_steps(choices, flows[a:b], loads[a:b], price[a:b], curvature[a:b])
        reached, fixed = forward(problem, loads, self._spare), _fixed_cost(choices, flows)

        move = loads - anchor
        bend = reached - anchor_cost - np.vdot(gradient, move) - _ROUNDING * self.cost
        modelled = 0.5 * np.vdot(move * curvature, move)
        too_soft = not bend <= modelled
        self.stiffness *= 2.0 if too_soft else 0.9
        if reached + fixed <= self.cost * (1 + _ROUNDING):
            self._before, self._run = self.loads, self._run + 1
            self.flows, self.loads, self._fixed, self.cost = flows, loads, fixed, reached + fixed
            self.path, self._spare = self._spare, self.path
        elif not too_soft:
            self.stiffness *= 1.0 if self._run > 1 else 4.0
            self._run = 0


def _fixed_cost(choices: Choices, flows: Floats) -> float:
    return float((flows @ choices.fixed_cost).sum())


@kernel
def _curvatures(marginal_costs: Curves, flows: Floats, curvature: Floats) -> None:
    cost = np.empty(flows.shape[1])
    for step in range(len(flows)):
        evaluate(marginal_costs, flows[step], cost, curvature[step])
        for link in range(len(cost)):
            if not np.isfinite(curvature[step, link]):
                curvature[step, link] = 0.0


@kernel
def _excess_steps(choices: Choices, flows: Floats, prices: Floats) -> float:
    excess = 0.0
    for step in range(len(flows)):
        excess += excess_cost(choices, flows[step], prices[step])
    return excess


@kernel
def _shift_steps(
    choices: Choices, flows: Floats, loads: Floats, prices: Floats, curvature: Floats
) -> None:
    for step in range(len(flows)):
        shift(choices, flows[step], loads[step], prices[step], curvature[step], _SWEEPS)
