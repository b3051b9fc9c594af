from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic.core.families import AFFINE, AKCELIK, BPR, CONICAL, HYPERBOLIC, polynomial
from invtraffic.core.latency import Latency, Term
from invtraffic.core.mixture import Mixture

LINKS = 5
VALUES = {
    BPR: [[0, 0.15, 0.6], [1, 2.5, 4]],
    AFFINE: [[0, 1, 2]],
    CONICAL: [[2, 4]],
    HYPERBOLIC: [[1, 2], [3, 4]],
    AKCELIK: [[0.4, 0.8], [1]],
    polynomial(2): [[-0.1, 0, 0.3], [0.5, 1]],
}


def random_latency(random):
    """Up to three terms, with rows that repeat links and often share a shape."""
    terms = []
    for index in range(random.integers(1, 4)):
        family = list(VALUES)[random.integers(len(VALUES))]
        links = random.integers(0, LINKS, 4) if index else np.arange(LINKS)
        size = len(links) if random.random() < 0.5 else 1
        parameters = np.column_stack([random.choice(own, size) for own in VALUES[family]])
        times, weight = random.choice([1.0, 2.0], size), random.choice([0.5, 1.0], size)
        terms.append(Term.of(family, links, times, 2.0, parameters, weight))
    return Latency(tuple(terms), np.linspace(0, 1, LINKS))


@given(st.integers(0, 10_000))
def test_matches_the_members_one_by_one(seed):
    random = np.random.default_rng(seed)
    members = [random_latency(random) for _ in range(6)]
    weights = random.dirichlet(np.ones(6)) * [1, 1, 1, 1, 0, 0]
    flow, mixture = random.uniform(0.1, 3, LINKS), Mixture(members)
    for order, name in enumerate(["time", "slope", "curvature"]):
        each = np.array([getattr(member, name)(flow) for member in members])
        assert mixture.times(flow, order) == pytest.approx(each, rel=1e-11, abs=1e-13)
        assert getattr(mixture.at(weights), name)(flow) == pytest.approx(weights @ each, rel=1e-11)


def test_a_grid_shares_its_curves_and_merges_its_rows():
    base = Latency((), np.zeros(LINKS))
    grid = [(alpha, beta) for alpha in np.linspace(0.1, 1, 10) for beta in (2, 3, 4)]
    terms = [Term.of(BPR, range(LINKS), 1.0, 2.0, point) for point in grid]
    mixture = Mixture([replace(base, terms=(term,)) for term in terms])
    assert mixture.loadings.shape == (30, 6)
    (merged,) = mixture.at(np.full(30, 1 / 30)).terms
    assert len(merged.links) == 3 * LINKS
    assert merged.parameters[:, 0] == pytest.approx(0.55)
    (single,) = mixture.at(np.eye(30)[4]).terms
    assert single.parameters.tolist() == [list(grid[4])] * LINKS
