"""The cost of a plan, and its gradient by the adjoint method.

A plan acts on the learners only through its link flows, so the gradient is a price for each step
and link: the marginal cost now, plus what the learners' response will cost later.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invtraffic.control.routing.choices import Choices, Problem
from invtraffic.core.arrays import Floats
from invtraffic.core.jit import inlined, kernel, leaf
from invtraffic.equilibrium.link_costs import COST, FLOW, SLOPE, Curves, evaluate_link
from invtraffic.learning.hedge.update import project

_WORK_PER_CALL = 20_000_000


class Path(NamedTuple):
    """What the forward pass leaves for the backward one, with a row for each step."""

    share: Floats  # by option
    flow: Floats  # by link, like the rest
    time: Floats
    slope: Floats

    @classmethod
    def blank(cls, choices: Choices) -> Path:
        steps, links = len(choices.rates), len(choices.base)
        return cls(np.empty((steps, len(choices.weight))), *np.empty((3, steps, links)))


def spans(choices: Choices) -> Iterator[tuple[int, int]]:
    """Runs of steps that are short enough for one compiled call."""
    steps, work = len(choices.rates), len(choices.links) + 20 * len(choices.base)
    length = max(1, _WORK_PER_CALL // work)
    return ((first, min(first + length, steps)) for first in range(0, steps, length))


def on_links(choices: Choices, plan: Floats) -> Floats:
    """Steps x links: the authority's flow."""
    link_flows = np.zeros((len(plan), len(choices.base)))
    for first, end in spans(choices):
        _add_steps(choices, plan[first:end], link_flows[first:end])
    return link_flows


def forward(problem: Problem, link_flows: Floats, path: Path) -> float:
    """Fill `path`. Returns the total cost, but for the fixed costs of the authority's own flow."""
    choices, weight = problem.choices, problem.choices.weight.copy()
    update = np.zeros_like(weight)
    return sum(
        _play_steps(choices, problem.times, link_flows, path, weight, update, *span)
        for span in spans(choices)
    )


def backward(problem: Problem, path: Path) -> Floats:
    """Steps x links: the gradient of the total cost in the authority's link flows, over the
    step's duration."""
    choices = problem.choices
    price, (adjoint, carried) = np.empty_like(path.flow), np.zeros((2, len(choices.weight)))
    for span in reversed(list(spans(choices))):
        _price_steps(choices, path, adjoint, carried, price, *span)
    return price


def fixed_cost(choices: Choices, plan: Floats) -> float:
    """What `forward` leaves out."""
    return float(choices.duration @ (plan @ choices.fixed_cost))


def plan_cost(problem: Problem, plan: Floats, path: Path) -> float:
    """The total cost. Fills `path`."""
    choices = problem.choices
    return forward(problem, on_links(choices, plan), path) + fixed_cost(choices, plan)


def curvatures(problem: Problem, flow: Floats) -> Floats:
    """Steps x links: the slopes of the marginal costs, or 0 where they are infinite."""
    curvature = np.empty_like(flow)
    for first, end in spans(problem.choices):
        _curvature_steps(problem.marginal_costs, flow[first:end], curvature[first:end])
    return curvature


@inlined
def option_sum(choices: Choices, option: int, values: Floats) -> float:
    total = 0.0
    for cell in range(choices.cells[option], choices.cells[option + 1]):
        total += values[choices.links[cell]]
    return total


@inlined
def add_along(choices: Choices, option: int, amount: float, values: Floats) -> None:
    if amount != 0:
        for cell in range(choices.cells[option], choices.cells[option + 1]):
            values[choices.links[cell]] += amount


@inlined
def option_cost(choices: Choices, option: int, price: Floats) -> float:
    return choices.fixed_cost[option] + option_sum(choices, option, price)


@inlined
def add_plan(choices: Choices, plan: Floats, link_flow: Floats) -> None:
    """Add one step's flows to their links."""
    for option in range(len(plan)):
        add_along(choices, option, plan[option], link_flow)


@leaf
def _add_steps(choices: Choices, plan: Floats, link_flows: Floats) -> None:
    for step in range(len(plan)):
        add_plan(choices, plan[step], link_flows[step])


