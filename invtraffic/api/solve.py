"""The `solve` verb."""

from typing import Any

from invtraffic.api.running import executor_for
from invtraffic.api.source import load_game
from invtraffic.api.verb import verb
from invtraffic.equilibrium.solution import SolveResult, solve_game
from invtraffic.io.link_values import read_link_values
from invtraffic.options.solve import SolveOptions


@verb("solve")
def solve_equilibrium(source: Any, options: SolveOptions) -> SolveResult:
    """Find the Wardrop equilibrium, or the system optimum, of each period of a game."""
    game = load_game(source, options)
    tolls = None if options.tolls is None else read_link_values(options.tolls, game.network, "toll")
    with executor_for(options) as executor:
        return solve_game(game, options, tolls, executor)
