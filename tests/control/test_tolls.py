"""Marginal, least-revenue and second-best tolls."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from invtraffic import InputError, design_tolls, fit_latency, solve_equilibrium
from invtraffic.formulations.node_link import node_incidence
from tests.builders import braess, grid, parallel_links, pigou
from tests.control.test_routing import two_classes


def test_pigou_and_braess():
    result = design_tolls(pigou())
    np.testing.assert_allclose(result.links[["toll", "flow"]], [[0, 0.5], [0.5, 0.5]], atol=1e-9)
    assert (result.total_cost, result.revenue) == pytest.approx((0.75, 0.25))
    least = design_tolls(braess(), method="min-revenue")
    np.testing.assert_allclose(least.links["toll"], [0, 0, 0, 0, 0.5], atol=1e-8)
    assert (least.total_cost, least.revenue) == pytest.approx((1.5, 0), abs=1e-8)


def node_link_revenue(game):
    """The whole linear program, with a potential for each OD pair and node."""
    optimum = solve_equilibrium(game, objective="system").links
    flow, time = optimum["flow"].to_numpy(), optimum["travel_time"].to_numpy()
    demand, incidence = game.demand, node_incidence(game.network).toarray()
    pairs, (nodes, links) = len(demand), incidence.shape
    supply = np.zeros((pairs, nodes))
    supply[np.arange(pairs), demand.destination] = demand.volume
    supply[np.arange(pairs), demand.origin] = -demand.volume
    rows = np.hstack([-np.tile(np.eye(links), (pairs, 1)), np.kron(np.eye(pairs), incidence.T)])
    rows = np.vstack([rows, np.append(flow, -supply)])
    limits = np.append(np.tile(time, pairs), -flow @ time * (1 - 1e-9))
    bounds = [(0, None)] * links + [(None, None)] * supply.size
    return linprog(np.append(flow, 0 * supply), rows, limits, bounds=bounds).fun


@given(st.integers(0, 999))
def test_least_revenue_is_that_of_the_whole_program(seed):
    game = grid(seed=seed, volume=150)
    result = design_tolls(game, method="min-revenue")
    assert result.total_cost == pytest.approx(result.optimum_cost, rel=1e-7)
    assert result.revenue == pytest.approx(node_link_revenue(game), abs=1e-4 * result.total_cost)
    assert result.revenue < result.marginal_revenue and (result.links["toll"] >= 0).all()


@pytest.mark.parametrize("options", [{}, {"method": "min-revenue"}, {"links": [2, 5, 30, 31]}])
@pytest.mark.parametrize("make", [two_classes, lambda: grid(periods={"AM": 1, "PM": 2})])
def test_solve_takes_the_tolls(make, options, cli, tmp_path):
    result = design_tolls(make(), out=tmp_path, **options)
    for solved in (
        solve_equilibrium(tmp_path),
        solve_equilibrium(make(), tolls=tmp_path / "links.csv"),
    ):
        assert solved.total_cost == pytest.approx(result.total_cost, rel=1e-8)
    assert result.total_cost <= result.equilibrium_cost
    if "links" not in options:
        assert result.total_cost == pytest.approx(result.optimum_cost, rel=1e-7)


def test_second_best_toll_has_its_closed_form():
    """With one of three affine links tolled, the other two act as one of slope 2/3."""
    game = parallel_links([0.0, 1.0, 1.5], volume=5, vdf="affine", vdf_alpha=[1.0, 1.0, 2.0])
    result = design_tolls(game, links=["1"])
    flow = result.links["flow"]
    assert result.method == "second-best"
    assert result.links["toll"].tolist() == pytest.approx(
        [flow[0] - 2 / 3 * (5 - flow[0]), 0, 0], abs=1e-4
    )
    assert result.optimum_cost < result.total_cost < result.equilibrium_cost


def test_chosen_links_that_suffice_give_the_optimum():
    result = design_tolls(braess(), links=["5"])
    assert (result.method, result.total_cost) == ("min-revenue", pytest.approx(1.5))


@pytest.mark.parametrize("link", [3, 14, 27, 40])
def test_no_toll_on_a_grid_of_values_beats_the_search(link):
    game = grid(volume=200, pairs=12)
    tried = [
        solve_equilibrium(game, tolls={link: toll}).total_cost for toll in np.linspace(0, 8, 25)
    ]
    assert design_tolls(game, links=[link]).total_cost <= min(tried) * (1 + 1e-7)


def test_a_fit_is_a_source():
    fitted = fit_latency("city", period="PM")
    optimum = solve_equilibrium(fitted, objective="system").total_cost
    assert design_tolls(fitted).total_cost == pytest.approx(optimum)


@pytest.mark.parametrize("links", [[], pd.DataFrame({"link_id": ["9"]})])
def test_bad_links_are_refused(links):
    with pytest.raises(InputError, match="link"):
        design_tolls(pigou(), links=links)


@pytest.mark.parametrize("folder", ["los_angeles", "tntp/Anaheim"])
def test_least_revenue_gives_the_optimum_on_public_networks(folder, public_data):
    result = design_tolls(public_data / folder, method="min-revenue")
    optimum = solve_equilibrium(public_data / folder, objective="system").total_cost
    assert solve_equilibrium(result).total_cost == pytest.approx(optimum, rel=1e-6)
    assert result.revenue < 0.2 * result.marginal_revenue


def test_rounding_in_the_search_is_no_toll(tmp_path):
    random = np.random.default_rng(1)
    ends = [(i, j) for i in range(6) for j in range(6) if 0 < abs(i - j) <= 2]
    links = pd.DataFrame(ends, columns=["from_node_id", "to_node_id"]).assign(
        link_id=[f"L{k}" for k in range(len(ends))],
        capacity=random.uniform(5, 10, len(ends)),
        free_flow_time=random.uniform(1, 2, len(ends)),
    )
    demand = {"o_zone_id": [0, 1, 5, 0], "d_zone_id": [5, 4, 0, 3], "volume": [12, 8, 15, 6]}
    links.to_csv(tmp_path / "link.csv", index=False)
    pd.DataFrame(demand).to_csv(tmp_path / "demand.csv", index=False)
    assert design_tolls(tmp_path, links=["L1", "L4"]).tolled_links == 1
