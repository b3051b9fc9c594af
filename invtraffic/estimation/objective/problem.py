"""What every estimator takes, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.demand import Demand
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.observations import Observations
from invtraffic.estimation.objective.losses import HUBER
from invtraffic.estimation.objective.measurements import COUNT, Measurements, measure
from invtraffic.estimation.objective.model import Equilibria, Model, Point
from invtraffic.estimation.objective.parameters import Parameterisation
from invtraffic.estimation.objective.unknowns import parameterise
from invtraffic.options.fit import EstimationOptions

if TYPE_CHECKING:
    from invtraffic.estimation.assessment.intervals import Spread

MAX_DERIVATIVES = 100_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """A game, its unknowns and its observations. It holds no engine, so it can be pickled."""

    game: Game
    parameters: Parameterisation
    data: Measurements
    options: EstimationOptions
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> Observations:
        """The table that `data.source` points into."""
        assert self.game.counts is not None
        return self.game.counts

    def select(self, rows: Flags | Indices) -> Problem:
        """The problem of some rows of `data`, such as a training set."""
        return replace(self, data=self.data.select(rows))

    def under(self, estimate: Estimate) -> Problem:
        """The problem with an estimate's demand and loss, where it has its own."""
        posed = self.robust() if estimate.robust else self
        return replace(
            posed, game=replace(self.game, demands=estimate.demands or self.game.demands)
        )

    def robust(self) -> Problem:
        """The problem with Huber's loss on its counts."""
        loss = np.where(self.data.kind == COUNT, HUBER, self.data.loss)
        return replace(self, data=replace(self.data, loss=loss))

    def for_worker(self) -> Problem:
        """The problem for one of many tasks, which starts no workers of its own."""
        return replace(self, options=replace(self.options, threads=1, scheduler=None, counts=None))

    def model(self) -> Model:
        """A model with engines of its own, if any row needs an equilibrium."""
        if not self.data.at_equilibrium.any():
            return Model(self.parameters, self.data)
        equilibria = Equilibria(self.game, self.options.gap, self.options.threads)
        return Model(self.parameters, self.data, equilibria)


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimator's answer. Only `theta` and `method` are required.

    Attributes:
        sd: Of each row of the problem's data, as the estimator held it.
        model: The model that it used, with warm engines.
        point: The differentiated point at theta, if theta minimises the model's loss.
        prior: The rows that shrank the groups, beside the data.
        extras: More fields of the result, by name.
        demands: Each period's demand, if it was estimated too.
        net_jacobian: Then, a Jacobian that holds only what the data still says about theta.
        spread: And the intervals that allow for it.
        robust: Whether theta is that of `Problem.robust`.
    """

    theta: Floats
    method: str
    converged: bool = True
    sd: Floats | None = None
    model: Model | None = None
    point: Point | None = None
    prior: Measurements | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    demands: Mapping[str, Demand] | None = None
    net_jacobian: Floats | None = None
    spread: "Spread | None" = None
    robust: bool = False


def pose(game: Game, options: EstimationOptions, use_demand: bool = True) -> Problem:
    """The problem of `game.counts`. Without `use_demand`, times are taken at counted volumes."""
    if game.counts is None or not len(game.counts):
        where = "" if options.period is None else f" in period {options.period!r}"
        raise InputError(
            f"There are no counts{where}. Put a count.csv in the source or give --counts FILE. "
            "`observe` simulates one."
        )
    use_demand = use_demand and bool(game.demands)
    parameters, notes = parameterise(game.network, options, game.counts)
    data, unloaded = measure(game, parameters, options.loss, use_demand)
    if not len(data):
        raise InputError(_nothing_to_fit(game, use_demand))
    _require_room(game, len(parameters), data)
    if unloaded:
        notes.append(
            f"{unloaded:,} travel times are left out: not all of their links have a volume of "
            "their own in the same period and day."
        )
    if parameters.family.name == "akcelik" and np.all(parameters.held.parameters[:, 1] == 1):
        notes.append(
            "Akcelik's T is 1, in the unit of the travel times. For a one-hour period with times "
            "in minutes, give --fix T=60."
        )
    return Problem(game, parameters, data, options, tuple(notes))


def _require_room(game: Game, unknowns: int, data: Measurements) -> None:
    flows = len(game.demands) * len(game.classes) * game.network.link_count
    derivatives = unknowns * max(flows, len(data) if data.at_equilibrium.any() else 0)
    if derivatives > MAX_DERIVATIVES:
        raise InputError(
            f"{unknowns:,} parameters make {derivatives:,} derivatives of flows, and the limit is "
            f"{MAX_DERIVATIVES:,}. Group the links by a coarser column, or fit one --period."
        )


def _nothing_to_fit(game: Game, use_demand: bool) -> str:
    assert game.counts is not None
    if game.counts.table["travel_time"].notna().any():
        return (
            "No travel time lies on a link whose curve is fitted and whose volume is known. Give "
            "volume and travel_time for single links, in the same period and day."
        )
    if use_demand:
        return (
            "Every count has equilibrium 0, and such rows inform a fit only through their times. "
            "Add a travel_time column."
        )
    if game.demands:
        return "--method regression needs a travel_time column. For counts, use --method bilevel."
    return (
        "The source has no demand and the counts have no travel times, so nothing ties them to "
        "the curves. Add a demand.csv, or a travel_time column."
    )
