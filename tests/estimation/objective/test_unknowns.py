import numpy as np
import pytest
from numpy.testing import assert_allclose

from invtraffic import InputError, fit_latency, read_game
from invtraffic.estimation.objective.problem import pose
from invtraffic.estimation.objective.unknowns import parameterise
from invtraffic.options.fit import CurveOptions, FitOptions
from tests.builders import grid_frames
from tests.estimation.fitting import TRUTH, counted, differences, town


def unknowns(**options):
    return parameterise(town().network, CurveOptions.parse(options))


@pytest.mark.parametrize("family", ["bpr", "conical", "akcelik", "spline", "hyperbolic"])
def test_the_jacobian_matches_finite_differences(family):
    counts = counted(travel_times=True)
    counts = counts.assign(equilibrium=np.arange(len(counts)) % 3 > 0)
    options = FitOptions(
        family=family, by="facility_type", factors=("capacity", "free_flow_time"), gap=1e-13
    )
    model = pose(read_game(town(), counts=counts), options).model()
    theta = model.parameters.start * 1.1 + 0.01
    exact = model.differentiated(model.at(theta)).jacobian
    numerical = differences(lambda other: model.at(other).modelled, theta)
    assert_allclose(exact, numerical, atol=1e-4 * np.abs(exact).max())


@pytest.mark.parametrize(
    "fix",
    ["beta=3, local:alpha=0.5", {"beta": 3, "local": {"alpha": 0.5}}, ["BETA=3", "local:alpha=.5"]],
)
def test_values_are_held_for_all_groups_or_for_one(fix):
    parameters, _ = unknowns(by="facility_type", fix=fix)
    assert parameters.labels == [("arterial", "alpha")]
    values = parameters.term(np.array([0.2])).parameters
    assert_allclose(values, np.array([[0.2, 3], [0.5, 3]])[parameters.group_of])


def test_a_bound_holds_and_is_reported():
    result = fit_latency(town(), counts=counted(), bounds="beta=3..")
    assert result.theta[1] == result.parameters["lower"][1] == 3
    assert "bound of beta" in " ".join(result.notes)


def test_a_capacity_factor_is_never_free_beside_bprs_alpha():
    parameters, notes = unknowns(factors="capacity")
    assert [name for _, name in parameters.labels] == ["alpha", "beta"] and "stays at 1" in notes[0]
    result = fit_latency(town(), counts=counted(), factors="capacity", fix="alpha")
    assert_allclose(result.theta, [(0.15 / 0.6) ** (1 / 2.5), 2.5], rtol=1e-6)


def test_counts_show_only_the_ratio_of_free_flow_factors():
    links = grid_frames(5)[0]
    kinds = links["facility_type"]
    smaller = kinds == kinds.value_counts().idxmin()
    slower = links["free_flow_time"] * np.where(smaller, 1.1, 1.0)
    counts = counted({**TRUTH, "free_flow_time": slower})
    result = fit_latency(town(), counts=counts, by="facility_type", factors="free_flow_time")
    assert_allclose(result.parameters.query("name == 'free_flow_time_factor'")["estimate"], [1.1])


def test_stronger_shrinkage_draws_groups_together():
    counts = counted(noise=0.1, share=0.3)
    gaps = [
        np.ptp(
            fit_latency(town(), counts=counts, by="facility_type", fix="beta", shrinkage=s).theta
        )
        for s in (0, 100, 1e6)
    ]
    assert gaps[0] > gaps[1] > 10 * gaps[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "bp"}, "Did you mean 'bpr'"),
        ({"family": 3}, "Give a family's name"),
        ({"degree": 3}, "does not apply to bpr"),
        ({"by": "facility"}, "Did you mean 'facility_type'"),
        ({"fix": "gamma=1"}, "no parameter 'gamma'"),
        ({"fix": "ramp:beta=1"}, "no group 'ramp'"),
        ({"fix": "beta=four"}, "Give a number"),
        ({"fix": "beta=1,beta=2"}, "twice"),
        ({"fix": "alpha=-1"}, "at least 0"),
        ({"fix": "alpha,beta"}, "nothing to fit"),
        ({"bounds": "beta=6..2"}, "lower end, then the upper"),
        ({"bounds": "beta=4"}, "lower end, then the upper"),
        ({"bounds": {"alpha": (-1, 1)}}, "at least 0"),
        ({"ridge": 1}, "belongs to --method inverse-vi"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_latency(town(), counts=counted(), **options)


def test_bounds_that_meet_hold_the_parameter():
    parameters, _ = unknowns(bounds="beta=3..3")
    assert parameters.labels == [("all", "alpha")] and (parameters.held.parameters[:, 1] == 3).all()
