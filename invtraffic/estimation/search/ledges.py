"""Leave a false minimum on a ledge of the loss.

Between two quiet roads of nearly equal cost, traffic changes over within a sliver of theta. No
derivative sees such a step coming, and short of it a few counts stay far off. Differences over a
wider span do see it, as in Kelley's implicit filtering.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.objective.noise import error_scale
from invtraffic.estimation.search.descent import Descent, sufficient_gap
from invtraffic.estimation.search.quadratic import gram

_SPAN = 0.03  # as a relative change of the curves
_SPAN_GAP = 1e-6
_MOST_PARAMETERS = 10
# With this many observations for each parameter, the steps are too many and too small to matter.
_SMOOTH = 1000
# Noise alone sets off one search in five. Where solves are dear, this margin makes it one in fifty.
_DEAR_MARGIN = 1.2
_WORTH = 0.3  # in units of chance
_EXACT = 1e-6  # residuals, as a share of the observations


def past_ledge(model: Model, point: Point, sd: Floats) -> Point | None:
    """A differentiated point that fits clearly better than the minimum `point`, if one is near."""
    descent = Descent(model, sd, _WORTH, sufficient_gap(model, point))
    if not _may_be_on_ledge(descent, point):
        return None
    metric = model.metric(point)
    cost, worth = descent.cost(point), _WORTH * descent.chance(point)
    jacobian, around = _wide_differences(descent, point, metric)
    step, promise = descent.step(replace(point, jacobian=jacobian), metric, 2 * _SPAN, worth)
    best = min(around, key=descent.cost, default=point)
    if promise < worth and descent.cost(best) >= cost:
        return None
    start = descent.tried(point.theta + step)
    if start is None or descent.cost(best) < min(descent.cost(start), cost):
        start = model.at(best.theta, descent.gap)
    found = descent.run(model.differentiated(start))[0]
    return found if descent.cost(found) < cost - worth else None


def _may_be_on_ledge(descent: Descent, point: Point) -> bool:
    """Whether some residual is larger than the largest that noise usually gives."""
    observed, unknowns = descent.model.data.observed, len(point.theta)
    exact = root_mean_square(point.modelled - observed) <= _EXACT * root_mean_square(observed)
    if exact or unknowns > _MOST_PARAMETERS or len(observed) > _SMOOTH * unknowns:
        return False
    size = np.abs(descent.residuals(point))
    typical = error_scale(size[point.modelled >= np.median(point.modelled)], robust=True)
    margin = _DEAR_MARGIN if descent.model.dear else 1.0
    return bool(size.max() > margin * typical * np.sqrt(2 * np.log(len(size))))


def _wide_differences(descent: Descent, point: Point, metric: Floats) -> tuple[Floats, list[Point]]:
    """A Jacobian from points on both sides along each principal axis, and those points."""
    probing, theta = replace(descent, gap=_SPAN_GAP), point.theta
    axes = eigh(gram(point.jacobian, descent.sd**-2.0), metric)[1].T
    # A curve's scale keeps at least half its size, since at zero all routes would be flat.
    floor = np.where(descent.model.parameters.scales, theta / 2, -np.inf)
    pairs = [
        [probing.tried(np.maximum(theta + side * axis, floor)) or point for side in (-_SPAN, _SPAN)]
        for axis in axes
    ]
    steps = np.array([high.theta - low.theta for low, high in pairs])
    changes = np.array([high.modelled - low.modelled for low, high in pairs])
    return np.linalg.lstsq(steps, changes)[0].T, [end for pair in pairs for end in pair]
