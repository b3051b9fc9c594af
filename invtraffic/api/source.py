"""Read a game from files, frames or a graph, and write one back."""

from os import PathLike
from pathlib import Path
from typing import Any

from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.io.assemble import assemble, revise
from invtraffic.io.folder import find_source
from invtraffic.io.scenario import resolve
from invtraffic.io.sources import Source
from invtraffic.options.game import GameOptions


def load_game(source: Any, options: GameOptions, counts: Any = None) -> Game:
    """The game of a folder, a TNTP network file, `tntp:Name` or a `Game`, under `options`.

    `counts` become `game.counts` in place of the source's own. They are checked against all
    periods, and then `options.period` leaves out the rows of the others.
    """
    if isinstance(source, Game):
        return revise(source, options, counts)
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"A source is a path, an example's name or a Game, not {type(source).__name__}. "
            "game_from_frames and game_from_networkx make a Game."
        )
    return assemble(find_source(Path(source), options), options, counts)


def read_game(source: Any, *, counts: Any = None, **options: Any) -> Game:
    """Read and check a game.

    Args:
        source: A data folder, a TNTP network file, `tntp:Name`, a scenario file, the name of an
            example, or a `Game` to which the options are applied.
        counts: A path or frame of counts, in place of the source's own.
        **options: Those on reading, which every verb takes too, such as `period` or `demand`.
    """
    source, values = resolve(source, GameOptions)
    given = GameOptions.convert(options)
    return load_game(source, GameOptions.parse({**values, **given}), counts)


def game_from_frames(
    links: Any, demand: Any = None, nodes: Any = None, counts: Any = None, **options: Any
) -> Game:
    """Make a game from frames that have the columns of the CSV files.

    Args:
        links: As `link.csv`.
        demand: As `demand.csv`; also a square matrix, or a mapping from (origin, destination).
        nodes: As `node.csv`.
        counts: As `count.csv`.
        **options: As for `read_game`; and `latency`, a frame like `latency.csv`.
    """
    source = Source(links=links, demand=demand, nodes=nodes, latency=options.pop("latency", None))
    return assemble(source, GameOptions.parse(options), counts)
