"""The bilevel estimator: the curves whose equilibrium comes closest to the observations.

Where no row needs an equilibrium, the same search is a regression of times on flows.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from invtraffic.core.arrays import Floats, root_mean_square
from invtraffic.core.executor import Executor, LocalExecutor
from invtraffic.core.progress import Advance, stage
from invtraffic.estimation.objective.matching import pull_toward
from invtraffic.estimation.objective.measurements import Measurements, rebased
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.objective.noise import modelled_sd
from invtraffic.estimation.objective.parameters import FACTORS, HELD, Parameterisation, numbered
from invtraffic.estimation.objective.problem import Estimate, Problem
from invtraffic.estimation.search.descent import LOOSEST_GAP, PRECISE, Descent, sufficient_gap
from invtraffic.estimation.search.ledges import past_ledge
from invtraffic.estimation.search.starts import ROUGH_GAP, Explorer, is_scarce, past_kink

_MAX_ROUNDS = 8
_FEW_GROUPS = 10
_WORTH_EASING = 1.2
_LOOSE = 0.3**2
_SETTLED = 0.15  # of an sd: modelled values that move less leave the noise model as it is
_SPREAD = 0.5
"""At a shrinkage of 1, the relative difference expected between a group's curve and the common."""


_UNCONFIRMED = (
    "With so few observations the loss has many local minima, and hardly any starts reached the "
    "lowest found, so a better fit may exist. Add counts, or hold a parameter with --fix."
)


def fit_bilevel(
    problem: Problem, executor: Executor | None = None, model: Model | None = None
) -> Estimate:
    """Search from several curves; for groups, by way of one common curve.

    `model` is the problem's own, for a caller whose engines are already warm.
    """
    model = model or problem.model()
    explorer = Explorer(problem, executor or LocalExecutor(problem.options.threads))
    with stage("Fitting") as advance:
        prior, common, held_sd = None, None, None
        if (pooled := pooled_parameters(problem.parameters)) is not None:
            prior, common, held_sd = _from_common_curve(model, pooled, explorer, advance)
        full = model if prior is None else replace(model, data=model.data.joined(prior))
        if common is None:
            point = explorer.explored(full)
        elif held_sd is None:
            point = _apart(full, explorer, common)
        else:
            point = full.differentiated(full.at(common, ROUGH_GAP))
        point, sd, converged = refined(full, point, advance, held_sd)
        if model.equilibria is not None:
            for _ in range(_MAX_ROUNDS):
                if (lower := past_ledge(full, point, sd)) is None:
                    break
                point, sd, converged = refined(full, lower, advance, held_sd)
            better = past_kink(problem, point.theta, point.modelled[: len(model.data)])
            if better is not None:
                start = full.differentiated(full.at(better))
                point, sd, converged = refined(full, start, advance, held_sd)
        if prior is not None and problem.options.shrinkage is None:
            usual = prior
            for _ in range(_MAX_ROUNDS):
                eased = _eased(usual, problem.parameters, point.theta)
                easing = np.append(np.ones(len(model.data)), eased.own_sd / prior.own_sd)
                if easing.max() < _WORTH_EASING:
                    break
                prior, full = eased, replace(model, data=model.data.joined(eased))
                held_sd = None if held_sd is None else held_sd * easing
                point, sd, converged = refined(full, point, advance, held_sd)
    method = "regression" if model.equilibria is None else "bilevel"
    point = point if prior is None else model.adopted(point)
    found = Estimate(point.theta, method, converged, sd[: len(model.data)], model, point, prior)
    return (
        replace(found, converged=False, problems=(_UNCONFIRMED,)) if explorer.unconfirmed else found
    )


def _from_common_curve(
    model: Model, pooled: Parameterisation, explorer: Explorer, advance: Advance
) -> tuple[Measurements | None, Floats, Floats | None]:
    """The pull toward one curve for all links, a start for the groups, and any sd to hold."""
    shared = replace(model, parameters=pooled)
    point, sd, _ = refined(shared, explorer.explored(shared), advance)
    prior = shrinkage_prior(explorer.problem, shared, point)
    common = spread_over_groups(model.parameters, pooled, point.theta)
    if prior is None or not is_scarce(model.data, len(common)):
        return prior, common, None
    # So many parameters would fit the noise, and their residuals would understate it. The common
    # curve overstates it, by all the differences between groups.
    if np.count_nonzero(model.data.observed) > len(common):
        free = refined(model, _apart(model, explorer, common), advance)[0]
        most = _most_noise(model.data, prior, free)
        if most[: len(sd)].sum() <= sd.sum():
            return prior, free.theta, most
    return prior, common, np.concatenate([sd, prior.own_sd])


def _apart(model: Model, explorer: Explorer, common: Floats) -> Point:
    """Where the groups' own search starts. From the common curve alone, a few often go astray."""
    if model.equilibria is not None and len(model.parameters.groups) <= _FEW_GROUPS:
        return explorer.explored(model, common)
    return model.differentiated(model.at(common, ROUGH_GAP))


