"""Result folders: `summary.json`, a CSV file for each table, and the games that a result holds.

The summary lists each file that was written, with its checksum. A later run replaces or removes
only those, so what the user added or edited is never lost.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pandas as pd

from invtraffic.core.errors import InputError
from invtraffic.core.result import NETWORK, Result
from invtraffic.io.write.gmns import write_gmns
from invtraffic.io.write.staging import SUMMARY, commit, complete, drafting, file_names, lies_in
from invtraffic.io.write.table import has_formula, write_table, write_workbook
from invtraffic.options.schema import recorded
from invtraffic.version import __version__

FORMAT = 1
WORKBOOK = "tables.xlsx"
GEOMETRY = "geometry"
_NETWORK_FILES = ("link.csv", ".tntp")
_BLOCK_BYTES = 1 << 22
_COUNTS = "count.csv"
_COUNT_FILES = (_COUNTS, "counts.csv")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StoredResult(Result):
    """A result read from its folder. Its tables and summary keys are attributes."""

    folder: Path
    _summary: Mapping[str, Any]
    _layout: Mapping[str, Any]
    _tables: Mapping[str, pd.DataFrame]
    _geometry: pd.DataFrame | None

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in (saved := self._saved()):
            return saved[name]
        raise AttributeError(f"the result has no table or summary key {name!r}")

    def headline(self) -> dict[str, str]:
        return dict(self._layout["headline"])

    def preview(self) -> pd.DataFrame | None:
        stored = self._layout["preview"]
        return stored and pd.DataFrame(stored["data"], columns=stored["columns"])

    def handover(self) -> dict[str, str]:
        return dict(self._layout["handover"])

    def geometry(self) -> pd.DataFrame | None:
        return self._geometry

    def _saved(self) -> dict[str, Any]:
        return {**self._summary, **self._tables}


def read_result(folder: str | os.PathLike[str]) -> StoredResult:
    """Open a folder that `--out` or `save_result` wrote."""
    folder = Path(folder).expanduser()
    summary = read_summary(folder)
    layout = summary.pop("folder")
    tables = {name: read_rows(folder, name, kinds) for name, kinds in layout["tables"].items()}
    geometry = tables.pop(GEOMETRY, None)
    common = {entry.name: summary[entry.name] for entry in fields(Result) if entry.name in summary}
    common |= {name: tuple(summary[name]) for name in ("problems", "notes")}
    return StoredResult(
        **common,
        folder=folder,
        _summary=summary,
        _layout=layout,
        _tables=tables,
        _geometry=geometry,
    )


def read_summary(folder: Path) -> dict[str, Any]:
    summary = _summary_in(folder)
    if summary is None:
        raise InputError(f"{folder}: There is no result here. Give a folder that --out wrote.")
    return summary


def holds_result(folder: Path, result: Result | None = None) -> bool:
    """Whether a result is saved in a folder; or this very result, and not a later one."""
    summary = _summary_in(folder)
    if summary is None or result is None:
        return summary is not None
    return (summary["verb"], summary["seconds"]) == (result.verb, result.seconds)


def is_result_folder(folder: Path) -> bool:
    """Whether a folder is a result. A data folder stays one when a result is saved in it."""
    if not holds_result(folder):
        return False
    return not any(file.name.lower().endswith(_NETWORK_FILES) for file in folder.iterdir())


def save_result(
    result: Result, folder: str | os.PathLike[str], inputs: Sequence[Path] = ()
) -> None:
    """Save a result in place of the folder's earlier one. No other file is changed.

    Args:
        result: What a verb returned.
        folder: Made if it does not exist.
        inputs: Files and folders to keep, even if they are part of the earlier result.
    """
    folder = Path(folder).expanduser()
    _check_writable(folder)
    with drafting(folder) as draft:
        _write(result, draft)
        names = file_names(draft)
        commit(draft, _replaceable(folder, names, inputs).difference(names))


def add_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Add files that are made from a folder's result, so that the next result removes them."""
    summary = read_summary(folder)
    _check_writable(folder)
    for name in files:
        if os.path.lexists(folder / name) and was_edited(folder, summary, name):
            raise InputError(
                f"Saving would replace {folder / name}, which was edited or is no part of the "
                "result. Give --out another place, or move the file."
            )
    with drafting(folder) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
            summary["folder"]["files"][name] = _checksum(draft / name)
        (draft / SUMMARY).write_bytes(_as_json(summary))
        commit(draft, ())


