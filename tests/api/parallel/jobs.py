"""Jobs with several tasks, and how to compare their results."""

import numpy as np
import pandas as pd

import invtraffic
from invtraffic import Family, Parameter
from tests.builders import grid

PERIODS = {"a": 0.8, "b": 1.0, "c": 1.2, "d": 1.4}


def counted_grid():
    return invtraffic.simulate_counts(grid(pairs=20), noise=0.03, share=1.0)


def bootstrap(counted, **options):
    return invtraffic.fit_latency(counted, intervals="bootstrap", resamples=24, starts=1, **options)


def own_family(power=3):
    def time(x, t0, c, alpha):
        return t0 * (1 + alpha * np.maximum(x / c, 0) ** power)

    return Family("own", lambda *inputs: time(*inputs), [Parameter("alpha", 0.5)])


def assert_same(result, expected):
    assert result.tables().keys() == expected.tables().keys()
    for name, table in expected.tables().items():
        pd.testing.assert_frame_equal(result.tables()[name], table, check_exact=True, obj=name)


def was_resumed(result):
    return any(note.startswith("Resumed") for note in result.notes)
