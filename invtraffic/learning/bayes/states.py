"""The finite set of states, and beliefs over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.core.mixture import Mixture

# A state leaves the expected latency once it can change no cost by this share of the gap.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Forecast:
    """What each state predicts for the links that are observed in one step.

    Attributes:
        states: The states' names, in the order of the rows of `mean`.
        links: The observed links, by position.
        load: The load on each of them.
        mean: States x observed links: the expected cost. It is `loadings @ curves`.
    """

    states: pd.Index
    links: Indices
    load: Floats
    loadings: csr_array
    curves: Floats

    @cached_property
    def mean(self) -> Floats:
        return self.loadings @ self.curves

    def mean_of(self, state: int) -> Floats:
        cells = slice(*self.loadings.indptr[state : state + 2])
        return self.loadings.data[cells] @ self.curves[self.loadings.indices[cells]]


class States:
    """Named latencies of one game, with a prior."""

    def __init__(
        self, game: Game, names: Sequence[str], prior: Floats, latencies: Sequence[Latency]
    ) -> None:
        self.names = pd.Index(names, dtype=str, name="state")
        self.prior = prior / prior.sum()
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(self.prior)
        self.mixture = Mixture(latencies)
        self._network = game.network
        trips = [demand.volume @ game.pce(demand) for demand in game.demands.values()]
        self.heaviest_flow = np.maximum(max(trips, default=0.0), game.network.capacity)
        self._log_leverage = self._leverage()

    def __len__(self) -> int:
        return len(self.names)

    def certain(self, state: int) -> Floats:
        """The belief that is sure of one state."""
        return (np.arange(len(self)) == state) * 1.0

    def weights(self, log_belief: Floats, gap: float) -> Floats:
        """The belief without the states that are too unlikely to move an equilibrium."""
        matters = log_belief + self._log_leverage > np.log(_NEGLIGIBLE * min(gap, 1e-10))
        weights = np.exp(np.where(matters, log_belief, -np.inf))
        return weights / weights.sum()

    def forecast(self, flow: Floats, links: Indices) -> Forecast:
        curves = self.mixture.curves(flow).take(links, axis=1)
        load = self._network.latency.load(flow)[links]
        if not np.isfinite(curves).all():
            link = np.isfinite(curves).all(axis=0).argmin()
            raise InputError(
                f"In some state, link {self._network.link_ids[links[link]]!r} has no finite cost "
                f"at a load of {load[link]:g}. Check the states' parameters."
            )
        return Forecast(self.names, links, load, self.mixture.loadings, curves)

    def own_state(self) -> int | None:
        """The one state whose latencies are the network's own, if there is just one."""
        same = np.ones(len(self), dtype=bool)
        for flow in np.outer([0.0, 0.6, 1.7], self._network.capacity):
            own = self._network.latency.time(flow)
            same &= (np.abs(self.mixture.times(flow) - own) <= 1e-12 * own).all(axis=1)
        return int(same.argmax()) if same.sum() == 1 else None

    def _leverage(self) -> Floats:
        """The log of how many times a state's cost on a link can exceed another state's."""
        ratio = np.ones(len(self))
        for flow in (0 * self.heaviest_flow, self._network.capacity, self.heaviest_flow):
            with np.errstate(over="ignore", invalid="ignore"):
                times = self.mixture.times(flow)
                times /= np.maximum(times.min(axis=0), 1e-12)
            ratio = np.maximum(ratio, times.max(axis=1))
        return np.log(np.nan_to_num(ratio, nan=np.finfo(float).max))


def updated(log_belief: Floats, log_likelihood: Floats, when: str) -> Floats:
    """Bayes' rule (1a), in logs."""
    possible = np.where(log_belief > -np.inf, log_likelihood, -np.inf)
    best = possible.max()
    if not np.isfinite(best):
        raise InputError(
            f"The costs of {when} have no finite, positive density in any state that is still "
            "believed possible. Check the states and the noise."
        )
    # States that explain the costs equally well keep their odds to the last digit.
    weighed = log_belief + (possible - best)
    weighed -= weighed.max()
    return weighed - np.log(np.exp(weighed).sum())
