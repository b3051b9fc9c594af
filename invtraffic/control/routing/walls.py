"""The few directions in which the cost is far steeper than any one step shows.

Learners add up their losses. When a plan keeps them just off a route, a small change that lasts
brings them back, and the cost climbs a wall. Descent that knows the walls can move along them in
long steps.
"""

from typing import NamedTuple

import numpy as np

from invtraffic.core.arrays import Floats

_MOST = 4
_MEMORY = 0.98


class Walls(NamedTuple):
    """A move costs half the square of its height on each wall, on top of the steps' own costs."""

    normals: Floats  # steps x walls x links

    @classmethod
    def none(cls, steps: int, links: int) -> Walls:
        return cls(np.empty((steps, 0, links)))

    def faded(self) -> Walls:
        """Walls move with the plan, so one that is not met again is forgotten."""
        return Walls(_MEMORY * self.normals)

    def push(self, heights: Floats) -> Floats:
        """Steps x links: what these heights add to the gradient."""
        return heights @ self.normals

    def joined(self, normal: Floats, scale: Floats) -> Walls:
        """With one more. Beyond a few, the gentlest mix of them goes, in the norm of `scale`."""
        normals = np.concatenate([self.normals, normal[:, None]], axis=1)
        overlaps = ((normals * scale[:, None]) @ normals.swapaxes(1, 2)).sum(axis=0)
        if not np.isfinite(overlaps).all():
            return self
        steepest = np.linalg.eigh(overlaps)[1][:, -_MOST:]
        return Walls(steepest.T @ normals)
