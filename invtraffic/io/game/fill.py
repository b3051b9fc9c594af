"""The option `fill`: values for the blank cells of a link table."""

from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.errors import InputError, suggest
from invtraffic.core.network import column_name
from invtraffic.io.columns import Table

_FILLABLE = ("capacity", "lanes", "free_speed", "free_flow_time", "length")


def filled(table: Table, fill: Any, notes: list[str]) -> Table:
    """Put the values of the `fill` option in blank cells, those for one facility type first."""
    types = "facility_type" if "facility_type" in table else "link_type_name"
    for key, value in sorted(_fill_values(fill).items(), key=lambda item: ":" not in item[0]):
        kind, _, heading = key.rpartition(":")
        column = column_name(heading)
        if column not in _FILLABLE:
            raise InputError(f"--fill cannot fill {heading!r}. {suggest(column, _FILLABLE)}")
        blank = table.blank(column)
        if kind:
            kinds = pd.Index([name.lower() for name in table.ids(types, "")])
            if kind.lower() not in kinds:
                hint = suggest(kind, kinds.unique())
                raise InputError(f"--fill: No link has the facility_type {kind!r}. {hint}")
            blank &= kinds == kind.lower()
        table = table.with_columns(
            **{column: np.where(blank, value, table.numbers(column, np.nan))}
        )
        notes.append(f"Filled in {key} = {value:g} on {blank.sum()} links.")
    return table


def _fill_values(fill: Any) -> dict[str, float]:
    try:
        if isinstance(fill, str):
            fill = dict(entry.split("=") for entry in fill.split(","))
        return {str(key).strip(): float(value) for key, value in dict(fill or {}).items()}
    except TypeError, ValueError:
        raise InputError(
            f"--fill cannot be {fill!r}. Write it as lanes=1,capacity=1800,ramp:capacity=1200."
        ) from None
