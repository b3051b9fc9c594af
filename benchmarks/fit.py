"""The accuracy, speed and honesty of `fit`, each figure beside its target.

    python -m benchmarks.fit [PART ...]

The parts are named in the last line, and all run by default.
"""

from dataclasses import replace
from functools import partial
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import measure
from benchmarks.measure import WEIGHTS, data, run_parts, show
from invtraffic import fit_latency, read_game, simulate_counts, solve_equilibrium
from invtraffic.core.families import BPR, family_named
from invtraffic.core.family import Family
from invtraffic.core.game import Game
from invtraffic.core.latency import Term
from invtraffic.equilibrium.engine import Engine
from invtraffic.estimation.fit_result import FitResult
from invtraffic.estimation.objective.parameters import times_at
from invtraffic.estimation.objective.problem import pose
from invtraffic.estimation.search.bilevel import fit_bilevel
from invtraffic.options.fit import FitOptions

TRUTH = (0.6, 2.5)
SCALES = {"1": 0.7, "2": 1.0, "3": 1.3}
attempt = partial(measure.attempt, fit_latency)


def three_periods(name: str) -> Game:
    game = read_game(data("tntp", name), **WEIGHTS.get(name, {}))
    demand = game.demand
    demands = {key: replace(demand, volume=scale * demand.volume) for key, scale in SCALES.items()}
    return replace(game, demands=demands)


def with_curves(game: Game, family: Family, values: Any) -> Game:
    """`values` are the parameters, once or for each link. Constant-cost links stay."""
    network = game.network
    links = np.arange(network.link_count)
    term = Term.of(family, links, network.free_flow_time, network.capacity, values)
    varies = ~network.latency.constant_links()
    return game.with_latency(network.latency.overridden([term.select(varies)]))


def curve_error(result: FitResult, truth: Game) -> float:
    """The largest relative error of time, on any link at any load up to its highest."""
    assert result.game is not None and result.links is not None
    highest = result.links["flow"].to_numpy().reshape(-1, truth.network.link_count).max(axis=0)
    flows = np.linspace(0, 1, 21)[:, None] * highest
    true, fitted = (game.network.latency.time(flows) for game in (truth, result.game))
    return float(np.abs(fitted[true > 0] / true[true > 0] - 1).max())


def flow_error(result: FitResult, truth: Game) -> float:
    assert result.links is not None
    true = solve_equilibrium(truth).links["flow"]
    return float((result.links["flow"] - true).abs().sum() / true.sum())


def los_angeles() -> None:
    game = read_game(data("los_angeles"))
    sensors = pd.read_csv(data("los_angeles", "sensor_sets.csv")).groupby("sensors")["link_id"]
    for shape in ("bpr", "hyperbolic"):
        flows = pd.read_csv(data("los_angeles", f"flows_{shape}.csv"))
        true = flows.sort_values(["period", "link_id"])["volume"].to_numpy()
        for name in ("ten", "four_good", "four_bad"):
            counts = flows[flows["link_id"].isin(sensors.get_group(name))]
            result = attempt(game, counts=counts, family="polynomial", degree=6)
            assert result.links is not None
            error = np.abs(result.links["flow"] - true).sum() / true.sum()
            label = f"Los Angeles, {shape}, {name}"
            if name != "four_bad":
                show(f"{label}: flow error", f"{error:.3%}", "under 0.2%")
            nominal = result.groups["curve_error"].max()
            verdict = f"{result.identified} ({nominal:.1%})"
            show(f"{label}: identified", verdict, str(name != "four_bad"))


