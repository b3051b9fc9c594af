"""What each public network reads as, whether formats agree, and how fast reading is."""

from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.measure import data, duration, fastest, row, run_parts, show
from invtraffic import InputError, game_from_networkx, read_game, solve_equilibrium, write_game


def reading_time(folder: Path) -> str:
    return duration(fastest(lambda: read_game(folder))[0])


def public() -> None:
    files = [*data().glob("**/link.csv"), *data().glob("tntp/*/*.tntp")]
    for folder in sorted({file.parent for file in files}):
        try:
            game = read_game(folder)
        except InputError as error:
            outcome = str(error).replace(str(folder), ".")
        else:
            pairs = sum(map(len, game.demands.values()))
            outcome = f"{game.network.link_count} links, {pairs} pairs, {reading_time(folder)}"
        row({"Network": folder.name, "It reads, or the message names what to decide": outcome})


def formats() -> None:
    tntp, gmns = data("tntp/SiouxFalls"), data("gmns/path4gmns_sioux_falls")
    links = pd.read_csv(gmns / "link.csv")
    graph = nx.from_pandas_edgelist(links, "from_node_id", "to_node_id", True, nx.DiGraph)
    games = {
        "GMNS": read_game(gmns),
        "OMX demand": read_game(tntp, demand=data("omx/SiouxFalls.omx")),
        "networkx": game_from_networkx(graph, gmns / "demand.csv"),
    }
    for form in ("gmns", "tntp"):
        with TemporaryDirectory() as scratch:
            write_game(tntp, scratch, form)
            games[f"written {form.upper()}"] = read_game(scratch)
    expected = solve_equilibrium(tntp).links["flow"]
    for name, game in games.items():
        difference = (solve_equilibrium(game).links["flow"] - expected).abs().max()
        show(f"Sioux Falls from {name}: largest difference in flow", f"{difference:g}", "0")


def read_large(folder: Path, side: int, zones: int) -> None:
    random = np.random.default_rng(0)
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).to_directed()
    links = nx.to_pandas_edgelist(graph, "from_node_id", "to_node_id").rename_axis("link_id")
    links["free_flow_time"], links["capacity"] = random.uniform(1, 9, (2, len(links)))
    links.to_csv(folder / "link.csv")
    chosen = random.choice(side * side, zones, replace=False)
    pairs = pd.MultiIndex.from_product([chosen, chosen], names=["o_zone_id", "d_zone_id"])
    pd.DataFrame({"volume": random.random(len(pairs))}, pairs).to_csv(folder / "demand.csv")
    show(f"Reading {len(links):,} links and {len(pairs):,} pairs", reading_time(folder))


def large() -> None:
    with TemporaryDirectory() as scratch:
        read_large(Path(scratch), 51, 316)
        read_large(Path(scratch), 159, 1000)


if __name__ == "__main__":
    run_parts(public, formats, large)
