"""The map from a vector of unknowns, theta, to the latency of every link."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Floats, Indices, freeze, runs
from invtraffic.core.family import FREE_FLOW_TIME, Family
from invtraffic.core.formula import Program
from invtraffic.core.latency import Latency, Term

FACTORS = ("free_flow_time_factor", "capacity_factor")
HELD = -1
Rows = Indices | slice
_EVERY_ROW = slice(None)
_METRIC_POINTS = np.linspace(0.0, 1.0, 9)[1:]
# A nonlinear parameter's own size, as a step, counts as this relative change of the curve.
_NONLINEAR_REACH = 0.2


@dataclass(frozen=True, eq=False)
class Parameterisation:
    """One family on some links, with a curve for each group of them. Other links keep `base`.

    A curve's columns are `FACTORS`, then the family's parameters. A row is a fitted link.

    Attributes:
        base: The network's own latency.
        held: The fitted links, with their own free-flow times and capacities, and the values of
            the parameters that are not fitted.
        groups: The name of each group.
        group_of: The group of each row.
        slots: Groups x columns: the position in theta, or `HELD`.
        start: The theta closest to the network's own curves.
    """

    base: Latency
    held: Term
    groups: tuple[str, ...]
    group_of: Indices
    slots: Indices
    start: Floats
    lower: Floats
    upper: Floats

    def __post_init__(self) -> None:
        freeze(self)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def family(self) -> Family:
        return self.held.family

    @property
    def columns(self) -> tuple[str, ...]:
        return (*FACTORS, *(parameter.name for parameter in self.family.parameters))

    @cached_property
    def cells(self) -> tuple[Indices, ...]:
        """The group and the column of each entry of theta."""
        return np.nonzero(self.slots != HELD)

    @property
    def labels(self) -> list[tuple[str, str]]:
        """The group and the name of each entry of theta."""
        cells = zip(*self.cells, strict=True)
        return [(self.groups[group], self.columns[column]) for group, column in cells]

    @property
    def index(self) -> Indices:
        """Rows x the family's parameters: the position in theta, or `HELD`."""
        return self.slots[self.group_of, len(FACTORS) :]

    @cached_property
    def linear(self) -> np.ndarray:
        """For each entry of theta, whether it is among those in which time is jointly affine."""
        return np.isin(self.cells[1] - len(FACTORS), self.family.linear)

    @cached_property
    def scales(self) -> np.ndarray:
        """For each entry of theta, whether it alone multiplies its curve's delay."""
        return self.linear & (len(self.family.linear) == 1) & (self.lower >= 0)

    @cached_property
    def row_of(self) -> Indices:
        """For each link of the network, its row, or -1 if it is not fitted."""
        rows = np.full(self.base.size, -1)
        rows[self.held.links] = np.arange(len(self.group_of))
        return rows

    @cached_property
    def typical(self) -> Indices:
        """The row that stands for each group: the one of median free-flow time."""
        order = np.lexsort((self.held.free_flow_time, self.group_of))
        sizes = np.bincount(self.group_of)
        return order[np.cumsum(sizes) - (sizes + 1) // 2]

    def term(self, theta: Floats) -> Term:
        """The fitted links' term."""
        free_flow_time, capacity, *values = self._inputs(theta, _EVERY_ROW)
        parameters = np.column_stack(values)
        return replace(
            self.held, free_flow_time=free_flow_time, capacity=capacity, parameters=parameters
        )

    def latency(self, theta: Floats) -> Latency:
        """The latency of all links. Its last term is `term(theta)`."""
        return replace(self.base, terms=(*self._kept, self.term(theta)))

    def time_gradient(self, theta: Floats, flow: Floats) -> csr_array:
        """Links x theta: ∂ℓ/∂θ at the given assigned flows."""
        links = self.held.links
        rows = self.gradient_at(theta, np.arange(len(links)), self.base.load(flow)[links])
        starts = rows.indptr[np.searchsorted(links, np.arange(self.base.size + 1))]
        return csr_array((rows.data, rows.indices, starts), shape=(self.base.size, len(self)))

    def dense_time_gradient(self, theta: Floats, flow: Floats) -> Floats:
        links = self.held.links
        values = self._derivatives(theta, _EVERY_ROW, self.base.load(flow)[links])[1]
        gradient = np.zeros((self.base.size, len(self) + 1))  # `HELD` is the last column
        gradient.ravel()[self._gradient_cells] = values
        return gradient[:, :-1]

    def time_at(self, theta: Floats, rows: Indices, loads: Floats) -> Floats:
        """The time of each of `rows` under its entry of `loads`."""
        (time,) = self.family.program(()).run([loads, *self._inputs(theta, rows)])
        return np.broadcast_to(time, loads.shape)

    def gradient_at(self, theta: Floats, rows: Indices, loads: Floats) -> csr_array:
        """The derivatives of `time_at`, with a column for each entry of theta."""
        return self._sparse(self._derivatives(theta, rows, loads)[1], rows)

    def curve_points(self, ratios: Floats) -> tuple[Indices, Floats]:
        """The rows and loads that trace each group's curve at groups x points flow/capacity."""
        rows = np.repeat(self.typical, ratios.shape[1])
        return rows, self.held.capacity[rows] * ratios.ravel()

    def time_unit(self, rows: Indices) -> Floats:
        """What a curve's times are divided by: the free-flow time, or 1 where that is 0."""
        free_flow_time = self.held.free_flow_time[rows]
        return np.where(free_flow_time > 0, free_flow_time, 1.0)

    def relative_gradient(self, theta: Floats, rows: Indices, loads: Floats) -> csr_array:
        """The derivatives of the logarithm of `time_at`."""
        return self._sparse(self._relative_derivatives(theta, rows, loads), rows)

    def metric(self, theta: Floats, reach: Floats) -> Floats:
        """M, such that √(dᵀMd) is the relative change of the curves under a step d.

        Curves run to each group's `reach` of flow/capacity, and at least to capacity.
        """
        points = self.curve_points(np.maximum(reach, 1.0)[:, None] * _METRIC_POINTS)
        slots = self._free_slots
        values = self._relative_derivatives(theta, *points)
        values = values.reshape(len(slots), len(_METRIC_POINTS), slots.shape[1])
        blocks = np.zeros((len(self) + 1, len(self) + 1))  # `HELD` is the last row and column
        blocks[slots[:, :, None], slots[:, None]] = values.transpose(0, 2, 1) @ values
        metric = blocks[:-1, :-1] / len(_METRIC_POINTS)
        size = np.maximum(np.abs(theta), self._usual_size)
        extra = np.where(self.linear, 1e-9 * metric.diagonal(), (_NONLINEAR_REACH / size) ** 2)
        return metric + np.diag(np.where(extra > 0, extra, size**-2.0))

    def at_bounds(self, theta: Floats) -> np.ndarray:
        """Where a bound holds theta back. One of many coefficients at zero is just not needed."""
        unneeded = self.linear & (len(self.family.linear) > 1) & (theta <= 1e-6)
        return ((theta <= self.lower) | (theta >= self.upper)) & ~unneeded

    def of_group(self, group: int) -> Parameterisation:
        """The parameterisation of one group's links alone."""
        rows, own = self.group_of == group, self.cells[0] == group
        slots = numbered(self.slots[[group]] != HELD)
        vectors = (self.start[own], self.lower[own], self.upper[own])
        held, names = self.held.select(rows), (self.groups[group],)
        return Parameterisation(self.base, held, names, 0 * self.group_of[rows], slots, *vectors)

    @cached_property
    def _usual_size(self) -> Floats:
        starts = np.array([1.0, 1.0, *(p.start for p in self.family.parameters)])
        return np.where(starts != 0, np.abs(starts), 1.0)[self.cells[1]]

    @cached_property
    def _free_columns(self) -> list[int]:
        return np.unique(self.cells[1]).tolist()

    @cached_property
    def _free_slots(self) -> Indices:
        return self.slots[:, self._free_columns]

    @cached_property
    def _gradient_cells(self) -> Indices:
        """Into the flattened dense gradient. `HELD` lands in the spare column of the row before."""
        return self.held.links[:, None] * (len(self) + 1) + self._free_slots[self.group_of]

    @cached_property
    def _fitting(self) -> list[tuple[int, Indices, Flags | None]]:
        """Each free column, its slot in each row, and the rows that hold it, if any do."""
        by_row = ((column, self.slots[self.group_of, column]) for column in self._free_columns)
        return [(k, slots, slots == HELD if HELD in slots else None) for k, slots in by_row]

    @cached_property
    def _program(self) -> Program:
        """For the time, then its derivative in each free column."""
        return self.family.program((), *((FREE_FLOW_TIME + k,) for k in self._free_columns))

    @cached_property
    def _kept(self) -> tuple[Term, ...]:
        return self.base.overridden([self.held]).terms[:-1]

    @cached_property
    def _own(self) -> list[Floats]:
        return [self.held.free_flow_time, self.held.capacity, *self.held.parameters.T]

    def _derivatives(self, theta: Floats, rows: Rows, loads: Floats) -> tuple[Floats, Floats]:
        """The time, and rows x free columns of its derivatives."""
        time, *derivatives = self._program.run([loads, *self._inputs(theta, rows)])
        values = np.empty((len(loads), len(derivatives)))
        for k, (column, derivative) in enumerate(zip(self._free_columns, derivatives, strict=True)):
            scaled = column < len(FACTORS)
            values[:, k] = derivative * self._own[column][rows] if scaled else derivative
        return time, values

    def _relative_derivatives(self, theta: Floats, rows: Indices, loads: Floats) -> Floats:
        time, values = self._derivatives(theta, rows, loads)
        return values / np.where(time > 0, time, 1.0)[..., None]

    def _sparse(self, values: Floats, rows: Indices) -> csr_array:
        slots = self._free_slots[self.group_of[rows]]
        fitted = slots != HELD
        starts = np.concatenate([[0], np.cumsum(fitted.sum(axis=1))])
        return csr_array((values[fitted], slots[fitted], starts), shape=(len(rows), len(self)))

    def _inputs(self, theta: Floats, rows: Rows) -> list[Floats]:
        inputs = [values[rows] for values in self._own]
        for column, slots, held in self._fitting:
            value = theta[slots[rows]]
            value = value * inputs[column] if column < len(FACTORS) else value
            inputs[column] = value if held is None else np.where(held[rows], inputs[column], value)
        return inputs


def numbered(free: np.ndarray) -> Indices:
    """Slots for groups x columns flags of what is fitted."""
    return np.where(free, np.cumsum(free).reshape(free.shape) - 1, HELD)


def times_at(latency: Latency, links: Indices, loads: Floats) -> Floats:
    """The time of each of `links` under its entry of `loads`, which include background flow."""
    total = np.zeros(len(links))
    for term in latency.terms:
        order = np.argsort(term.links, kind="stable")
        first, end = (np.searchsorted(term.links[order], links, side) for side in ("left", "right"))
        points = np.arange(len(links)).repeat(end - first)
        rows = order[runs(first, end - first)]
        spread = replace(term.select(rows), links=points)
        total += np.bincount(points, spread.derivative(loads), len(links))
    return total
