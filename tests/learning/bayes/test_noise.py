import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from invtraffic import InputError, simulate_learning
from tests import builders
from tests.learning.bayes.cases import bpr_times, by_state, log_beliefs, three_links

GAME = builders.parallel_links([1.0, 1.5, 2.0, 9.0], volume=4.0)
OPTIONS = {"grid": "alpha=0.15,0.3,beta=3,4", "start": {1: 2, 2: 1, 3: 1}}
MATRIX = 0.2 * 0.6 ** np.abs(np.subtract.outer(range(4), range(4))) * np.outer(*[[1, 2, 1, 3]] * 2)
NOISES = {
    "independent": ({"noise": 0.5}, 0.25 * np.eye(4)),
    "equal": ({"noise": 0.5, "correlation": 0.4}, 0.25 * (0.6 * np.eye(4) + 0.4)),
    "negative": ({"noise": 0.5, "correlation": -0.2}, 0.25 * (1.2 * np.eye(4) - 0.2)),
    "matrix": ({"covariance": MATRIX}, MATRIX),
}


def normal_law(name, flow, covariance, growth, logarithmic):
    """On the three used links: the mean and covariance of the costs, or of their logarithms."""
    mean, spread = bpr_times(GAME, name, [*flow, 0])[:3], np.sqrt(np.diag(covariance))[:3]
    correlation, sd = covariance[:3, :3] / np.outer(spread, spread), spread * (1 + growth * flow)
    if logarithmic:
        sd = np.sqrt(np.log(1 + (sd / mean) ** 2))
        mean = np.log(mean) - sd**2 / 2
    return stats.multivariate_normal(mean, correlation * np.outer(sd, sd))


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("model", ["gaussian", "lognormal"])
@pytest.mark.parametrize("growth", [0.0, 0.7])
def test_beliefs_and_divergences_follow_scipys_densities(kind, model, growth):
    (noise, covariance), logarithmic = NOISES[kind], model == "lognormal"
    options = OPTIONS | noise | {"noise_model": model, "noise_growth": growth}
    result = simulate_learning(GAME, steps=4, **options)
    beliefs = log_beliefs(result)
    expected = np.full(4, np.log(0.25))
    for day, rows in result.count.groupby("day"):
        assert beliefs.loc[day].to_numpy() == pytest.approx(expected)
        flow, cost = rows["volume"].to_numpy(), rows["travel_time"].to_numpy()
        laws = {s: normal_law(s, flow, covariance, growth, logarithmic) for s in beliefs}
        expected += [law.logpdf(np.log(cost) if logarithmic else cost) for law in laws.values()]
        expected -= logsumexp(expected)
    true = laws[result.truth]
    for name, law in laws.items():
        cross = np.trace(np.linalg.solve(law.cov, true.cov)) / 2 - law.logpdf(true.mean)
        divergence = by_state(result).loc[name, "divergence"]
        assert divergence == pytest.approx(cross - true.entropy(), abs=1e-10)


@pytest.mark.parametrize("kind", ["equal", "matrix"])
@pytest.mark.parametrize("model", ["gaussian", "lognormal"])
def test_costs_have_the_latency_as_mean_and_the_stated_spread(kind, model):
    noise, covariance = NOISES[kind]
    options = OPTIONS | noise | {"strategy": lambda belief: [2, 1, 1, 0], "noise_model": model}
    result = simulate_learning(GAME, steps=3000, **options)
    costs = result.count["travel_time"].to_numpy().reshape(-1, 3)
    assert costs.mean(axis=0) == pytest.approx([3.4, 1.725, 2.3], rel=0.03)
    assert np.cov(costs.T) == pytest.approx(covariance[:3, :3], rel=0.15)


class Laplace:
    def sample(self, random, forecast, state):
        return random.laplace(forecast.mean[state], 2.0)

    def log_density(self, cost, forecast):
        return -np.abs(cost - forecast.mean).sum(axis=1) / 2.0


@pytest.mark.parametrize("shift", [0.2, 5.0])
def test_own_density_gets_its_divergence(shift):
    states = pd.DataFrame({"state": ["a", "b"], "link_id": 2, "free_flow_time": [5, 5 + shift]})
    options = {"states": states, "truth": "a", "density": Laplace(), "steps": 3}
    result = simulate_learning(three_links(steps=1).game, **options)
    exact = shift / 2 + np.exp(-shift / 2) - 1
    assert by_state(result)["divergence"].tolist() == pytest.approx([0, exact], rel=0.05)


class Uniform:
    def sample(self, random, forecast, state):
        return forecast.mean[state] + random.uniform(-1, 1, len(forecast.links))

    def log_density(self, cost, forecast):
        return np.where((np.abs(cost - forecast.mean) <= 1).all(axis=1), 0.0, -np.inf)


def test_a_density_may_rule_a_state_out():
    result = three_links(noise=None, density=Uniform())
    assert by_state(result).loc["blocked", ["log_belief", "divergence"]].tolist() == [
        -np.inf,
        np.inf,
    ]
    assert result.total_cost == pytest.approx(11.5)


def test_a_density_that_gives_the_wrong_shape_is_named():
    class Scalar(Laplace):
        def log_density(self, cost, forecast):
            return 0.0

    with pytest.raises(InputError, match="one for each state"):
        three_links(noise=None, density=Scalar())


def test_lognormal_noise_takes_a_link_without_cost():
    states = pd.DataFrame({"state": ["a", "b"], "link_id": 1, "vdf_alpha": [1, 2]})
    result = simulate_learning(builders.braess(0.8), states=states, noise_model="lognormal")
    assert result.complete_learning
    assert (result.count["travel_time"] > 0).all()
