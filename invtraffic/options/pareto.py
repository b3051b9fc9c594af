"""Options of `pareto`."""

from dataclasses import dataclass

from invtraffic.options.fit import EstimationOptions
from invtraffic.options.schema import Share, Whole, option

SLIDE_WEIGHTS = (0.001, 0.01, 0.1, 0.9, 0.99, 0.999)


@dataclass(frozen=True, kw_only=True)
class ParetoOptions(EstimationOptions):
    weights: tuple[Share, ...] = option(
        SLIDE_WEIGHTS, "The values of w_obs to solve for. The ends, 0 and 1, are always added."
    )
    refine: Whole = option(0, "More weights to add, one by one, where the curve bends most.")
