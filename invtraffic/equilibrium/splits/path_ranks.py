"""Compare many lists of links at once."""

from itertools import pairwise

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Indices


def path_ranks(starts: Indices, cells: Indices) -> Indices:
    """Number the lists `cells[starts[k]:starts[k + 1]]` in sorted order, equal ones alike."""
    text = cells.astype(">u4").tobytes()
    keys = np.empty(len(starts) - 1, dtype=object)
    keys[:] = [text[start:end] for start, end in pairwise((4 * starts.astype(np.int64)).tolist())]
    return pd.factorize(keys, sort=True)[0]
