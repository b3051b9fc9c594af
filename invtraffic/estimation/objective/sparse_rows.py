"""Sparse rows as bare arrays, since SciPy's checks cost more than the work on a small table."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats, Indices, runs


class SparseRows(NamedTuple):
    values: Floats
    columns: Indices
    lengths: Indices
    width: int

    @classmethod
    def of(cls, matrix: csr_array, rows: Indices) -> SparseRows:
        lengths = np.diff(matrix.indptr)[rows]
        cells = runs(matrix.indptr[rows], lengths)
        return cls(matrix.data[cells], matrix.indices[cells], lengths, matrix.shape[1])

    def times(self, other: SparseRows) -> SparseRows:
        """The Kronecker product of each row with the same row of `other`."""
        row = np.arange(len(self.lengths)).repeat(self.lengths)
        copies = other.lengths[row]
        cells = runs((np.cumsum(other.lengths) - other.lengths)[row], copies)
        columns = self.columns.repeat(copies).astype(np.int64) * other.width + other.columns[cells]
        values = self.values.repeat(copies) * other.values[cells]
        return SparseRows(values, columns, self.lengths * other.lengths, self.width * other.width)

    def matrix(self, above: int, height: int) -> csr_array:
        """With empty rows above and below."""
        lengths = np.zeros(height + 1, dtype=np.int64)
        lengths[above + 1 : above + 1 + len(self.lengths)] = self.lengths
        cells = (self.values.astype(float), self.columns, np.cumsum(lengths))
        return csr_array(cells, shape=(height, self.width))
