"""`summary.json`, which makes a folder a result and describes its other files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from invtraffic.core.errors import InputError
from invtraffic.core.result import Result
from invtraffic.io.write.staging import SUMMARY, complete
from invtraffic.options.schema import recorded
from invtraffic.version import __version__

FORMAT = 1
WORKBOOK = "tables.xlsx"
GEOMETRY = "geometry"
_NETWORK_FILES = ("link.csv", ".tntp")


def read_summary(folder: Path) -> dict[str, Any]:
    summary = summary_in(folder)
    if summary is None:
        raise InputError(f"{folder}: There is no result here. Give a folder that --out wrote.")
    return summary


def summary_in(folder: Path) -> dict[str, Any] | None:
    complete(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    if not isinstance(summary, dict) or not isinstance(summary.get("result_format"), int):
        return None
    if summary["result_format"] > FORMAT:
        raise InputError(
            f"{folder}: The result has format {summary['result_format']}, and this release reads "
            f"up to {FORMAT}. Upgrade invtraffic."
        )
    return summary


def holds_result(folder: Path, result: Result | None = None) -> bool:
    """Whether a result is saved in a folder; or this very result, and not a later one."""
    summary = summary_in(folder)
    if summary is None or result is None:
        return summary is not None
    return (summary["verb"], summary["seconds"]) == (result.verb, result.seconds)


def is_result_folder(folder: Path) -> bool:
    """Whether a folder is a result. A data folder stays one when a result is saved in it."""
    if not holds_result(folder):
        return False
    return not any(file.name.lower().endswith(_NETWORK_FILES) for file in folder.iterdir())


def was_edited(folder: Path, summary: Mapping[str, Any], name: str) -> bool:
    return checksum(folder / name) != summary["folder"]["files"].get(name)


def checksum(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def summary_of(result: Result, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """What `summary.json` holds for a result with these tables, but for the list of files."""
    preview = result.preview()
    layout = {
        "headline": result.headline(),
        "preview": None if preview is None else preview.to_dict("split", index=False),
        "handover": result.handover(),
        "tables": {name: _kinds(table) for name, table in tables.items()},
        "rows": {name: len(table) for name, table in tables.items()},
    }
    summary = result.summary() | {"version": __version__, "result_format": FORMAT, "folder": layout}
    return json.loads(as_json(summary))


def as_json(summary: Mapping[str, Any]) -> bytes:
    # msgspec writes null for NaN and infinity, which JSON lacks.
    return msgspec.json.format(msgspec.json.encode(summary, enc_hook=_plain)) + b"\n"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else recorded(value)


def _kinds(table: pd.DataFrame) -> dict[str, str]:
    kinds = {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}
    return {str(name): kinds.get(dtype.kind, "text") for name, dtype in table.dtypes.items()}
