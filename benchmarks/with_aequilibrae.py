"""Solve or fit with AequilibraE: `with_aequilibrae.py solve|fit GIVEN.npz FOUND.npz`.

It runs in AequilibraE's environment, and so imports nothing of this project. GIVEN holds the
fields of `check.Plain`, `gap` and `limit`; for a fit also `counted`, `counts` and `step`.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from aequilibrae.matrix import from_dict
from aequilibrae.routing import Network
from aequilibrae.traffic import TrafficAssignment, TrafficClass
from aequilibrae.traffic.vdf import bpr
from scipy.optimize import least_squares

LEAST_TIME = 1e-9
"""AequilibraE refuses a free-flow time of zero."""

Arrays = dict[str, Any]


def assigner(given: Arrays) -> Callable[[Any, Any], np.ndarray]:
    """From alpha and beta to flows, by biconjugate Frank-Wolfe on one core."""
    closed = np.flatnonzero(~given["through"])
    zones = np.unique(np.r_[given["origin"], given["destination"], closed])
    trips = np.zeros((len(zones), len(zones)))
    trips[*np.searchsorted(zones, [given["origin"], given["destination"]])] = given["volume"]
    cars = TrafficClass(
        mode="c",
        cost="time",
        demand=from_dict({"cars": trips}, zones + 1),
        fixed_cost_field="fixed" if given["fixed"].any() else None,
        graph_options={"block_centroid_flows": bool(len(closed))},
    )
    links = pd.DataFrame({name: given[name] for name in ("capacity", "fixed")}).assign(
        link_id=np.arange(len(given["tail"])) + 1,
        a_node=given["tail"] + 1,
        b_node=given["head"] + 1,
        direction=1,
        time=np.maximum(given["time"], LEAST_TIME),
    )

    def assign(alpha: Any, beta: Any) -> np.ndarray:
        assignment = TrafficAssignment(
            network=Network(links.assign(alpha=alpha, beta=beta), centroids=zones + 1),
            classes=[cars],
            time_field="time",
            capacity_field="capacity",
            vdf=bpr,
            name_mapping={"alpha": "alpha", "beta": "beta"},
            algorithm="bfw",
        )
        table = assignment.execute(max_iterations=10**6, rgap=float(given["gap"]), cores=1)
        return table["PCE_tot"].loc[links["link_id"]].to_numpy()

    return assign


def solve(given: Arrays, found: Arrays) -> None:
    assign, times = assigner(given), []
    while len(times) < 5 and sum(times) < 1:
        start = perf_counter()
        flow = assign(given["alpha"], given["beta"])
        times.append(perf_counter() - start)
        found.update(seconds=min(times), flow=flow)


def fit(given: Arrays, found: Arrays) -> None:
    """Least squares on the logs of the counts, since their noise is relative."""
    assign, varies = assigner(given), given["alpha"] > 0
    floor = 0.05 * given["counts"].mean()
    found["loss"] = np.inf

    def residuals(theta: np.ndarray) -> np.ndarray:
        flow = assign(theta[0] * varies, theta[1])
        errors = np.log((flow[given["counted"]] + floor) / (given["counts"] + floor))
        if errors @ errors < found["loss"]:
            found.update(loss=errors @ errors, theta=theta.copy(), best_flow=flow)
        return errors

    start = perf_counter()
    tolerances = {"xtol": 1e-3, "ftol": 1e-4, "x_scale": "jac"}
    bounds = ([1e-3, 1], [10, 12])
    least_squares(residuals, [0.15, 4], bounds=bounds, diff_step=given["step"], **tolerances)
    found.update(seconds=perf_counter() - start, flow=found["best_flow"])


def stop(*_: Any) -> None:
    raise TimeoutError


def main(task: str, source: str, target: str) -> None:
    given = dict(np.load(source))
    found = {"seconds": given["limit"]}
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, float(given["limit"]))
    with suppress(TimeoutError):
        {"solve": solve, "fit": fit}[task](given, found)
    signal.alarm(0)
    np.savez(target, **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
