"""The complete link flows that the inverse VI takes, from counts on every link."""

import numpy as np
from scipy.sparse import csc_array, diags_array
from scipy.sparse.linalg import spsolve

from invtraffic.core.arrays import Floats
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.estimation.objective.measurements import COUNT
from invtraffic.estimation.objective.problem import Problem
from invtraffic.formulations.node_link import split_incidence

_BALANCED = 1e-9


def counted_flows(problem: Problem) -> tuple[dict[str, Floats], list[str]]:
    """Each counted period's classes x links flows, balanced at the nodes; and notes on them."""
    game = problem.game
    means, missing = mean_counts(problem)
    flows, shift = {}, 0.0
    for (period, demand), mean, lacking in zip(game.demands.items(), means, missing, strict=True):
        if not lacking.any():
            flows[period] = _balanced(game, demand, mean)
            shift = max(shift, np.abs(flows[period] - mean).sum() / (mean.sum() or 1.0))
        elif mean.any():
            raise InputError(_partial_counts(game, period, lacking))
    if not flows:
        raise InputError(_partial_counts(game, next(iter(game.demands)), missing[0]))
    notes = []
    if shift > 1e-6:
        notes.append(
            f"The counts do not balance at the nodes, so they were moved by {shift:.1%} in all. "
            "inverse-vi takes counts as exact: for noisy ones, --method bilevel is far closer."
        )
    if (problem.data.kind != COUNT).any():
        notes.append("inverse-vi fits to the counts alone, and not to the travel times.")
    return flows, notes


def mean_counts(problem: Problem) -> tuple[Floats, np.ndarray]:
    """Periods x classes x links: the flow that counts give, over days; and where none does."""
    game, data = problem.game, problem.data
    single = np.diff(data.of_flows.indptr) == 1
    rows = data.of_flows[single]
    shape = (len(game.demands), len(game.classes), game.network.link_count)
    values = (data.observed - data.offset)[single] / rows.data
    total, days = (
        np.bincount(rows.indices, weights, rows.shape[1]).reshape(shape)
        for weights in (values, None)
    )
    open_links = np.isfinite(game.fixed_costs())
    return np.maximum(total, 0.0) / np.maximum(days, 1) * open_links, (days == 0) & open_links


def _partial_counts(game: Game, period: str, lacking: np.ndarray) -> str:
    links = game.network.link_ids[lacking.any(axis=0)]
    each = " for each class" if len(game.classes) > 1 else ""
    where = f" in period {period!r}" if period else ""
    return (
        f"--method inverse-vi needs a count of its own on every link{each}, and {len(links):,} of "
        f"{game.network.link_count:,} have none{where}, such as {links[0]!r}. --method bilevel "
        "and --method weighted-sum can use partial counts."
    )


def _balanced(game: Game, demand: Demand, flows: Floats) -> Floats:
    """The nearest flows, in relative terms, that carry the demand through every node."""
    incidence, exits = split_incidence(game.network)
    size = incidence.shape[0]
    balanced = flows.copy()
    for vehicles, (flow, fixed) in enumerate(zip(balanced, game.fixed_costs(), strict=True)):
        volume = demand.volume * game.pce(demand) * (demand.vehicle_class == vehicles)
        arrivals = np.bincount(demand.destination, volume, size)
        arrivals -= np.bincount(exits[demand.origin], volume, size)
        error = arrivals - incidence @ flow
        if np.abs(error).max() > _BALANCED * volume.sum():
            variance = (flow + 1e-3 * volume.sum() / len(flow)) ** 2 * np.isfinite(fixed)
            normal = incidence @ diags_array(variance) @ incidence.T
            normal += diags_array(1e-12 * normal.diagonal() + 1e-30)
            flow += variance * (spsolve(csc_array(normal), error) @ incidence)
    return np.maximum(balanced, 0.0)
