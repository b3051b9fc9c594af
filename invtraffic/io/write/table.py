"""The ways out for tables: CSV for programs, and a workbook for spreadsheets.

CSV cannot mark a cell as text, so a spreadsheet would run the id `=1+1` and shorten `01`. Escaping
them would change the ids for every other reader. So CSV keeps them exact, and a workbook is typed.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from invtraffic.core.errors import InputError

_CHUNK_ROWS = 50_000
_SPECIAL = re.compile(r'[",\r\n]')
_SHEET_ROWS = 1_048_575
_SHEET_NAME = 26


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write CSV at full precision, with every id exactly as it is."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_quoted, frame.columns)) + "\n")
        for start in range(0, len(frame), _CHUNK_ROWS):
            columns = [
                _cells(values) for _, values in frame.iloc[start : start + _CHUNK_ROWS].items()
            ]
            lines = map(",".join, zip(*columns, strict=True))
            # In a table of one column, a blank cell must not look like a blank line.
            file.write("\n".join([line or '""' for line in lines]) + "\n")


def _cells(values: pd.Series) -> list[str]:
    if not isinstance(values.dtype, np.dtype) or values.dtype.kind not in "iuf":
        codes, distinct = pd.factorize(values)
        return np.array([*map(_quoted, distinct.tolist()), ""], dtype=object)[codes].tolist()
    # msgspec finds the shortest exact digits several times faster than `repr` and `to_csv`.
    numbers = values.to_numpy()
    cells = msgspec.json.encode(numbers.tolist())[1:-1].decode().replace("null", "").split(",")
    for row in np.flatnonzero(np.isinf(numbers)):
        cells[row] = str(numbers[row])
    return cells


def _quoted(value: Any) -> str:
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if _SPECIAL.search(text) else text


def has_formula(frame: pd.DataFrame) -> bool:
    """Whether a spreadsheet would take some text in the frame's CSV file for a formula."""
    columns = [values.unique() for _, values in frame.items() if values.dtype.kind == "O"]
    texts = pd.Series([cell for cells in columns for cell in cells if isinstance(cell, str)])
    signed = texts[[text.lstrip().startswith(("=", "+", "-", "@")) for text in texts]]
    return bool(pd.to_numeric(signed, errors="coerce").isna().any())


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write an .xlsx file in which text stays text. A long table goes on over further sheets."""

    try:
        with pd.ExcelWriter(path, "xlsxwriter") as book:
            for name, frame in tables.items():
                for part, start in enumerate(range(0, max(len(frame), 1), _SHEET_ROWS)):
                    title = name[:_SHEET_NAME] + (f" {part + 1}" if part else "")
                    sheet = book.book.add_worksheet(title)
                    # By default, text that starts with = or http: would become a formula or a link.
                    sheet.add_write_handler(str, _write_text)
                    frame[start : start + _SHEET_ROWS].to_excel(book, sheet_name=title, index=False)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> int:
    return sheet.write_string(row, column, text, *style) if text else 0
