"""The small convex problem behind each step of a search."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from invtraffic.core.arrays import Floats


def gram(jacobian: Any, weights: Floats) -> Floats:
    """JᵀWJ, for a dense or sparse J."""
    if issparse(jacobian):
        return (jacobian.T @ jacobian.multiply(weights[:, None])).toarray()
    return (jacobian.T * weights) @ jacobian


def box_minimum(hessian: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """The minimum of gᵀd + dᵀHd / 2 over a box that holds zero, by active sets."""

    def value(point: Floats) -> float:
        return float(point @ (gradient + hessian @ point / 2))

    step, pull = np.zeros(len(gradient)), gradient
    held = ((lower == 0) & (pull >= 0)) | ((upper == 0) & (pull <= 0))
    for _ in range(50 + len(gradient) // 10):
        free, move = np.flatnonzero(~held), np.zeros(len(step))
        move[free] = np.linalg.solve(hessian.take(free, 0).take(free, 1), -pull[free])
        target = step + move
        clipped = np.minimum(np.maximum(target, lower), upper)
        outside = clipped != target
        if not (outside | held).any():
            return target
        if outside.any() and value(clipped) >= value(step):
            shares = np.where(outside, (clipped - step) / np.where(outside, move, 1.0), np.inf)
            outside = shares == shares.min()
            clipped = np.where(outside, clipped, np.clip(step + shares.min() * move, lower, upper))
        step, held = clipped, held | outside
        pull = gradient + hessian @ step
        if not outside.any():
            inward = held & (((step > lower) & (pull > 0)) | ((step < upper) & (pull < 0)))
            gain = np.where(inward, pull**2 / hessian.diagonal(), 0.0)
            if gain.max() <= -1e-14 * value(step):
                break
            held &= gain < (gain.max() if len(gain) <= 50 else 1e-3 * gain.max())
    return step


def trusted_minimum(
    hessian: Floats, gradient: Floats, metric: Floats, radius: float, lower: Floats, upper: Floats
) -> Floats:
    """`box_minimum`, damped until the step's length under `metric` is within about `radius`."""
    if not len(gradient):
        return gradient
    hessian = hessian + np.diag(1e-14 * hessian.diagonal())
    damping = 1e-13 * max(float((hessian.diagonal() / metric.diagonal()).max()), 1.0)
    for _ in range(30):
        step = box_minimum(hessian + damping * metric, gradient, lower, upper)
        squared = float(step @ metric @ step)
        if squared <= (1.2 * radius) ** 2:
            break
        stiffness = max(float(step @ hessian @ step) / squared, 0.0)
        damping = (damping + stiffness) * squared**0.5 / radius - stiffness
    return step
