"""Trace the Pareto curve of the weighted sum, for roads and for any other inequality."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from invtraffic.core.arrays import Flags, Floats
from invtraffic.core.executor import Executor
from invtraffic.core.progress import stage

_ENDS = {0.0: 1e-6, 1.0: 1 - 1e-4}
"""An end is the limit of the weights next to it, and is solved just inside."""
_EQ_SHARE = 0.01
_WORTH_A_RESTART = 1e-3


@dataclass(frozen=True, eq=False)
class Imputed:
    """Parameters and feasible flows, with both residuals computed outside the solver.

    Attributes:
        losses: Of each observation.
        size: The total cost, against which r_eq is large or small.
        state: The flows, in whatever form the next solve starts from.
        failure: Why the solve that led here did not converge; empty if it did.
    """

    theta: Floats
    r_eq: float
    losses: Floats
    size: float
    state: Any
    failure: str = ""

    @property
    def r_obs(self) -> float:
        return float(self.losses.sum())


@dataclass(frozen=True, eq=False)
class Goal:
    """A weighted sum of the normalised residuals, over the observations that are `kept`."""

    w_obs: float
    eq_scale: float
    obs_scale: float
    kept: Flags

    @classmethod
    def normalised_at(cls, point: Imputed) -> Goal:
        """Divisors that cannot be zero: 1% of the total cost, and r_obs or one squared sd."""
        kept = np.ones(len(point.losses), dtype=bool)
        return cls(0.0, _EQ_SHARE * point.size or 1.0, max(point.r_obs, 1.0), kept)

    def at(self, w_obs: float) -> Goal:
        return replace(self, w_obs=w_obs)

    @property
    def inner_weight(self) -> float:
        return _ENDS.get(self.w_obs, self.w_obs)

    @property
    def odds(self) -> float:
        return self.inner_weight / (1 - self.inner_weight)

    def score(self, point: Imputed) -> float:
        weight, r_obs = self.inner_weight, float(point.losses[self.kept].sum())
        return (1 - weight) * point.r_eq / self.eq_scale + weight * r_obs / self.obs_scale


Solve = Callable[[Goal, Imputed], Imputed]
"""Minimises a goal from a starting point."""

Curve = dict[float, Imputed]


def sweep(solve: Solve, goal: Goal, curve: Curve, weights: Iterable[float]) -> Curve:
    """`curve` with more weights, each continued from the nearest one below it, and then mended."""
    curve, missing = dict(curve), sorted(set(weights) - set(curve))
    with stage("Tracing the curve", len(missing)) as advance:
        for weight in missing:
            start = curve[max(known for known in curve if known < weight)]
            curve[weight] = solve(goal.at(weight), start)
            advance(f"w_obs {weight:g}")
    return mended(solve, goal, curve)


def swept_back(solve: Solve, goal: Goal, curve: Curve) -> Curve:
    """Solve each weight again from the one above it, and keep the better point."""
    curve = dict(curve)
    for above, weight in pairwise(sorted(curve, reverse=True)):
        again = solve(goal.at(weight), curve[above])
        curve[weight] = _better(goal.at(weight), curve[weight], again)
    return mended(solve, goal, curve)


def mended(solve: Solve, goal: Goal, curve: Curve) -> Curve:
    """The program is not convex. Restart each weight at which another's point scores better."""
    curve = dict(sorted(curve.items()))
    for _ in range(len(curve)):
        restarted = False
        for weight, own in curve.items():
            aim = goal.at(weight)
            rival = min(curve.values(), key=aim.score)
            if aim.score(rival) < (1 - _WORTH_A_RESTART) * aim.score(own) - _noise(aim, own):
                curve[weight] = _better(aim, own, solve(aim, rival))
                restarted |= curve[weight] is not own
        if not restarted:
            break
    # What is left is within the solves' tolerance, and any point is feasible at any weight.
    points = list(curve.values())
    for weight, own in curve.items():
        if weight > 0:
            score = goal.at(weight).score if weight < 1 else attrgetter("r_obs")
            curve[weight] = replace(min(own, *points, key=score), failure=own.failure)
    return curve


