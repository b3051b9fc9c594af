"""Demand adjustment, sensor placement and the route split, each figure beside its target.

    python -m benchmarks.calibration [PART ...]

The parts are named in the last line, and all run by default.
"""

from dataclasses import replace
from time import process_time

import numpy as np
import pandas as pd

from benchmarks.fit import TRUTH, curve_error, three_periods, with_curves
from benchmarks.measure import apart, attempt, data, public_game, run_parts, show
from invtraffic import fit_latency, place_sensors, read_game, simulate_counts, solve_equilibrium
from invtraffic.core.families import BPR
from invtraffic.core.game import Game
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.splits.route_split import RouteSplit
from invtraffic.equilibrium.splits.tied_routes import choice_costs


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def misjudged(game: Game, seed: int) -> Game:
    """The game with demand that is 10% low and has 20% noise in each cell."""
    random = np.random.default_rng(seed)
    demands = {}
    for period, demand in game.demands.items():
        errors = np.maximum(1 + 0.2 * random.standard_normal(len(demand)), 0.01)
        demands[period] = replace(demand, volume=0.9 * errors * demand.volume)
    return replace(game, demands=demands)


def chicago(periods: tuple[str | None, ...] = ("2", None)) -> None:
    from benchmarks.calibration import fit_chicago  # Under a name that a new process can import.

    for period in periods:
        alone, _ = fit_chicago(period, adjust=False)
        (joint, seconds), process = apart(fit_chicago, period, adjust=True)
        name = f"Chicago-Sketch, {'one period' if period else 'three periods'}"
        labels = ("curve error", "RMSE of held-out noisy counts", "RMSE of held-out true flows")
        for label, one, other in zip(labels, alone, joint, strict=True):
            figure = f"{one:.4g} / {other:.4g} = {one / other:.1f}"
            show(f"{name}: {label}, alone / joint", figure, "at least 2")
        show(f"{name}: joint fit", f"{seconds:.0f} s, {process.megabytes:,.0f} MB", "under 4 GB")


def fit_chicago(period: str | None, adjust: bool, seed: int = 1) -> tuple[list[float], float]:
    """The errors of a fit to 30% of the links, and its time."""
    game = read_game(three_periods("Chicago-Sketch"), period=period)
    truth = with_curves(game, BPR, TRUTH)
    counts = simulate_counts(truth, share=1.0, noise=0.05, seed=seed).count
    seen = counts["link_id"].isin(simulate_counts(truth, share=0.3, seed=seed).count["link_id"])
    start, options = process_time(), {"adjust_demand": adjust, "intervals": "linear"}
    result = attempt(fit_latency, misjudged(game, seed), counts=counts[seen], **options)
    seconds, exact = process_time() - start, solve_equilibrium(truth).links["flow"]
    misses = [(result.links["flow"] - values)[~seen] for values in (counts["volume"], exact)]
    return [curve_error(result, truth), *map(rms, misses)], seconds


def fresno(years: tuple[str, ...] = ("2019", "2020")) -> None:
    for year in years:
        name = "count.csv" if year == "2019" else f"count_{year}.csv"
        result = attempt(
            fit_latency,
            data("fresno"),
            counts=data("fresno", name),
            adjust_demand=True,
            cross_validate="station",
        )
        aims = ("under 900", "under 1,150; aim 847") if year == "2019" else ("", "")
        show(f"Fresno {year}: count RMSE before", f"{result.count_rmse_before:,.0f}")
        show("  in sample", f"{result.count_rmse:,.0f}", aims[0])
        show("  on held-out stations", f"{result.count_rmse_held_out:,.0f}", aims[1])
        show("  curve identified", str(result.identified))
        show(
            "  standard deviation of the counts", f"{result.residuals['observed'].std(ddof=0):.0f}"
        )
        assert result.game is not None
        show("  RMSE that no demand can beat", f"{_conservation_floor(result.game):.0f}")


