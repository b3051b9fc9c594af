"""Move the authority's flow between options, on a quadratic model of the links' costs."""

import numpy as np

from invtraffic.control.routing.adjoint import add_plan, option_cost, spans
from invtraffic.control.routing.choices import Choices
from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.jit import inlined, kernel, leaf

SWEEPS = 4


def stationarity_gap(choices: Choices, plan: Floats, price: Floats, cost: float) -> float:
    """The most that the gradient `price` promises from any other plan, over the cost."""
    excess = sum(_excess_steps(choices, plan, price, *span) for span in spans(choices))
    return max(excess / cost, 0.0) if cost > 0 else 0.0


def shift_plan(
    choices: Choices,
    plan: Floats,
    link_flows: Floats,
    prices: Floats,
    curvature: Floats,
    normals: Floats,
    sweeps: int,
) -> Floats:
    """`shift` at every step. The model is about `link_flows`, and `plan` need not be feasible.

    Each step's price gains the push of the walls that the earlier steps have climbed. Returns the
    heights at the end.
    """
    heights = np.zeros(normals.shape[1])
    for span in spans(choices):
        _shift_steps(choices, plan, link_flows, prices, curvature, normals, sweeps, heights, *span)
    return heights


@leaf
def excess_cost(choices: Choices, plan: Floats, price: Floats) -> float:
    """What one step's plan costs at `price`, above its cheapest options."""
    excess = 0.0
    for group in range(len(choices.controlled)):
        least, paid = np.inf, 0.0
        for option in range(choices.groups[group], choices.groups[group + 1]):
            cost = option_cost(choices, option, price)
            least, paid = min(least, cost), paid + cost * plan[option]
        excess += paid - least * choices.controlled[group]
    return excess


@inlined
def _move(
    choices: Choices,
    option: int,
    amount: float,
    price: Floats,
    curvature: Floats,
    link_flow: Floats,
) -> None:
    for cell in range(choices.cells[option], choices.cells[option + 1]):
        link = choices.links[cell]
        link_flow[link] += amount
        price[link] += amount * curvature[link]


@inlined
def _difference(
    choices: Choices, one: int, other: int, price: Floats, curvature: Floats, marks: Indices
) -> tuple[float, float]:
    """How much dearer `one` is, and how fast that falls. `marks` holds `other` on its links."""
    gain, stiffness, shared = choices.fixed_cost[one] - choices.fixed_cost[other], 0.0, 0.0
    for cell in range(choices.cells[other], choices.cells[other + 1]):
        link = choices.links[cell]
        marks[link] = other
        gain -= price[link]
        stiffness += curvature[link]
    for cell in range(choices.cells[one], choices.cells[one + 1]):
        link = choices.links[cell]
        gain += price[link]
        stiffness += curvature[link]
        shared += curvature[link] if marks[link] == other else 0.0
    return gain, stiffness - 2 * shared


@kernel
def shift(
    choices: Choices, plan: Floats, link_flow: Floats, price: Floats, curvature: Floats, sweeps: int
) -> None:
    """Lower price·Δ + ½ curvature·Δ² over one step's link flows, by exact pairwise moves.

    The first sweep visits every group, and the later ones those that it left split or moved.
    """
    marks = np.full(len(price), len(plan), np.uint64)
    active = np.arange(len(choices.controlled))
    _sweep(choices, plan, link_flow, price, curvature, sweeps, marks, active)


@leaf
def _sweep(
    choices: Choices,
    plan: Floats,
    link_flow: Floats,
    price: Floats,
    curvature: Floats,
    sweeps: int,
    marks: Indices,
    active: Indices,
) -> None:
    count = len(active)
    for _ in range(sweeps):
        kept = 0
        for group in active[:count]:
            options = range(choices.groups[group], choices.groups[group + 1])
            best, least, moved = options.start, np.inf, False
            for option in options:
                cost = option_cost(choices, option, price)
                if cost < least:
                    best, least = option, cost
            for option in options:
                if plan[option] > 0 and option != best:
                    moved = True
                    gain, stiffness = _difference(choices, option, best, price, curvature, marks)
                    if gain > 0:
                        whole = stiffness * plan[option] <= gain
                        amount = plan[option] if whole else gain / stiffness
                        plan[option] -= amount
                        plan[best] += amount
                        _move(choices, option, -amount, price, curvature, link_flow)
                        _move(choices, best, amount, price, curvature, link_flow)
            if moved:
                active[kept] = group
                kept += 1
        count = kept


@leaf
def _excess_steps(choices: Choices, plan: Floats, prices: Floats, first: int, end: int) -> float:
    excess = 0.0
    for step in range(first, end):
        excess += choices.duration[step] * excess_cost(choices, plan[step], prices[step])
    return excess


@kernel
def _shift_steps(
    choices: Choices,
    plan: Floats,
    link_flows: Floats,
    prices: Floats,
    curvature: Floats,
    normals: Floats,
    sweeps: int,
    heights: Floats,
    first: int,
    end: int,
) -> None:
    for step in range(first, end):
        flow, price, before = link_flows[step], prices[step], link_flows[step].copy()
        for wall, normal in enumerate(normals[step]):
            for link in range(len(price)):
                price[link] += heights[wall] * normal[link]
        _make_feasible(choices, plan[step], flow, price, curvature[step])
        shift(choices, plan[step], flow, price, curvature[step], sweeps)
        for wall, normal in enumerate(normals[step]):
            climb = 0.0
            for link in range(len(flow)):
                climb += normal[link] * (flow[link] - before[link])
            heights[wall] += choices.duration[step] * climb


@leaf
def _make_feasible(
    choices: Choices, plan: Floats, link_flow: Floats, price: Floats, curvature: Floats
) -> None:
    """Drop negative flows, and scale the rest to each group's mass."""
    for group in range(len(choices.controlled)):
        options, total = range(choices.groups[group], choices.groups[group + 1]), 0.0
        for option in options:
            plan[option] = max(plan[option], 0.0)
            total += plan[option]
        for option in options:
            if plan[option] > 0:
                plan[option] *= choices.controlled[group] / total
    for link in range(len(link_flow)):
        price[link] -= curvature[link] * link_flow[link]
        link_flow[link] = 0.0
    add_plan(choices, plan, link_flow)
    for link in range(len(link_flow)):
        price[link] += curvature[link] * link_flow[link]
