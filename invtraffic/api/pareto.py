"""The `pareto` verb, and a road network's fit as a problem for the Pyomo models."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from invtraffic.api.running import executor_for
from invtraffic.api.source import gather, load_game
from invtraffic.api.verb import verb
from invtraffic.estimation.imputation.pareto_result import ParetoResult
from invtraffic.estimation.objective.problem import pose
from invtraffic.options.pareto import ParetoOptions

if TYPE_CHECKING:
    from invtraffic.formulations.inequality import Imputation


@verb("pareto")
def trace_pareto(source: Any, options: ParetoOptions) -> ParetoResult:
    """Trace the trade-off between being an equilibrium and agreeing with the counts."""
    problem = pose(load_game(source, options, counts=options.counts), options)
    from invtraffic.estimation.imputation.weighted_sum import trace

    with executor_for(options) as executor:
        return trace(problem, options, executor)


def road_problem(source: Any, **options: Any) -> "Imputation":
    """A network and its counts, for `inverse_vi_model`, `bilevel_model` and `weighted_sum_model`.

    It has a variable for each period, origin and link, so it suits small networks. The options
    are those of `trace_pareto`, and so is the sd of counts that give none.
    """
    from invtraffic.estimation.imputation.road_program import node_link_imputation
    from invtraffic.estimation.search.bilevel import fit_bilevel

    data, values = gather(source, "pareto", options)
    parsed = ParetoOptions.parse(values)
    game = load_game(data, parsed, counts=parsed.counts)
    game.require_demand()
    problem = pose(game, replace(parsed, shrinkage=0.0))
    sd = fit_bilevel(problem).sd
    assert sd is not None
    return node_link_imputation(problem, sd)
