"""A road network's fit as a case of the general imputation program."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from invtraffic.core.arrays import Floats
from invtraffic.core.family import Parameter
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.estimation.imputation.counted_flows import counted_flows, mean_counts
from invtraffic.estimation.objective.losses import HUBER_THRESHOLD, LOSSES
from invtraffic.estimation.objective.measurements import Measurements
from invtraffic.estimation.objective.parameters import FACTORS, HELD, Parameterisation
from invtraffic.estimation.objective.problem import Problem
from invtraffic.formulations.algebra import combination
from invtraffic.formulations.inequality import ByCase, Imputation, Inequality
from invtraffic.formulations.latency import link_times, own_constants
from invtraffic.formulations.node_link import NodeLink


def parameter_names(parameters: Parameterisation) -> list[str]:
    """`alpha`, or `ramp:alpha` where there are several groups."""
    several = len(parameters.groups) > 1
    return [f"{group}:{name}" if several else name for group, name in parameters.labels]


def road_imputation(
    parameters: Parameterisation,
    theta: Floats,
    cases: dict[str, Inequality],
    data: Measurements,
    sd: Floats,
    game: Game,
) -> Imputation:
    """The program over the given feasible sets, with `theta` as its start."""
    links, fixed = game.network.link_count, game.finite_fixed_costs()[0].tolist()

    def residuals(flows: ByCase, costs: ByCase, variables: list[Any]) -> list[Any]:
        entries = [flow for period in cases for flow in flows[period]]
        entries += [costs[period][link] - fixed[link] for period in cases for link in range(links)]
        entries += _point_times(parameters, data, variables)
        matrix = csr_array(hstack([data.of_flows, data.of_times, data.of_points]) / sd[:, None])
        constants = ((data.offset - data.observed) / sd).tolist()
        return [a + b for a, b in zip(combination(matrix, entries), constants, strict=True)]

    ranges = zip(parameters.lower.tolist(), parameters.upper.tolist(), strict=True)
    unknowns = list(
        map(Parameter, parameter_names(parameters), theta.tolist(), ranges, strict=True)
    )
    losses = [LOSSES[loss] for loss in data.loss]
    return Imputation(unknowns, cases, residuals, losses, HUBER_THRESHOLD)


def road_inequality(
    game: Game, parameters: Parameterisation, units: tuple[float, float], **polyhedron: Any
) -> Inequality:
    """Wardrop's inequality over a polyhedron whose flows are classes x links, flattened."""
    latency, fixed = parameters.latency(parameters.start), game.finite_fixed_costs().tolist()
    size = latency.size

    def cost(flows: list[Any], variables: list[Any]) -> list[Any]:
        constants = own_constants(latency)
        constants[-1] = _fitted_constants(parameters, np.arange(len(constants[-1])), variables)
        # Rounding can leave a flow a hair below zero, where a fractional power is not a number.
        totals = [abs(sum(flows[link::size])) for link in range(size)]
        times = link_times(latency, totals, constants)
        return [time + extra for row in fixed for time, extra in zip(times, row, strict=True)]

    labels: list[Any] = game.network.link_ids.tolist()
    if len(game.classes) > 1:
        labels = [(vehicles.name, link) for vehicles in game.classes for link in labels]
    flow_unit, cost_unit = units
    return Inequality(
        cost=cost, labels=labels, flow_unit=flow_unit, cost_unit=cost_unit, **polyhedron
    )


def typical_units(flows: Floats, costs: Floats) -> tuple[float, float]:
    """A typical link flow, and what a unit of it pays."""
    used = flows > 0
    if not used.any():
        return 1.0, 1.0
    return float(flows[used].mean()), float(np.average(costs[used], weights=flows[used])) or 1.0


def node_link_imputation(problem: Problem, sd: Floats) -> Imputation:
    """The whole program, with a variable for each period, origin and link."""
    game, parameters = problem.game, problem.parameters
    means, missing = mean_counts(problem)
    units = typical_units(means, np.broadcast_to(game.network.free_flow_time, means.shape))
    cases = {}
    for period, demand in game.demands.items():
        flows = NodeLink.of(game, demand)
        polyhedron = {
            "matrix": flows.matrix,
            "bound": flows.arrivals,
            "loading": flows.loading(game),
        }
        cases[period] = road_inequality(game, parameters, units, **polyhedron)
    program = road_imputation(parameters, parameters.start, cases, problem.data, sd, game)
    if missing.any():
        return program
    known = {period: flows.ravel() for period, flows in counted_flows(problem)[0].items()}
    return replace(program, known_flows=known)


def _fitted_constants(
    parameters: Parameterisation, rows: Any, variables: list[Any]
) -> list[list[Any]]:
    held = parameters.held.select(rows)
    (constants,) = own_constants(replace(parameters.base, terms=(held,)))
    slots = parameters.slots[parameters.group_of[rows]].tolist()
    for row, positions in zip(constants, slots, strict=True):
        for column, slot in enumerate(positions):
            if slot != HELD:
                is_factor = column < len(FACTORS)
                row[column] = row[column] * variables[slot] if is_factor else variables[slot]
    return constants


def _point_times(
    parameters: Parameterisation, data: Measurements, variables: list[Any]
) -> list[Any]:
    size = len(data.point_rows)
    term = replace(parameters.held.select(data.point_rows), links=np.arange(size))
    constants = _fitted_constants(parameters, data.point_rows, variables)
    return link_times(Latency((term,), np.zeros(size)), data.point_loads.tolist(), [constants])
