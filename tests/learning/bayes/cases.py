"""Small learning problems."""

import numpy as np
import pandas as pd

from invtraffic import simulate_learning
from tests import builders

UNTRIED = {1: 1, 2: 0, 3: 1}
GRID = {"grid": "alpha=0.15,0.4,0.8,beta=2,4", "truth": "alpha=0.4,beta=2"}


def feared(prior=0.5):
    """The states of the three-link case."""
    columns = {"link_id": 2, "free_flow_time": [5, 10], "prior": [1 - prior, prior]}
    return pd.DataFrame({"state": ["clear", "blocked"], **columns})


def three_links(**options):
    return simulate_learning("learn-complete", **options)


def city(game=None, **options):
    defaults = GRID | {"noise": 0.05, "steps": 60}
    return simulate_learning(game or builders.grid(), **(defaults | options))


def true_city(**options):
    return builders.grid(vdf_alpha=0.4, vdf_beta=2, **options)


def last(table, column):
    return table[column][table["step"] == table["step"].max()].to_numpy()


def course(result, column):
    """Steps x links."""
    return result.links[column].to_numpy().reshape(result.links["step"].nunique(), -1)


def log_beliefs(result):
    return result.beliefs.pivot(index="step", columns="state", values="log_belief")


def by_state(result):
    return result.states.set_index("state")


def bpr_times(game, name, flow):
    """The times of a grid's state, from the formula."""
    alpha, beta = (float(part.split("=")[1]) for part in name.split(","))
    network = game.network
    return network.free_flow_time * (1 + alpha * (np.asarray(flow) / network.capacity) ** beta)
