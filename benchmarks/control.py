"""The accuracy, speed and memory of `hedge`, `rates`, `control` and `tolls`, beside their targets.

    python -m benchmarks.control [PART ...]

All parts run by default. Public data is read from INVTRAFFIC_DATA.
"""

import pathlib
import sys
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.jobs import morning_city
from benchmarks.measure import WEIGHTS, cpu_seconds, data, public_game, row, run, run_parts, show
from invtraffic import (
    design_tolls,
    fit_learning_rates,
    read_game,
    simulate_hedge,
    solve_control,
    solve_equilibrium,
)
from invtraffic.api.dynamics import read_settings
from invtraffic.control.routing.adjoint import Path, backward, plan_cost
from invtraffic.control.routing.choices import Problem
from invtraffic.control.routing.planner import imitation
from invtraffic.core.game import Game
from invtraffic.io.results.summary import read_summary
from invtraffic.learning.hedge.populations import Populations
from invtraffic.learning.hedge.simulation import CERTAIN, simulate
from invtraffic.options.hedge import HedgeOptions
from invtraffic.options.schema import flag

RATE = 0.05
SHARES = (0.15, 0.4, 0.7)
SCHEDULES: dict[str, dict[str, float]] = {
    "Default rate": {},
    "Rate 0.02": {"rate": 0.02},
    "Rate 0.12": {"rate": 0.12},
    "No decay": {"decay": 0},
}
PIGOU = {100: (0.955914, 0.934475), 300: (0.972583, 0.943450)}


def los_angeles() -> Game:
    return read_game(data("los_angeles"), period=3)


def learners(game: Game, **options: Any) -> Populations:
    return read_settings(game, HedgeOptions(rate=RATE, **options))[0].populations


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """The answer, and the least CPU time."""
    times = []
    for _ in range(repeats):
        start = cpu_seconds()
        answer = work()
        times.append(cpu_seconds() - start)
    return answer, min(times)


def pigou() -> None:
    for horizon, (greedy, best) in PIGOU.items():
        for method, cost in (("greedy", greedy), ("adjoint", best), ("pyomo", best)):
            found = solve_control("pigou", method=method, horizon=horizon, rate=1, share=0.5)
            show(f"Pigou, {horizon} steps, {method}", f"{found.mean_cost:.7f}", f"{cost} ± 1e-5")


def gradient() -> None:
    populations, steps = learners(public_game("SiouxFalls"), routes=3), 20
    random, share = np.random.default_rng(0), np.full(len(populations.mass), 0.3)
    weights = random.uniform(0.1, 1, (11, steps, len(populations.routes)))
    flows, *others = (
        weights * (0.3 * populations.mass / populations.total(weights))[..., populations.owner]
    )
    problem = Problem.of(populations, share, steps)
    plan_cost(problem, problem.plan_of(flows), path := Path.blank(problem.choices))
    slope = backward(problem, path) @ populations.incidence.T

    def cost(plan: Any) -> float:
        return simulate(populations, steps, CERTAIN, share, lambda row, _: plan[row]).cost.sum()

    moves = [1e-5 * (other - flows) for other in others]
    errors = [(cost(flows + d) - cost(flows - d)) / 2 / np.vdot(slope, d) - 1 for d in moves]
    show("Sioux Falls: gradient against differences, worst of 10", f"{np.abs(errors).max():.1e}")


def against_ipopt() -> None:
    game, options = los_angeles(), {"routes": 5, "rate": RATE, "share": 0.3}
    solve_control("pigou", method="pyomo")
    adjoint, quick = timed(lambda: solve_control(game, **options), 3)
    ipopt, slow = timed(lambda: solve_control(game, method="pyomo", **options))
    error = adjoint.mean_cost / ipopt.mean_cost - 1
    show("Los Angeles: adjoint's cost against Ipopt's", f"{error:.1e}", "within 1e-5")
    show(f"Los Angeles: {slow:.2f} s over {quick:.3f} s", f"{slow / quick:.0f}x", "100x or more")
    swept = solve_control(game, rate=RATE, sweep=np.linspace(0, 1, 21))
    error = swept.mean_cost / swept.optimum_cost - 1
    show("Los Angeles: share 1 against the optimum", f"{error:.1e}", "within 1e-4")
    rise = swept.sweep["mean_cost"].diff().max()
    show("Los Angeles: largest change along 21 shares", f"{rise:.3g}", "0 or less")


def chicago() -> None:
    options = {"horizon": 50, "share": 0.2, "rate": RATE, **WEIGHTS["Chicago-Sketch"]}
    flags = [word for name, value in options.items() for word in (flag(name), value)]
    with TemporaryDirectory() as out:
        command = ["-m", "invtraffic", "control", data("tntp", "Chicago-Sketch"), "--out", out]
        process = run([sys.executable, *command, *flags]).check()
        summary = read_summary(pathlib.Path(out))
    show("Chicago-Sketch: stationarity gap", f"{summary['stationarity_gap']:.1e}", "1e-6")
    greedy = f"under greedy's {summary['greedy_cost']:,.0f}"
    show("Chicago-Sketch: mean cost", f"{summary['mean_cost']:,.0f}", greedy)
    usage = f"{process.seconds:.0f} s, {process.megabytes / 1000:.2f} GB"
    show("Chicago-Sketch: the command, with all tables saved", usage, "under 4 GB")