def cities(seeds: int = 5) -> None:
    for name in ("Anaheim", "Chicago-Sketch"):
        game = three_periods(name)
        truth = with_curves(game, BPR, TRUTH)
        curves, means, flows, costs = [], [], [], []
        for seed in range(seeds):
            counts = simulate_counts(truth, share=0.3, noise=0.05, seed=seed).count
            result = fit_latency(game, counts=counts, intervals="linear")
            curves.append(curve_error(result, truth))
            curve = result.curves.query("observed")
            true = 1 + TRUTH[0] * curve["flow_capacity_ratio"] ** TRUTH[1]
            means.append(np.sqrt(np.mean((curve["time_ratio"] / true - 1) ** 2)))
            flows.append(flow_error(result, truth))
            problem = pose(read_game(game, counts=counts), FitOptions())
            start = process_time()
            fit_bilevel(problem)
            middle = process_time()
            for demand in truth.demands.values():
                Engine(truth, demand).solve()
            costs.append((middle - start) / (process_time() - middle))
        for label, values, form, target in (
            ("largest curve error", curves, ".2%", "under 1%"),
            ("root mean square curve error, observed range", means, ".2%", "under 1%"),
            ("flow error", flows, ".3%", "under 0.5%"),
            ("cold solves a period", costs, ".1f", "at most 20" * (name != "Anaheim")),
        ):
            figure = f"{np.median(values):{form}} / {max(values):{form}}"
            show(f"{name}: {label}, median / worst of {seeds}", figure, target)


def gross_errors(seeds: int = 10) -> None:
    game = three_periods("Anaheim")
    truth = with_curves(game, BPR, TRUTH)
    errors = []
    for seed in range(seeds):
        clean = simulate_counts(truth, share=0.3, noise=0.05, seed=seed).count
        random = np.random.default_rng(seed)
        wrong = random.permutation(len(clean)) < 0.05 * len(clean)
        factor = np.where(wrong, random.choice([0.0, 0.2, 3.0, 10.0], len(clean)), 1.0)
        dirty = clean.assign(volume=clean["volume"] * factor)
        runs = [(clean, "squared"), (clean, "huber"), (dirty, "huber"), (dirty, "squared")]
        runs.append((dirty, None))
        fits = (attempt(game, counts=c, loss=loss, intervals="linear") for c, loss in runs)
        errors.append([curve_error(result, truth) for result in fits])
    squared, huber, dirty_huber, dirty_squared, dirty_default = np.mean(errors, axis=0)
    show("Anaheim, clean counts: mean curve error, squared / Huber", f"{squared:.2%} / {huber:.2%}")
    show("  5% grossly wrong: squared / Huber", f"{dirty_squared:.2%} / {dirty_huber:.2%}")
    show("  5% grossly wrong: default", f"{dirty_default:.2%}")
    show("  Huber, wrong against clean", f"{dirty_huber / huber:.2f}x", "within 2x")


def recoveries() -> None:
    city = replace(read_game("city"), counts=None)
    network = city.network
    fast = network.column("facility_type") != "street"
    kinds = network.attributes.assign(kind=np.where(fast, "main", "street"))
    two_types = replace(city, network=replace(network, attributes=kinds))
    ids = network.link_ids
    pairs = ["+".join(pair) for pair in zip(ids[::4], ids[1::4], strict=True)]
    demand = city.demand_table()
    mixed = pd.concat(
        demand.assign(volume=share * demand["volume"], **{"class": name})
        for name, share in (("car", 0.8), ("truck", 0.1))
    )
    classes = pd.DataFrame(
        {"class": ["car", "truck"], "pce": [1, 2.5], "distance_weight": [0, 0.5]}
    )
    two_classes = read_game(city, demand=mixed, classes=classes)
    by_type = np.where(fast[:, None], (0.3, 5.0), (0.9, 2.0))
    cases = [
        ("Two road types, summed counts", two_types, "bpr", by_type, {"by": "kind"}),
        ("Conical", city, "conical", [7.0], {}),
        ("Akcelik", city, "akcelik", [50.0, 60.0], {"fix": "T=60"}),
        ("Two classes", two_classes, "bpr", TRUTH, {}),
    ]
    for label, game, family, values, options in cases:
        truth = with_curves(game, family_named(family), values)
        counts = simulate_counts(truth, noise=0, links=pairs if "by" in options else None).count
        result = fit_latency(game, counts=counts, family=family, **options)
        show(f"{label}: curve error", f"{curve_error(result, truth):.1e}", "under 1e-3")


