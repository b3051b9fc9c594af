"""Strategies: the flows g(θ) that a belief calls for, and the tolls h(θ)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError, suggest
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.equilibrium.assignment import Objective
from invtraffic.equilibrium.engine import Engine
from invtraffic.learning.bayes.states import States

STRATEGIES = ("user", "system", "tolled")
OwnStrategy = Callable[[pd.Series], Any]

# A solver's flow below this share of the largest is rounding, and must not count as a visit.
_DUST = 1e-13


class Belief:
    """A belief as strategies take it. Its expected latency is built once, when first needed."""

    def __init__(self, states: States, log: Floats, gap: float) -> None:
        self.states, self.log, self.gap = states, log, gap
        self.weights = states.weights(log, gap)
        self._latency: Latency | None = None

    def moved_to(self, log: Floats) -> Belief:
        later = Belief(self.states, log, self.gap)
        if np.array_equal(later.weights, self.weights):
            later._latency = self._latency
        return later

    def latency(self) -> Latency:
        self._latency = self._latency or self.states.mixture.at(self.weights)
        return self._latency

    def series(self) -> pd.Series:
        return pd.Series(np.exp(self.log), self.states.names, name="belief")


class Router:
    """The equilibrium or optimum of one period under a belief. It solves only for what changed."""

    def __init__(self, game: Game, period: str, objective: Objective) -> None:
        self._engine, self._objective = Engine(game, game.demands[period]), objective
        self.period, self._solved_for = period, b""
        self._tolls: Floats | None = None
        self.worst_gap = 0.0

    def flows(self, belief: Belief, tolls: Floats | None = None) -> Floats:
        """Classes x links."""
        key = belief.weights.tobytes() + (b"" if tolls is None else tolls.tobytes())
        if key != self._solved_for:
            answer = self._engine.solve(
                belief.latency(), objective=self._objective, tolls=tolls, gap=belief.gap
            )
            self.worst_gap = max(self.worst_gap, abs(answer.relative_gap))
            flows = answer.class_flows
            self._flows = np.where(flows > _DUST * flows.max(), flows, 0.0)
            self._solved_for, self._tolls = key, None
        return self._flows

    def marginal_tolls(self, belief: Belief) -> Floats:
        """The expected externality at these flows. At the optimum, it is h(θ) of (7)."""
        flow = self.flows(belief).sum(axis=0)
        if self._tolls is None:
            self._tolls = belief.latency().externality(flow)
        return self._tolls


class OwnRouter:
    """A user's function from a belief to flows."""

    worst_gap = 0.0

    def __init__(self, game: Game, function: OwnStrategy) -> None:
        self._ids, self._function = game.network.link_ids, function

    def flows(self, belief: Belief, tolls: Floats | None = None) -> Floats:
        given = self._function(belief.series())
        try:
            flows = self._by_link(given)
        except (TypeError, ValueError) as error:
            raise InputError(f"The strategy gave {given!r}, which are no flows. {error}") from None
        if flows.shape != self._ids.shape or not ((flows >= 0) & (flows < np.inf)).all():
            raise InputError(
                f"The strategy gave {given!r}. It must give a finite flow, not negative, for each "
                f"of the {len(self._ids)} links: by link id, or in the order of the ids."
            )
        return flows[None]

    def _by_link(self, given: Any) -> Floats:
        if not isinstance(given, Mapping | pd.Series):
            return np.array(given, dtype=float)
        names, flows = [str(name) for name, _ in given.items()], np.zeros(len(self._ids))
        links = self._ids.get_indexer(names)
        if (links < 0).any():
            name = names[links.argmin()]
            raise ValueError(f"There is no link {name!r}. {suggest(name, self._ids)}")
        flows[links] = [flow for _, flow in given.items()]
        return flows


def checked_strategy(strategy: Any, game: Game) -> str | OwnStrategy:
    if callable(strategy):
        if len(game.classes) > 1 or len(game.demands) > 1:
            raise InputError(
                "A strategy function gives one flow for each link, so it takes one vehicle class "
                "and one period. Pick a period with --period, or merge the classes."
            )
        return strategy
    name = str(strategy).lower()
    if name not in STRATEGIES:
        raise InputError(f"--strategy cannot be {strategy!r}. {suggest(name, STRATEGIES)}")
    game.require_demand()
    return name


def sought_objective(strategy: str | OwnStrategy) -> Objective:
    """What play under a strategy is to reach in the end."""
    return "system" if strategy in ("system", "tolled") else "user"


def settled_router(game: Game, period: str, strategy: str | OwnStrategy) -> Router | OwnRouter:
    """Gives the flows at which play would settle if the belief stood still."""
    if callable(strategy):
        return OwnRouter(game, strategy)
    return Router(game, period, sought_objective(strategy))
