"""The `fit` verb."""

from typing import Any

from invtraffic.api.running import executor_for
from invtraffic.api.source import load_game
from invtraffic.api.verb import verb
from invtraffic.estimation.calibration import calibrate
from invtraffic.estimation.fit_result import FitResult
from invtraffic.estimation.objective.problem import pose
from invtraffic.options.fit import FitOptions


@verb("fit")
def fit_latency(source: Any, options: FitOptions) -> FitResult:
    """Fit latency functions to counts and travel times, and say how far to trust them."""
    game = load_game(source, options, counts=options.counts)
    problem = pose(game, options, use_demand=options.method != "regression")
    with executor_for(options) as executor:
        return calibrate(problem, options, executor)
