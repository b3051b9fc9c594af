"""The belief update and the adaptive tolls, on loads and costs that were recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats, Indices, root_mean_square
from invtraffic.core.errors import InputError
from invtraffic.core.progress import stage
from invtraffic.learning.bayes.dynamics import next_toll
from invtraffic.learning.bayes.history import History, link_table
from invtraffic.learning.bayes.model import Model, recorded_steps
from invtraffic.learning.bayes.noise import NormalNoise
from invtraffic.learning.bayes.result import RecordedLearning, belief_fields
from invtraffic.learning.bayes.states import Forecast, updated
from invtraffic.learning.bayes.strategy import Belief, Router

_POOR_FIT = 2.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Reading:
    """The loads and costs of some links, in one period of a day. `period` is a position."""

    period: int
    links: Indices
    load: Floats
    cost: Floats


@dataclass(frozen=True, eq=False)
class Day:
    name: str
    readings: Sequence[Reading]


class Tracker:
    """A belief, and the tolls that follow it, moved by one day at a time.

    Attributes:
        tolls: Periods x links. Without demand there is no optimum to steer to, and so None.
    """

    def __init__(self, model: Model, tolls: Floats) -> None:
        self.model, self.step = model, 1
        self.belief = Belief(model.states, model.states.log_prior, model.gap)
        self._optima = [Router(model.game, period, "system") for period in model.game.demands]
        self.tolls = tolls if self._optima else None

    def problems(self) -> tuple[str, ...]:
        return self.model.unconverged(0.0, *(optimum.worst_gap for optimum in self._optima))

    def update(self, *days: Day) -> None:
        """Take in some days. If that fails, nothing has changed."""
        model, belief, tolls = self.model, self.belief, self.tolls
        for step, day in enumerate(days, start=self.step):
            when = f"day {day.name or step}"
            belief = belief.moved_to(updated(belief.log, _evidence(model, day, when), when))
            if tolls is not None:
                pairs = zip(self._optima, tolls, strict=True)
                tolls = np.array([next_toll(model, *pair, step, belief) for pair in pairs])
        self.belief, self.tolls, self.step = belief, tolls, self.step + len(days)


def _evidence(model: Model, day: Day, when: str) -> Floats:
    noise, total = model.noise, np.zeros(len(model.states))
    for reading in day.readings:
        if isinstance(noise, NormalNoise) and noise.logarithmic and reading.cost.min() <= 0:
            link = model.game.network.link_ids[reading.links[reading.cost.argmin()]]
            raise InputError(
                f"On {when}, link {link!r} has a travel_time of {reading.cost.min():g}, but "
                "log-normal costs are positive. Leave the row out, or use --noise-model gaussian."
            )
        total += noise.law(_forecast(model, reading)).log_likelihood(reading.cost)
    return total


def _forecast(model: Model, reading: Reading) -> Forecast:
    return model.states.forecast(_flow(model, reading, 0.0), reading.links)


def _flow(model: Model, reading: Reading, elsewhere: float) -> Floats:
    network = model.game.network
    flow = np.full(network.link_count, elsewhere)
    flow[reading.links] = np.maximum(reading.load - network.latency.background[reading.links], 0)
    return flow


def replay(model: Model, days: Sequence[Day], tolls: Floats, every: int) -> RecordedLearning:
    steps = recorded_steps(len(days) + 1, every)
    tracker, history = Tracker(model, tolls), History(model, steps)
    rows = {step: row for row, step in enumerate(steps)}
    with stage("Learning", len(days)) as advance:
        for step, day in enumerate([*days, None], start=1):
            if step in rows:
                _record(history, rows[step], tracker, day.readings if day else ())
            if day:
                tracker.update(day)
                advance("")
    likeliest = int(tracker.belief.log.argmax())
    table = pd.DataFrame(
        {
            "step": np.arange(1, len(days) + 1),
            "day": [day.name for day in days],
            "observed_links": [sum(len(each.links) for each in day.readings) for day in days],
            "misfit": [_misfit(model, day, likeliest) for day in days],
        }
    )
    last, problems = tracker.tolls, tracker.problems()
    return RecordedLearning(
        converged=not problems,
        problems=problems,
        notes=_misfit_note(table["misfit"]),
        tolls=None if last is None else link_table(model, None, toll=last),
        days=table,
        **belief_fields(model, history),
    )


def _record(history: History, row: int, tracker: Tracker, readings: Sequence[Reading]) -> None:
    tolls = tracker.tolls
    history.log_beliefs[row] = tracker.belief.log
    history.tolls[:, row] = np.nan if tolls is None else tolls
    history.flows[:, row] = np.nan
    for reading in readings:
        history.flows[reading.period, row] = _flow(tracker.model, reading, np.nan)


def _misfit(model: Model, day: Day, state: int) -> float:
    if not isinstance(model.noise, NormalNoise):
        return np.nan
    errors = []
    for reading in day.readings:
        forecast = _forecast(model, reading)
        errors.append((reading.cost - forecast.mean_of(state)) / model.noise.sd_of(forecast))
    return root_mean_square(np.concatenate(errors))


def _misfit_note(misfits: pd.Series) -> tuple[str, ...]:
    typical = np.sqrt(np.square(misfits).mean())
    note = (
        f"The costs miss even the likeliest state by {typical:.3g} standard deviations, so the "
        "belief is too sure of itself. Raise --noise, or add states."
    )
    return (note,) if typical > _POOR_FIT else ()
