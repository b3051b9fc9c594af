"""The travel time of every link, as a weighted sum of family terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invtraffic.core.arrays import Flags, Floats, Indices, freeze
from invtraffic.core.family import FLOW, Family


@dataclass(frozen=True, eq=False)
class Term:
    """One family on some links. A row adds `weight` times the family's time to its link.

    A link may have several rows, in one term or in many.
    """

    family: Family
    links: Indices
    weight: Floats
    free_flow_time: Floats
    capacity: Floats
    parameters: Floats  # rows x the family's parameters

    def __post_init__(self) -> None:
        freeze(self)

    @classmethod
    def of(
        cls,
        family: Family,
        links: ArrayLike,
        free_flow_time: ArrayLike,
        capacity: ArrayLike,
        parameters: ArrayLike,
        weight: ArrayLike = 1.0,
    ) -> Term:
        """A term from values that are given for each row, or once for all."""
        rows = np.array(links, dtype=np.int64)

        def spread(values: ArrayLike, *width: int) -> Floats:
            return np.broadcast_to(np.asarray(values, dtype=float), (len(rows), *width)).copy()

        columns = map(spread, (weight, free_flow_time, capacity))
        return cls(family, rows, *columns, spread(parameters, len(family.parameters)))  # type: ignore[call-arg]

    def select(self, rows: Flags | Indices) -> Term:
        columns = (self.links, self.weight, self.free_flow_time, self.capacity, self.parameters)
        return Term(self.family, *(column[rows] for column in columns))  # type: ignore[arg-type]

    def inputs(self, load: Floats) -> list[Floats]:
        """The formula's arguments for each row, given the load on every link."""
        return [load[..., self.links], self.free_flow_time, self.capacity, *self.parameters.T]

    def derivative(self, load: Floats, *positions: int) -> Floats:
        """Each row's weighted time, differentiated by the formula's inputs at `positions`."""
        inputs = self.inputs(load)
        (values,) = self.family.program(positions).run(inputs)
        return np.broadcast_to(self.weight * values, inputs[FLOW].shape)


@dataclass(frozen=True, eq=False)
class Latency:
    """Travel times as functions of assigned flow, which rides on top of a fixed `background`.

    Flows are in passenger-car equivalents, with links along the last axis.
    """

    terms: tuple[Term, ...]
    background: Floats

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def size(self) -> int:
        return len(self.background)

    def load(self, flow: Floats) -> Floats:
        """All the traffic on each link: what the formulas take."""
        return np.maximum(flow, 0.0) + self.background

    def time(self, flow: Floats) -> Floats:
        return self._total(flow, Term.derivative)

    def slope(self, flow: Floats) -> Floats:
        return self._total(flow, lambda term, load: term.derivative(load, FLOW))

    def curvature(self, flow: Floats) -> Floats:
        return self._total(flow, lambda term, load: term.derivative(load, FLOW, FLOW))

    def externality(self, flow: Floats) -> Floats:
        """The delay that one more unit of flow imposes on the rest: the marginal-cost toll."""
        return flow * self.slope(flow)

    def integral(self, flow: Floats) -> Floats:
        """Each link's share of the Beckmann potential."""

        def area(term: Term, load: Floats) -> Floats:
            return term.weight * term.family.integrate(term.inputs(load))

        total = self._total(flow, area)
        return total - self._total(0 * flow, area) if self.background.any() else total

    def constant_links(self) -> Flags:
        """Where the time does not depend on the flow."""
        varies = np.zeros(self.size, dtype=bool)
        for term in self.terms:
            _, *constants = term.inputs(self.background)
            # Far past capacity, since some files put capacity 1 beside a tiny coefficient.
            probes = term.capacity * np.array([[0.5], [2.0], [1e4]])
            with np.errstate(over="ignore", invalid="ignore"):
                (slope,) = term.family.program((FLOW,)).run([probes, *constants])
            varies[term.links[(term.weight * slope * np.ones_like(probes) != 0).any(axis=0)]] = True
        return ~varies

    def overridden(self, terms: Sequence[Term]) -> Latency:
        """This latency with `terms` in place of whatever their links had."""
        keep = np.ones(self.size, dtype=bool)
        for term in terms:
            keep[term.links] = False
        kept = [term.select(keep[term.links]) for term in self.terms if keep[term.links].any()]
        return replace(self, terms=(*kept, *terms))

    def _total(self, flow: Floats, row_values: Callable[[Term, Floats], Any]) -> Floats:
        load = self.load(flow)
        total = np.zeros(load.size)
        # One flat scatter serves a single flow vector and a stack of them alike.
        offsets = np.arange(0, load.size, self.size)[:, None]
        for term in self.terms:
            cells = (offsets + term.links).ravel()
            total += np.bincount(cells, np.ravel(row_values(term, load)), load.size)
        return total.reshape(load.shape)
