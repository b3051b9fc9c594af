"""Plan with the finite-horizon Pyomo model and Ipopt."""

from typing import Any

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.formulations.algebra import values_of
from invtraffic.formulations.hedge_control import ControlData, hedge_control_model
from invtraffic.formulations.solution import Solution
from invtraffic.formulations.solver import Solver
from invtraffic.learning.hedge.populations import Populations, player_table
from invtraffic.learning.hedge.simulation import CERTAIN, simulate
from invtraffic.learning.hedge.size import require_bytes

_BYTES_PER_ROUTE_LINK_STEP = 5000


def build_model(populations: Populations, share: Floats, start: Floats) -> Any:
    """The unsolved model. Its variables start from the play under the route flows `start`."""
    horizon = len(start)
    if populations.epsilon:
        raise InputError(
            "Ipopt needs smooth dynamics, and --epsilon puts kinks in them. Give --epsilon 0, or "
            "use --method adjoint."
        )
    size = horizon * (len(populations.routes.links) + 4 * len(populations.routes))
    work = f"The Pyomo model of {horizon:,} steps on {len(populations.routes):,} routes"
    require_bytes(size * _BYTES_PER_ROUTE_LINK_STEP, work)
    played = simulate(populations, horizon, CERTAIN, share, lambda row, _: start[row]).share
    mass = populations.mass
    dead = np.isneginf(populations.weight)
    data = ControlData(
        game=populations.game,
        routes=populations.routes,
        route_ids=populations.route_ids.tolist(),
        players=player_table(populations.game, populations.demand)["player"].tolist(),
        steps=range(populations.step, populations.step + horizon),
        selfish=(1 - share) * mass,
        controlled=share * mass,
        fixed_cost=populations.fixed_cost,
        toll=populations.incidence @ populations.tolls,
        rates=populations.schedules.at(populations.step, horizon)[:, populations.schedules.kind],
        log_share=np.where(dead, -np.inf, np.log(np.maximum(played, np.finfo(float).tiny))),
        plan=start,
    )
    return hedge_control_model(data)


def solve_program(
    populations: Populations, share: Floats, start: Floats, ipopt: str, max_iterations: int
) -> tuple[Floats, Solution]:
    """The authority's route flows, scaled to its exact share, and how the solve ended."""
    model = build_model(populations, share, start)
    solution = Solver(model, ipopt, max_iter=max_iterations).attempt()
    flows = np.maximum(values_of(model.controlled).reshape(start.shape), 0.0)
    total = populations.total(flows)
    scale = np.divide(share * populations.mass, total, out=np.zeros_like(total), where=total > 0)
    return flows * scale[:, populations.owner], solution
