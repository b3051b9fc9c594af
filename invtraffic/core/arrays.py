"""Array aliases, the canonical order of ids, and small array helpers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

NONE = -1
"""In an array of positions: no position."""


def id_order(ids: Iterable[str]) -> Indices:
    """The permutation that sorts text ids, shorter ones first, so that 2 comes before 10."""
    text = np.array(list(ids), dtype=str)
    return np.lexsort((text, np.strings.str_len(text)))


def runs(starts: Indices, lengths: Indices) -> Indices:
    """`lengths[k]` consecutive numbers from each `starts[k]`, end to end."""
    return np.arange(lengths.sum()) + (starts + lengths - np.cumsum(lengths)).repeat(lengths)


def owners(starts: Indices) -> Indices:
    """For each cell of a CSR structure, its row."""
    return np.arange(len(starts) - 1).repeat(np.diff(starts))


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.vdot(values, values) / np.size(values)))


def freeze(owner: object) -> None:
    """Make an object's arrays read-only, so that nothing can write into its input."""
    for value in vars(owner).values():
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
