"""Solve every period of a game, and label the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.core.result import Result
from invtraffic.equilibrium.assignment import Assignment, assess
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.options.solve import SolveOptions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SolveResult(Result):
    """An equilibrium or a system optimum. Totals are sums over the periods.

    Attributes:
        links: Each link's `flow`, `cost`, `travel_time` and `flow_capacity_ratio`.
        periods: The gap and the totals of each period, if the input has periods.
        objective: "user" or "system".
        relative_gap: The largest of any period, recomputed from the flows in `links`.
        beckmann: The potential that the equilibrium minimises.
        total_cost: The cost of all trips, without added tolls.
        assigned_trips: Trips on the network.
        intrazonal_trips: Trips that stay in their zone. With the assigned, they are all trips read.
        price_of_anarchy: The equilibrium's total cost over the optimum's, if asked for.
    """

    links: pd.DataFrame
    periods: pd.DataFrame | None
    objective: str
    relative_gap: float
    beckmann: float
    total_cost: float
    assigned_trips: float
    intrazonal_trips: float
    price_of_anarchy: float | None = None

    def headline(self) -> dict[str, str]:
        lines = {
            "Solved": "Wardrop equilibrium" if self.objective == "user" else "System optimum",
            "Relative gap": f"{self.relative_gap:.1e}",
            "Total cost": f"{self.total_cost:,.10g}",
            "Beckmann objective": f"{self.beckmann:,.13g}",
            "Trips": f"{self.assigned_trips:,.9g} assigned, "
            f"{self.intrazonal_trips:,.9g} intrazonal",
        }
        if self.price_of_anarchy is not None:
            lines["Price of anarchy"] = f"{self.price_of_anarchy:.6g}"
        return lines

    def preview(self) -> pd.DataFrame:
        """The most congested links."""
        return self.links.nlargest(8, "flow_capacity_ratio").sort_index()


def solve_game(
    game: Game, options: SolveOptions, tolls: Floats | None, executor: Executor
) -> SolveResult:
    game.require_demand()
    solved = _solve_periods(game, options, tolls, executor)
    totals = [_totals(game, period, assignment) for period, assignment in solved.items()]
    sums = {name: sum(row[name] for row in totals) for name in totals[0] if name != "relative_gap"}
    problems = unconverged(solved, options.gap)
    if options.price_of_anarchy:
        opposite = replace(options, objective="system" if options.objective == "user" else "user")
        others = _solve_periods(game, opposite, tolls, executor)
        problems += unconverged(others, options.gap)
        other_costs = [other.total_cost for other in others.values()]
        for row, other in zip([*totals, sums], [*other_costs, sum(other_costs)], strict=True):
            # No flow beats the optimum, so the greater cost is the equilibrium's.
            optimum, equilibrium = sorted([row["total_cost"], other])
            row["price_of_anarchy"] = equilibrium / optimum if optimum else 1.0
    return SolveResult(
        converged=not problems,
        problems=problems,
        game=game,
        links=link_table(game, solved, tolls),
        periods=pd.DataFrame(totals, pd.Index(list(solved), name="period")).reset_index()
        if game.has_periods
        else None,
        objective=options.objective,
        relative_gap=max(assignment.relative_gap for assignment in solved.values()),
        **sums,  # type: ignore[arg-type]
    )


def unconverged(solved: Mapping[str, Assignment], gap: float) -> tuple[str, ...]:
    """A sentence for each period whose solve missed the gap."""
    return tuple(
        f"{f'Period {period}' if period else 'The solve'} stopped at a relative gap of "
        f"{assignment.relative_gap:.1e}, short of {gap:g}."
        for period, assignment in solved.items()
        if not assignment.converged
    )


def link_table(
    game: Game, solved: Mapping[str, Assignment], tolls: Floats | None = None
) -> pd.DataFrame:
    """Flows and costs of each period. With several classes, `cost` has the first one's weights."""
    network = game.network
    open_costs = replace(game, classes=(replace(game.classes[0], barred=()),)).fixed_costs()[0]
    added = np.zeros(network.link_count) if tolls is None else tolls
    tables = {}
    for period, assignment in solved.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = network.latency.load(assignment.flow) / network.capacity
        columns = {
            "link_id": network.link_ids,
            "from_node_id": network.node_ids.take(network.tail),
            "to_node_id": network.node_ids.take(network.head),
            "flow": assignment.flow,
            "cost": assignment.time + open_costs + added,
            "travel_time": assignment.time,
            "flow_capacity_ratio": ratio,
        }
        tables[period] = pd.DataFrame(columns if tolls is None else columns | {"toll": tolls})
    return game.stack_periods(tables)


def _solve_periods(
    game: Game, options: SolveOptions, tolls: Floats | None, executor: Executor
) -> dict[str, Assignment]:
    periods = list(game.demands)
    # Threads that the periods leave idle go to the shortest-path passes.
    threads = max(1, options.threads // len(periods))
    shared = (game, replace(options, threads=threads, scheduler=None), tolls)
    answers = executor.map(_solve_period, shared, periods, "Solving periods")
    return dict(zip(periods, answers, strict=True))


def _solve_period(shared: tuple[Game, SolveOptions, Floats | None], period: str) -> Assignment:
    game, options, tolls = shared
    demand, objective = game.demands[period], options.objective
    if options.method == "routes":
        engine = Engine(game, demand, options.threads)
        return engine.solve(objective=objective, tolls=tolls, gap=options.gap)

    from invtraffic.formulations.wardrop import solve_flows

    flows = solve_flows(game, demand, objective, tolls, options.ipopt)
    paths, latency = ShortestPaths(game, demand), game.network.latency
    return assess(
        game, latency, objective, tolls, flows, paths.volume, paths.least_costs, options.gap
    )


def _totals(game: Game, period: str, assignment: Assignment) -> dict[str, float]:
    demand = game.demands[period]
    return {
        "relative_gap": assignment.relative_gap,
        "beckmann": assignment.beckmann,
        "total_cost": assignment.total_cost,
        "assigned_trips": float(demand.volume.sum()),
        "intrazonal_trips": demand.intrazonal,
    }
