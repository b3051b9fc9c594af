"""The TNTP text format: network, trips, node and flow files, each read into a `Table`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from invtraffic.core.errors import InputError
from invtraffic.core.network import column_name
from invtraffic.io.columns import Table
from invtraffic.io.text import read_text

LINK_FIELDS = (
    *("from_node_id", "to_node_id", "capacity", "length", "free_flow_time"),
    *("vdf_alpha", "vdf_beta", "speed", "toll", "link_type"),
)
_REQUIRED_FIELDS = 7
_FIELD_NAMES = {
    "from_node_id": r"init(_?node)?|tail(_node)?|from(_node(_id)?)?",
    "to_node_id": r"term(_?node)?|head(_node)?|to(_node(_id)?)?",
    "capacity": r"cap(acity)?",
    "length": r"length",
    "free_flow_time": r"free_?flow_?time|fftt?|ftime",
    "vdf_alpha": r"b|alpha",
    "vdf_beta": r"power|beta",
    "speed": r"(ff_|free_)?speed(_limit)?",
    "toll": r"toll",
    "link_type": r"(link_)?type",
}
_TAG = re.compile(r"\s*<([^>]*)>(.*)")
_NUMERIC_START = re.compile(r"\s*[-+.\d]")
_ORIGIN = re.compile(r"origin", re.IGNORECASE)


@dataclass(frozen=True)
class _File:
    """A file's `<TAG> value` lines, the last comment above its data, and its numbered lines."""

    path: Path
    tags: dict[str, str]
    header: str
    lines: list[tuple[int, str]]

    @classmethod
    def read(cls, path: Path) -> _File:
        tags, header = {}, ""
        lines: list[tuple[int, str]] = []
        for row, line in enumerate(read_text(path).split("\n"), 1):
            start = line.lstrip()[:1]
            if start == "<" and (tag := _TAG.match(line)):
                tags[" ".join(tag[1].upper().split())] = tag[2].strip()
            elif start == "~":
                header = header if lines or len(line.split()) < 3 else line.strip()[1:]
            elif start:
                lines.append((row, line.partition("~")[0]))
        return cls(path, tags, header, lines)

    def number(self, tag: str) -> float | None:
        if tag not in self.tags:
            return None
        try:
            value = float(self.tags[tag].partition("~")[0])
        except ValueError:
            value = np.nan
        if not np.isfinite(value):
            raise InputError(f"{self.path}: <{tag}> is {self.tags[tag]!r}. Give a number.")
        return value

    @property
    def holds_trips(self) -> bool:
        return any(_ORIGIN.match(line.lstrip()) for _, line in self.lines[:3])

    def without_header(self) -> _File:
        """This file with a first line of words, if it has one, as its header."""
        if self.lines and not _NUMERIC_START.match(self.lines[0][1]):
            return replace(self, header=self.lines[0][1], lines=self.lines[1:])
        return self

    def table(self, columns: Sequence[str], least: int) -> Table:
        """The lines as rows of equally many fields, `least` or more."""
        if not self.lines:
            raise InputError(f"{self.path} has no rows of data. Check that it is the right file.")
        fields = [line.replace(";", " ").split() for _, line in self.lines]
        widths = np.fromiter(map(len, fields), int, len(fields))
        width = max(int(np.bincount(widths).argmax()), least)
        for odd in np.flatnonzero(widths != width):
            row, line = self.lines[odd]
            # Between tabs, an empty field can be placed.
            fields[odd] = [cell.strip() for cell in line.strip().rstrip("; \t").split("\t")]
            if len(fields[odd]) != width or widths[odd] > width:
                raise InputError(
                    f"{self.path}, row {row}: There are {widths[odd]} fields where {width} are "
                    f"expected ({', '.join(columns[:width])}). Complete or delete the row."
                )
        cells = dict(zip(columns, np.array(fields, dtype=object).T, strict=False))
        return Table(str(self.path), cells, np.array([row for row, _ in self.lines]))


@dataclass(frozen=True)
class TntpNetwork:
    """A network file's links, and what its tags say."""

    links: Table
    first_through: float | None
    weights: dict[str, float]
    per_lane: bool
    attribution: str


def read_network(path: Path) -> TntpNetwork:
    file = _File.read(path)
    if file.holds_trips:
        raise InputError(f"{path} holds trips, not links. Are the network and trips files swapped?")
    file = file.without_header()
    columns, headings = _link_columns(file)
    links = replace(file.table(columns, _REQUIRED_FIELDS), headings=headings)
    stated = file.number("NUMBER OF LINKS")
    if stated is not None and 0 <= stated != len(links):
        raise InputError(
            f"{path}: <NUMBER OF LINKS> is {stated:g}, but the file has {len(links)}. If it is "
            "not cut short, correct the number."
        )
    ends = {column: links.integers(column, minimum=0) for column in LINK_FIELDS[:2]}
    _refuse_closed_links(links)
    for column in {"vdf_alpha", "vdf_beta", "length", "toll"} & set(links.columns):
        links.numbers(column)
    factors = {"toll_weight": "TOLL FACTOR", "distance_weight": "DISTANCE FACTOR"}
    weights = {name: v for name, tag in factors.items() if (v := file.number(tag)) is not None}
    if min(weights.values(), default=0) < 0:
        raise InputError(f"{path}: A <TOLL FACTOR> or <DISTANCE FACTOR> is negative. Correct it.")
    return TntpNetwork(
        links.with_columns(link_id=np.arange(1, len(links) + 1), **ends),
        file.number("FIRST THRU NODE"),
        weights,
        "per lane" in (file.header + file.tags.get("ORIGINAL HEADER", "")).lower(),
        file.tags.get("ATTRIBUTION", ""),
    )


