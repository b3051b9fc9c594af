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
_PLENTY, _SCARCE = 30, 5  # observations for each parameter
# With scarce observations, a rough search must go on until it gains only a sliver of the loss.
_THOROUGH, _THOROUGH_GAP = 0.03, 1e-7
_GROUP_ROUNDS, _MOST_ROUNDS = 6, 12
_SAME_LOSS, _AGREEING = 1.01, 4
_UNBEATABLE = 2e-5  # residuals, as a share of the observations


@dataclass(frozen=True, eq=False)
class _Rival:
    """What a further search needs, and the minimum that it has to beat."""

    problem: Problem
    volumes: Sequence[Floats | None]
    sd: Floats
    precision: tuple[float, float]
    theta: Floats
    metric: Floats


@dataclass(eq=False)
class Explorer:
    """Finds where a precise search should start.

    Attributes:
        unconfirmed: Whether, among scarce observations, few starts of the last exploration
            reached its least loss. A lower one is then likely.
    """

    problem: Problem
    executor: Executor
    unconfirmed: bool = False

    def explored(self, model: Model, theta: Floats | None = None) -> Point:
        """The best point found, differentiated. The first start is `theta`, or the network's."""
        parameters, options = model.parameters, self.problem.options
        theta = parameters.start if theta is None else theta
        scarce = model.equilibria is not None and is_scarce(self.problem.data, len(theta))
        precision = (_THOROUGH, _THOROUGH_GAP) if scarce else (_ROUGH, ROUGH_GAP)
        start = model.differentiated(model.at(theta, precision[1]))
        descent = Descent(model, _pilot_sd(model.data, start.modelled), *precision)
        first, self.unconfirmed = descent.run(start, far=True)[0], False
        if scarce and options.starts is None:
            return self._confirmed(descent, first)
        starts = options.starts or _start_count(model, self.problem, first)
        if starts == 1:
            return first
        shapes = _shapes(starts - 1, len(parameters.groups), options.seed)
        return self._best_of(descent, first, shapes)[0]

    def _confirmed(self, descent: Descent, best: Point) -> Point:
        """Try round after round of starts, until the fit is exact or several agree on the best."""
        groups, data = len(descent.model.parameters.groups), descent.model.data
        size = len(_OTHER_STARTS) * (min(groups, 3) if _is_small(self.problem) else 1)
        shapes = _shapes(size * _MOST_ROUNDS, groups, self.problem.options.seed)
        exact, agreeing = _UNBEATABLE * root_mean_square(data.observed), 1
        for done in range(_MOST_ROUNDS + 1):
            enough = agreeing >= _AGREEING and done >= (_GROUP_ROUNDS if groups > 1 else 1)
            if enough or root_mean_square(best.modelled - data.observed) <= exact:
                break
            if done == _MOST_ROUNDS:
                self.unconfirmed = True
                break
            before = descent.cost(best)
            best, costs = self._best_of(descent, best, shapes[done * size : (done + 1) * size])
            near = _SAME_LOSS * min(before, *costs)
            agreeing = sum(cost <= near for cost in costs) + (before <= near) * agreeing
        return best

    def _best_of(
        self, descent: Descent, known: Point, shapes: Sequence[Floats]
    ) -> tuple[Point, list[float]]:
        """The best of `known` and the searches from `shapes`, and the loss that each reached."""
        model, least = descent.model, descent.cost(known)
        rival = _Rival(
            replace(self.problem.for_worker(), parameters=model.parameters, data=model.data),
            model.equilibria.volumes if model.equilibria else (),
            descent.sd,
            (descent.tolerance, descent.gap),
            known.theta,
            model.metric(known),
        )
        found = self.executor.map(_search, rival, shapes, "Trying other starts")
        costs = [least if joined and cost > least else cost for cost, _, joined in found]
        if min(costs) >= least:
            return known, costs
        return model.differentiated(model.at(found[np.argmin(costs)][1], descent.gap)), costs


def is_scarce(data: Measurements, unknowns: int) -> bool:
    return len(data) < _SCARCE * unknowns


def _is_small(problem: Problem) -> bool:
    return problem.game.network.link_count <= _SMALL_LINKS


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
    small = _is_small(problem)
    if np.count_nonzero(observed) < _PLENTY * len(first.theta):
        return 1 + len(_OTHER_STARTS) * min(len(parameters.groups), 3) if small else 3
    poor = np.linalg.norm(first.modelled - observed) > POOR_FIT * np.linalg.norm(observed)
    stuck = parameters.at_bounds(first.theta).any() or not abs(first.jacobian).sum() > 0
    return 3 if first.solved and (poor or small or stuck) else 1


def _shapes(number: int, groups: int, seed: int) -> list[Floats]:
    """Each is groups x (alpha, beta): the usual starts, mixed among groups, then random ones."""
    random = np.random.default_rng(seed)
    draws = random.uniform((-4, 1), (2, 9), (number, groups, 2))
    draws[..., 0] = np.exp(draws[..., 0])
    usual = np.array(_OTHER_STARTS)
    mixed = np.stack([usual, *(random.permutation(usual) for _ in range(groups - 1))], axis=1)
    return [*mixed, *draws][:number]


def _search(rival: _Rival, shape: Floats) -> tuple[float, Floats, bool]:
    """The cost and theta reached, and whether the search ended by joining the known minimum."""

    def is_known(point: Point) -> bool:
        step = point.theta - rival.theta
        return bool(step @ rival.metric @ step < _SAME_CURVE**2)

    model = rival.problem.model()
    if model.equilibria is not None:
        model.equilibria.volumes = rival.volumes
    parameters, held = model.parameters, model.parameters.held
    curve = Term.of(BPR, held.links, held.free_flow_time, held.capacity, shape[parameters.group_of])
    theta = matched(parameters, parameters.base.overridden([curve]))
    descent = Descent(model, rival.sd, *rival.precision, watch=is_known)
    point = descent.run(model.differentiated(model.at(theta, descent.gap)))[0]
    return descent.cost(point), point.theta, is_known(point)
