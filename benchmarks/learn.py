"""The accuracy, speed and memory of `learn`, each figure beside its target.

    python -m benchmarks.learn [PART ...]

The parts are listed at the end; all run by default. Public data is read from INVTRAFFIC_DATA.
"""

from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.fit import TRUTH, curve_error, with_curves
from benchmarks.measure import WEIGHTS, apart, data, public_game, run_parts, seconds, show
from invtraffic import fit_latency, simulate_learning, solve_equilibrium
from invtraffic.core.families import BPR
from invtraffic.core.game import Game
from invtraffic.equilibrium.engine import Engine
from invtraffic.formulations.wardrop import solve_flows
from invtraffic.io.learning.states import read_states
from invtraffic.options.learn import LearnOptions

TRUE_STATE = "alpha={},beta={}".format(*TRUTH)
HUNDRED = {"grid": "alpha=0.1:1:10,beta=1.5:6:10", "truth": TRUE_STATE}
THOUSAND = {"grid": "alpha=0.025:1:40,beta=1:7:25", "truth": TRUE_STATE}


def rate_error(source: Any, seeds: int, **options: Any) -> str:
    runs = (simulate_learning(source, seed=seed, **options) for seed in range(seeds))
    states = pd.concat(run.states for run in runs).query("distinguishable")
    return f"{(states['observed_rate'] / states['predicted_rate'] - 1).abs().max():.2%}"


def theory() -> None:
    for name, target in (("learn-incomplete", 12), ("learn-complete", 11.5)):
        show(f"Cost in {name}", f"{simulate_learning(name).total_cost:.12g}", f"{target}")
    error = rate_error("learn-complete", 5, steps=10_000)
    show("Three links, 10,000 steps: worst error of the decay rate, 5 seeds", error, "< 5%")
    states = pd.DataFrame({"state": ["bad", "worse"], "link_id": 2, "free_flow_time": [10, 12]})
    error = rate_error("learn-complete", 5, states=states, truth="bad", steps=10_000)
    show("The same on a link that empties", error, "< 5%")
    for name in ("SiouxFalls", "Anaheim"):
        error = rate_error(public_game(name), 1, steps=1000, **HUNDRED)
        show(f"{name}: worst error of 99 decay rates", error, "< 5%")


def tolls() -> None:
    for name in ("SiouxFalls", "Anaheim"):
        game = public_game(name)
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
    game = public_game("Anaheim")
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
    game = public_game("SiouxFalls")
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


def footprint(name: str, **options: Any) -> tuple[float, float]:
    """Seconds and peak gigabytes, in a process of its own."""
    options |= WEIGHTS.get(name, {})
    taken, process = apart(seconds, simulate_learning, data("tntp", name), **options)
    return taken, process.megabytes / 1000


def size() -> None:
    taken, peak = footprint("Chicago-Sketch", steps=1000, strategy="tolled", **HUNDRED)
    show("Chicago-Sketch, 100 states, 1,000 steps", f"{taken:.1f} s, {peak:.2f} GB", "< 2 GB")
    short, long = (footprint("Anaheim", steps=steps, **THOUSAND) for steps in (1000, 10_000))
    time, memory = np.divide(long, short)
    show("Anaheim, ten times the steps: time, memory", f"{time:.1f}x, {memory:.1f}x", "< 12x")


def loop(seeds: int = 3) -> None:
    game = public_game("Anaheim")
    truth = with_curves(game, BPR, TRUTH)
    runs = (simulate_learning(game, seed=seed, **HUNDRED) for seed in range(seeds))
    worst = max(curve_error(fit_latency(run), truth) for run in runs)
    show(f"Anaheim, learn then fit: worst curve error of {seeds} seeds", f"{worst:.3%}", "< 1%")


if __name__ == "__main__":
    run_parts(theory, tolls, speed, against_pyomo, size, loop)
