"""Options of `rates`."""

from dataclasses import dataclass

from invtraffic.options.game import GameOptions
from invtraffic.options.run import RunOptions


@dataclass(frozen=True, kw_only=True)
class RatesOptions(RunOptions, GameOptions):
    pass
