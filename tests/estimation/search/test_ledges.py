import pytest

from invtraffic import fit_latency, read_game, simulate_counts, solve_equilibrium
from invtraffic.core.families import BPR
from invtraffic.core.latency import Term


@pytest.fixture(scope="module")
def anaheim(public_data):
    return read_game(public_data / "tntp" / "Anaheim")


@pytest.mark.parametrize(
    ("theta", "seed"),
    [((0.06, 3.0), 0), ((0.06, 3.0), 6), ((0.06, 3.0), 8), ((0.1, 3.5), 2), ((1.5, 6.0), 0)],
)
def test_the_fit_is_no_worse_than_the_true_curve(anaheim, theta, seed):
    network = anaheim.network
    links = range(network.link_count)
    term = Term.of(BPR, links, network.free_flow_time, network.capacity, theta)
    truth = anaheim.with_latency(network.latency.overridden([term]))
    counts = simulate_counts(truth, share=0.3, noise=0.05, seed=seed).count
    rows = fit_latency(anaheim, counts=counts, intervals="linear").residuals
    true_flow = solve_equilibrium(truth).links.set_index("link_id")["flow"][rows["link_id"]]
    true_residual = (true_flow.to_numpy() - rows["observed"]) / rows["sd"]
    # The false minima of these cases lie 38 to 200 above.
    assert (rows["residual"] ** 2).sum() < (true_residual**2).sum() + 6
