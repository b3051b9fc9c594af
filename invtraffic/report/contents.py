"""A result as the report sees it: a summary and tables, alike from memory and from a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from invtraffic.core.result import Result
from invtraffic.io.results.rows import read_rows
from invtraffic.io.results.summary import GEOMETRY, read_summary, summary_of, was_edited

MOST_ROWS = 1_500_000
"""No more of a table is read than this, so that a huge one cannot make the report slow."""


@dataclass(frozen=True)
class Contents:
    """What figures are drawn from.

    Attributes:
        summary: As `summary.json` holds it.
        read: `read(table, count)` gives the first rows; or the last, if `count` is negative.
        edited: The files that were changed after they were saved.
    """

    summary: Mapping[str, Any]
    read: Callable[[str, int], pd.DataFrame]
    edited: tuple[str, ...] = ()

    @classmethod
    def of_result(cls, result: Result) -> Contents:
        tables = result.tables()
        if (geometry := result.geometry()) is not None:
            tables[GEOMETRY] = geometry

        def read(name: str, count: int) -> pd.DataFrame:
            rows = tables[name].iloc[slice(count) if count > 0 else slice(count, None)]
            rows = rows.reset_index(drop=True)
            texts = (column for column, dtype in rows.dtypes.items() if dtype.kind not in "fiub")
            return rows.assign(**{column: rows[column].astype(str).fillna("") for column in texts})

        return cls(summary_of(result, tables), cache(read))

    @classmethod
    def of_folder(cls, folder: Path) -> Contents:
        summary = read_summary(folder)
        kinds, sizes = summary["folder"]["tables"], summary["folder"]["rows"]

        def read(name: str, count: int) -> pd.DataFrame:
            return read_rows(folder, name, kinds[name], count)

        files = (f"{name}.csv" for name, size in sizes.items() if size <= MOST_ROWS)
        edited = tuple(name for name in files if was_edited(folder, summary, name))
        return cls(summary, cache(read), edited)

    @property
    def verb(self) -> str:
        return self.summary["verb"]

    @property
    def sizes(self) -> dict[str, int]:
        """The number of rows in each table."""
        return self.summary["folder"]["rows"]

    def get(self, key: str) -> Any:
        return self.summary.get(key)

    def has(self, name: str, *columns: str) -> bool:
        """Whether there is such a table, with these columns and some rows."""
        known = self.summary["folder"]["tables"].get(name, {})
        return bool(self.sizes.get(name)) and all(column in known for column in columns)

    def is_huge(self, name: str) -> bool:
        return self.sizes[name] > MOST_ROWS

    def table(self, name: str) -> pd.DataFrame:
        """A table, or the start of a huge one."""
        return self.read(name, MOST_ROWS)

    def last_step(self, name: str) -> pd.DataFrame:
        """The last step's rows of a table in order of period and step.

        Of a huge table, only the periods whose last step lies wholly within its last rows.
        """
        cut = self.is_huge(name)
        rows = self.read(name, -MOST_ROWS if cut else MOST_ROWS)
        steps = rows["step"].groupby(rows["period"] if "period" in rows else 0 * rows["step"])
        last = rows["step"] == steps.transform("max")
        return rows[last & (rows["step"] > steps.transform("min"))] if cut else rows[last]
