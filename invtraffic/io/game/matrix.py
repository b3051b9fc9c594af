"""Demand as a matrix, in a CSV file, a frame or an OMX file. Rows are origins."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError, suggest
from invtraffic.io.cells import as_id, names_total
from invtraffic.io.columns import Table
from invtraffic.io.delimited import read_cells
from invtraffic.io.table import read_table
from invtraffic.io.text import require_file

MAX_ZONES = 10_000
_BY_POSITION = "position"


def read_square(source: Path | pd.DataFrame) -> Table | None:
    """The trips of a matrix with zones along its top and left; None if it is no such table."""
    labelled = _file_matrix(source) if isinstance(source, Path) else _frame_matrix(source)
    if labelled is None:
        return None
    table, destinations = labelled
    origins = table.ids("origin", "")
    destinations = {k: zone for k, zone in destinations.items() if not names_total(zone)}
    if 2 * len(set(destinations.values()) & set(origins)) < max(len(destinations), 1):
        return None
    blank = np.logical_and.reduce([table.blank(column) for column in table.columns])
    table = table.select(~blank & ~table.totals("origin"))
    table = replace(table, headings={"origin": "1", **destinations})
    origins = table.ids("origin")
    table.require_unique(origin=origins)
    volume = np.column_stack([table.numbers(key, 0.0, minimum=0) for key in destinations])
    return _long(table.name, volume, origins, list(destinations.values()), table.rows)


def _file_matrix(path: Path) -> tuple[Table, dict[str, str]] | None:
    cells, separator = read_cells(path, lambda row: sum(bool(cell.strip()) for cell in row[1:]))
    grid, rows = cells.to_numpy(), cells.index.to_numpy()[1:]
    corner, *zones = map(as_id, grid[0])
    width = max((k + 1 for k, zone in enumerate(zones) if zone), default=0)
    if "" in zones[:width] or corner.replace(".", "").isdigit():
        return None
    if (grid[1:, width + 1 :] != "").any():
        return None
    columns = {"origin": grid[1:, 0], **{f"to {k}": grid[1:, k + 1] for k in range(width)}}
    table = Table(str(path), columns, rows, separator=separator)
    return table, {f"to {k}": zones[k] for k in range(width)}


def _frame_matrix(frame: pd.DataFrame) -> tuple[Table, dict[str, str]]:
    keys = [f"to_{k}" for k in range(frame.shape[1])]
    cells = frame.set_axis(keys, axis="columns").rename_axis(index=None)
    table = read_table(cells.assign(origin=frame.index), "demand", allow_empty=True)
    return table, dict(zip(keys, map(as_id, frame.columns), strict=True))


def _long(name: str, volume: Floats, origins: Any, destinations: Any, rows: NDArray[Any]) -> Table:
    repeated = pd.Index(destinations)[pd.Index(destinations).duplicated()]
    if len(repeated):
        raise InputError(f"{name}: The zone {repeated[0]!r} heads two columns. Merge them.")
    row, column = np.nonzero(volume)
    cells = {
        "o_zone_id": np.asarray(origins, dtype=object)[row],
        "d_zone_id": np.asarray(destinations, dtype=object)[column],
        "volume": volume[row, column],
    }
    return Table(name, cells, rows[row], {"o_zone_id": "origin", "d_zone_id": "destination"})


def read_omx(path: Path, matrix: str | None, lookup: str | None) -> Table:
    import h5py

    require_file(path)
    try:
        with h5py.File(path, "r") as file:
            name = _chosen(path, list(file["data"]), matrix, "matrix")
            shape = file["data"][name].shape
            if len(shape) != 2 or shape[0] != shape[1] or shape[0] > MAX_ZONES:
                raise InputError(
                    f"{path}: The matrix {name!r} has the shape {shape}. Give a square one of up "
                    f"to {MAX_ZONES:,} zones."
                )
            zones = _omx_zones(path, file.get("lookup", {}), lookup, shape[0])
            volume = np.asarray(file["data"][name], dtype=float)
    except InputError:
        raise
    except OSError, KeyError, AttributeError, TypeError, ValueError:
        raise InputError(f"{path} is not an OMX file, or is damaged. Export it again.") from None
    return _long(f"{path} ({name})", volume, zones, zones, np.arange(1, len(zones) + 1))


def _omx_zones(path: Path, lookups: Any, chosen: str | None, size: int) -> list[str]:
    if chosen == _BY_POSITION and chosen not in lookups:
        return [str(zone) for zone in range(1, size + 1)]
    if not len(lookups):
        raise InputError(
            f"{path} has no zone lookup, so nothing says which zone a row is. If they are "
            f"numbered 1, 2, ... in order, give --lookup {_BY_POSITION}."
        )
    name = _chosen(path, list(lookups), chosen, "lookup")
    zones = lookups[name][()].ravel().tolist()
    if len(zones) != size:
        raise InputError(f"{path}: The lookup {name!r} has {len(zones)} zones for {size} rows.")
    return [as_id(zone.decode() if isinstance(zone, bytes) else zone) for zone in zones]


def _chosen(path: Path, names: list[str], chosen: str | None, option: str) -> str:
    if chosen is None and len(names) != 1:
        raise InputError(f"{path} holds {', '.join(names) or 'nothing'}. Pick with --{option}.")
    if chosen is not None and chosen not in names:
        raise InputError(f"{path} has no {option} {chosen!r}. {suggest(chosen, names)}")
    return chosen or names[0]
