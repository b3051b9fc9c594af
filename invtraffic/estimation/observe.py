"""Simulated counts: equilibrium volumes at some stations, with relative noise."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.core.executor import Executor
from invtraffic.core.game import Game
from invtraffic.core.result import Result
from invtraffic.equilibrium.assignment import Assignment
from invtraffic.estimation.objective.model import Equilibria, counted_vehicles
from invtraffic.options.observe import DEFAULT_SHARE, ObserveOptions

MAX_ROWS = 10_000_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SimulatedCounts(Result):
    """Counts that `fit_latency` takes, as `counts=` or as its source.

    Attributes:
        count: `link_id` and `volume`, and `period`, `day` and `travel_time` where they apply.
        counted_links: How many links have a count.
        network_links: How many links there are.
        relative_gap: The largest among the equilibria that were counted.
    """

    count: pd.DataFrame
    counted_links: int
    network_links: int
    relative_gap: float

    def headline(self) -> dict[str, str]:
        return {
            "Counts": f"{len(self.count):,}",
            "Links counted": f"{self.counted_links:,} of {self.network_links:,}",
            "Relative gap": f"{self.relative_gap:.1e}",
        }

    def preview(self) -> pd.DataFrame:
        return self.count.head()


def observe(
    game: Game, candidates: csr_array | None, options: ObserveOptions, executor: Executor
) -> SimulatedCounts:
    """Count a share of all links, or of `candidates`: stations x links, 1 where one adds a link."""
    game.require_demand()
    # Separate streams, so that asking for times or another noise changes no other draw.
    for_stations, for_volumes, for_times = np.random.default_rng(options.seed).spawn(3)
    stations = _drawn(game, candidates, options.share, for_stations)
    if (rows := stations.shape[0] * len(game.demands) * options.days) > MAX_ROWS:
        raise InputError(
            f"That makes {rows:,} counts, and the limit is {MAX_ROWS:,}. Lower --days."
        )
    link_ids = game.network.link_ids.tolist()
    summed = stations.tolil().rows
    names = np.array(["+".join(link_ids[link] for link in links) for links in summed], object)
    solved = executor.map(_equilibrium, (game, options.gap), list(game.demands), "Solving periods")

    tables = {}
    for period, equilibrium in zip(game.demands, solved, strict=True):
        table = pd.DataFrame({"link_id": np.tile(names, options.days)})
        if options.days > 1:
            table.insert(0, "day", np.arange(1, options.days + 1).astype(str).repeat(len(names)))
        table["volume"] = _noisy(
            stations @ counted_vehicles(game, equilibrium), options, for_volumes
        )
        if options.travel_times:
            table["travel_time"] = _noisy(stations @ equilibrium.time, options, for_times)
        tables[period] = table
    return SimulatedCounts(
        converged=all(equilibrium.converged for equilibrium in solved),
        game=replace(game, counts=None),
        count=game.stack_periods(tables),
        counted_links=len(np.unique(stations.indices)),
        network_links=game.network.link_count,
        relative_gap=max(equilibrium.relative_gap for equilibrium in solved),
    )


def _drawn(
    game: Game, candidates: csr_array | None, share: float | None, rng: np.random.Generator
) -> csr_array:
    """With one seed, a larger share keeps the stations of a smaller one."""
    if candidates is None:
        candidates = eye_array(game.network.link_count, format="csr")
        share = share or DEFAULT_SHARE
    order = rng.permutation(candidates.shape[0])
    return candidates[np.sort(order[: max(1, round((share or 1.0) * len(order)))])]


def _equilibrium(shared: tuple[Game, float], period: str) -> Assignment:
    game, gap = shared
    alone = replace(game, demands={period: game.demands[period]}, counts=None)
    return Equilibria(alone, gap).solve(game.network.latency)[0]


def _noisy(truth: Floats, options: ObserveOptions, rng: np.random.Generator) -> Floats:
    errors = options.noise * rng.standard_normal((options.days, len(truth)))
    return (truth * np.maximum(1 + errors, 0.0)).ravel()
