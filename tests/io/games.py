"""A small source to vary, and ways to compare games."""

import numpy as np
import pandas as pd

from invtraffic.equilibrium.engine import Engine

LINKS = """link_id,from_node_id,to_node_id,free_flow_time,capacity
1,1,2,1.5,100
2,2,3,2.25,1200
3,1,3,4,300
"""
DEMAND = "o_zone_id,d_zone_id,volume\n1,3,250.5\n2,3,10\n"


def write_source(folder, **files):
    """The small source, with `files` in place of or beside its own. None leaves one out."""
    folder.mkdir(exist_ok=True)
    for name, text in ({"link": LINKS, "demand": DEMAND} | files).items():
        if text is not None:
            (folder / f"{name}.csv").write_bytes(text.encode())
    return folder


def with_column(text, name, *values):
    lines = zip(text.splitlines(), [name, *values], strict=True)
    return "".join(f"{line},{value}\n" for line, value in lines)


def flows(game, period=None):
    demand = game.demand if period is None else game.demands[period]
    answer = Engine(game, demand).solve()
    assert answer.converged
    return answer.flow


def assert_same_game(one, other):
    a, b = one.network, other.network
    for name in ("node_ids", "zone_ids", "link_ids", "through", "coordinates", "tail", "head"):
        np.testing.assert_array_equal(np.asarray(getattr(a, name)), np.asarray(getattr(b, name)))
    np.testing.assert_array_equal(one.fixed_costs(), other.fixed_costs())
    for load in (0.3, 1.7):
        flow = load * a.capacity
        np.testing.assert_allclose(a.latency.time(flow), b.latency.time(flow), rtol=1e-15)
    assert one.classes == other.classes
    assert list(one.demands) == list(other.demands)
    if one.demands:
        pd.testing.assert_frame_equal(one.demand_table(), other.demand_table(), check_exact=True)