def _conservation_floor(game: Game) -> float:
    """The least RMSE of any flows that are not negative and balance wherever no trip ends."""
    from scipy.optimize import nnls

    network, demand, counts = game.network, game.demand, game.counts
    assert counts is not None
    nodes = np.setdiff1d(np.arange(network.node_count), [demand.origin, demand.destination])
    balance = 1.0 * (network.head == nodes[:, None]) - (network.tail == nodes[:, None])
    observed = counts.table["volume"].to_numpy()
    system = np.vstack([counts.links.toarray(), 100 * balance])
    return nnls(system, np.append(observed, 0 * nodes))[1] / np.sqrt(len(observed))


def coverage(runs: int = 40) -> None:
    game = three_periods("SiouxFalls")
    truth = with_curves(game, BPR, TRUTH)
    exact, covered = solve_equilibrium(truth).links["flow"], []
    for seed in range(runs):
        counts = simulate_counts(truth, share=0.5, noise=0.05, seed=seed).count
        result = attempt(fit_latency, misjudged(game, seed), counts=counts, adjust_demand=True)
        table, links = result.parameters, result.links
        assert links is not None
        flows = exact.between(links["flow_lower"], links["flow_upper"]).mean()
        covered.append(
            [*((table["lower"] <= list(TRUTH)) & (table["upper"] >= list(TRUTH))), flows]
        )
    for label, share in zip(("alpha", "beta", "flows"), np.mean(covered, axis=0), strict=True):
        show(f"Sioux Falls, adjusted demand: 95% intervals cover {label}", f"{share:.1%}")


def sensors(runs: int = 11) -> None:
    game = read_game(data("los_angeles"))
    good = pd.read_csv(data("los_angeles", "sensor_sets.csv")).query("sensors == 'four_good'")
    for shape, family in (("bpr", "bpr"), ("bpr", "polynomial"), ("hyperbolic", "polynomial")):
        flows = pd.read_csv(data("los_angeles", f"flows_{shape}.csv"))
        flows = flows.sort_values(["period", "link_id"], ignore_index=True)
        placed = place_sensors(game, number=4, family=family, noise=0.03).sensors["link_id"]
        errors = []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            noisy = flows.assign(volume=flows["volume"] * random.normal(1, 0.03, len(flows)))
            drawn = random.choice(flows["link_id"].unique(), 4, replace=False)
            for links in (placed.astype(int), good["link_id"], drawn):
                counts = noisy[noisy["link_id"].isin(links)]
                fitted = attempt(
                    fit_latency, game, counts=counts, family=family, intervals="linear"
                ).links
                assert fitted is not None
                errors.append(
                    (fitted["flow"] - flows["volume"]).abs().sum() / flows["volume"].sum()
                )
        ours, authors, chance = np.median(np.reshape(errors, (runs, 3)), axis=0)
        label = f"Los Angeles, {shape} truth, {family} fit"
        show(f"{label}: median flow error", f"{ours:.3%}", f"links {', '.join(placed)}")
        show("  the authors' four good ones", f"{authors:.3%}", f"{ours / authors:.2f}x; 1x")
        show("  four at random", f"{chance:.3%}", f"{ours / chance:.2f}x; 0.5x")


def route_split() -> None:
    for name in ("SiouxFalls", "Winnipeg", "Chicago-Sketch", "Berlin-Center"):
        game = public_game(name)
        for _ in range(2):  # The first round loads the compiled code.
            start, engine = process_time(), Engine(game, game.demand)
            costs, middle = choice_costs(game, engine.solve()), process_time()
            split, end = RouteSplit(engine, costs), process_time()
        label = f"{name}: {split.route_count():,.0f} routes, residual {split.residual:.0e}"
        show(label, f"{end - middle:.2f} s", f"solve {middle - start:.2f} s")


if __name__ == "__main__":
    run_parts(chicago, fresno, sensors, coverage, route_split)
