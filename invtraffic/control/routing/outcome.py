"""A plan's simulated cost, and its tables with the yardsticks beside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.control.routing.planner import Planner
from invtraffic.core.arrays import Floats
from invtraffic.learning.hedge import tables
from invtraffic.learning.hedge.setting import Setting
from invtraffic.learning.hedge.simulation import Trajectory, simulate

_MOST_PLAY_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Outcome:
    """What came of planning for one period and share.

    Attributes:
        cost: By step.
        gap: The largest of the plans'.
        failures: The first, if a plan fell short.
        part: The period's part of the result's fields, if this is the share that it reports.
    """

    cost: Floats
    gap: float
    failures: tuple[str, ...]
    part: dict[str, Any]

    @classmethod
    def of(cls, setting: Setting, planner: Planner, played: Trajectory, full: bool) -> Outcome:
        part = _part(setting, planner, played) if full else {}
        return cls(played.cost, planner.gap, tuple(planner.failures[:1]), part)


def _part(setting: Setting, planner: Planner, played: Trajectory) -> dict[str, Any]:
    populations, references = setting.populations, setting.references
    costs = {"cost": played.cost, **_yardsticks(setting, planner)}
    part = {
        "notes": (*setting.notes, *map(setting.about, planner.notes[:1])),
        "routes": tables.route_table(populations),
        "links": tables.link_table(populations.game.network, played, references),
        "route_flows": tables.route_flow_table(populations, played, planner.share),
        "steps": pd.DataFrame({"step": populations.step + np.arange(len(played.cost)), **costs}),
        "equilibrium_cost": references.equilibrium.total_cost,
        "optimum_cost": references.optimum.total_cost,
        "iterations": planner.iterations,
        "plans": planner.plans,
        **{"mean_cost" if name == "cost" else name: cost.mean() for name, cost in costs.items()},
    }
    if played.share.size <= _MOST_PLAY_ROWS:
        part["play"] = tables.play_table(populations, played)
    return part


def _yardsticks(setting: Setting, planner: Planner) -> dict[str, Floats]:
    alike = setting.populations, planner.options.horizon, setting.chance
    costs = {"no_control_cost": simulate(*alike).cost}
    if (greedy := planner.greedy) is not None:
        costs["greedy_cost"] = simulate(*alike, planner.share, lambda row, _: greedy[row]).cost
    return costs
