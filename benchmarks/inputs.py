"""What each public network reads as, whether formats agree, and how fast reading is."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd

from invtraffic import InputError, game_from_networkx, read_game, solve_equilibrium, write_game


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def read_all(data: Path) -> None:
    print("Target: each network reads, or the message names what to decide")
    files = [*data.glob("**/link.csv"), *data.glob("tntp/*/*.tntp")]
    for folder in sorted({file.parent for file in files}):
        try:
            game = read_game(folder)
        except InputError as error:
            print(f"  {folder.name}: {str(error).replace(str(folder), '.')}")
        else:
            pairs = sum(map(len, game.demands.values()))
            taken = seconds(lambda folder=folder: read_game(folder))
            print(f"  {folder.name}: {game.network.link_count} links, {pairs} pairs, {taken:.2f} s")


def compare_formats(data: Path, scratch: Path) -> None:
    print("Target: Sioux Falls has the same flows from every format (largest difference)")
    tntp, gmns = data / "tntp/SiouxFalls", data / "gmns/path4gmns_sioux_falls"
    links = pd.read_csv(gmns / "link.csv")
    graph = nx.from_pandas_edgelist(links, "from_node_id", "to_node_id", True, nx.DiGraph)
    for form in ("gmns", "tntp"):
        write_game(tntp, scratch / form, form)
    expected = solve_equilibrium(tntp).links["flow"]
    for name, source in {
        "GMNS": gmns,
        "OMX demand": read_game(tntp, demand=data / "omx/SiouxFalls.omx"),
        "networkx": game_from_networkx(graph, gmns / "demand.csv"),
        "written GMNS": scratch / "gmns",
        "written TNTP": scratch / "tntp",
    }.items():
        print(f"  {name}: {(solve_equilibrium(source).links['flow'] - expected).abs().max():g}")


def read_large(folder: Path, side: int, zones: int) -> None:
    random = np.random.default_rng(0)
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).to_directed()
    links = nx.to_pandas_edgelist(graph, "from_node_id", "to_node_id").rename_axis("link_id")
    links["free_flow_time"], links["capacity"] = random.uniform(1, 9, (2, len(links)))
    links.to_csv(folder / "link.csv")
    chosen = random.choice(side * side, zones, replace=False)
    pairs = pd.MultiIndex.from_product([chosen, chosen], names=["o_zone_id", "d_zone_id"])
    pd.DataFrame({"volume": random.random(len(pairs))}, pairs).to_csv(folder / "demand.csv")
    print(f"{len(links)} links, {len(pairs)} pairs: {seconds(lambda: read_game(folder)):.2f} s")


def main() -> None:
    data = Path(os.environ["INVTRAFFIC_DATA"])
    read_all(data)
    with TemporaryDirectory() as scratch:
        compare_formats(data, Path(scratch))
        read_large(Path(scratch), 51, 316)
        read_large(Path(scratch), 159, 1000)


if __name__ == "__main__":
    main()
