"""Small games for tests. Keywords that a builder does not name go to `game_from_frames`."""

import numpy as np
import pandas as pd

from invtraffic.api.source import game_from_frames


def trips(*rows, **columns):
    """A demand frame from (origin, destination, volume) rows."""
    return pd.DataFrame(rows, columns=["o_zone_id", "d_zone_id", "volume"]).assign(**columns)


def link_frame(ends, free_flow_time=1.0, capacity=1.0, **columns):
    """Links numbered from 1, between the (tail, head) pairs in `ends`."""
    frame = pd.DataFrame(ends, columns=["from_node_id", "to_node_id"])
    frame.insert(0, "link_id", np.arange(1, len(frame) + 1))
    return frame.assign(free_flow_time=free_flow_time, capacity=capacity, **columns)


def parallel_links(free_flow_time, volume=1.0, capacity=1.0, options=None, **columns):
    """Links 1, 2, ... from s to t. Other keywords are link columns, such as `vdf_alpha`."""
    links = link_frame([("s", "t")] * len(free_flow_time), free_flow_time, capacity, **columns)
    return game_from_frames(links, trips(("s", "t", volume)), **(options or {}))


def pigou(volume=1.0):
    """Link 1 costs 1 and link 2 costs x. The equilibrium is (0, 1) and the optimum (1/2, 1/2)."""
    return parallel_links([1.0, 0.0], volume, vdf="affine", vdf_alpha=[0.0, 1.0])


def braess(volume=1.0, **options):
    """Links s-a: x, s-b: 1, a-t: 1, b-t: x, a-b: 0. The equilibrium costs 2, the optimum 1.5."""
    ends = [("s", "a"), ("s", "b"), ("a", "t"), ("b", "t"), ("a", "b")]
    links = link_frame(ends, [0, 1, 1, 0, 0], vdf="affine", vdf_alpha=[1, 0, 0, 1, 0])
    return game_from_frames(links, trips(("s", "t", volume)), **options)


def grid_frames(size=4, seed=0, pairs=6, periods=None, volume=100.0, **columns):
    """The links, demand and nodes of `grid`."""
    random = np.random.default_rng(seed)
    number = np.arange(1, size * size + 1).reshape(size, size)
    ends = [
        *zip(number[:, :-1].flat, number[:, 1:].flat, strict=True),
        *zip(number[:-1].flat, number[1:].flat, strict=True),
    ]
    ends += [(head, tail) for tail, head in ends]
    links = link_frame(
        ends,
        random.uniform(1, 3, len(ends)),
        random.uniform(60, 140, len(ends)),
        length=random.uniform(0.5, 1.5, len(ends)),
        facility_type=random.choice(["arterial", "local"], len(ends)),
    ).assign(**columns)
    origin, step = np.divmod(
        random.choice(number.size * (number.size - 1), pairs, False), number.size - 1
    )
    destination = (origin + step + 1) % number.size
    volumes = volume * random.uniform(0.5, 1.5, pairs)
    demand = pd.DataFrame(
        {"o_zone_id": origin + 1, "d_zone_id": destination + 1, "volume": volumes}
    )
    if periods:
        demand = pd.concat(
            demand.assign(period=name, volume=scale * volumes) for name, scale in periods.items()
        )
    row, column = np.divmod(number.ravel() - 1, size)
    nodes = pd.DataFrame({"node_id": number.ravel(), "x_coord": column, "y_coord": row})
    return links, demand, nodes


def grid(size=4, seed=0, pairs=6, periods=None, volume=100.0, options=None, **columns):
    """A congested two-way grid of BPR links. `periods` maps each name to a scale of the demand.

    Other keywords are link columns, such as `vdf_alpha`.
    """
    frames = grid_frames(size, seed, pairs, periods, volume, **columns)
    return game_from_frames(*frames, **(options or {}))
