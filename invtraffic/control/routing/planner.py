"""Make plans by one of the three methods, once or again and again, and play them out."""

from dataclasses import dataclass, field, replace

import numpy as np

from invtraffic.control.routing.adjoint import Path, backward, forward, plan_cost
from invtraffic.control.routing.choices import Plan, Problem
from invtraffic.control.routing.descent import descend
from invtraffic.control.routing.greedy import plan_greedily
from invtraffic.control.routing.shifts import stationarity_gap
from invtraffic.core.arrays import Floats, owners
from invtraffic.learning.hedge.populations import Populations
from invtraffic.learning.hedge.simulation import Chance, Trajectory, simulate
from invtraffic.options.control import ControlOptions

# At a kink of the smoothed update no one gradient vanishes, however good the plan.
_GAP_AT_A_KINK = 1e-3
_IPOPT_ITERATIONS = 1000
_NUDGE = 0.01
_ADVICE = (
    "Learners who overreact make a long plan very sensitive: try a lower --rate, or --lookahead 3."
)


@dataclass(eq=False)
class Planner:
    """Plans for one controlled share, and keeps count of how well they were solved.

    Attributes:
        populations: At the first step.
        share: By population.
        options: The method, its tolerance, and when to plan again.
        hint: Steps x routes: flows that a method starts from, if nothing beats them.
        greedy: The first greedy plan, by route, if one was made.
    """

    populations: Populations
    share: Floats
    options: ControlOptions
    hint: Floats | None = None
    greedy: Floats | None = None
    gap: float = 0.0
    iterations: int = 0
    plans: int = 0
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def play(self, chance: Chance) -> Trajectory:
        """Simulate the horizon. Each plan sees the learners' present play, and none of chance."""
        options, first = self.options, self.populations.step
        every = options.replan_every or (1 if options.lookahead else options.horizon)
        flows = np.empty((0, 0))

        def policy(row: int, weight: Floats) -> Floats:
            nonlocal flows
            if row % every == 0:
                steps = min(options.lookahead or options.horizon, options.horizon - row)
                if row:
                    self.hint = flows[np.minimum(np.arange(every, every + steps), len(flows) - 1)]
                flows = self._plan(self.populations.advanced(weight.copy(), first + row), steps)
            return flows[row % every]

        played = simulate(self.populations, options.horizon, chance, self.share, policy)
        self.hint = None
        return played

    def _plan(self, populations: Populations, steps: int) -> Floats:
        options, problem = self.options, Problem.of(populations, self.share, steps)
        self.plans += 1
        plan = plan_greedily(problem, options.tolerance, options.max_iterations)
        if options.method != "greedy":
            if self.plans == 1 and steps == options.horizon and plan.gap <= options.tolerance:
                self.greedy = problem.route_flows(plan.flows)
            cost, start = self._best_start(problem, plan.flows)
            if options.method == "pyomo":
                return self._solve_program(populations, problem, _nudged(problem, start))
            plan = self._descend(problem, _nudged(problem, start))
            if not plan.cost <= cost:
                again = self._descend(problem, start)
                plan = replace(again, iterations=plan.iterations + again.iterations)
        kinked = bool(plan.stalled and populations.epsilon and plan.gap <= _GAP_AT_A_KINK)
        self._record(plan.gap, plan.iterations, kinked)
        return problem.route_flows(plan.flows)

    def _best_start(self, problem: Problem, greedy: Floats) -> tuple[float, Floats]:
        """The cheapest of the greedy plan, no control and the hint, after its cost."""
        starts, path = [greedy, imitation(problem)], Path.blank(problem.choices)
        if self.hint is not None:
            starts.append(problem.plan_of(self.hint[: problem.horizon]))
        costs = [plan_cost(problem, flows, path) for flows in starts]
        return min(zip(costs, starts, strict=True), key=lambda priced: priced[0])

    def _descend(self, problem: Problem, start: Floats) -> Plan:
        return descend(problem, start, self.options.tolerance, self.options.max_iterations)

    def _solve_program(self, populations: Populations, problem: Problem, start: Floats) -> Floats:
        from invtraffic.control.routing.program import solve_program

        ipopt, limit = self.options.ipopt, min(self.options.max_iterations, _IPOPT_ITERATIONS)
        start = problem.route_flows(start)
        flows, solution = solve_program(populations, self.share, start, ipopt, limit)
        if not solution.converged:
            self.failures.append(f"Ipopt found no plan: {solution.status}.")
        plan, path = problem.plan_of(flows), Path.blank(problem.choices)
        cost = plan_cost(problem, plan, path)
        gap = stationarity_gap(problem.choices, plan, backward(problem, path), cost)
        self._record(gap, solution.iterations)
        return flows

    def _record(self, gap: float, iterations: int, kinked: bool = False) -> None:
        options = self.options
        self.gap, self.iterations = max(self.gap, gap), self.iterations + iterations
        if gap <= options.tolerance:
            return
        stop = (
            f"The {options.method} plan stopped at a gap of {gap:.1e} after {iterations:,} "
            f"iterations, short of --tolerance {options.tolerance:g}."
        )
        if kinked:
            self.notes.append(f"{stop} Its cost no longer falls: it lies on a kink of --epsilon.")
        else:
            self.failures.append(stop if options.method == "greedy" else f"{stop} {_ADVICE}")


def _nudged(problem: Problem, plan: Floats) -> Floats:
    """Descent from a plan that treats like routes alike never parts them, though that may pay."""
    group = owners(problem.choices.groups)
    draws = np.random.default_rng(0).exponential(size=len(group))
    uneven = draws / np.bincount(group, draws)[group] * problem.option_mass
    return (1 - _NUDGE) * plan + _NUDGE * uneven


def imitation(problem: Problem) -> Floats:
    """The plan that splits as the learners do, and so costs the same as no control."""
    choices = problem.choices
    everyone = choices._replace(selfish=choices.selfish + choices.controlled)
    path = Path.blank(choices)
    forward(replace(problem, choices=everyone), np.zeros_like(path.flow), path)
    return path.share * problem.option_mass
