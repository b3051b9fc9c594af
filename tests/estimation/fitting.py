"""Games with known curves, and their counts."""

import numpy as np

from invtraffic import SolveError, fit_latency, simulate_counts
from tests.builders import grid

PERIODS = {"AM": 0.8, "PM": 1.3}
TRUTH = {"vdf_alpha": 0.6, "vdf_beta": 2.5}


def town(**columns):
    return grid(5, pairs=30, periods=PERIODS, volume=40.0, **columns)


def counted(truth=TRUTH, **options):
    return simulate_counts(town(**truth), **{"share": 0.6, "noise": 0.0, **options}).count


def attempt(source, **options):
    """The result, trusted or not."""
    try:
        return fit_latency(source, **options)
    except SolveError as error:
        return error.result


def differences(function, theta, step=1e-5):
    """Central differences, with a column for each entry of theta."""
    steps = step * np.eye(len(theta))
    return np.column_stack([function(theta + d) - function(theta - d) for d in steps]) / (2 * step)
