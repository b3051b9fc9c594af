"""Plan with the finite-horizon Pyomo model and Ipopt."""

from typing import Any

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.formulations.algebra import values_of
from invtraffic.formulations.hedge_control import ControlData, hedge_control_model
from invtraffic.formulations.solver import Solver
from invtraffic.learning.hedge.populations import Populations, pair_table
from invtraffic.learning.hedge.simulation import simulate
from invtraffic.learning.hedge.size import require_bytes

_BYTES_PER_ROUTE_LINK_STEP = 5000


def build_model(populations: Populations, share: Floats, horizon: int) -> Any:
    """The unsolved model. Its variables start where the authority imitates the learners."""
    if populations.epsilon:
        raise InputError(
            "Ipopt needs smooth dynamics, and --epsilon puts kinks in them. Give --epsilon 0, or "
            "use --method adjoint."
        )
    size = horizon * (len(populations.routes.links) + 4 * len(populations.routes))
    work = f"The Pyomo model of {horizon:,} steps on {len(populations.routes):,} routes"
    require_bytes(size * _BYTES_PER_ROUTE_LINK_STEP, work)
    played, mass = simulate(populations, horizon).share, populations.mass
    dead = np.isneginf(populations.weight)
    data = ControlData(
        game=populations.game,
        routes=populations.routes,
        route_ids=populations.route_ids.tolist(),
        players=pair_table(populations.game, populations.demand)["player"].tolist(),
        steps=range(populations.step, populations.step + horizon),
        selfish=(1 - share) * mass,
        controlled=share * mass,
        fixed_cost=populations.fixed_cost,
        toll=populations.incidence @ populations.tolls,
        rates=populations.schedules.at(populations.step, horizon)[:, populations.schedules.kind],
        log_share=np.where(dead, -np.inf, np.log(np.maximum(played, np.finfo(float).tiny))),
        plan=played * (share * mass)[populations.owner],
    )
    return hedge_control_model(data)


def solve_program(
    populations: Populations, share: Floats, horizon: int, ipopt: str, max_iterations: int
) -> tuple[Floats, int, str]:
    """The authority's route flows, Ipopt's iterations, and why it failed, if it did."""
    model = build_model(populations, share, horizon)
    solution = Solver(model, ipopt, max_iter=max_iterations).attempt()
    flows = np.maximum(values_of(model.controlled).reshape(horizon, -1), 0.0)
    total = populations.total(flows)
    scale = np.divide(share * populations.mass, total, out=np.zeros_like(total), where=total > 0)
    failure = "" if solution.converged else f"Ipopt found no plan: {solution.status}."
    return flows * scale[:, populations.owner], solution.iterations, failure
