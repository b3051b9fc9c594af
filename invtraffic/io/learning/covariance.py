"""The covariance of the noise on links."""

from typing import Any

import numpy as np

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.errors import InputError
from invtraffic.core.network import Network, column_name
from invtraffic.io.columns import Table
from invtraffic.io.link_values import named_links
from invtraffic.io.table import read_table

MAX_LINKS = 5_000
_OTHER = "other_link_id"


def read_covariance(source: Any, network: Network, variance: float) -> Floats:
    """A positive definite links x links matrix. A link that is given no variance has `variance`.

    `source` is a table of pairs, a square table led by `link_id`, or a whole matrix.
    """
    size = network.link_count
    if size > MAX_LINKS:
        raise InputError(
            f"A covariance takes up to {MAX_LINKS:,} links, and there are {size:,}. "
            "Use --correlation."
        )
    if isinstance(source, np.ndarray | list):
        name, given = "The covariance", _whole_matrix(source, size)
    else:
        table = read_table(source, "covariance", ["link_id"], [_OTHER, "covariance"])
        name, given = table.name, np.full((size, size), np.nan)
        (_fill_pairs if _OTHER in table else _fill_square)(given, table, network)
    given = np.where(np.isnan(given), given.T, given)
    matrix = np.where(np.isnan(given), variance * np.eye(size), given)
    if problem := _problem(matrix, network):
        raise InputError(f"{name} is not {problem}")
    return (matrix + matrix.T) / 2


def _whole_matrix(source: Any, size: int) -> Floats:
    try:
        matrix = np.array(source, dtype=float)
        if matrix.shape == (size, size) and np.isfinite(matrix).all():
            return matrix
    except TypeError, ValueError:
        pass
    raise InputError(f"The covariance must be {size} x {size} finite numbers, in the links' order.")


def _single_links(table: Table, network: Network, column: str) -> Indices:
    links = named_links(table, network, column)
    table.refuse(
        np.diff(links.indptr) > 1, column, "has two directions. Name one, with :ab or :ba."
    )
    return links.indices


def _fill_pairs(matrix: Floats, table: Table, network: Network) -> None:
    one, other = (_single_links(table, network, column) for column in ("link_id", _OTHER))
    table.require_unique(link_id=one, other_link_id=other)
    matrix[one, other] = table.numbers("covariance")


def _fill_square(matrix: Floats, table: Table, network: Network) -> None:
    links = _single_links(table, network, "link_id")
    table.require_unique(link_id=links)
    columns = [column_name(name) for name in network.link_ids[links]]
    if set(table.columns) != {"link_id", *columns}:
        raise InputError(
            f"{table.name}: Give the columns link_id, other_link_id and covariance, or else "
            "link_id and one column for the link of each row."
        )
    for link, column in zip(links, columns, strict=True):
        matrix[links, link] = table.numbers(column, np.nan)


def _problem(matrix: Floats, network: Network) -> str:
    ids, variance = network.link_ids, matrix.diagonal()
    if variance.min() <= 0:
        link = ids[variance.argmin()]
        return (
            f"positive definite: link {link!r} has variance {variance.min():g}. Give one above 0."
        )
    correlation = matrix / np.sqrt(np.outer(variance, variance))
    uneven = np.abs(correlation - correlation.T)
    if uneven.max() > 1e-9:
        one, other = np.unravel_index(uneven.argmax(), uneven.shape)
        return f"symmetric: links {ids[one]!r} and {ids[other]!r} have two covariances. Give one."
    try:
        np.linalg.cholesky(correlation - 1e-10 * np.eye(len(ids)))
    except np.linalg.LinAlgError:
        ties = np.abs(correlation - np.eye(len(ids)))
        one, other = np.unravel_index(ties.argmax(), ties.shape)
        return (
            "positive definite: some sum of the costs has no positive variance. The strongest "
            f"correlation is {correlation[one, other]:.4g}, between links {ids[one]!r} and "
            f"{ids[other]!r}. Weaken the covariances, or raise the variances."
        )
    return ""
