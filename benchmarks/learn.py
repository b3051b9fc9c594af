"""The accuracy, speed and memory of `learn`, each figure beside its target.

    python -m benchmarks.learn [PART ...]

The parts are the keys of `PARTS`; all run by default. Public data is read from INVTRAFFIC_DATA.
"""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.fit import TRUTH, WEIGHTS, curve_error, data, show, with_curves
from invtraffic import fit_latency, read_game, simulate_learning, solve_equilibrium
from invtraffic.core.families import BPR
from invtraffic.core.game import Game
from invtraffic.equilibrium.engine import Engine
from invtraffic.formulations.wardrop import solve_flows
from invtraffic.io.states import read_states
from invtraffic.options.learn import LearnOptions

TRUE_STATE = "alpha={},beta={}".format(*TRUTH)
HUNDRED = {"grid": "alpha=0.1:1:10,beta=1.5:6:10", "truth": TRUE_STATE}
THOUSAND = {"grid": "alpha=0.025:1:40,beta=1:7:25", "truth": TRUE_STATE}


def network(name: str) -> Game:
    return read_game(data("tntp", name), **WEIGHTS.get(name, {}))


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = process_time()
    work(*arguments, **options)
    return process_time() - start


def rate_error(result: Any) -> str:
    states = result.states.query("distinguishable")
    return f"{(states['observed_rate'] / states['predicted_rate'] - 1).abs().max():.2%}"


def theory() -> None:
    for name, target in (("learn-incomplete", 12), ("learn-complete", 11.5)):
        show(f"Cost in {name}", f"{simulate_learning(name).total_cost:.12g}", f"{target}")
    long = simulate_learning("learn-complete", steps=10_000)
    show("Three links: error of the decay rate 12.5", rate_error(long), "< 5%")
    states = pd.DataFrame({"state": ["bad", "worse"], "link_id": 2, "free_flow_time": [10, 12]})
    emptying = simulate_learning("learn-complete", states=states, truth="bad", steps=10_000)
    show("The same on a link that empties, 10,000 steps", rate_error(emptying), "< 5%")
    for name in ("SiouxFalls", "Anaheim"):
        result = simulate_learning(network(name), steps=1000, **HUNDRED)
        show(f"{name}: worst error of 99 decay rates", rate_error(result), "< 5%")


def tolls() -> None:
    for name in ("SiouxFalls", "Anaheim"):
        game = network(name)
        truth = with_curves(game, BPR, TRUTH)
        result = simulate_learning(game, strategy="tolled", **HUNDRED)
        show(f"{name}: gap of tolled learning", f"{result.relative_gap:.1e}", "< 1e-6")
        flow = solve_equilibrium(truth, objective="system", gap=1e-13).links["flow"].to_numpy()
        marginal = truth.network.latency.externality(flow)
        error = np.abs(result.links["toll"].tail(len(flow)) - marginal).max() / marginal.max()
        show(f"{name}: largest toll error, over the largest toll", f"{error:.1e}")


def cold_solves(game: Game, number: int) -> None:
    for _ in range(number):
        Engine(game, game.demand).solve()


def speed() -> None:
    game = network("Anaheim")
    simulate_learning(game, steps=2, **HUNDRED)
    for strategy in ("user", "tolled"):
        # Under the larger noise the belief keeps moving, so every step needs its solves.
        for noise in (None, 1.0):
            options = THOUSAND | {"steps": 1000, "strategy": strategy, "noise": noise}
            taken = seconds(simulate_learning, game, **options)
            cold = 5 * seconds(cold_solves, game, 200)
            what = f"Anaheim, {strategy}, noise {noise or 'default'}: over 1,000 cold solves"
            show(what, f"{taken:.2f} s, {taken / cold:.2f}", "< 1")


def against_pyomo(steps: int = 200, every: int = 20) -> None:
    """The Pyomo model is timed under the belief of every twentieth step."""
    game = network("SiouxFalls")
    states = read_states(game, LearnOptions.parse(HUNDRED))
    solve_flows(game, game.demand, "user")
    simulate_learning(game, steps=2, **HUNDRED)
    for noise in (None, 100.0):
        start = process_time()
        result = simulate_learning(game, steps=steps, noise=noise, **HUNDRED)
        taken = process_time() - start
        beliefs = result.beliefs["log_belief"].to_numpy().reshape(steps, -1)[every // 2 :: every]
        latencies = [states.mixture.at(states.weights(belief, 1e-10)) for belief in beliefs]
        each = [seconds(solve_flows, game.with_latency(x), game.demand, "user") for x in latencies]
        what = f"Sioux Falls, noise {noise or 'default'}: times faster than Pyomo"
        show(what, f"{steps * np.mean(each) / taken:.0f}", "> 100")


def _footprint(name: str, options: dict[str, Any]) -> tuple[float, float]:
    taken = seconds(simulate_learning, network(name), **options)
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def footprint(name: str, **options: Any) -> tuple[float, float]:
    """Seconds and peak gigabytes, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_footprint, name, options).result()


def size() -> None:
    taken, peak = footprint("Chicago-Sketch", steps=1000, strategy="tolled", **HUNDRED)
    show("Chicago-Sketch, 100 states, 1,000 steps", f"{taken:.1f} s, {peak:.2f} GB", "< 2 GB")
    short, long = (footprint("Anaheim", steps=steps, **THOUSAND) for steps in (1000, 10_000))
    time, memory = np.divide(long, short)
    show("Anaheim, ten times the steps: time, memory", f"{time:.1f}x, {memory:.1f}x", "< 12x")


def loop(seeds: int = 3) -> None:
    game = network("Anaheim")
    truth = with_curves(game, BPR, TRUTH)
    runs = (simulate_learning(game, seed=seed, **HUNDRED) for seed in range(seeds))
    worst = max(curve_error(fit_latency(run), truth) for run in runs)
    show(f"Anaheim, learn then fit: worst curve error of {seeds} seeds", f"{worst:.3%}", "< 1%")


PARTS: dict[str, Callable[[], None]] = {
    "theory": theory,
    "tolls": tolls,
    "speed": speed,
    "pyomo": against_pyomo,
    "size": size,
    "loop": loop,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