def was_edited(folder: Path, summary: Mapping[str, Any], name: str) -> bool:
    return _checksum(folder / name) != summary["folder"]["files"].get(name)


def check_folder(folder: Path, kind: type[Result], inputs: Sequence[Path]) -> None:
    """Refuse a folder in which a result of this kind could not be saved."""
    _check_writable(folder)
    saved = (entry for entry in fields(kind) if not entry.metadata.get("unsaved"))
    names = [f"{entry.name}.csv" for entry in saved if entry.type is pd.DataFrame]
    hands_on = (kind.sources, kind.handover) != (Result.sources, Result.handover)
    if hands_on or _COUNTS in names:
        names.append(f"{NETWORK}/link.csv")
    _replaceable(folder, [SUMMARY, *names], inputs)


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Give --out a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} cannot be written to. Give --out another folder.")


def _replaceable(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> set[str]:
    """The earlier result's files that may go. Refuses if one of `names` would replace another."""
    summary = _summary_in(folder)
    listed = summary["folder"]["files"] if summary else {}
    own = {name for name, checksum in listed.items() if _checksum(folder / name) == checksum}
    for path in inputs:
        if path.is_dir() and lies_in(path, folder):
            own -= _read_from(path, folder, listed, names).difference(names)
        else:
            own = {name for name in own if (folder / name).resolve() != path.resolve()}
    for name in names:
        if os.path.lexists(folder / name) and name not in own and not (summary and name == SUMMARY):
            why = "was edited, or is an input" if name in listed else "is no part of a result"
            raise InputError(
                f"Saving would replace {folder / name}, which {why}. "
                "Give --out another folder, or move the file."
            )
        if (parent := (folder / name).parent).is_file():
            raise InputError(f"{parent} is in the way of the result. Give --out another folder.")
    return own


def _read_from(source: Path, folder: Path, listed: Iterable[str], names: Sequence[str]) -> set[str]:
    """The earlier result's files that are read as part of a source folder within `folder`."""
    if source.samefile(folder) and not is_result_folder(folder):
        others = (file for file in folder.iterdir() if file.name != _COUNTS)
        if _COUNTS not in names or not any(file.name.lower() in _COUNT_FILES for file in others):
            return {_COUNTS}
    elif not any(lies_in(folder / name, source) for name in (*listed, *names)):
        return set()
    raise InputError(
        f"Saving in {folder} would change {source}, this run's source. Give --out another folder."
    )


def _summary_in(folder: Path) -> dict[str, Any] | None:
    complete(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(summary, dict) or not isinstance(summary.get("result_format"), int):
        return None
    if summary["result_format"] > FORMAT:
        raise InputError(
            f"{folder}: The result has format {summary['result_format']}, and this release reads "
            f"up to {FORMAT}. Upgrade invtraffic."
        )
    return summary


def _write(result: Result, folder: Path) -> None:
    tables = result.tables()
    if any(map(has_formula, tables.values())):
        write_workbook(tables, folder / WORKBOOK)
    if (geometry := result.geometry()) is not None:
        tables[GEOMETRY] = geometry
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    for name, game in result.sources().items():
        write_gmns(game, folder / name)
    if isinstance(result, StoredResult) and (result.folder / NETWORK).is_dir():
        shutil.copytree(result.folder / NETWORK, folder / NETWORK)
    summary = summary_of(result, tables)
    summary["folder"]["files"] = {name: _checksum(folder / name) for name in file_names(folder)}
    (folder / SUMMARY).write_bytes(_as_json(summary))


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
    return json.loads(_as_json(summary))


def _as_json(summary: Mapping[str, Any]) -> bytes:
    # msgspec writes null for NaN and infinity, which JSON lacks.
    return msgspec.json.format(msgspec.json.encode(summary, enc_hook=_plain)) + b"\n"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else recorded(value)


def _kinds(table: pd.DataFrame) -> dict[str, str]:
    kinds = {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}
    return {str(name): kinds.get(dtype.kind, "text") for name, dtype in table.dtypes.items()}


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
    except (ValueError, FileNotFoundError):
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


def _checksum(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
