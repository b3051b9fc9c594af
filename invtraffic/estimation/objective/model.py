"""From theta to the modelled observations and their exact derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from invtraffic.core.arrays import Floats
from invtraffic.core.executor import LocalExecutor
from invtraffic.core.game import Game
from invtraffic.core.latency import Latency
from invtraffic.equilibrium.assignment import Assignment
from invtraffic.equilibrium.engine import Engine
from invtraffic.equilibrium.splits.route_split import RouteSplit
from invtraffic.equilibrium.splits.tied_routes import choice_costs
from invtraffic.estimation.objective.measurements import Measurements
from invtraffic.estimation.objective.parameters import Parameterisation, times_at

# With more unknowns than this, rows that depend on theta alone keep a sparse Jacobian.
_DENSE_COLUMNS = 24
_MANY_COMMODITIES = 20_000


class Equilibria:
    """An engine for each period, each of which starts a solve from its last one.

    Where counts depend on how classes share the links, class flows are those of most entropy.

    Attributes:
        volumes: For each period, vehicles by commodity in place of the demand's own, or None.
    """

    def __init__(self, game: Game, gap: float, threads: int = 1) -> None:
        self.game, self.gap = game, gap
        inner = max(1, threads // max(len(game.demands), 1))
        self.engines = [Engine(game, demand, inner) for demand in game.demands.values()]
        self.volumes: Sequence[Floats | None] = [None] * len(self.engines)
        self._executor = LocalExecutor(threads)
        self._splits: dict[int, RouteSplit] = {}
        self._classes_show = len(game.classes) > 1 and (
            len({vehicles.pce for vehicles in game.classes}) > 1
            or (game.counts is not None and (game.counts.table["class"] != "").any())
        )

    def solve(self, latency: Latency, gap: float = 0.0) -> list[Assignment]:
        """Every period's equilibrium, to the looser of `gap` and the one asked for at the start."""
        gap, afresh = max(gap, self.gap), gap <= self.gap

        def solve_period(_: None, period: int) -> Assignment:
            engine = self.engines[period]
            solved = engine.solve(latency, volume=self.volumes[period], gap=gap, afresh=afresh)
            if not self._classes_show:
                return solved
            split = self._splits[period] = RouteSplit(engine, choice_costs(self.game, solved), gap)
            converged = solved.converged and split.converged
            return replace(solved, class_flows=split.class_flows, converged=converged)

        return self._executor.map(solve_period, None, range(len(self.engines)), "Solving periods")

    def responses(self, solved: Sequence[Assignment], cost_changes: Sequence[Floats]) -> Floats:
        """Periods x classes x links x columns: how the last solve's class flows move."""

        def respond(_: None, period: int) -> Floats:
            total = self.engines[period].sensitivity().flow_response(cost_changes[period])
            if self._classes_show:
                return self._splits[period].class_response(total)
            # Sensors see only the sum, so any split will do.
            classes = len(self.game.classes)
            return np.array([total / classes] * classes)

        return np.array(self._executor.map(respond, None, range(len(solved)), "Differentiating"))


def counted_vehicles(game: Game, equilibrium: Assignment) -> Floats:
    """What a sensor sees: the vehicles of all classes, and the background flow."""
    return 1 / game.class_pce() @ equilibrium.class_flows + game.network.latency.background


@dataclass(frozen=True, eq=False)
class Point:
    """A theta and what follows from it.

    Attributes:
        modelled: The value of each row of the measurements.
        solved: Each period's equilibrium; empty if no row needs one.
        jacobian: Rows x theta, dense or sparse; None until `Model.differentiated`.
        responses: Periods x classes x links x theta: the derivatives of the flows.
    """

    theta: Floats
    modelled: Floats
    solved: Sequence[Assignment] = ()
    jacobian: Any = None
    responses: Floats | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Measurements as a function of theta. Without `equilibria`, no row may need one."""

    parameters: Parameterisation
    data: Measurements
    equilibria: Equilibria | None = None

    @property
    def dear(self) -> bool:
        """Whether a solve takes long enough to be worth sparing."""
        engines = self.equilibria.engines if self.equilibria else ()
        return any(len(engine.demand) > _MANY_COMMODITIES for engine in engines)

    def at(self, theta: Floats, gap: float = 0.0) -> Point:
        if self.equilibria is None:
            return self.given(theta, ())
        return self.given(theta, self.equilibria.solve(self.parameters.latency(theta), gap))

    def given(self, theta: Floats, solved: Sequence[Assignment]) -> Point:
        """The point of a theta whose equilibria are known."""
        if not solved:
            return Point(theta, self.data.modelled(self.parameters, theta))
        flows = np.array([period.class_flows for period in solved])
        times = np.array([period.time for period in solved])
        return Point(theta, self.data.modelled(self.parameters, theta, flows, times), solved)

    def before(self, gap: float) -> Floats:
        """The modelled values under the network's own latencies."""
        parameters, data, values = self.parameters, self.data, self.data.offset.copy()
        if len(data.point_rows):
            links = parameters.held.links[data.point_rows]
            values += data.of_points @ times_at(parameters.base, links, data.point_loads)
        if self.equilibria is not None:
            solved = self.equilibria.solve(parameters.base, gap)
            values += data.of_flows @ np.ravel([period.class_flows for period in solved])
            values += data.of_times @ np.ravel([period.time for period in solved])
        return values

    def differentiated(self, point: Point) -> Point:
        """The point with its Jacobian. Unless it has `responses`, it must be the last solved."""
        data, parameters, theta = self.data, self.parameters, point.theta
        jacobian: Any = 0.0
        needs_flows = data.at_equilibrium.any()
        if len(data.point_rows):
            gradient = parameters.gradient_at(theta, data.point_rows, data.point_loads)
            dense = needs_flows or len(theta) <= _DENSE_COLUMNS
            jacobian = data.of_points @ (gradient.toarray() if dense else gradient)
        if self.equilibria is None:
            return replace(point, jacobian=jacobian)
        direct = [parameters.dense_time_gradient(theta, period.flow) for period in point.solved]
        responses = point.responses
        if responses is None:
            responses = self.equilibria.responses(point.solved, direct)
        if needs_flows:
            jacobian += data.of_flows @ responses.reshape(data.of_flows.shape[1], len(theta))
        if data.of_times.nnz:
            slopes = np.array([period.latency.slope(period.flow) for period in point.solved])
            total = np.array(direct) + slopes[:, :, None] * responses.sum(axis=1)
            jacobian += data.of_times @ total.reshape(slopes.size, len(theta))
        return replace(point, jacobian=jacobian, responses=responses)

    def adopted(self, point: Point) -> Point:
        """A differentiated point of a model with other measurements, at no new solve."""
        fresh = self.given(point.theta, point.solved)
        return self.differentiated(replace(fresh, responses=point.responses))

    def metric(self, point: Point) -> Floats:
        """The parameterisation's, over the flows of a point."""
        return self.parameters.metric(point.theta, self.reach(point))

    def reach(self, point: Point) -> Floats:
        """For each group, the highest flow/capacity that its curve is asked for."""
        parameters, data = self.parameters, self.data
        held, reach = parameters.held, np.zeros(len(parameters.groups))
        ratios = data.point_loads / held.capacity[data.point_rows]
        np.maximum.at(reach, parameters.group_of[data.point_rows], ratios)
        for period in point.solved:
            ratios = parameters.base.load(period.flow)[held.links] / held.capacity
            np.maximum.at(reach, parameters.group_of, ratios)
        return reach
