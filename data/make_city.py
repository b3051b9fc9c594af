"""Generate a city: streets and arterials across a river, ring motorways, zones and demand.

python -m data.make_city data/city                          # the bundled example
python -m data.make_city big --side 184 --zones 1001        # 100,000 links, a million OD pairs
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import invtraffic

TRUE_BPR = {"vdf_alpha": 0.6, "vdf_beta": 2.5}
BLOCK_KM = 0.8
ARTERIAL_SPACING = 3
ROAD_CLASSES = pd.DataFrame(
    [
        ("motorway", 100, 2, 1700),
        ("ramp", 60, 2, 1100),
        ("arterial", 45, 2, 800),
        ("street", 32, 1, 600),
        ("connector", 25, 1, 10_000),
    ],
    columns=["facility_type", "speed", "lanes", "capacity"],
).set_index("facility_type")
# For each period: straight-line vehicle-km over the roads' capacity-km, and the share of trips
# that run from home to work.
PERIODS = {"AM": (0.42, 0.75), "MD": (0.28, 0.5), "PM": (0.48, 0.3)}

Points = np.ndarray
Tables = dict[str, pd.DataFrame]


def make_city(side: int = 12, zones: int = 24, seed: int = 0) -> Tables:
    """The `node`, `link` and `demand` tables of a city that is `side` junctions across."""
    rng = np.random.default_rng(seed)
    junctions, streets = _street_grid(side, rng)
    on_arterial = np.isin(
        range(len(junctions)), streets.query("facility_type == 'arterial'")[["a", "b"]]
    )
    interchanges, motorways = _ring_motorways(side, junctions, on_arterial)
    points = np.vstack([junctions, interchanges])
    centroids = _spread_out(junctions, zones, rng)
    nearest = np.column_stack(
        [_nearest(centroids, junctions, kind) for kind in (on_arterial, ~on_arterial)]
    )
    connectors = _roads(len(points) + np.arange(zones).repeat(2), nearest.ravel(), "connector")
    node = _node_table(np.vstack([points, centroids]), zones)
    link = _link_table(pd.concat([streets, motorways, connectors]), node, rng)
    return {"node": node, "link": link, "demand": _demand_table(centroids, link, rng)}


def with_true_curve(city: Tables) -> Tables:
    """The city under the curve that its counts come from."""
    link = city["link"].copy()
    link.loc[link["facility_type"] != "connector", list(TRUE_BPR)] = list(TRUE_BPR.values())
    return city | {"link": link}


def make_counts(city: Tables, gap: float = 1e-10, seed: int = 0) -> pd.DataFrame:
    """Whole-vehicle counts with 5% noise on 40% of the roads, under the true curve."""
    roads = city["link"].query("facility_type != 'connector'")[["link_id"]]
    with TemporaryDirectory() as folder:
        write_city(with_true_curve(city), Path(folder))
        observed = invtraffic.simulate_counts(
            folder, links=roads, share=0.4, noise=0.05, gap=gap, seed=seed
        )
    return observed.count.round().astype({"volume": int})


def write_city(city: Tables, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in city.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


def _roads(ends: np.ndarray, other_ends: np.ndarray, kind: str | np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"a": ends, "b": other_ends, "facility_type": kind})


def _nearest(points: Points, junctions: Points, among: np.ndarray) -> np.ndarray:
    return np.flatnonzero(among)[KDTree(junctions[among]).query(points)[1]]


def _street_grid(side: int, rng: np.random.Generator) -> tuple[Points, pd.DataFrame]:
    """A bent grid, cut to a disc. Only arterials bridge the river, and some streets are missing."""
    row, column = np.divmod(np.arange(side * side), side)
    plan = np.column_stack([column, row]) - (side - 1) / 2
    east, north = np.flatnonzero(column < side - 1), np.flatnonzero(row < side - 1)
    a, b = np.concatenate([east, north]), np.concatenate([east + 1, north + side])
    arterial = np.concatenate([row[east], column[north]]) % ARTERIAL_SPACING == 1
    inside = np.hypot(*plan.T) < 0.5 * side
    north_bank = row > 0.44 * side
    is_street = (north_bank[a] == north_bank[b]) & (rng.random(len(a)) > 0.1)
    built = inside[a] & inside[b] & (arterial | is_street)
    a, b, arterial = a[built], b[built], arterial[built]

    _, part = connected_components(coo_array((np.ones(len(a)), (a, b)), shape=(side**2, side**2)))
    kept = part == np.bincount(part).argmax()
    number = np.cumsum(kept) - 1
    roads = _roads(number[a], number[b], np.where(arterial, "arterial", "street"))[kept[a]]

    plan[:, 1] += 0.3 * np.where(north_bank, 1, -1)
    plan += 0.045 * side * np.sin(plan[:, ::-1] * 7 / side + [0.5, 2.0])
    plan *= 0.8 + 0.45 * np.hypot(*plan.T)[:, None] / side  # Blocks are smaller downtown.
    plan += rng.normal(0, 0.07, plan.shape)
    return BLOCK_KM * plan[kept], roads


def _ring_motorways(
    side: int, junctions: Points, on_arterial: np.ndarray
) -> tuple[Points, pd.DataFrame]:
    """Rings with a ramp to the nearest arterial from every second node."""
    rings = max(1, side // 24)
    points, roads = [], []
    for radius in 0.58 * side * BLOCK_KM * np.arange(1, rings + 1) / rings:
        count = 2 * round(radius * 1.5)
        angle = 2 * np.pi * np.arange(count) / count + 0.2
        wavy = radius * (1 + 0.04 * np.sin(3 * angle))
        ring = wavy[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
        nodes = len(junctions) + sum(map(len, points)) + np.arange(count)
        roads.append(_roads(nodes, np.roll(nodes, 1), "motorway"))
        roads.append(_roads(nodes[::2], _nearest(ring[::2], junctions, on_arterial), "ramp"))
        points.append(ring)
    return np.vstack(points), pd.concat(roads)


def _spread_out(junctions: Points, count: int, rng: np.random.Generator) -> Points:
    """Centroids beside junctions, each as far as can be from those before it."""
    distance = np.hypot(*junctions.T)
    inner = junctions[distance < 0.92 * distance.max()]
    chosen = [int(np.hypot(*inner.T).argmin())]
    room = np.full(len(inner), np.inf)
    while len(chosen) < count:
        room = np.minimum(room, np.hypot(*(inner - inner[chosen[-1]]).T))
        chosen.append(int(room.argmax()))
    return inner[chosen] + 0.35 * BLOCK_KM * rng.choice([-1, 1], (count, 2))


def _node_table(points: Points, zones: int) -> pd.DataFrame:
    junctions = len(points) - zones
    return pd.DataFrame(
        {
            "node_id": np.arange(1, len(points) + 1),
            "x_coord": (1000 * points[:, 0]).round().astype(int),
            "y_coord": (1000 * points[:, 1]).round().astype(int),
            "node_type": ["junction"] * junctions + ["centroid"] * zones,
            "zone_id": [""] * junctions + [f"Z{zone + 1}" for zone in range(zones)],
        }
    )


def _link_table(roads: pd.DataFrame, node: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Two links for each road. Roads of one class differ a little in speed and capacity."""
    kind = ROAD_CLASSES.loc[roads["facility_type"]]
    km = node[["x_coord", "y_coord"]].to_numpy() / 1000
    length = np.hypot(*(km[roads["a"]] - km[roads["b"]]).T)
    speed, capacity = kind[["speed", "capacity"]].to_numpy().T * rng.uniform(
        0.9, 1.1, (2, len(kind))
    )
    ends = roads[["a", "b"]].to_numpy() + 1
    link = pd.DataFrame(
        {
            "facility_type": kind.index,
            "length": length.round(3),
            "free_flow_time": (60 * length / speed).round(4),
            "lanes": kind["lanes"].to_numpy(),
            "capacity": capacity.round(-1).astype(int),
            "vdf_alpha": np.where(kind.index == "connector", 0.0, 0.15),
            "vdf_beta": 4.0,
        }
    )
    link = link.loc[link.index.repeat(2)].reset_index(drop=True)
    link.insert(0, "link_id", link.index + 1)
    link.insert(1, "from_node_id", ends.ravel())
    link.insert(2, "to_node_id", ends[:, ::-1].ravel())
    return link


