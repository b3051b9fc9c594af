"""How large the errors of the demand and of the observations are, as the observations show."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Floats
from invtraffic.core.errors import InputError
from invtraffic.estimation.assessment.stations import shared_stations
from invtraffic.estimation.demand.prior import USUAL_SPREAD, DemandPrior
from invtraffic.estimation.demand.response import DemandResponse
from invtraffic.estimation.demand.spread import likeliest_spreads, score_strengths
from invtraffic.estimation.objective.losses import HUBER, SmoothLoss
from invtraffic.estimation.objective.measurements import COUNT, TIME, Measurements
from invtraffic.estimation.objective.model import Model, Point
from invtraffic.estimation.objective.noise import USUAL_FLOOR, modelled_sd

MAX_QUANTITIES = 10_000
MAX_CELLS = 400_000_000
_TUNING_QUANTITIES = 1200


class Quantities:
    """The distinct flows and times that are observed at equilibrium: repeated days make one.

    Attributes:
        rows: The rows that need an equilibrium.
        of_row: The quantity of each of those.
        first_rows: The row that stands for each quantity.
        station: Of each quantity.
        copies: For each row, the number of links that repeat its sensor's figures.
        order: The quantities, with their stations in a random order.
    """

    def __init__(self, data: Measurements, periods: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.rows = np.flatnonzero(data.at_equilibrium)
        keys = sum(m @ random.random(m.shape[1]) for m in (data.of_flows, data.of_times))
        self.of_row = pd.factorize(np.asarray(keys)[self.rows])[0]
        self.first_rows = self.rows[np.unique(self.of_row, return_index=True)[1]]
        _require_size(len(self.first_rows), data.of_flows.shape[1] // periods)
        stations = shared_stations(data)
        self.station = stations[self.first_rows]
        self.copies = pd.Series(data.station).groupby(stations).transform("nunique").to_numpy()
        self.order = np.argsort(random.permutation(stations.max() + 1)[self.station], kind="stable")

    def pooled(self, precision: Floats) -> tuple[csr_array, Floats]:
        """Quantities x rows, for the precision-weighted means; and the variances of those."""
        noise = 1 / np.bincount(self.of_row, precision[self.rows])
        cells = (precision[self.rows] * noise[self.of_row], (self.of_row, self.rows))
        return csr_array(cells, shape=(len(noise), len(precision))), noise


class ErrorModel:
    """The spread of each kind of demand effect, and the `sd` of each row, as last tuned."""

    def __init__(self, prior: DemandPrior, quantities: Quantities) -> None:
        self._quantities, self._kinds = quantities, len(prior.kinds)
        self._usual = self._all_spreads = np.append(prior.usual_spreads, [USUAL_SPREAD] * 4)

    @property
    def spreads(self) -> Floats:
        return self._all_spreads[: self._kinds]

    def tune(self, model: Model, point: Point, response: DemandResponse, effects: Floats) -> None:
        """Take the spreads that make the observations likeliest, on a sample of the stations."""
        data, quantities, kinds = model.data, self._quantities, self._kinds
        # What is zero in both the data and the model says nothing about the noise.
        sizes = np.bincount(quantities.of_row, (point.modelled + data.observed)[quantities.rows])
        telling = quantities.order[(sizes[quantities.order] > 0) | ~sizes.any()]
        sample = np.sort(telling[:_TUNING_QUANTITIES])

        shapes = self._noise_shapes(data, point.modelled)
        unmodelled = np.where(shapes.any(axis=0), 0.0, modelled_sd(data, point.modelled) ** 2)
        variance = unmodelled + self._all_spreads[kinds:] ** 2 @ shapes
        errors = point.modelled - data.observed
        trust = SmoothLoss.of(np.minimum(data.loss, HUBER)).weights(errors / np.sqrt(variance))
        pool = quantities.pooled(trust / variance)[0][sample]
        noise = (pool**2 @ (np.vstack([unmodelled, shapes]) / trust).T).T
        errors = pool @ errors - response.forward(effects)[sample]
        # The curves are unknown too: they may be off by their own size.
        jacobian = pool @ point.jacobian
        metric = model.metric(point)
        root = np.linalg.solve(np.linalg.cholesky(metric), jacobian.T)
        curves = root.T @ root + np.diag(1e-10 * np.sum(root**2, axis=0))
        demand = [response.covariance(one, sample) for one in np.eye(kinds)]
        self._all_spreads = likeliest_spreads(
            errors, curves + np.diag(noise[0]), demand, noise[1:], self._usual, self._all_spreads
        )
        scales = self._all_spreads[kinds:] ** 2
        scales[1] = max(scales[1], USUAL_FLOOR**2 * scales[0])
        self.sd = np.sqrt(unmodelled + scales @ shapes)
        total = np.sum([s**2 * one for s, one in zip(self.spreads, demand, strict=True)], axis=0)
        station = quantities.station[sample]
        self._linearised = (errors, curves, total, noise[0] + scales @ noise[1:], station)

    def strength_scores(self) -> pd.DataFrame:
        return score_strengths(*self._linearised)

    def _noise_shapes(self, data: Measurements, modelled: Floats) -> Floats:
        """4 x rows: a relative and an absolute variance for counts, and the same for times."""
        copies = np.pad(self._quantities.copies, (0, len(data) - len(self._quantities.copies)))
        shapes = []
        for kind in (COUNT, TIME):
            rows = (data.kind == kind) & np.isnan(data.own_sd)
            mean = data.observed[rows].sum() / max(rows.sum(), 1) or 1.0
            shapes += [rows * copies * modelled**2, rows * copies * mean**2]
        return np.array(shapes)


def _require_size(quantities: int, loads: int) -> None:
    limit = min(MAX_QUANTITIES, MAX_CELLS // loads)
    if quantities > limit:
        raise InputError(
            f"--adjust-demand takes up to {limit:,} distinct counts and times on this network, "
            f"repeated days aside, and there are {quantities:,}. Fit one --period at a time, or "
            "use fewer counts."
        )
