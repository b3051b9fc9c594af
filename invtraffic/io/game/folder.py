"""Find the parts of a source on disk: a folder of CSV or TNTP files, or one network file."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from invtraffic.core.errors import InputError
from invtraffic.io.columns import Table
from invtraffic.io.family_file import FAMILY_FILE, read_families
from invtraffic.io.game import tntp
from invtraffic.io.game.classes import WEIGHTS, split_uses
from invtraffic.io.game.published import recognise
from invtraffic.io.game.sources import Source
from invtraffic.io.game.units import Units
from invtraffic.io.table import read_table
from invtraffic.io.text import read_text
from invtraffic.options.game import GameOptions

_NETWORK = re.compile(r"(?i)(?<![a-z])net(work)?(?![a-z])")
_UNUSED = {
    "movement.csv": "every turn is allowed, at no cost.",
    "link_tod.csv": "links are the same in all periods.",
}


def find_source(path: Path, options: GameOptions) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a data folder, a scenario or an example.")
    if path.is_file():
        if path.suffix.lower() == ".csv":
            raise InputError(f"{path} is one table. Give the folder that holds link.csv.")
        return _tntp_source(path, options)
    files = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    if _named(files, "link.csv", "links.csv") and not _named(files, "summary.json"):
        return _csv_source(files, options)
    if _named(files, "link.csv"):
        return _csv_source([entry for entry in files if entry.name != "links.csv"], options)
    networks = [f for f in files if f.suffix.lower() == ".tntp" and _NETWORK.search(f.stem)]
    if network := _only(networks, "Give the network file itself as the source."):
        source = _tntp_source(network, options)
        return replace(
            source,
            demand=source.demand or _named(files, "demand.csv"),
            counts=_named(files, "count.csv", "counts.csv"),
            classes=_named(files, "class.csv", "classes.csv"),
        )
    inner = f" Its network is in {path / 'network'}." if (path / "network").is_dir() else ""
    raise InputError(f"{path} holds neither a link.csv nor a TNTP file NAME_net.tntp.{inner}")


def _only(files: Sequence[Path], fix: str) -> Path | None:
    if len(files) > 1:
        names = " and ".join(file.name for file in files)
        raise InputError(f"{files[0].parent} holds {names}, and only one can be used. {fix}")
    return files[0] if files else None


def _named(files: Sequence[Path], *names: str) -> Path | None:
    """The file with the first of these names that is there, in any letter case."""
    for name in names:
        if found := _only([f for f in files if f.name.lower() == name], "Rename one."):
            return found
    return None


def _csv_source(files: Sequence[Path], options: GameOptions) -> Source:
    demands = [f for f in files if f.name.lower() == "demand.csv"] or [
        f for f in files if f.suffix.lower() == ".omx" or f.name.lower().endswith("trips.tntp")
    ]
    source = Source(
        links=_named(files, "link.csv", "links.csv"),
        nodes=_named(files, "node.csv", "nodes.csv"),
        demand=_only(demands, "Pick one with --demand.") if options.demand is None else None,
        counts=_named(files, "count.csv", "counts.csv"),
        classes=_named(files, "class.csv", "classes.csv"),
        latency=_named(files, "latency.csv"),
        notes=tuple(
            f"{f.name} is not used: {why}"
            for name, why in _UNUSED.items()
            if (f := _named(files, name))
        ),
    )
    if path := _named(files, FAMILY_FILE):
        source = replace(source, families=read_families(path))
    if path := _named(files, "use_group.csv"):
        table = read_table(path, "use groups", ["use_group", "uses"], allow_empty=True)
        groups = zip(table.ids("use_group"), table.text("uses"), strict=True)
        source = replace(source, use_groups={name.lower(): split_uses(u) for name, u in groups})
    config = _named(files, "config.csv")
    return source if config is None else _configured(source, config)


def _configured(source: Source, path: Path) -> Source:
    texts = ["long_length", "speed", "crs", "attribution"]
    table = read_table(path, "config", (), [*texts, *WEIGHTS], allow_empty=True)
    if not len(table):
        return source
    if len(table) > 1:
        raise table.error(1, table.columns[0], "is in a second row. Keep one row of settings.")
    length, speed, crs, attribution = (table.text(column)[0] for column in texts)
    weights = {w: float(table.numbers(w, minimum=0)[0]) for w in WEIGHTS if table.has(w)}
    return replace(
        source, units=Units(length, speed, crs=crs), weights=weights, attribution=attribution
    )


def _tntp_source(path: Path, options: GameOptions) -> Source:
    network = tntp.read_network(path)
    weights, attribution = recognise(path)
    notes = []
    if "lanes" in network.links and options.capacity_per is None:
        if not network.per_lane:
            raise InputError(
                f"{path} has a column of lanes, which TNTP does not define. Say whether capacity "
                "is for one lane or the whole link: --capacity-per lane, or --capacity-per link."
            )
        notes.append("Capacity is per lane, as the file's header says, so lanes multiply it.")
    trips = None if options.demand is not None else _companion(path, "trips", ".tntp")
    nodes = _companion(path, "nodes?", ".tntp")
    return Source(
        links=network.links,
        demand=trips,
        places=tntp.read_nodes(nodes) if nodes else _points(_companion(path, "nodes?", ".geojson")),
        first_through=network.first_through,
        weights=weights | network.weights,
        notes=tuple(notes),
        attribution=attribution or network.attribution,
    )


def _companion(network: Path, kind: str, suffix: str) -> Path | None:
    """The file of that kind beside a network: the one with its name, or else the only one."""
    word = re.compile(rf"(?i)(?<![a-z]){kind}(?![a-z])")
    files = sorted(f for f in network.parent.iterdir() if not f.name.startswith("."))
    found = [f for f in files if f.suffix.lower() == suffix and word.search(f.stem)]
    found = [file for file in found if file != network]
    name = _NETWORK.sub("", network.stem).lower()
    own = [file for file in found if word.sub("", file.stem).lower() == name]
    others = [f for f in files if f.suffix.lower() == ".tntp" and _NETWORK.search(f.stem)]
    if own or set(others) - {network}:
        found = own
    return _only(found, "Give the trips with --demand, or move the others away.")


def _points(path: Path | None) -> Table | None:
    if path is None:
        return None
    try:
        features = json.loads(read_text(path))["features"]
        rows = [(f["properties"]["id"], *f["geometry"]["coordinates"][:2]) for f in features]
        frame = pd.DataFrame(rows, columns=["node_id", "x_coord", "y_coord"])
    except ValueError, KeyError, TypeError:
        raise InputError(
            f"{path} is not GeoJSON of points that each have an `id`. Correct it or move it away."
        ) from None
    return replace(read_table(frame, "nodes"), name=str(path))
