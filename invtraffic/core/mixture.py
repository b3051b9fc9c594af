"""Weighted sums of whole latencies, such as the expected latency under a belief."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.family import FIRST_PARAMETER, FLOW, Family
from invtraffic.core.latency import Latency, Term


class Mixture:
    """Latencies prepared so that their times, and any weighted sum of them, cost little.

    Each member is a sum of a few *curves*, which give a time to every link and which members
    share: a grid of 40 alphas by 25 betas has 50. So the members' times are
    `loadings @ curves(flow)`.

    In a weighted sum, rows of one shape (the same link, free-flow time, capacity and nonlinear
    parameters) merge into one, whose linear parameters are their weighted mean.

    Attributes:
        loadings: Members x curves.
    """

    def __init__(self, latencies: Sequence[Latency]) -> None:
        by_family: dict[Family, list[tuple[int, Term]]] = defaultdict(list)
        for member, latency in enumerate(latencies):
            for term in latency.terms:
                by_family[term.family].append((member, term))
        self._blank = Latency((), latencies[0].background)
        size = (len(latencies), self._blank.size)
        self._parts = [_FamilyCurves(terms, *size) for terms in by_family.values()]
        self.loadings = csr_array(hstack([part.loadings for part in self._parts]))

    def at(self, weights: Floats) -> Latency:
        """The sum of the latencies under non-negative `weights`."""
        terms = (part.at(weights) for part in self._parts)
        return replace(self._blank, terms=tuple(term for term in terms if len(term.links)))

    def curves(self, flow: Floats, order: int = 0) -> Floats:
        """Curves x links: the times, or their derivative of that order in the flow."""
        load = self._blank.load(flow)
        return np.concatenate([part.curves(load, order) for part in self._parts])

    def times(self, flow: Floats, order: int = 0) -> Floats:
        """Members x links: the times, or their derivative of that order in the flow."""
        return self.loadings @ self.curves(flow, order)


class _FamilyCurves:
    """The curves of one family.

    A row's time is a sum of *pieces*: its time with the linear parameters at zero, then the
    change for a unit of each. A curve is one piece on some rows, with a coefficient for each row.
    """

    def __init__(self, terms: Sequence[tuple[int, Term]], members: int, links: int) -> None:
        self._linear = list(terms[0][1].family.linear)
        layouts, layout_of = _distinct_layouts([term for _, term in terms], self._linear)
        self._shapes, shapes_of = _distinct_shapes(layouts)
        known: dict[tuple[int, int, bytes], int] = {}
        cells = []
        for (member, term), layout in zip(terms, layout_of, strict=True):
            for piece, factor in enumerate([1.0, *term.parameters.T[self._linear]]):
                scale, coefficients = _factored(term.weight * factor)
                if scale:
                    key = (layout, piece, coefficients.tobytes())
                    cells.append((scale, member, known.setdefault(key, len(known))))
        scales, *where = zip(*cells, strict=True)
        self.loadings = csr_array((scales, tuple(where)), shape=(members, len(known)))

        count = len(self._shapes.links)
        values = np.concatenate([np.frombuffer(key[2]) for key in known])
        pieces = np.concatenate([shapes_of[layout] + piece * count for layout, piece, _ in known])
        curve = np.repeat(np.arange(len(known)), [len(shapes_of[key[0]]) for key in known])
        width = count * (1 + len(self._linear))
        self._by_piece = csr_array((values, (curve, pieces)), shape=(len(known), width)).T
        cell = curve * links + self._shapes.links[pieces % count]
        self._by_cell = csr_array((values, (cell, pieces)), shape=(len(known) * links, width))
        self._by_curve = self.loadings.T

    def at(self, weights: Floats) -> Term:
        totals = (self._by_piece @ (self._by_curve @ weights)).reshape(1 + len(self._linear), -1)
        present = np.flatnonzero(totals[0] > 0)
        weight, shapes = totals[0, present], self._shapes.select(present)
        parameters = shapes.parameters.copy()
        parameters[:, self._linear] = (totals[1:, present] / weight).T
        return replace(shapes, weight=weight, parameters=parameters)

    def curves(self, load: Floats, order: int) -> Floats:
        by_flow = (FLOW,) * order
        derivatives = [by_flow, *((*by_flow, FIRST_PARAMETER + k) for k in self._linear)]
        pieces = np.empty((len(derivatives), len(self._shapes.links)))
        values = self._shapes.family.program(*derivatives).run(self._shapes.inputs(load))
        for piece, value in zip(pieces, values, strict=True):
            piece[:] = value
        return (self._by_cell @ pieces.ravel()).reshape(-1, len(load))


def _factored(values: Floats) -> tuple[float, Floats]:
    """A scale and what it multiplies. Only a single non-zero value comes out, so none rounds."""
    scale = values.max()
    if ((values == scale) | (values == 0)).all():
        return float(scale), (values != 0) * 1.0
    return 1.0, values


def _distinct_layouts(terms: Sequence[Term], linear: list[int]) -> tuple[list[Term], list[int]]:
    """The terms that differ in more than weights and linear parameters, with those at zero."""
    known: dict[bytes, int] = {}
    layouts: list[Term] = []
    layout_of = []
    for term in terms:
        parameters = term.parameters.copy()
        parameters[:, linear] = 0.0
        columns = (term.links, term.free_flow_time, term.capacity, parameters)
        layout_of.append(known.setdefault(b"".join(map(np.ndarray.tobytes, columns)), len(known)))
        if len(known) > len(layouts):
            layouts.append(replace(term, parameters=parameters))
    return layouts, layout_of


def _distinct_shapes(layouts: Sequence[Term]) -> tuple[Term, list[Indices]]:
    """One term of all distinct rows, and where each layout's rows stand in it."""
    links, free_flow_time, capacity, parameters = (
        np.concatenate([getattr(term, column) for term in layouts])
        for column in ("links", "free_flow_time", "capacity", "parameters")
    )
    keys = pd.DataFrame(np.column_stack([links, free_flow_time, capacity, parameters]))
    shape = keys.groupby(list(keys)).ngroup().to_numpy()
    first = np.unique(shape, return_index=True)[1]
    rows = Term(layouts[0].family, links, np.ones(len(links)), free_flow_time, capacity, parameters)
    ends = np.cumsum([len(term.links) for term in layouts])
    return rows.select(first), np.split(shape, ends[:-1])
