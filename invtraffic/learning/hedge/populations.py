"""Who learns: one population for each commodity, with its routes, rates and starting play."""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.game import Game
from invtraffic.core.routes import RouteSet


@dataclass(frozen=True, eq=False)
class Schedules:
    """Learning rates. Populations of one kind share a schedule.

    Attributes:
        kind: By population.
        rate: By kind.
        decay: By kind.
        steps: The steps, in order, for which some rates are listed one by one.
        listed: Steps x kinds; NaN for a kind that follows rate * t^-decay. A listed rate holds
            until the next.
    """

    kind: Indices
    rate: Floats
    decay: Floats
    steps: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    listed: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def common(cls, populations: int, rate: float, decay: float) -> Schedules:
        return cls(np.zeros(populations, np.int64), np.array([rate]), np.array([decay]))

    def at(self, first: int, count: int) -> Floats:
        """Steps x kinds: the rates of `count` steps, from step `first` on."""
        steps = np.arange(first, first + count)
        power = self.rate * steps[:, None].astype(float) ** -self.decay
        if not len(self.steps):
            return power
        listed = self.listed[np.maximum(np.searchsorted(self.steps, steps, "right") - 1, 0)]
        return np.where(np.isnan(listed), power, listed)


@dataclass(frozen=True, eq=False)
class Populations:
    """One period's learners, as they stand at step `step`.

    Attributes:
        game: The network and the vehicle classes.
        demand: The commodities.
        routes: At least one for each commodity.
        route_ids: What results call the routes.
        schedules: The learning rates.
        epsilon: The smoothing of the entropy.
        tolls: By link. They enter the losses, and no total cost.
        weight: By route, log(share + ε), up to a constant for each population.
        step: The step that is played next.
    """

    game: Game
    demand: Demand
    routes: RouteSet
    route_ids: pd.Index
    schedules: Schedules
    epsilon: float
    tolls: Floats
    weight: Floats
    step: int = 1

    @cached_property
    def starts(self) -> Indices:
        return self.routes.commodity_starts(len(self.demand))

    @cached_property
    def mass(self) -> Floats:
        """By population, in passenger cars."""
        return self.demand.volume * self.game.pce(self.demand)

    @cached_property
    def incidence(self) -> csr_array:
        return self.routes.incidence(self.game.network.link_count)

    @cached_property
    def fixed_cost(self) -> Floats:
        """By route: its weighted length and toll column."""
        by_class = self.incidence @ self.game.fixed_costs().T
        return by_class[np.arange(len(self.routes)), self.demand.vehicle_class[self.owner]]

    @property
    def owner(self) -> Indices:
        """By route, its population."""
        return self.routes.commodity

    def total(self, values: Floats) -> Floats:
        """Sums over each population's routes, along the last axis."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def least(self, values: Floats) -> Floats:
        return np.minimum.reduceat(values, self.starts[:-1], axis=-1)

    def advanced(self, weight: Floats, step: int) -> Populations:
        """The copy keeps what is cached."""
        later = copy(self)
        vars(later).update(weight=weight, step=step)
        return later


def player_table(game: Game, demand: Demand) -> pd.DataFrame:
    """Each population's `player` name, zones and, if there are several, class."""
    table = game.pair_table(demand)
    form = "{}->{} {}" if "class" in table else "{}->{}"
    names = list(map(form.format, *(ids.tolist() for _, ids in table.items()), strict=True))
    table.insert(0, "player", pd.Index(names, dtype=str))
    return table
