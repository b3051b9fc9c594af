"""Options of `learn`."""

from dataclasses import dataclass

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions


@dataclass(frozen=True, kw_only=True)
class LearnOptions(RunOptions, GameOptions):
    pass
