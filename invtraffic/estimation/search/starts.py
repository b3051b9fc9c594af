"""Rough searches from several curves, since the loss has kinks and local minima."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.core.executor import Executor
from invtraffic.core.families import BPR
from invtraffic.core.latency import Term
from invtraffic.estimation.objective.losses import ABSOLUTE
from invtraffic.estimation.objective.matching import matched
from invtraffic.estimation.objective.measurements import COUNT, Measurements
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.objective.noise import modelled_sd
from invtraffic.estimation.objective.problem import Problem
from invtraffic.estimation.search.descent import Descent

ROUGH_GAP = 1e-5
POOR_FIT = 0.25
"""Residuals above this share of the observations are more than noise."""

# BPR curves, as alpha and beta.
_OTHER_STARTS = ((1.0, 2.0), (1.0, 6.0), (0.15, 4.0), (0.1, 1.5), (4.0, 4.0), (0.03, 7.0))
_ROUGH = 1.0
_SAME_CURVE = 0.03
_EXACT, _ALMOST_EXACT = 1e-6, 0.015  # residuals, as a share of the observations
_SMALL_LINKS = 300
_PLENTY = 30  # observations for each parameter


@dataclass(frozen=True, eq=False)
class _Rival:
    """What a further search needs, and the minimum that it has to beat."""

    problem: Problem
    volumes: Sequence[Floats | None]
    sd: Floats
    theta: Floats
    metric: Floats


def explored(
    model: Model, problem: Problem, executor: Executor, theta: Floats | None = None
) -> Point:
    """The best point found, differentiated. The first start is `theta`, or the network's own."""
    parameters = model.parameters
    start = model.differentiated(model.at(parameters.start if theta is None else theta, ROUGH_GAP))
    sd = _pilot_sd(model.data, start.modelled)
    descent = Descent(model, sd, _ROUGH, ROUGH_GAP)
    first = descent.run(start)[0]
    count = problem.options.starts or _start_count(model, problem, first)
    if count == 1:
        return first
    rival = _Rival(
        replace(problem.for_worker(), parameters=parameters, data=model.data),
        model.equilibria.volumes if model.equilibria else (),
        sd,
        first.theta,
        parameters.metric(first.theta, model.reach(first)),
    )
    shapes = _shapes(count - 1, len(parameters.groups), problem.options.seed)
    others = executor.map(_search, rival, shapes, "Trying other starts")
    cost, best = min(others, key=lambda found: found[0])
    return model.differentiated(model.at(best, ROUGH_GAP)) if cost < descent.cost(first) else first


def past_kink(problem: Problem, theta: Floats, modelled: Floats) -> Floats | None:
    """A theta that fits almost exact data far better than the minimum at `theta`, if one is near.

    A few rows on the wrong side of a kink can hold least squares just short of the answer. The
    absolute loss lets them go, and follows the rest.
    """
    observed = problem.data.observed
    misfit, size = root_mean_square(modelled - observed), root_mean_square(observed)
    if not _EXACT * size < misfit < _ALMOST_EXACT * size or 2 * len(theta) > len(observed):
        return None
    data = replace(problem.data, loss=np.full(len(observed), ABSOLUTE))
    model = replace(problem.model(), data=data)
    descent = Descent(model, np.full(len(observed), misfit))
    found = descent.run(model.differentiated(model.at(theta)))[0]
    return found.theta if root_mean_square(found.modelled - observed) < misfit / 4 else None


def _pilot_sd(data: Measurements, modelled: Floats) -> Floats:
    """Far from the answer, the small sd that a quiet link states would make a trap of it."""
    unstated = replace(data, own_sd=np.where(data.kind == COUNT, np.nan, data.own_sd))
    return np.fmax(modelled_sd(unstated, modelled, pilot=True), data.own_sd)


def _start_count(model: Model, problem: Problem, first: Point) -> int:
    """Many observations that are fitted well leave no room for a better minimum far away."""
    observed, parameters = model.data.observed, model.parameters
    small = problem.game.network.link_count <= _SMALL_LINKS
    if np.count_nonzero(observed) < _PLENTY * len(first.theta):
        return 1 + len(_OTHER_STARTS) * min(len(parameters.groups), 3) if small else 3
    poor = np.linalg.norm(first.modelled - observed) > POOR_FIT * np.linalg.norm(observed)
    stuck = parameters.at_bounds(first.theta).any() or not abs(first.jacobian).sum() > 0
    return 3 if first.solved and (poor or small or stuck) else 1


def _shapes(count: int, groups: int, seed: int) -> list[Floats]:
    """Each is groups x (alpha, beta): the usual starts, mixed among groups, then random ones."""
    random = np.random.default_rng(seed)
    draws = random.uniform((-4, 1), (2, 9), (count, groups, 2))
    draws[..., 0] = np.exp(draws[..., 0])
    usual = np.array(_OTHER_STARTS)
    mixed = np.stack([usual, *(random.permutation(usual) for _ in range(groups - 1))], axis=1)
    return [*mixed, *draws][:count]


def _search(rival: _Rival, shape: Floats) -> tuple[float, Floats]:
    """The cost and theta reached. A search that joins the known minimum ends, at infinite cost."""

    def is_known(point: Point) -> bool:
        step = point.theta - rival.theta
        return bool(step @ rival.metric @ step < _SAME_CURVE**2)

    model = rival.problem.model()
    if model.equilibria is not None:
        model.equilibria.volumes = rival.volumes
    parameters, held = model.parameters, model.parameters.held
    curve = Term.of(BPR, held.links, held.free_flow_time, held.capacity, shape[parameters.group_of])
    theta = matched(parameters, parameters.base.overridden([curve]))
    descent = Descent(model, rival.sd, _ROUGH, ROUGH_GAP, watch=is_known)
    point = descent.run(model.differentiated(model.at(theta, ROUGH_GAP)))[0]
    return np.inf if is_known(point) else descent.cost(point), point.theta