def scarce(runs: int = 30) -> None:
    """Four parameters from eight exact counts, each the sum of two links."""
    for name in ("SiouxFalls", "Eastern-Massachusetts"):
        game = read_game(data("tntp", name))
        wide = game.network.capacity > np.median(game.network.capacity)
        kinds = pd.DataFrame({"kind": np.where(wide, "wide", "narrow")})
        game = replace(game, network=replace(game.network, attributes=kinds))
        outcomes = []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            values = np.column_stack(
                [np.exp(random.uniform(-2.5, 1, 2)), random.uniform(1.2, 7, 2)]
            )
            truth = with_curves(game, BPR, values[1 * wide])
            used = solve_equilibrium(truth).links.query("flow > 0")["link_id"].to_numpy()
            sums = ["+".join(pair) for pair in random.choice(used, (8, 2), replace=False)]
            counts = simulate_counts(truth, noise=0, share=1, links=sums).count
            result = attempt(game, counts=counts, by="kind", intervals="linear")
            outcomes.append(2 if result.problems else int(curve_error(result, truth) > 0.01))
        figure = "{} / {} / {}".format(*np.bincount(outcomes, minlength=3))
        show(f"{name}, 8 sums: within 1% / wrong but trusted / refused", figure, "none wrong")


def minima(runs: int = 200) -> None:
    """A fit that ends well above the loss of the true curve has stopped at a false minimum."""
    for name, share in (("Anaheim", 0.3), ("Eastern-Massachusetts", 0.8)):
        game, excess = read_game(data("tntp", name)), []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            theta = np.exp(random.uniform(-2.8, 0.7)), random.uniform(1.5, 6.5)
            truth = with_curves(game, BPR, theta)
            counts = simulate_counts(truth, share=share, noise=0.05, seed=seed).count
            rows = attempt(game, counts=counts, intervals="linear").residuals
            flow = solve_equilibrium(truth).links.set_index("link_id")["flow"][rows["link_id"]]
            true = (flow.to_numpy() - rows["observed"]) / rows["sd"]
            excess.append((rows["residual"] ** 2).sum() - (true**2).sum())
        figure = " / ".join(str(np.sum(np.array(excess) > limit)) for limit in (6, 20))
        show(f"{name}, {runs} random curves: loss over 6 / 20 above the true curve's", figure)


def coverage(runs: int = 200, **options: Any) -> None:
    for name, share in (("SiouxFalls", 0.5), ("Anaheim", 0.3)):
        game = three_periods(name)
        truth = with_curves(game, BPR, TRUTH)
        true_flow = solve_equilibrium(truth).links["flow"]
        covered = []
        for seed in range(runs):
            counts = simulate_counts(truth, share=share, noise=0.05, seed=seed).count
            result = fit_latency(game, counts=counts, **options)
            table, links = result.parameters, result.links
            curve = result.curves.query("observed and flow_capacity_ratio > 0")
            true_curve = 1 + TRUTH[0] * curve["flow_capacity_ratio"] ** TRUTH[1]
            assert links is not None
            moves = links["flow_upper"] - links["flow_lower"] > 1e-3
            covered.append(
                [
                    *((table["lower"] <= list(TRUTH)) & (table["upper"] >= list(TRUTH))),
                    true_curve.between(curve["lower"], curve["upper"]).mean(),
                    true_flow.between(links["flow_lower"], links["flow_upper"])[moves].mean(),
                ]
            )
        shares = np.mean(covered, axis=0)
        for label, value in zip(("alpha", "beta", "curve", "flows"), shares, strict=True):
            show(f"{name}: 95% intervals cover {label}, {runs} runs", f"{value:.1%}", "91-99%")


def england() -> None:
    counts = pd.read_csv(data("england", "count.csv"))
    later = counts[counts["day"] > 120]
    for by, target in ((None, "at most 6.0%"), ("link_id", "at most 5.4%")):
        start = process_time()
        result = fit_latency(data("england"), counts=counts[counts["day"] <= 120], by=by)
        seconds = process_time() - start
        assert result.game is not None
        network = result.game.network
        links = network.link_ids.get_indexer(later["link_id"].astype(str))
        times = times_at(network.latency, links, later["volume"].to_numpy())
        error = np.mean(np.abs(times / later["travel_time"] - 1))
        label = f"England, {'by link' if by else 'one curve'}: held-out time error"
        show(f"{label} ({seconds:.1f} s)", f"{error:.3%}", target)


if __name__ == "__main__":
    run_parts(los_angeles, cities, gross_errors, recoveries, scarce, minima, england, coverage)