def _demand_table(centroids: Points, link: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A gravity model, with homes everywhere and jobs mostly downtown, in vehicles an hour."""
    from_centre = np.hypot(*centroids.T)
    radius = from_centre.max()
    homes, jobs = rng.lognormal(0, 0.25, (2, len(centroids)))
    jobs *= 0.5 + np.exp(-((2 * from_centre / radius) ** 2))
    km = cdist(centroids, centroids)
    to_work = np.outer(homes, jobs) * np.exp(-km / (2 * radius))
    roads = link[link["facility_type"] != "connector"]
    supply = (roads["length"] * roads["lanes"] * roads["capacity"]).sum()
    origin, destination = np.nonzero(km)
    names = np.array([f"Z{zone + 1}" for zone in range(len(centroids))], dtype=object)
    pairs = pd.DataFrame({"o_zone_id": names[origin], "d_zone_id": names[destination]})
    tables = []
    for period, (load, outbound) in PERIODS.items():
        trips = outbound * to_work + (1 - outbound) * to_work.T
        trips *= load * supply / (trips * km).sum()
        tables.append(pairs.assign(period=period, volume=trips[origin, destination].round(3)))
    return pd.concat(tables, ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a city.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=12, help="junctions across the city")
    parser.add_argument("--zones", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gap", type=float, default=1e-10, help="of the counts' equilibria")
    parser.add_argument("--no-counts", action="store_true")
    given = parser.parse_args()
    city = make_city(given.side, given.zones, given.seed)
    if not given.no_counts:
        city["count"] = make_counts(city, given.gap, given.seed)
    write_city(city, given.folder)


if __name__ == "__main__":
    main()
