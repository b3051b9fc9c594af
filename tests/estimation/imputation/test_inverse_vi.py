import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from invtraffic import InputError, fit_latency, read_game, simulate_counts
from invtraffic.api.pareto import road_problem
from invtraffic.formulations import HighsSolver, inverse_vi_model
from tests.builders import grid

PERIODS = {"low": 0.7, "mid": 1.0, "high": 1.4}
SHAPE = {"pairs": 14, "periods": PERIODS}


def polynomial(*theta):
    return {"vdf": "polynomial"} | {f"vdf_theta{k + 1}": value for k, value in enumerate(theta)}


def counted(truth, share=1.0, noise=0.0):
    counts = simulate_counts(grid(**SHAPE, **truth), share=share, noise=noise, gap=1e-13).count
    return read_game(grid(**SHAPE), counts=counts)


def fit(game, **options):
    return fit_latency(game, method="inverse-vi", **options)


@settings(max_examples=5)
@given(st.floats(0.1, 1), st.floats(0, 0.5), st.floats(0, 0.5))
def test_a_polynomial_is_recovered(a, b, c):
    result = fit(counted(polynomial(a, b, c)), family="polynomial", degree=4)
    assert result.theta == approx([a, b, c, 0], abs=1e-5)
    assert result.ridge == 0
    assert result.validation is None


@pytest.mark.parametrize(("family", "alpha", "beta"), [("bpr", 0.6, 2.5), ("hyperbolic", 3.5, 4)])
def test_a_nonlinear_family_is_recovered(family, alpha, beta):
    game = counted({"vdf": family, "vdf_alpha": alpha, "vdf_beta": beta})
    assert fit(game, family=family).theta == approx([alpha, beta], rel=1e-5)


def test_cutting_planes_reach_the_optimum_of_the_whole_program():
    game, options = (
        counted({"vdf_alpha": 0.3, "vdf_beta": 2.5}),
        {"family": "polynomial", "degree": 3},
    )
    whole = HighsSolver(inverse_vi_model(road_problem(game, **options))).solve()
    assert whole.objective > 1
    assert fit(game, ridge=0, **options).r_eq == approx(whole.objective, rel=1e-6)


def test_monotone_finds_a_curve_with_a_negative_coefficient():
    game, options = counted(polynomial(0.9, -0.6, 0.3)), {"family": "polynomial", "degree": 3}
    assert fit(game, monotone=True, **options).theta == approx([0.9, -0.6, 0.3], abs=1e-5)
    assert fit(game, ridge=0, **options).theta.min() >= 0


def test_a_monotone_fit_never_falls_and_can_be_read_back(tmp_path):
    game = counted({"vdf_alpha": 0.3, "vdf_beta": 2.5})
    result = fit(game, family="polynomial", degree=4, monotone=True, ridge=0, out=tmp_path / "fit")
    assert 0 <= result.theta[-1] < 1e-6  # Left free, it would be negative.
    latency = read_game(tmp_path / "fit" / "network").network.latency
    assert latency.slope(np.linspace(0, 2000, 999)[:, None] * np.ones(latency.size)).min() >= 0


def test_the_penalty_is_cross_validated_and_shrinks_the_curve():
    game = counted({"vdf_alpha": 0.6, "vdf_beta": 2.5}, noise=0.02)
    result = fit(game, family="polynomial")
    table = result.validation
    assert result.ridge == table["ridge"][table["held_out_gap"].idxmin()]
    assert any("bilevel" in note for note in result.notes)
    plain, shrunk = (fit(game, family="polynomial", ridge=ridge) for ridge in (0, 10))
    assert shrunk.r_eq > plain.r_eq
    assert shrunk.theta.sum() < plain.theta.sum()


def test_bands_hold_the_truth_and_widen_with_the_tolerance():
    game = counted(polynomial(0.2, 0.3))
    narrow, wide = (fit(game, family="polynomial", band_tolerance=t).bands for t in (1e-6, 1e-3))
    ratio = narrow["flow_capacity_ratio"]
    truth = 1 + 0.2 * ratio + 0.3 * ratio**2
    assert ((narrow["lower"] <= truth + 1e-6) & (truth - 1e-6 <= narrow["upper"])).all()
    assert (narrow["upper"] / narrow["lower"]).max() < 1.01
    assert (wide["upper"] - wide["lower"] > 10 * (narrow["upper"] - narrow["lower"]))[1:].all()


def test_partial_counts_point_to_the_methods_that_take_them():
    with pytest.raises(InputError, match=r"every link.*bilevel.*weighted-sum"):
        fit(counted({}, share=0.5))


def test_monotone_is_refused_for_a_family_without_signs():
    with pytest.raises(InputError, match="polynomial"):
        fit(counted({}), monotone=True)
