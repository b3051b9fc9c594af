"""The greedy plan: each step's cost made least, with no thought for the next."""

import numpy as np

from invtraffic.control.routing.adjoint import add_learners, add_plan, evaluate, learn
from invtraffic.control.routing.choices import Choices, Plan, Problem
from invtraffic.control.routing.shifts import SWEEPS, excess_cost, shift
from invtraffic.core.arrays import Floats
from invtraffic.core.jit import kernel
from invtraffic.core.progress import stage
from invtraffic.equilibrium.link_costs import Curves

_WORK_PER_CALL = 5_000_000
# An error in one step's flows reaches the later steps' costs at first order.
_TIGHTER = 0.01
_ROUNDING = 1e-14


def plan_greedily(problem: Problem, tolerance: float, max_iterations: int) -> Plan:
    """Solve each step's convex problem, from the last step's answer."""
    choices, curves = problem.choices, (problem.times, problem.marginal_costs)
    sizes = np.diff(choices.groups)
    split = problem.option_mass / np.repeat(sizes, sizes)
    flows, weight = np.empty((problem.horizon, len(split))), choices.weight.copy()
    (share, update), (time, slope) = np.zeros((2, len(split))), np.empty((2, len(choices.base)))
    rounds = min(max_iterations, 1 + _WORK_PER_CALL // (len(choices.links) + 20 * len(time)))
    target, worst, total, iterations = _TIGHTER * tolerance, 0.0, 0.0, 0
    with stage("Planning greedily", problem.horizon) as advance:
        for step in range(problem.horizon):
            flow = np.zeros(len(time))
            others = add_learners(choices, weight, share, flow)
            add_plan(choices, split, flow)
            damping = 1.0
            for _ in range(0, max_iterations, rounds):
                cost, gap, damping, made = _improve(
                    choices, *curves, split, flow, others, damping, target, rounds
                )
                iterations += made
                if gap <= target:
                    break
            flows[step], worst, total = split, max(worst, gap), total + cost
            evaluate(problem.times, flow, time, slope)
            learn(choices, step, time, weight, update)
            advance("")
    return Plan(flows, total, worst, iterations)


@kernel
def _step_cost(choices: Choices, times: Curves, plan: Floats, flow: Floats) -> float:
    time, slope = np.empty(len(flow)), np.empty(len(flow))
    evaluate(times, flow, time, slope)
    return (flow * time).sum() + (plan * choices.fixed_cost).sum()


@kernel
def _improve(
    choices: Choices,
    times: Curves,
    marginal_costs: Curves,
    plan: Floats,
    flow: Floats,
    others: float,
    damping: float,
    target: float,
    rounds: int,
) -> tuple[float, float, float, int]:
    """Damped Newton rounds. Returns the cost, the relative gap, the damping and the rounds made."""
    price, slope = np.empty(len(flow)), np.empty(len(flow))
    cost, made = _step_cost(choices, times, plan, flow), 0
    while True:
        evaluate(marginal_costs, flow, price, slope)
        gap = excess_cost(choices, plan, price) / max(cost + others, 1e-300)
        if gap <= target or made == rounds:
            return cost + others, gap, damping, made
        made += 1
        # An empty link may have no slope, or an infinite one, which no factor could correct.
        floor = (damping - 1) * 1e-3 * (cost + others) / (flow * flow).sum()
        curvature = damping * np.where(np.isfinite(slope), slope, 0.0) + floor
        tried, loaded = plan.copy(), flow.copy()
        shift(choices, tried, loaded, price, curvature, SWEEPS)
        reached = _step_cost(choices, times, tried, loaded)
        if reached <= cost * (1 + _ROUNDING):
            for option in range(len(plan)):
                plan[option] = tried[option]
            for link in range(len(flow)):
                flow[link] = loaded[link]
            cost, damping = reached, max(1.0, damping / 2)
        else:
            damping *= 4