def _link_columns(file: _File) -> tuple[list[str], dict[str, str]]:
    """The columns by the header's names, if it names the usual ones; else in the usual order."""
    header = re.sub(r"\([^)]*\)|;", "", file.header)
    for words in (header.split("\t"), header.split()):
        names = [word.strip() for word in words if word.strip()]
        columns = [_field(column_name(name)) for name in names]
        usual = set(LINK_FIELDS[:_REQUIRED_FIELDS]) <= set(columns)
        if usual and len(set(columns)) == len(names) and "toll_type" not in columns:
            unnamed = [field for field in LINK_FIELDS[len(names) :] if field not in columns]
            return columns + unnamed, dict(zip(columns, names, strict=True))
    return list(LINK_FIELDS), {"vdf_alpha": "b", "vdf_beta": "power"}


def _field(name: str) -> str:
    return next((key for key, form in _FIELD_NAMES.items() if re.fullmatch(form, name)), name)


def _refuse_closed_links(links: Table) -> None:
    endless = np.isin(links.cells["free_flow_time"], ["inf", "Inf", "INF", "Infinity"])
    problem = (
        "is an infinite time. Decide what such links are: give them a finite time and a positive "
        "capacity, or delete them if they are closed, which may leave trips without a route."
    )
    links.refuse(endless, "free_flow_time", problem)


def read_trips(path: Path) -> Table:
    """A row for each `destination : volume` under each `Origin`."""
    file = _File.read(path)
    if not file.holds_trips:
        swapped = " Are the network and trips files swapped?" * ("NUMBER OF LINKS" in file.tags)
        raise InputError(f"{path} does not start with an `Origin` line, as trips do.{swapped}")
    words: list[str] = []
    rows, origins, sizes = [], [], []
    origin = ""
    for row, line in file.lines:
        cells = line.replace(";", " ").replace(":", " : ").split()
        if cells and cells[0].lower() == "origin" and cells[1:2] and cells[1].isdecimal():
            origin, cells = cells[1], cells[2:]
        size = len(cells) // 3
        if not origin or len(cells) % 3 or cells[1::3].count(":") != size:
            raise InputError(
                f"{path}, row {row}: {line.strip()[:60]!r} is neither `Origin N` nor a list of "
                "`destination : volume;`. Correct the row."
            )
        words += cells
        rows.append(row)
        origins.append(float(origin))
        sizes.append(size)
    columns = {
        "o_zone_id": np.repeat(origins, sizes),
        "d_zone_id": np.array(words[0::3], dtype=object),
        "volume": np.array(words[2::3], dtype=object),
    }
    headings = {"o_zone_id": "origin", "d_zone_id": "destination"}
    table = Table(str(path), columns, np.repeat(rows, sizes), headings)
    volume = table.numbers("volume", minimum=0)
    _check_total(file, volume.sum())
    return table.with_columns(d_zone_id=table.integers("d_zone_id", minimum=0), volume=volume)


def _check_total(file: _File, total: float) -> None:
    stated = file.number("TOTAL OD FLOW")
    if stated is not None and stated >= 0 and abs(total - stated) > max(1e-4 * stated, 0.5):
        raise InputError(
            f"{file.path}: <TOTAL OD FLOW> is {stated:.10g}, but the trips sum to {total:.10g}. If "
            "the file is not cut short, correct the total or delete its line."
        )


def read_nodes(path: Path) -> Table:
    table = _File.read(path).without_header().table(["node_id", "x_coord", "y_coord"], 3)
    return table.with_columns(node_id=table.integers("node_id", minimum=0))


def read_flows(path: Path) -> Table:
    """A flow file's volumes. Its costs are left out, since they hold more than travel time."""
    file = _File.read(path)
    if file.holds_trips or "capacity" in file.header.lower():
        raise InputError(f"{path} holds a network or trips. Give a flow file: From, To, Volume.")
    file = replace(file, lines=[(row, line.replace(":", " ")) for row, line in file.lines])
    table = file.without_header().table([*LINK_FIELDS[:2], "volume", "cost", "more"], 3)
    if "more" in table:
        raise InputError(f"{path} has too many columns for a flow file: From, To, Volume, Cost.")
    return replace(table, cells={name: table.cells[name] for name in table.columns[:3]})
