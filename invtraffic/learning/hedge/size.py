"""Refuse a run whose tables would not fit in memory."""

import os
from pathlib import Path

from invtraffic.core.errors import InputError
from invtraffic.core.game import Game

_BYTES_PER_ROUTE_STEP = 160
_BYTES_PER_LINK_STEP = 100
_ASSUMED_MEMORY = 16 * 2**30
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_room(game: Game, horizon: int, routes: int) -> None:
    links = game.network.link_count
    needed = horizon * (routes * _BYTES_PER_ROUTE_STEP + links * _BYTES_PER_LINK_STEP)
    require_bytes(needed, f"{horizon:,} steps on {routes:,} routes")


def require_bytes(needed: float, work: str) -> None:
    if needed > (memory := _memory()):
        raise InputError(
            f"{work} would need about {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{memory / 1e9:.0f} GB. Lower --horizon, or take fewer routes with --routes K."
        )


def _memory() -> int:
    if not hasattr(os, "sysconf"):
        return _ASSUMED_MEMORY
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical
