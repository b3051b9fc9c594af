"""Solve every period of a game."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.equilibrium.assignment import Assignment, assess, unconverged
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.result import SolveResult
from invtraffic.equilibrium.shortest_paths import ShortestPaths
from invtraffic.equilibrium.splits.breakdown import (
    Breakdown,
    Request,
    break_down,
    skim_zones,
)
from invtraffic.equilibrium.splits.light_pairs import settle_light_pairs
from invtraffic.equilibrium.tables import link_table, with_volumes
from invtraffic.options.solve import SolveOptions

Tolls = Mapping[str, Floats] | None
"""For each period, the toll added to each link."""


def solve_game(
    game: Game,
    options: SolveOptions,
    tolls: Tolls,
    executor: Executor,
    selected: Mapping[str, Floats] | None = None,
) -> SolveResult:
    """`selected` names sets of links, each as ones among zeros, whose traffic is to be traced."""
    game.require_demand()
    wanted = options.routes or options.skims or selected or len(game.classes) > 1
    request = Request(selected or {}, skim_zones(game) if options.skims else None)
    solved, parts = _solve_periods(game, options, tolls, request if wanted else None, executor)
    details = {
        name: game.stack_periods({period: part.tables[name] for period, part in parts.items()})
        for name in (next(iter(parts.values())).tables if parts else ())
    }
    totals = [_totals(game, period, assignment) for period, assignment in solved.items()]
    sums = {name: sum(row[name] for row in totals) for name in totals[0] if name != "relative_gap"}
    problems = unconverged(solved, options.gap)
    problems += tuple(problem for part in parts.values() for problem in part.problems)
    if options.price_of_anarchy:
        opposite = replace(options, objective="system" if options.objective == "user" else "user")
        others, _ = _solve_periods(game, opposite, tolls, None, executor)
        problems += unconverged(others, options.gap)
        other_costs = [other.total_cost for other in others.values()]
        for row, other in zip([*totals, sums], [*other_costs, sum(other_costs)], strict=True):
            # No flow beats the optimum, so the greater cost is the equilibrium's.
            optimum, equilibrium = sorted([row["total_cost"], other])
            row["price_of_anarchy"] = equilibrium / optimum if optimum else 1.0
    links = link_table(game, solved)
    if tolls is not None:
        links["toll"] = np.concatenate([tolls[period] for period in solved])
        links["cost"] += links["toll"]
    return SolveResult(
        converged=not problems,
        problems=problems,
        notes=tuple(dict.fromkeys(note for part in parts.values() for note in part.notes)),
        game=game,
        links=with_volumes(game, links, details.get("class_links")),
        periods=pd.DataFrame(totals, pd.Index(list(solved), name="period")).reset_index()
        if game.has_periods
        else None,
        objective=options.objective,
        relative_gap=max(assignment.relative_gap for assignment in solved.values()),
        **(sums | details),  # type: ignore[arg-type]
    )


def _solve_periods(
    game: Game,
    options: SolveOptions,
    tolls: Tolls,
    request: Request | None,
    executor: Executor,
) -> tuple[dict[str, Assignment], dict[str, Breakdown]]:
    periods = list(game.demands)
    # Threads that the periods leave idle go to the shortest-path passes.
    threads = max(1, options.threads // len(periods))
    shared = (game, replace(options, threads=threads, scheduler=None), tolls, request)
    answers = executor.map(_solve_period, shared, periods, "Solving periods")
    labelled = list(zip(periods, answers, strict=True))
    return (
        {period: solved for period, (solved, _) in labelled},
        {period: part for period, (_, part) in labelled if part is not None},
    )


def _solve_period(
    shared: tuple[Game, SolveOptions, Tolls, Request | None], period: str
) -> tuple[Assignment, Breakdown | None]:
    game, options, by_period, request = shared
    tolls = None if by_period is None else by_period[period]
    demand, by_pyomo = game.demands[period], options.method == "pyomo"
    if by_pyomo and request is None:
        return _solve_by_pyomo(game, demand, options, tolls), None
    engine = Engine(game, demand, options.threads)
    solved = engine.solve(objective=options.objective, tolls=tolls, gap=options.gap)
    if request is None:
        return solved, None
    solved = settle_light_pairs(engine, solved, tolls, options)
    part = break_down(engine, solved, tolls, options, request)
    if not by_pyomo:
        return solved, part
    note = "Ipopt gives link flows alone: the other tables split the route engine's solution."
    part = replace(
        part,
        notes=(*part.notes, note),
        problems=part.problems + unconverged({period: solved}, options.gap),
    )
    return _solve_by_pyomo(game, demand, options, tolls), part


def _solve_by_pyomo(
    game: Game, demand: Demand, options: SolveOptions, tolls: Floats | None
) -> Assignment:
    from invtraffic.formulations.wardrop import solve_flows

    objective = options.objective
    flows = solve_flows(game, demand, objective, tolls, options.ipopt)
    paths, latency = ShortestPaths(game, demand), game.network.latency
    return assess(
        game.fixed_costs(),
        latency,
        objective,
        tolls,
        flows,
        paths.volume,
        paths.least_costs,
        options.gap,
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
