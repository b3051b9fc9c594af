"""A BPR fit against SciPy's least squares with finite differences around AequilibraE."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.check import independent_gap, plain
from benchmarks.fit import TRUTH, with_curves
from benchmarks.measure import attempt, fastest, judged, public_game, row, say
from benchmarks.peers import Answer
from benchmarks.settings import Settings
from invtraffic import fit_latency, simulate_counts, solve_equilibrium
from invtraffic.core.arrays import Floats
from invtraffic.core.families import BPR
from invtraffic.core.game import Game
from invtraffic.estimation.assessment.identification import LARGEST_ERROR

TARGET = 100
DRAWS = 5
STEPS = {1e-4: 0.2, 1e-5: 0.1, 1e-6: 0.05}
"""For each gap of the baseline, a relative step that stands clear of the flows' error."""


class Fit(NamedTuple):
    """`flow` is the best so far if the fit was `stopped`."""

    seconds: float
    theta: Floats
    flow: Floats
    stopped: bool = False


def curve_error(game: Game, theta: Floats, true_flow: Floats) -> float:
    """The largest relative error of time, on any link at any load up to its true one."""
    flows = np.linspace(0, 1, 21)[:, None] * true_flow
    true, fitted = (with_curves(game, BPR, p).network.latency.time(flows) for p in (TRUTH, theta))
    return float(np.abs(fitted[true > 0] / true[true > 0] - 1).max())


def ours(game: Game, counts: pd.DataFrame) -> tuple[Fit, Fit]:
    """The default fit, and its point estimate alone."""
    seconds, result = fastest(lambda: attempt(fit_latency, game, counts=counts))
    whole = Fit(seconds, result.theta, result.links["flow"].to_numpy())
    return whole, whole._replace(seconds=result.estimate_seconds)


def theirs(game: Game, counts: pd.DataFrame, gap: float, python: Path, limit: float) -> Fit:
    given = {
        "counted": game.network.link_ids.get_indexer(counts["link_id"]),
        "counts": counts["volume"].to_numpy(),
    }
    found, _ = peers.ask_aequilibrae(
        python, "fit", game, gap=gap, step=STEPS[gap], limit=limit, **given
    )
    return Fit(float(found["seconds"]), found["theta"], found["best_flow"], "flow" not in found)


def mean_time(fits: Sequence[Fit]) -> Answer:
    stopped = any(fit.stopped for fit in fits)
    return Answer(float(np.mean([fit.seconds for fit in fits])), None if stopped else fits[0].flow)


def compare(name: str, settings: Settings) -> None:
    game = public_game(name)
    truth = with_curves(game, BPR, TRUTH)
    true_flow = solve_equilibrium(truth).links["flow"].to_numpy()
    seeds = range(1 if settings.quick else DRAWS)
    draws = [simulate_counts(truth, share=0.3, noise=0.05, seed=seed).count for seed in seeds]

    def errors(fits: Sequence[Fit]) -> list[float]:
        return [curve_error(game, fit.theta, true_flow) for fit in fits]

    def line(method: str, time: Any, fits: Sequence[Fit], target: str = "") -> None:
        misses = errors(fits)
        gaps = (independent_gap(plain(with_curves(game, BPR, f.theta)), f.flow) for f in fits)
        row(
            {
                name: method,
                "Mean time": time,
                "Curve error, mean and worst": f"{np.mean(misses):.2%}, {max(misses):.2%}",
                "Checked gap": f"{max(gaps):.0e}",
                "Target": target,
            }
        )

    whole, estimates = zip(*(ours(game, counts) for counts in draws), strict=True)
    seconds, estimate = (mean_time(fits).seconds for fits in (whole, estimates))
    line("`fit`, default options", mean_time(whole), whole)
    line("Its point estimate alone", mean_time(estimates), estimates)
    for gap in STEPS if settings.aequilibrae else ():
        assert settings.aequilibrae is not None
        limit = settings.patience(seconds, TARGET)
        fits = [theirs(game, counts, gap, settings.aequilibrae, limit) for counts in draws]
        time, lost = mean_time(fits), sum(error > LARGEST_ERROR for error in errors(fits))
        verdicts = (
            judged(f"{TARGET}x", time.seconds >= TARGET * seconds),
            judged("as accurate", np.mean(errors(whole)) <= np.mean(errors(fits))),
        )
        failure = f"Not judged: over {LARGEST_ERROR:.0%} off in {lost} of {len(fits)}"
        stops = sum(fit.stopped for fit in fits)
        target = (failure if lost else "; ".join(verdicts)) + f" ({stops} stopped)" * (stops > 0)
        shown = f"{time} ({time.against(seconds)}; {time.against(estimate)})"
        line(f"Baseline at gap {gap:.0e}", shown, fits, target)
        if not lost:
            return


def measure(settings: Settings) -> None:
    fit_latency("city", period="AM")
    say(
        "The truth is alpha {}, beta {}. In brackets is the time as a multiple of the default "
        "fit's, and of the point estimate's.".format(*TRUTH)
    )
    for name in ("Anaheim",) if settings.quick else ("Anaheim", "Chicago-Sketch"):
        compare(name, settings)