def refined(solve: Solve, goal: Goal, curve: Curve, extra: int) -> Curve:
    """Add weights one by one, each where the curve may stray furthest from its chords.

    A point's weight gives the curve's tangent there, so between two neighbours the curve lies in
    the triangle of their tangents and their chord. The new weight is the chord's own.
    """
    for _ in range(extra):
        room = [_room(goal, *pair) for pair in pairwise(sorted(curve.items()))]
        height, weight = max(room)
        if height <= 1e-6:
            break
        curve = sweep(solve, goal, curve, [weight])
    return curve


def _room(goal: Goal, *ends: tuple[float, Imputed]) -> tuple[float, float]:
    """The triangle's height, and the weight whose level lines run along its chord."""
    (low, left), (high, right) = ends
    rise = (right.r_eq - left.r_eq) / goal.eq_scale
    fall = (left.r_obs - right.r_obs) / goal.obs_scale
    weight = float(f"{rise / (rise + fall):.6g}") if rise > 0 and fall > 0 else low
    if not low < weight < high:
        return 0.0, weight
    return (rise + fall) * (weight - low) * (high - weight) / (high - low), weight


def _better(goal: Goal, own: Imputed, other: Imputed) -> Imputed:
    return min(own, other, key=lambda point: (bool(point.failure), goal.score(point)))


def _noise(goal: Goal, point: Imputed) -> float:
    """The score of a relative gap that solvers cannot tell from zero."""
    return (1 - goal.inner_weight) * 1e-8 * point.size / goal.eq_scale


def held_out_losses(
    solve: Solve,
    goal: Goal,
    first: Imputed,
    weights: Sequence[float],
    held_out: Sequence[Flags],
    executor: Executor,
) -> dict[float, Floats]:
    """For each inner weight, the losses of observations that its solve did not see.

    Weights are tried in rising order, until one does clearly worse than the best before it.
    """
    weights = [weight for weight in sorted(weights) if held_out and 0 < weight < 1]
    points = [first] * len(held_out)
    losses: dict[float, Floats] = {}
    with stage("Choosing the weight", len(weights)) as advance:
        for weight in weights:
            goals = (replace(goal, w_obs=weight, kept=goal.kept & ~rows) for rows in held_out)
            points = executor.map(
                _fold, solve, list(zip(goals, points, strict=True)), "Holding out"
            )
            advance(f"w_obs {weight:g}")
            if any(point.failure for point in points):
                continue
            parts = zip(points, held_out, strict=True)
            losses[weight] = np.concatenate([point.losses[rows] for point, rows in parts])
            if _clearly_worse(losses[weight], min(losses.values(), key=np.sum)):
                break
    return losses


def _fold(solve: Solve, task: tuple[Goal, Imputed]) -> Imputed:
    return solve(*task)


def recommended(losses: dict[float, Floats]) -> float | None:
    """The weight nearest to equilibrium that does not predict clearly worse than the best."""
    if not losses:
        return None
    best = min(losses.values(), key=np.sum)
    return min(weight for weight, own in losses.items() if not _clearly_worse(own, best))


def _clearly_worse(losses: Floats, best: Floats) -> bool:
    """By more than the standard error of the paired differences, and more than rounding."""
    excess = losses - best
    return bool(excess.mean() > excess.std() / np.sqrt(len(excess)) + 1e-3 * (1 + best.mean()))


def quarters(groups: Any, folds: int, seed: int) -> list[Flags]:
    """Disjoint held-out sets, each a random quarter of the groups. Group -1 is never held out."""
    names = np.unique(groups[groups >= 0])
    if len(names) < 2:
        return []
    shuffled = np.random.default_rng(seed).permutation(names)
    return [np.isin(groups, shuffled[fold::4]) for fold in range(min(folds, len(names)))]
