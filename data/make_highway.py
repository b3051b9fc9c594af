"""Make a small highway network, and noisy play on it.

python -m data.make_highway data/highway
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from invtraffic import game_from_frames, simulate_hedge

# Kilometres. Nodes 1 to 8 lie on the outer ring, 9 to 12 on the inner one, and 13 is downtown.
NODES = [
    *[(-19, 1), (-13, 12), (1, 17), (14, 11), (21, -1), (12, -13), (-1, -16), (-14, -11)],
    *[(-7, 0), (0, 6), (8, 1), (1, -6), (0, 0)],
]
# Both ends and the lanes in each direction, by speed in km/h.
ROADS = {
    105: [(node, node % 8 + 1, 3) for node in range(1, 9)],
    95: [(1, 9, 3), (3, 10, 2), (5, 11, 3), (7, 12, 2), (2, 10, 2), (6, 12, 2)],
    80: [(9, 10, 2), (10, 11, 2), (11, 12, 2), (12, 9, 2)],
    60: [(9, 13, 2), (10, 13, 2), (11, 13, 2), (12, 13, 1)],
}
TRIPS = [
    *[(1, 13, 3600), (2, 13, 3200), (4, 13, 3800), (6, 13, 3000), (8, 13, 3400)],
    *[(1, 5, 4200), (3, 7, 3600), (2, 6, 2800), (5, 1, 2600), (8, 4, 2400), (7, 3, 2200)],
]
STEPS, ROUTES, NOISE = 40, 3, 0.5


def make_highway() -> dict[str, pd.DataFrame]:
    nodes = pd.DataFrame(NODES, columns=["x_coord", "y_coord"])
    nodes.insert(0, "node_id", nodes.index + 1)
    rows = []
    for speed, roads in ROADS.items():
        for one, other, lanes in roads:
            length = round(float(np.hypot(*np.subtract(NODES[one - 1], NODES[other - 1]))), 1)
            road = (length, round(60 * length / speed, 2), 1800, lanes)
            rows += [(one, other, *road), (other, one, *road)]
    columns = ["from_node_id", "to_node_id", "length", "free_flow_time", "capacity", "lanes"]
    links = pd.DataFrame(rows, columns=columns)
    links.insert(0, "link_id", links.index + 1)
    demand = pd.DataFrame(TRIPS, columns=["o_zone_id", "d_zone_id", "volume"])
    rates = demand[["o_zone_id", "d_zone_id"]].assign(
        rate=np.resize([0.06, 0.1, 0.14, 0.18], len(demand)),
        decay=np.resize([0.3, 0.5, 0.7], len(demand)),
    )
    game = game_from_frames(links, demand, nodes)
    play = simulate_hedge(game, horizon=STEPS, routes=ROUTES, rates=rates, noise=NOISE).play
    # An observer knows what the routes cost, and not what the drivers made of it.
    play = play.assign(loss=play.pop("true_cost")).round({"share": 8, "loss": 3})
    return {"node": nodes, "link": links, "demand": demand, "rates": rates, "play": play}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in make_highway().items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
