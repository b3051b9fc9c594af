"""Read a saved table, or only its first or last rows."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from invtraffic.core.errors import InputError

_BLOCK_BYTES = 1 << 22


def read_rows(
    folder: Path, table: str, kinds: Mapping[str, str], count: int | None = None
) -> pd.DataFrame:
    """Read back exactly what was written, infinities and all, which no input table may hold.

    With `count`, only that many rows: from the start or, if it is negative, from the end.
    """
    file, types = folder / f"{table}.csv", {"text": str, "number": float}
    try:
        with file.open("rb") as stream:
            start = _start_of_last(-count, stream) if count and count < 0 else 0
            stream.seek(start)
            return pd.read_csv(
                stream,
                names=list(kinds) if start else None,
                usecols=list(kinds),
                nrows=count and abs(count),
                dtype={name: types[kind] for name, kind in kinds.items() if kind in types},
                keep_default_na=False,
                na_values={name: [""] for name, kind in kinds.items() if kind != "text"},
            )
    except ValueError, FileNotFoundError:
        raise InputError(
            f"{file} was changed or removed after it was saved. Restore it, or run the verb again."
        ) from None


def _start_of_last(rows: int, stream: BinaryIO) -> int:
    """Where a CSV file's last rows start, or 0 if it has fewer. Quoted line ends do not count."""
    end, quoted = stream.seek(0, os.SEEK_END), False
    while end:
        start = stream.seek(max(end - _BLOCK_BYTES, 0))
        backwards = np.frombuffer(stream.read(end - start), np.uint8)[::-1]
        inside = np.logical_xor.accumulate(backwards == ord('"')) ^ quoted
        line_ends = np.flatnonzero((backwards == ord("\n")) & ~inside)
        if len(line_ends) > rows:
            return end - int(line_ends[rows])
        rows, end, quoted = rows - len(line_ends), start, inside[-1]
    return 0