def scaling() -> None:
    game = public_game("Chicago-Sketch")
    for routes, horizons in ((None, (50, 100, 200)), (2, (50,)), (4, (50,))):
        populations = learners(game, routes=routes)
        for horizon in horizons:
            _time_gradient(Problem.of(populations, np.full(len(game.demand), 0.2), horizon), routes)


def _time_gradient(problem: Problem, routes: int | None) -> None:
    flows, path = imitation(problem), Path.blank(problem.choices)
    simulation = timed(lambda: plan_cost(problem, flows, path), 3)[1]
    whole = simulation + timed(lambda: backward(problem, path), 3)[1]
    each = 1e9 * whole / problem.horizon / len(problem.choices.links)
    what = f"{routes or 'tied'} routes ({flows.shape[1]:,} differ), {problem.horizon} steps"
    show(f"Gradient, {what}", f"{whole / simulation:.2f} simulations", "3 or fewer")
    show(f"  {whole:.3f} s, for each step and link of a route", f"{each:.1f} ns", "level")


def horizons() -> None:
    """The whole call on a game already read: the worst growth over the shares."""
    games = {
        "Los Angeles": los_angeles(),
        "Sioux Falls": public_game("SiouxFalls"),
        "Anaheim": public_game("Anaheim"),
        "The city": morning_city(14, 45),
        "Eastern-Massachusetts": public_game("Eastern-Massachusetts"),
    }
    solve_control("highway", horizon=100)
    for name, game in games.items():
        for steps in (10, 20, 50):
            growth = {
                label: f"{max(_growth(game, steps, share, rate) for share in SHARES):.1f}x"
                for label, rate in SCHEDULES.items()
            }
            row({"Network": name, "Steps": f"{steps} to {10 * steps}", **growth, "Target": "12x"})


def hardest() -> None:
    """The worst network and rate of `horizons`, at other shares."""
    game = public_game("SiouxFalls")
    solve_control("highway", horizon=100)
    for steps in (10, 20, 50):
        growth = {
            f"{share:g}": f"{_growth(game, steps, share, SCHEDULES['No decay']):.1f}x"
            for share in (0.1, 0.2, 0.3, 0.5, 0.55, 0.6, 0.8, 0.9)
        }
        row({"Steps, by share": f"{steps} to {10 * steps}", **growth, "Target": "12x"})


def _growth(game: Game, steps: int, share: float, rate: dict[str, float]) -> float:
    short, long = (
        timed(partial(solve_control, game, horizon=horizon, share=share, **rate), 2)[1]
        for horizon in (steps, 10 * steps)
    )
    return long / short


def rates() -> None:
    game, options = los_angeles(), {"routes": 5, "rate": RATE}
    for epsilon in (0, 0.02):
        result = fit_learning_rates(simulate_hedge(game, epsilon=epsilon, **options))
        steps = (result.rates["rate"] / (RATE * result.rates["step"] ** -0.5) - 1).abs().max()
        power = (result.players[["rate", "decay"]] / [RATE, 0.5] - 1).abs().max().max()
        show(f"Noiseless rates, ε = {epsilon}: step, power", f"{steps:.0e}, {power:.0e}", "1e-6")
    noises = {
        "losses misjudged by 1 min": ({"noise": 1}, "loss", "true_cost"),
        "shares drawn by 200 players": ({"players": 200}, "share", "drawn"),
    }
    for name, (noise, column, recorded) in noises.items():
        fits = []
        for seed in range(20):
            play = simulate_hedge(game, seed=seed, **options, **noise).play
            fits.append(fit_learning_rates(play.assign(**{column: play[recorded]})))
        players, steps = (
            pd.concat(fit.players for fit in fits),
            pd.concat(fit.rates for fit in fits),
        )
        steps = steps.dropna(subset="rate")
        cases = (
            (players, "rate", RATE),
            (players, "decay", 0.5),
            (steps, "rate", RATE * steps["step"] ** -0.5),
        )
        covered = [
            ((table[f"{key}_lower"] <= truth) & (truth <= table[f"{key}_upper"])).mean()
            for table, key, truth in cases
        ]
        show(
            f"Coverage, {name}: rate, decay, step", ", ".join(map("{:.1%}".format, covered)), "90%"
        )


def tolls() -> None:
    design_tolls("braess", method="min-revenue")
    for name, game in (("Los Angeles", los_angeles()), ("Anaheim", public_game("Anaheim"))):
        result, seconds = timed(partial(design_tolls, game, method="min-revenue"))
        optimum = solve_equilibrium(game, objective="system").total_cost
        error = solve_equilibrium(result).total_cost / optimum - 1
        show(f"{name}: least-revenue tolls against the optimum", f"{error:.1e}", "within 1e-6")
        marginal = f"under {result.marginal_revenue:,.1f}"
        show(f"{name}: their revenue, in {seconds:.2f} s", f"{result.revenue:,.1f}", marginal)


if __name__ == "__main__":
    run_parts(pigou, gradient, against_ipopt, chicago, scaling, horizons, hardest, rates, tolls)