@leaf
def add_learners(choices: Choices, weight: Floats, share: Floats, flow: Floats) -> float:
    """Set the shares from the weights, and add all but the authority's flow. Returns its fixed
    cost."""
    for link in range(len(flow)):
        flow[link] += choices.base[link]
    cost = choices.base_cost
    for group in range(len(choices.selfish)):
        first, end = choices.groups[group], choices.groups[group + 1]
        project(weight, share, first, end, choices.epsilon)
        for option in range(first, end):
            amount = choices.selfish[group] * share[option]
            add_along(choices, option, amount, flow)
            cost += amount * choices.fixed_cost[option]
    return cost


@kernel
def evaluate(curves: Curves, flow: Floats, cost: Floats, slope: Floats) -> None:
    """The costs and slopes at one step's link flows."""
    _evaluate(curves, flow, cost, slope, np.empty((len(flow), 4)))


@leaf
def _evaluate(curves: Curves, flow: Floats, cost: Floats, slope: Floats, state: Floats) -> None:
    for link in range(len(flow)):
        state[link, FLOW] = flow[link]
        evaluate_link(state, curves, link)
        cost[link], slope[link] = state[link, COST], state[link, SLOPE]


@kernel
def _curvature_steps(marginal_costs: Curves, flows: Floats, curvature: Floats) -> None:
    cost = np.empty(flows.shape[1])
    for step in range(len(flows)):
        evaluate(marginal_costs, flows[step], cost, curvature[step])
        for link in range(len(cost)):
            if not np.isfinite(curvature[step, link]):
                curvature[step, link] = 0.0


@leaf
def learn(choices: Choices, step: int, time: Floats, weight: Floats, update: Floats) -> None:
    momentum = choices.momentum[step]
    for group in range(len(choices.selfish)):
        rate = choices.rates[step, choices.kind[group]]
        for option in range(choices.groups[group], choices.groups[group + 1]):
            loss = choices.fixed_loss[option] + option_sum(choices, option, time)
            update[option] = momentum * update[option] - rate * loss
            weight[option] += update[option]


@kernel
def _play_steps(
    choices: Choices,
    times: Curves,
    link_flows: Floats,
    path: Path,
    weight: Floats,
    update: Floats,
    first: int,
    end: int,
) -> float:
    cost = 0.0
    for step in range(first, end):
        flow, time = path.flow[step], path.time[step]
        for link in range(len(flow)):
            flow[link] = link_flows[step, link]
        paid = add_learners(choices, weight, path.share[step], flow)
        evaluate(times, flow, time, path.slope[step])
        for link in range(len(flow)):
            paid += flow[link] * time[link]
        cost += choices.duration[step] * paid
        learn(choices, step, time, weight, update)
    return cost


@leaf
def _price_steps(
    choices: Choices,
    path: Path,
    adjoint: Floats,
    carried: Floats,
    prices: Floats,
    first: int,
    end: int,
) -> None:
    """`adjoint` is the gradient of all later costs in the next step's weights, and `carried` in the
    update that the next step's momentum repeats."""
    epsilon = choices.epsilon
    for step in range(end - 1, first - 1, -1):
        price, share, flow = prices[step], path.share[step], path.flow[step]
        duration, momentum = choices.duration[step], choices.momentum[step]
        for link in range(len(price)):
            price[link] = 0.0
        for group in range(len(choices.selfish)):
            rate = choices.rates[step, choices.kind[group]] / duration
            for option in range(choices.groups[group], choices.groups[group + 1]):
                effect = adjoint[option] + carried[option]
                add_along(choices, option, -rate * effect, price)
                carried[option] = momentum * effect
        for link in range(len(price)):
            delayed = price[link] + flow[link]
            response = delayed * path.slope[step, link] if flow[link] > 0 else 0.0
            price[link] = path.time[step, link] + response
        for group in range(len(choices.selfish)):
            options = range(choices.groups[group], choices.groups[group + 1])
            total, mass, selfish = 0.0, 0.0, duration * choices.selfish[group]
            for option in options:
                if share[option] > 0:
                    own = option_cost(choices, option, price)
                    adjoint[option] += selfish * (share[option] + epsilon) * own
                    total += adjoint[option]
                    mass += share[option] + epsilon
            for option in options:
                if share[option] > 0:
                    adjoint[option] -= (share[option] + epsilon) * total / mass
                elif epsilon > 0:
                    adjoint[option] = 0.0
