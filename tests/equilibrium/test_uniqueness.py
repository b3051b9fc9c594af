import numpy as np
import pytest

from invtraffic import Family, Parameter, game_from_frames
from invtraffic.equilibrium.uniqueness import flows_are_unique
from tests.builders import link_frame, trips


@pytest.mark.parametrize(
    ("constant", "unique"),
    [
        ([], True),
        ([("z", "a")], True),
        ([("z", "a"), ("a", "z")], True),
        ([("z", "a"), ("z", "a")], False),
        ([("a", "m"), ("m", "b"), ("a", "n"), ("n", "b")], False),
    ],
)
def test_only_links_to_dead_ends_may_have_constant_costs(constant, unique):
    rising = [("a", "b"), ("a", "b"), ("b", "a")]
    links = link_frame(rising + constant, vdf_alpha=[0.15] * 3 + [0.0] * len(constant))
    network = game_from_frames(links, trips(("a", "b", 1.0))).network
    assert flows_are_unique(network, network.latency) == unique


def test_a_curve_that_is_level_at_low_flows_leaves_them_open():
    def late(flow, free_flow_time, capacity, alpha):
        return free_flow_time * (1 + alpha * np.maximum(flow / capacity - 0.3, 0) ** 2)

    family = Family("late", late, [Parameter("alpha", start=0.5, bounds=(0, 5))])
    links = link_frame([("a", "b"), ("a", "b")], vdf="late", vdf_alpha=1.0)
    network = game_from_frames(links, trips(("a", "b", 0.2)), families=[family]).network
    assert not flows_are_unique(network, network.latency)
