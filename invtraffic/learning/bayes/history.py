"""What is kept of a run, and its tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.learning.bayes.diagnostics import Reference, distance
from invtraffic.learning.bayes.dynamics import Play
from invtraffic.learning.bayes.model import Experiment, Model

MEASURES = ("cost", "true_belief", "revenue", "flow_error", "toll_error")
"""What is measured at each recorded step of each replication."""

_BAND = {"lower": 0.05, "median": 0.5, "upper": 0.95}


def measure(experiment: Experiment, reference: Reference, play: Play) -> list[float]:
    """The `MEASURES` of the current step."""
    cost = 0.0
    for each in play.traffic:
        cost += float(each.flow[each.forecast.links] @ each.forecast.mean_of(experiment.truth))
        cost += reference.fixed_cost(each.class_flows)
    flows = np.array([each.flow for each in play.traffic])
    tolls = np.array([each.toll for each in play.traffic])
    return [
        cost,
        np.exp(play.belief.log[experiment.truth]),
        float(np.vdot(flows, tolls)),
        distance(flows, reference.flows.sum(axis=1)),
        distance(tolls, reference.tolls),
    ]


class History:
    """The beliefs, flows, tolls and observed costs at the recorded steps."""

    def __init__(self, model: Model, steps: Sequence[int]) -> None:
        self._model, self.steps = model, np.array(steps)
        shape = (len(model.periods), len(steps), model.game.network.link_count)
        self.log_beliefs = np.empty((len(steps), len(model.states)))
        self.flows, self.tolls = np.empty(shape), np.empty(shape)
        self.costs = np.full(shape, np.nan)

    def record(self, row: int, play: Play, costs: list[Floats]) -> None:
        self.log_beliefs[row] = play.belief.log
        for period, (each, cost) in enumerate(zip(play.traffic, costs, strict=True)):
            self.flows[period, row], self.tolls[period, row] = each.flow, each.toll
            self.costs[period, row, each.forecast.links] = cost

    def beliefs(self) -> pd.DataFrame:
        names = self._model.states.names
        columns = {
            "step": self.steps.repeat(len(names)),
            "state": names.take(np.tile(np.arange(len(names)), len(self.steps))),
            "log_belief": self.log_beliefs.ravel(),
        }
        return pd.DataFrame(columns, copy=False)

    def links(self) -> pd.DataFrame:
        return link_table(self._model, self.steps, flow=self.flows, toll=self.tolls)

    def count(self) -> pd.DataFrame:
        """What was observed. `volume` is the whole load, which is what latencies take."""
        loads = self._model.game.network.latency.load(self.flows)
        table = link_table(self._model, self.steps, volume=loads, travel_time=self.costs)
        used = self.flows.ravel() > 0
        table = table if used.all() else table[used].reset_index(drop=True)
        return table.rename(columns={"step": "day"}).assign(equilibrium=0)


def link_table(model: Model, steps: np.ndarray | None, **values: Floats) -> pd.DataFrame:
    """A row for each period, step and link. `values` have those axes, less that of absent steps."""
    ids, periods = model.game.network.link_ids, pd.Index(model.periods, dtype=str)
    rounds = 1 if steps is None else len(steps)
    columns: dict[str, object] = {}
    if model.game.has_periods:
        columns["period"] = periods.repeat(rounds * len(ids))
    if steps is not None:
        columns["step"] = np.tile(steps.repeat(len(ids)), len(periods))
    columns["link_id"] = ids.take(np.tile(np.arange(len(ids)), len(periods) * rounds))
    return pd.DataFrame(columns | {name: v.ravel() for name, v in values.items()}, copy=False)


def band_table(steps: np.ndarray, measures: Floats) -> pd.DataFrame:
    """From replications x steps x `MEASURES`, the mean and the central 90% at each step."""
    quantiles = np.quantile(measures, list(_BAND.values()), axis=0)
    columns = {"mean": measures.mean(axis=0), **dict(zip(_BAND, quantiles, strict=True))}
    table = pd.DataFrame({name: values.T.ravel() for name, values in columns.items()})
    table.insert(0, "step", np.tile(steps, len(MEASURES)))
    table.insert(0, "measure", np.repeat(MEASURES, len(steps)))
    return table
