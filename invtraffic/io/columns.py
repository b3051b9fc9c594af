"""A table's columns as checked ids, numbers and flags.

Each method returns a numpy array in row order, or raises an `InputError` that names the file, row,
column, value and fix. A `default` stands in for blank cells and for a missing column; without one,
both are errors. Rows are numbered as a spreadsheet shows them, or by a frame's own index.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from invtraffic.core.arrays import Flags, Floats, Indices, id_order
from invtraffic.core.errors import InputError
from invtraffic.io.cells import (
    ROUNDED,
    Texts,
    as_number,
    as_text,
    coded_ids,
    folded,
    has_thousands,
    looks_rounded,
    names_total,
    reads_two_ways,
    shows_decimal,
    unknown_id_hint,
)

A_SUM = "looks like a sum of other rows. Delete the row or, if it is no sum, rename it."
_MERGE = "Merge the two rows, or tell them apart."
_TRUTH = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "false", "f", "no", "n"], False
)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under tidy headings, with the place that each came from.

    Attributes:
        name: The file, or what the frame is, for messages.
        cells: Each column, as text or, from a frame, as numbers.
        rows: The number of each row, for messages.
        headings: What the source calls a column, where that differs.
        separator: Between the cells of a file.
    """

    name: str
    cells: Mapping[str, NDArray[Any]]
    rows: NDArray[Any]
    headings: Mapping[str, str] = field(default_factory=dict)
    separator: str = ","

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def select(self, rows: Flags | Indices) -> Table:
        cells = {column: values[rows] for column, values in self.cells.items()}
        chosen = replace(self, cells=cells, rows=self.rows[rows])
        if self.separator != ",":
            vars(chosen)["_decimal_marks"] = self._decimal_marks
        return chosen

    def with_columns(self, **cells: NDArray[Any]) -> Table:
        return replace(self, cells={**self.cells, **cells})

    def blank(self, column: str) -> Flags:
        if column not in self:
            return np.ones(len(self), dtype=bool)
        values = self.cells[column]
        if values.dtype != object:
            return pd.isna(values)
        return (values == "") | np.fromiter(map(str.isspace, values), bool, len(values))

    def has(self, column: str) -> bool:
        """Whether the column is there and holds anything."""
        return not self.blank(column).all()

    def text(self, column: str) -> Texts:
        """Cells as written, less the spaces around them. Blank where there are none."""
        if column not in self:
            return np.full(len(self), "", dtype=object)
        codes, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
        return np.array([as_text(value) for value in distinct.tolist()], dtype=object)[codes]

    def ids(self, column: str, default: str | None = None) -> Texts:
        """Text ids. `01`, `1` and `NA` are distinct, but `1.0` is `1`."""
        codes, names = self.coded(column, default)
        return names[codes]

    def coded(self, column: str, default: str | None = None) -> tuple[Indices, Texts]:
        """Each row's position among the column's distinct ids, and those ids."""
        if column not in self and default is not None:
            return np.zeros(len(self), dtype=np.int64), np.array([default], dtype=object)
        self.require(column)
        codes, names = coded_ids(self.cells[column], default or "")
        if default is None:
            self.refuse((names == "")[codes], column, "is blank. Fill it in, or delete the row.")
        return codes, names

    def ranked(self, column: str) -> tuple[Indices, pd.Index]:
        """`coded`, with the ids in `id_order`."""
        codes, names = self.coded(column)
        order = id_order(names)
        return np.argsort(order)[codes], pd.Index(names[order], dtype=str)

    def totals(self, column: str) -> Flags:
        """The rows that are named as a spreadsheet's sums are, such as `Total`."""
        codes, names = self.coded(column, "")
        return np.fromiter(map(names_total, names), bool, len(names))[codes]

    def without_totals(self, column: str, used: Collection[str], notes: list[str]) -> Table:
        """Leave out rows of sums, but not an id that other tables use."""
        stray = self.totals(column)
        stray[stray] = [name not in used for name in self.ids(column)[stray]]
        if not stray.any() or stray.all():
            return self
        rows = ", ".join(map(str, np.sort(self.rows[stray])))
        notes.append(f"{self.name}: Left out row {rows}, a sum that no other table refers to.")
        return self.select(~stray)

    def refuse_sums(self, column: str, values: Floats) -> None:
        """Refuse a period, class or day that is named a total, and adds up the others."""
        totals = self.totals(column)
        if totals.any() and np.isclose(np.nansum(values[totals]), np.nansum(values[~totals]), 0.01):
            self.refuse(totals, column, A_SUM)

    def labels(self, column: str, default: str | None = None) -> tuple[Indices, Texts]:
        """`coded`, for names such as periods, of which two that differ only in case are a slip."""
        codes, names = self.coded(column, default)
        seen: dict[str, str] = {}
        for code, name in enumerate(names):
            first = seen.setdefault(folded(name), name)
            if first != name:
                self.refuse(codes == code, column, f"is also written {first!r}. Write both alike.")
        return codes, names

    def numbers(
        self,
        column: str,
        default: ArrayLike | None = None,
        *,
        minimum: float = -np.inf,
        maximum: float = np.inf,
        positive: bool = False,
    ) -> Floats:
        """Finite numbers within the limits. The default, which may be NaN, is not checked."""
        if default is None:
            self.require(column)
        values = self._parsed(column) if column in self else np.full(len(self), np.nan)
        missing = ~np.isfinite(values)
        if missing.any():
            blank = self.blank(column)
            self.refuse(missing & ~blank, column, "is not a finite number. Give one.")
            if default is None:
                self.refuse(blank, column, "is blank. Give a number, or delete the row.")
        if positive:
            self.refuse(values <= 0, column, "is not positive. Give a number above 0.")
        low = "negative" if minimum == 0 else "too small"
        self.refuse(values < minimum, column, f"is {low}. Give {minimum:g} or more.")
        self.refuse(values > maximum, column, f"is too large. Give {maximum:g} or less.")
        return values if default is None else np.where(missing, default, values)

    def integers(self, column: str, default: int | None = None, **limits: Any) -> Indices:
        values = self.numbers(column, default, **limits)
        wrong = (values != np.round(values)) | (np.abs(values) > 2**53)
        self.refuse(wrong, column, "is not a whole number. Give one.")
        return values.astype(np.int64)

    def flags(self, column: str, default: bool | Flags) -> Flags:
        """1 or 0, true or false, yes or no."""
        codes, names = self.coded(column, "")
        unknown = np.array([name != "" and name.lower() not in _TRUTH for name in names], bool)
        self.refuse(unknown[codes], column, "is neither yes nor no. Give 1 or 0.")
        truth = np.array([_TRUTH.get(name.lower(), False) for name in names], bool)
        return np.where((names == "")[codes], default, truth[codes])

    def positions(
        self, column: str, known: Collection[str], what: str, default: int | None = None
    ) -> Indices:
        """Where each id stands among the distinct ids `known`, each of which is a `what`."""
        codes, names = self.coded(column, None if default is None else "")
        found = pd.Index(known, dtype=object).get_indexer(pd.Index(names, dtype=object))
        unknown = ((found < 0) & (names != ""))[codes]
        if unknown.any():
            hint = unknown_id_hint(names[codes[unknown.argmax()]], known)
            self.refuse(unknown, column, f"is not a known {what}. {hint}")
        return np.where(names == "", default or 0, found)[codes]

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self:
                found = ", ".join(self.headings.get(name, name) for name in self.columns[:20])
                raise InputError(
                    f"{self.name}: The column {column!r} is missing. Add it, or rename one of "
                    f"those found: {found[:400]}."
                )

    def require_unique(self, fix: str = _MERGE, /, **keys: NDArray[Any]) -> None:
        """Refuse a row that repeats another's keys, which are given by column name."""
        kind = np.zeros(len(self), dtype=np.int64)
        for key in keys.values():
            codes, distinct = pd.factorize(key, use_na_sentinel=False)
            if len(distinct) > 1:
                kind = pd.factorize(kind * len(distinct) + codes)[0]
        # Kinds are numbered as they appear, so a new one is above all before it.
        repeated = np.diff(np.maximum.accumulate(kind), prepend=-1) == 0
        if repeated.any():
            row = int(repeated.argmax())
            first = (kind == kind[row]).argmax()
            column, *others = [name for name in keys if name in self] or self.columns[:1]
            same = "".join(f", with {name} {as_text(self.cells[name][row])!r}" for name in others)
            mangled = looks_rounded(as_text(self.cells[column][row]))
            problem = f"is repeated from row {self.rows[first]}{same}. "
            problem += ROUNDED if mangled else fix
            self.refuse(repeated, column, problem)

    def refuse(self, wrong: Flags, column: str, problem: str) -> None:
        """Raise if any row is `wrong`. `problem` continues a sentence that opens with the value."""
        if wrong.any():
            rows = np.flatnonzero(wrong)
            more = pd.unique(self.rows[rows])[1:]
            listed = ", ".join(map(str, more[:5])) + (", ..." if len(more) > 5 else "")
            also = f" The same goes for {len(more)} more (row {listed})." if len(more) else ""
            raise self.error(int(rows[0]), column, problem + also)

    def error(self, row: int, column: str, problem: str) -> InputError:
        """An error about the cell at a position."""
        value = as_text(self.cells[column][row]) if column in self else ""
        subject = repr(value[:80]) if value else "The value"
        heading = self.headings.get(column, column)
        return InputError(
            f"{self.name}, row {self.rows[row]}, column {heading}: {subject} {problem}"
        )

    def _parsed(self, column: str) -> Floats:
        values = self.cells[column]
        if values.dtype != object:
            return values.astype(float) + 0.0
        if self.separator != ",":
            self._refuse_grouping(column, ".")
        try:
            return np.where(values == "", "nan", values).astype(float) + 0.0  # -0 becomes 0
        except ValueError:
            self._refuse_grouping(column, ",")
        codes, distinct = pd.factorize(values)
        parsed = np.array([as_number(cell) for cell in distinct])
        grouped = [has_thousands(cell) for cell in distinct]
        problem = "has a thousands separator. Format the column as plain numbers."
        self.refuse((np.isnan(parsed) & grouped)[codes], column, problem)
        return parsed[codes] + 0.0

    def _refuse_grouping(self, column: str, mark: str) -> None:
        """Refuse 1.234 or 1,234 unless the rest of the table shows that the mark is decimal."""
        marks = self._decimal_marks or {"," if self.separator == ";" else "."}
        if marks == {mark} or shows_decimal(self.cells[column], mark):
            return
        problem = (
            f"is ambiguous: {mark!r} may be a decimal mark or a thousands separator. Remove "
            "thousands separators, or save with commas between cells and decimal points."
        )
        self.refuse(reads_two_ways(self.cells[column], mark), column, problem)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        columns = [values for values in self.cells.values() if values.dtype == object]
        return {mark for mark in ".," if any(shows_decimal(cells, mark) for cells in columns)}
