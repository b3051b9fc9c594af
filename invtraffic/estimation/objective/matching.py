"""The theta whose curves come closest to those of some other latency."""

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.latency import Latency
from invtraffic.estimation.objective.measurements import Measurements, point_measurements
from invtraffic.estimation.objective.model import Model
from invtraffic.estimation.objective.parameters import Parameterisation, times_at
from invtraffic.estimation.search.descent import Descent

_POINTS = np.linspace(0.0, 1.0, 9)[1:]
_USUAL_REACH = 1.5


def pull_toward(
    parameters: Parameterisation,
    latency: Latency,
    reach: Floats,
    spread: float = 1.0,
    like: Measurements | None = None,
) -> Measurements:
    """Rows whose loss, for each group, is 1 when its curve is `spread` off the latency's.

    Curves are compared from zero to each group's `reach` of flow/capacity.
    """
    rows, loads = parameters.curve_points(reach[:, None] * _POINTS)
    times = times_at(latency, parameters.held.links[rows], loads)
    sd = spread * np.sqrt(len(_POINTS)) * np.where(times > 0, times, 1.0)
    return point_measurements(rows, loads, times, sd, like)


def matched(parameters: Parameterisation, latency: Latency) -> Floats:
    reach = np.full(len(parameters.groups), _USUAL_REACH)
    model = Model(parameters, pull_toward(parameters, latency, reach))
    steps = iter(range(15, -1, -1))
    descent = Descent(model, model.data.own_sd, 1e-2, watch=lambda _: not next(steps))
    return descent.run(model.differentiated(model.at(parameters.start)))[0].theta
