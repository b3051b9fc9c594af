"""Options of `fit`."""

from dataclasses import dataclass

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions


@dataclass(frozen=True, kw_only=True)
class FitOptions(RunOptions, GameOptions):
    pass