def _eased(prior: Measurements, parameters: Parameterisation, theta: Floats) -> Measurements:
    """A pull under which no group pays more than 1 at theta, however far its curve has gone."""
    if len(parameters.groups) > _FEW_GROUPS:
        return prior
    misses = (prior.modelled(parameters, theta) - prior.observed) / prior.own_sd
    group = parameters.group_of[prior.point_rows]
    distance = np.sqrt(np.bincount(group, misses**2))
    return replace(prior, own_sd=prior.own_sd * np.maximum(distance, 1.0)[group])


def _most_noise(data: Measurements, prior: Measurements, free: Point) -> Floats:
    """The largest sd, with the prior's, that the residuals of an unshrunk fit make plausible."""
    telling = np.count_nonzero(data.observed)
    widening = np.sqrt(telling / chdtri(telling - len(free.theta), 0.95))
    widened = data.observed + widening * (free.modelled - data.observed)
    return modelled_sd(data.joined(prior), np.concatenate([widened, prior.observed]))


def refined(
    model: Model, point: Point, advance: Advance, held_sd: Floats | None = None
) -> tuple[Point, Floats, bool]:
    """Alternate between modelling the noise and descending, until neither moves the other."""

    def report(better: Point) -> bool:
        residual = root_mean_square(better.modelled - model.data.observed)
        advance(f"root mean square residual {residual:.4g}")
        return False

    gap = np.inf
    loose = model.equilibria is not None and model.equilibria.gap > LOOSEST_GAP
    tolerance = _LOOSE if loose else PRECISE
    for _ in range(_MAX_ROUNDS):
        before = point.modelled
        sd = modelled_sd(model.data, before) if held_sd is None else held_sd
        if point.solved and sufficient_gap(model, point) < gap / 10:
            # Losses can be compared closely only between equilibria that are solved alike.
            gap = sufficient_gap(model, point)
            point = Descent(model, sd, gap=gap).solved_again(point)
            before = point.modelled
            sd = modelled_sd(model.data, before) if held_sd is None else held_sd
        point, settled = minimise(Descent(model, sd, tolerance, gap, watch=report), point)
        if held_sd is not None or root_mean_square((point.modelled - before) / sd) < _SETTLED:
            break
    return point, sd, settled


def minimise(descent: Descent, point: Point) -> tuple[Point, bool]:
    """Descend, one group at a time where no row joins two of them."""
    model = descent.model
    parameters, data = model.parameters, model.data
    if model.equilibria or len(parameters.groups) == 1:
        return descent.run(point)
    groups = parameters.group_of[data.point_rows][data.of_points.indices]
    row_group = groups[data.of_points.indptr[:-1]]
    if (groups != np.repeat(row_group, np.diff(data.of_points.indptr))).any():
        return descent.run(point)
    theta, settled = point.theta.copy(), True
    order = np.argsort(row_group, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(row_group))[:-1])
    for group, rows in enumerate(members):
        own = parameters.cells[0] == group
        if len(rows) and own.any():
            alone = parameters.of_group(group)
            part = Model(alone, rebased(data.select(rows), parameters, alone))
            search = Descent(part, descent.sd[rows], descent.tolerance)
            best, done = search.run(part.differentiated(part.at(theta[own])))
            theta[own], settled = best.theta, settled and done
    return model.differentiated(model.at(theta)), settled


def pooled_parameters(parameters: Parameterisation) -> Parameterisation | None:
    """One curve for all links, if there are several groups that can share one."""
    free = (parameters.slots != HELD).all(axis=0)
    free[: len(FACTORS)] = False
    if len(parameters.groups) == 1 or not free.any():
        return None
    slots = parameters.slots[:, free]
    lower, upper = parameters.lower[slots].min(axis=0), parameters.upper[slots].max(axis=0)
    vectors = (np.median(parameters.start[slots], axis=0), lower, upper)
    held, group_of = parameters.term(parameters.start), 0 * parameters.group_of
    return Parameterisation(parameters.base, held, ("",), group_of, numbered(free[None]), *vectors)


def spread_over_groups(
    parameters: Parameterisation, pooled: Parameterisation, theta: Floats
) -> Floats:
    slots = pooled.slots[0, parameters.cells[1]]
    spread = np.where(slots == HELD, parameters.start, theta[slots])
    return np.clip(spread, parameters.lower, parameters.upper)


def shrinkage_prior(problem: Problem, shared: Model, point: Point) -> Measurements | None:
    strength = 1.0 if problem.options.shrinkage is None else problem.options.shrinkage
    if not strength:
        return None
    reach = replace(shared, parameters=problem.parameters).reach(point)
    reach = np.maximum(reach, min(reach.max(), 1.0) or 1.0)
    latency, spread = shared.parameters.latency(point.theta), _SPREAD / np.sqrt(strength)
    return pull_toward(problem.parameters, latency, reach, spread, problem.data)
