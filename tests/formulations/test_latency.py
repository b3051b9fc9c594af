import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx

from invtraffic.core.families import BPR, FAMILY_NAMES, family_named
from invtraffic.core.latency import Latency, Term
from invtraffic.formulations import link_integrals, link_times, solve_model


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_expressions_equal_the_numpy_latency(name):
    family = family_named(name)
    starts = [parameter.start for parameter in family.parameters]
    terms = (
        Term.of(family, range(3), 2.0, 10.0, starts, weight=0.7),
        Term.of(BPR, [0, 1], 1.0, 5.0, [[0.2, 0.0], [0.3, 2.5]]),
    )
    latency = Latency(terms, np.array([0.0, 3.0, 0.0]))
    flow = np.array([0.0, 6.0, 40.0])
    model = pyo.ConcreteModel()
    model.flow = pyo.Var(range(3), initialize=dict(enumerate(flow)))
    flows = list(model.flow.values())
    assert [*map(pyo.value, link_times(latency, flows))] == approx(latency.time(flow))
    assert [*map(pyo.value, link_integrals(latency, flows))] == approx(latency.integral(flow))


def test_parameters_may_be_variables(ipopt):
    latency = Latency((Term.of(BPR, range(3), 2.0, 10.0, [0.6, 2.5]),), np.zeros(3))
    flow = np.array([0.0, 8.0, 15.0])
    model = pyo.ConcreteModel()
    model.alpha, model.beta = pyo.Var(initialize=0.15), pyo.Var(initialize=4)
    times = link_times(latency, flow.tolist(), [[[2.0, 10.0, model.alpha, model.beta]] * 3])
    errors = [time - seen for time, seen in zip(times, latency.time(flow), strict=True)]
    model.objective = pyo.Objective(expr=sum(error**2 for error in errors))
    solve_model(model, ipopt)
    assert (model.alpha.value, model.beta.value) == approx((0.6, 2.5))
