"""Plan for every period and share, and report each plan's simulated cost beside its yardsticks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.control.routing.planner import Planner
from invtraffic.core.arrays import Floats
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.core.result import Result
from invtraffic.learning.hedge import tables
from invtraffic.learning.hedge.result import Setting
from invtraffic.learning.hedge.simulation import Trajectory, simulate
from invtraffic.options.control import ControlOptions

_MOST_PLAY_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ControlResult(Result):
    """A plan, and its costs when simulated. They are sums over the periods, without added tolls.

    Attributes:
        routes: Each route's zones and `links`.
        route_flows: The `selfish` and `controlled` vehicles on every route at every step.
        steps: Each step's `cost`, with `no_control_cost` and `greedy_cost` beside it.
        links: Each link's `flow` at the last step, beside its mean, equilibrium and optimum flows.
        play: The learners' shares and losses, for `rates` or `--start`, up to a million rows.
        sweep: For each share of `--sweep`, its `mean_cost`, the `mean_delay` of a trip over free
            flow, and how well it was solved.
        sweep_steps: For each of those shares, each step's `cost` and `delay`.
        tolls: Those that were charged, if any.
        method: How the plan was made.
        controlled_share: Of all the demand.
        mean_cost: Over the steps.
        no_control_cost: The mean when everybody learns.
        greedy_cost: The greedy plan's mean, where another method made one to start from.
        equilibrium_cost: On the whole network.
        optimum_cost: On the whole network.
        stationarity_gap: The most that the gradient promises from another plan, over the cost.
        iterations: The method's own count, over all plans.
        plans: How many plans were made.
    """

    routes: pd.DataFrame
    route_flows: pd.DataFrame
    steps: pd.DataFrame
    links: pd.DataFrame
    play: pd.DataFrame | None = None
    sweep: pd.DataFrame | None = None
    sweep_steps: pd.DataFrame | None = None
    tolls: pd.DataFrame | None = None
    method: str
    controlled_share: float
    mean_cost: float
    no_control_cost: float
    greedy_cost: float | None = None
    equilibrium_cost: float
    optimum_cost: float
    stationarity_gap: float
    iterations: int
    plans: int

    def headline(self) -> dict[str, str]:
        costs = {
            "Mean cost": self.mean_cost,
            "Greedy plan": self.greedy_cost,
            "No control": self.no_control_cost,
            "Equilibrium": self.equilibrium_cost,
            "System optimum": self.optimum_cost,
        }
        again = f", planned {self.plans:,} times" if self.plans > 1 else ""
        return {
            "Plan": f"{self.method}, for {100 * self.controlled_share:.3g}% of the demand on "
            f"{len(self.routes):,} routes{again}",
            **{label: f"{cost:,.8g}" for label, cost in costs.items() if cost is not None},
            "Stationarity gap": f"{self.stationarity_gap:.1e} after {self.iterations:,} iterations",
        }

    def preview(self) -> pd.DataFrame:
        """The sweep, or steps at growing intervals."""
        return tables.some_steps(self.steps) if self.sweep is None else self.sweep

    def handover(self) -> dict[str, str]:
        return {name: name for name in ("routes", "play", "tolls") if name in self.tables()}


def control_game(
    game: Game,
    settings: Sequence[Setting],
    shares: Sequence[Floats],
    options: ControlOptions,
    executor: Executor,
) -> ControlResult:
    tasks = list(zip(settings, shares, strict=True))
    parts = executor.map(
        _control_period, replace(options, scheduler=None), tasks, "Planning periods"
    )
    gap = max(part.pop("gap") for part in parts)
    joined = tables.join_periods(game, parts)
    controlled = sum(float(share @ setting.populations.demand.volume) for setting, share in tasks)
    return ControlResult(
        converged=not joined["problems"],
        game=game,
        tolls=tables.toll_table(game, [setting.populations.tolls for setting in settings]),
        method=options.method,
        controlled_share=controlled / sum(demand.volume.sum() for demand in game.demands.values()),
        stationarity_gap=gap,
        **joined,
    )


def _control_period(options: ControlOptions, task: tuple[Setting, Floats]) -> dict[str, Any]:
    setting, share = task
    populations, references = setting.populations, setting.references
    swept, planner, played = _sweep(setting, share, options)
    costs = {"cost": played.cost}
    costs["no_control_cost"] = simulate(populations, options.horizon, setting.chance).cost
    if (greedy := planner.greedy) is not None:
        replayed = simulate(
            populations, options.horizon, setting.chance, share, lambda row, _: greedy[row]
        )
        costs["greedy_cost"] = replayed.cost
        del replayed
    failures = [*planner.failures[:1], *swept.pop("failures", ())]
    part = {
        "problems": (*references.problems, *map(setting.about, dict.fromkeys(failures))),
        "notes": (*setting.notes, *map(setting.about, planner.notes[:1])),
        "routes": tables.route_table(populations),
        "links": tables.link_table(populations.game.network, played, references),
        "route_flows": tables.route_flow_table(populations, played, share),
        "steps": pd.DataFrame({"step": populations.step + np.arange(options.horizon), **costs}),
        "equilibrium_cost": references.equilibrium.total_cost,
        "optimum_cost": references.optimum.total_cost,
        "gap": planner.gap,
        "iterations": planner.iterations,
        "plans": planner.plans,
        **{"mean_cost" if name == "cost" else name: cost.mean() for name, cost in costs.items()},
        **swept,
    }
    if played.share.size <= _MOST_PLAY_ROWS:
        part["play"] = tables.play_table(populations, played)
    return part


def _sweep(
    setting: Setting, share: Floats, options: ControlOptions
) -> tuple[dict[str, Any], Planner, Trajectory]:
    """The sweep's tables, and the plan for `share`.

    Each share starts from the last one's plan, with the extra traffic split as the learners were.
    That gives the same flows, so the cost cannot rise.
    """
    populations, main = setting.populations, None
    rows, costs, failures, hint = [], [], [], None
    levels = sorted(set(options.sweep))
    for level, following in zip(levels, [*levels[1:], 1.0], strict=False):
        planner = Planner(populations, np.full(len(share), level), options, hint)
        played = planner.play(setting.chance)
        if (share == level).all():
            main = planner, played
        extra = (following - level) * populations.mass[populations.owner]
        hint = played.controlled + extra * played.share
        rows.append((level, played.cost.mean(), planner.gap, not planner.failures))
        costs.append(played.cost)
        failures += [f"Share {level:g}: {failure}" for failure in planner.failures[:1]]
    if main is None:
        planner = Planner(populations, share, options)
        main = planner, planner.play(setting.chance)
    if not levels:
        return {}, *main
    sweep = pd.DataFrame(rows, columns=["share", "mean_cost", "stationarity_gap", "converged"])
    sweep.insert(2, "mean_delay", _delay(setting, sweep["mean_cost"].to_numpy()))
    by_step = np.column_stack(costs)
    values = {"cost": by_step, "delay": _delay(setting, by_step)}
    steps = tables.by_step(populations.step, {"share": sweep["share"]}, values)
    return {"sweep": sweep, "sweep_steps": steps, "failures": failures}, *main


def _delay(setting: Setting, cost: Floats) -> Floats:
    """What a trip costs, on average, above its cheapest route on empty roads."""
    populations = setting.populations
    latency = populations.game.network.latency
    empty = populations.incidence @ latency.time(np.zeros(latency.size)) + populations.fixed_cost
    return (cost - populations.least(empty) @ populations.mass) / populations.mass.sum()
