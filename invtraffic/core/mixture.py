"""Weighted sums of whole latencies, such as the expected latency under a belief."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats
from invtraffic.core.family import Family
from invtraffic.core.latency import Latency, Term


class Mixture:
    """Latencies prepared so that any weighted sum of them is a few sparse products.

    Rows of one shape (the same link, free-flow time, capacity and nonlinear parameters) merge
    into one, whose linear parameters are their weighted mean.
    """

    def __init__(self, latencies: Sequence[Latency]) -> None:
        by_family: dict[Family, list[tuple[int, Term]]] = defaultdict(list)
        for member, latency in enumerate(latencies):
            for term in latency.terms:
                by_family[term.family].append((member, term))
        self._background = latencies[0].background
        self._shapes = [_Shapes(terms, len(latencies)) for terms in by_family.values()]

    def at(self, weights: Floats) -> Latency:
        """The sum of the latencies under non-negative `weights`."""
        return Latency(tuple(shapes.at(weights) for shapes in self._shapes), self._background)


class _Shapes:
    """The distinct shapes of one family, and what each member adds to them."""

    def __init__(self, terms: Sequence[tuple[int, Term]], members: int) -> None:
        family = terms[0][1].family
        member = np.concatenate([np.full(len(term.links), index) for index, term in terms])
        links, weight, free_flow_time, capacity, parameters = (
            np.concatenate([getattr(term, column) for _, term in terms])
            for column in ("links", "weight", "free_flow_time", "capacity", "parameters")
        )
        nonlinear = np.delete(parameters, family.linear, axis=1)
        keys = pd.DataFrame(np.column_stack([links, free_flow_time, capacity, nonlinear]))
        shape = keys.groupby(list(keys)).ngroup().to_numpy()
        first = np.unique(shape, return_index=True)[1]

        def by_shape(values: Floats) -> csr_array:
            return csr_array((values, (shape, member)), shape=(len(first), members))

        self._term = Term(family, links, weight, free_flow_time, capacity, parameters).select(first)
        self._weight = by_shape(weight)
        self._linear = {k: by_shape(weight * parameters[:, k]) for k in family.linear}

    def at(self, weights: Floats) -> Term:
        weight = self._weight @ weights
        present = weight > 0
        term = self._term.select(present)
        parameters = term.parameters.copy()
        for k, weighted in self._linear.items():
            parameters[:, k] = (weighted @ weights)[present] / weight[present]
        return Term(
            term.family, term.links, weight[present], term.free_flow_time, term.capacity, parameters
        )
