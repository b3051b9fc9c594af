"""The control problem, cut down to the choices that differ.

Links that all of a pair's routes share carry a fixed flow, and cancel in its Hedge update. Pairs
that are then left with the same alternatives, rates and play stay alike for ever, and merge into
one group. Nothing is approximated.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices, owners, runs
from invtraffic.equilibrium.link_costs import Curves, arrange_curves
from invtraffic.equilibrium.splits.path_ranks import path_ranks
from invtraffic.learning.hedge.populations import Populations


class Choices(NamedTuple):
    """Groups, and their options. Masses and flows are in passenger cars."""

    groups: Indices  # CSR starts of options
    cells: Indices  # CSR starts of `links`, by option
    links: Indices
    fixed_cost: Floats  # by option
    fixed_loss: Floats  # by option: the same, with tolls
    selfish: Floats  # by group
    controlled: Floats  # by group
    kind: Indices  # by group: its column of `rates`
    rates: Floats  # steps x kinds
    duration: Floats  # by step: 1, unless it stands for a run of steps
    momentum: Floats  # by step: 0, or the part of the last update that this one repeats
    weight: Floats  # by option, at the first step
    epsilon: float
    base: Floats  # by link: the flow that no choice moves
    base_cost: float  # that flow's fixed cost in one step


@dataclass(frozen=True, eq=False)
class Problem:
    """A plan is steps x options: the authority's flows.

    Attributes:
        choices: What the kernels take.
        times: The latencies.
        marginal_costs: The same, for marginal costs and their slopes.
        option: By route, its option, or -1 if its pair has no other route.
        controlled: By route, its pair's controlled mass.
    """

    choices: Choices
    times: Curves
    marginal_costs: Curves
    option: Indices
    controlled: Floats

    @classmethod
    def of(cls, populations: Populations, share: Floats, horizon: int) -> Problem:
        latency = populations.game.network.latency
        curves = arrange_curves(latency, np.arange(latency.size), False)
        choices, option = _reduce(populations, share, horizon)
        controlled = (share * populations.mass)[populations.owner]
        return cls(choices, curves, curves._replace(marginal=True), option, controlled)

    @property
    def horizon(self) -> int:
        return len(self.choices.rates)

    @property
    def option_mass(self) -> Floats:
        """By option, its group's controlled mass."""
        return np.repeat(self.choices.controlled, np.diff(self.choices.groups))

    def route_flows(self, plan: Floats) -> Floats:
        """Steps x routes. The pairs of a group split their flow alike."""
        mass = self.option_mass
        split = np.ones((len(plan), len(mass) + 1))
        np.divide(plan, mass, out=split[:, :-1], where=mass > 0)
        flows = split.take(self.option, axis=1)
        flows *= self.controlled
        return flows

    def plan_of(self, route_flows: Floats) -> Floats:
        chosen = np.flatnonzero(self.option >= 0)
        shape = (len(self.choices.weight), len(self.option))
        merge = csr_array((np.ones(len(chosen)), (self.option[chosen], chosen)), shape=shape)
        return np.ascontiguousarray((merge @ route_flows.T).T)


@dataclass(frozen=True, eq=False)
class Plan:
    """The authority's flows, with a row for each step.

    Attributes:
        flows: By option.
        cost: The total over the steps, by the planner's own model.
        gap: The most that the gradient promises from any other plan, over the cost. For the greedy
            plan, the largest such gap of a step's own problem.
        iterations: The method's own count.
        stalled: Whether it stopped because it had ceased to gain.
    """

    flows: Floats
    cost: float
    gap: float
    iterations: int
    stalled: bool = False


def _reduce(populations: Populations, share: Floats, horizon: int) -> tuple[Choices, Indices]:
    mass, owner, sizes = populations.mass, populations.owner, np.diff(populations.starts)
    own, base, base_cost = _split_common(populations)
    group, route_option, examples = _merge(populations, own)
    rows, first = own[examples], np.flatnonzero(np.diff(owner[examples], prepend=-1))
    classes = populations.demand.vehicle_class[owner[examples]]
    fixed_cost = (rows @ populations.game.fixed_costs().T)[np.arange(len(examples)), classes]
    choosing = sizes > 1
    choices = Choices(
        groups=np.append(first, len(examples)).astype(np.uint32),
        cells=rows.indptr.astype(np.uint32),
        links=rows.indices.astype(np.uint32),
        fixed_cost=fixed_cost,
        fixed_loss=fixed_cost + rows @ populations.tolls,
        selfish=np.bincount(group, ((1 - share) * mass)[choosing]).astype(float),
        controlled=np.bincount(group, (share * mass)[choosing]).astype(float),
        kind=populations.schedules.kind[owner[examples[first]]],
        rates=np.ascontiguousarray(populations.schedules.at(populations.step, horizon)),
        duration=np.ones(horizon),
        momentum=np.zeros(horizon),
        weight=populations.weight[examples],
        epsilon=populations.epsilon,
        base=base,
        base_cost=base_cost,
    )
    return choices, route_option


def _split_common(populations: Populations) -> tuple[csr_array, Floats, float]:
    """Routes x links without each pair's common links, and the flow and fixed cost on those."""
    routes, links = populations.routes, populations.game.network.link_count
    route = owners(routes.starts)
    pair = populations.owner[route]
    use = pd.factorize(pair * links + routes.links)[0]
    sizes = np.diff(populations.starts)[pair]
    common = np.bincount(use)[use] == sizes
    flow, link = (populations.mass[pair] / sizes)[common], routes.links[common]
    fixed = populations.game.fixed_costs()[populations.demand.vehicle_class[pair[common]], link]
    starts = np.searchsorted(route[~common], np.arange(len(routes) + 1))
    own = csr_array((np.ones(starts[-1]), routes.links[~common], starts), (len(routes), links))
    own.sort_indices()
    return own, np.bincount(link, flow, links).astype(float), float(flow @ fixed)


def _merge(populations: Populations, own: csr_array) -> tuple[Indices, Indices, Indices]:
    """The group of each pair that has a choice, each route's option, and each option's route."""
    owner, sizes = populations.owner, np.diff(populations.starts)
    traits = (
        path_ranks(own.indptr, own.indices),
        pd.factorize(populations.weight)[0],
        populations.schedules.kind[owner],
        populations.demand.vehicle_class[owner],
    )
    order = np.lexsort((traits[0], owner))
    order = order[sizes[owner] > 1]
    starts = np.append(0, np.cumsum(sizes[sizes > 1]))
    described = np.column_stack(traits)[order].ravel()
    group = pd.factorize(path_ranks(len(traits) * starts, described))[0]
    leaders = np.unique(group, return_index=True)[1]
    widths = np.diff(starts)
    group_start = np.append(0, np.cumsum(widths[leaders]))
    option = np.full(len(owner), -1)
    option[order] = runs(group_start[group], widths)
    leading = np.zeros(len(group), dtype=bool)
    leading[leaders] = True
    return group, option, order[np.repeat(leading, widths)]
