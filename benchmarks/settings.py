"""What the command line tells the suites."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """A peer whose path is None is left out. `limit` is in seconds."""

    tap_b: Path | None
    prototype: Path | None
    aequilibrae: Path | None
    limit: float
    quick: bool

    def patience(self, ours: float, target: float) -> float:
        """How long to wait for a peer: long enough to tell whether the target ratio is met."""
        return self.limit if self.quick else max(self.limit, 1.1 * target * ours)
