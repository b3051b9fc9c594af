"""Observations as residual rows, each linear in flows or in travel times."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from scipy.sparse import block_diag, csr_array, diags_array, vstack

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.game import Game
from invtraffic.core.observations import Observations
from invtraffic.estimation.objective.losses import ABSOLUTE, LOSSES, SQUARED
from invtraffic.estimation.objective.parameters import Parameterisation, times_at
from invtraffic.estimation.objective.sparse_rows import SparseRows

COUNT, TIME, TIME_AT_COUNT, TIME_AT_LOAD, PRIOR = range(5)
"""Kinds of row: a volume and a time at the equilibrium; a time at a counted volume, and at a load
that is no equilibrium; and a point of the curve toward which a group is shrunk."""

# Simulated noise has mean zero but may be skewed, which would bias any robust loss.
_DEFAULT_LOSS = np.array([SQUARED, ABSOLUTE, ABSOLUTE, SQUARED, SQUARED])
_POINT_FIELDS = ("point_rows", "point_loads")


@dataclass(frozen=True, eq=False)
class Measurements:
    """modelled = of_flows @ class flows + of_times @ link times + of_points @ point times + offset.

    A point is a fitted link under a known load, so its time depends on theta alone.

    Attributes:
        source: The row of the counts' table. One with a volume and a time gives two rows here.
        station: A number for each distinct set of links.
        kind: `COUNT`, `TIME` and so on.
        loss: A position in `LOSSES`.
        own_sd: NaN where the noise is left to be modelled.
        of_flows: Rows x (periods · classes · links), from passenger-car equivalents to vehicles.
        of_times: Rows x (periods · links).
        offset: Background flow, and the times of links that are not fitted.
        point_rows: Each point's row of the parameterisation.
    """

    source: Indices
    station: Indices
    kind: Indices
    loss: Indices
    observed: Floats
    own_sd: Floats
    of_flows: csr_array
    of_times: csr_array
    of_points: csr_array
    offset: Floats
    point_rows: Indices
    point_loads: Floats

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def at_equilibrium(self) -> Flags:
        return self.kind <= TIME

    def modelled(
        self,
        parameters: Parameterisation,
        theta: Floats,
        class_flows: Floats | None = None,
        times: Floats | None = None,
    ) -> Floats:
        """Each row's value at any periods x classes x links flows, equilibria or not."""
        values = self.offset.copy()
        if len(self.point_rows):
            values += self.of_points @ parameters.time_at(theta, self.point_rows, self.point_loads)
        if class_flows is not None:
            values += self.of_flows @ class_flows.ravel()
            if self.of_times.nnz:
                if times is None:
                    times = parameters.latency(theta).time(class_flows.sum(axis=1))
                values += self.of_times @ times.ravel()
        return values

    def select(self, rows: Flags | Indices) -> Measurements:
        names = (entry.name for entry in fields(self) if entry.name not in _POINT_FIELDS)
        kept = {name: getattr(self, name)[rows] for name in names}
        matrix = kept["of_points"]
        used, columns = np.unique(matrix.indices, return_inverse=True)
        cells = (matrix.data, columns, matrix.indptr)
        kept["of_points"] = csr_array(cells, shape=(matrix.shape[0], len(used)))
        return Measurements(**kept, **{name: getattr(self, name)[used] for name in _POINT_FIELDS})

    def joined(self, other: Measurements) -> Measurements:
        stack = {"of_flows": vstack, "of_times": vstack, "of_points": block_diag}
        joined = {}
        for name in (entry.name for entry in fields(self)):
            pair = [getattr(self, name), getattr(other, name)]
            joined[name] = stack[name](pair, "csr") if name in stack else np.concatenate(pair)
        return Measurements(**joined)


def point_measurements(
    rows: Indices, loads: Floats, times: Floats, sd: Floats, like: Measurements | None = None
) -> Measurements:
    """Rows that pull curves toward `times`, in a shape that can be joined to `like`."""
    size = len(rows)
    widths = (0, 0) if like is None else (like.of_flows.shape[1], like.of_times.shape[1])
    of_flows, of_times = (csr_array((size, width)) for width in widths)
    source, station, kind, loss = (np.full(size, value) for value in (-1, -1, PRIOR, SQUARED))
    maps = (of_flows, of_times, diags_array(np.ones(size), format="csr"), np.zeros(size))
    return Measurements(source, station, kind, loss, times, sd, *maps, rows, loads)


def measure(
    game: Game, parameters: Parameterisation, loss: str | None, use_demand: bool
) -> tuple[Measurements, int]:
    """The rows of `game.counts`, and the number of times left out for want of a load."""
    counts = game.counts
    assert counts is not None
    table = counts.table
    volume, time, sd = (table[name].to_numpy(float) for name in ("volume", "travel_time", "sd"))
    balanced = table["equilibrium"].to_numpy(bool)
    solved = balanced & use_demand
    counted, timed = (np.flatnonzero(solved & ~np.isnan(values)) for values in (volume, time))
    wanted = np.flatnonzero(~solved & ~np.isnan(time))
    direct, rows, loads, of_points, unfitted_time = _fitted_points(game, parameters, wanted)

    source = np.concatenate([counted, timed, direct])
    direct_kind = np.where(balanced[direct], TIME_AT_COUNT, TIME_AT_LOAD)
    kind = np.concatenate([np.full(len(counted), COUNT), np.full(len(timed), TIME), direct_kind])
    # A row's sd is that of its volume, unless only its time can inform a fit.
    time_sd = np.where(np.isnan(volume) | ~balanced, sd, np.nan)
    of_flows, background = _count_map(game, counts, counted)
    data = Measurements(
        source,
        pd.factorize(station_keys(counts.links))[0][source],
        kind,
        _DEFAULT_LOSS[kind] if loss is None else np.full(len(kind), LOSSES.index(loss)),
        np.where(kind == COUNT, volume[source], time[source]),
        np.where(kind == COUNT, sd[source], time_sd[source]),
        of_flows.matrix(0, len(source)),
        _time_map(counts, timed).matrix(len(counted), len(source)),
        of_points.matrix(len(source) - len(direct), len(source)),
        np.concatenate([background, np.zeros(len(timed)), unfitted_time]),
        rows,
        loads,
    )
    informative = data.at_equilibrium | (np.diff(data.of_points.indptr) > 0)
    return data if informative.all() else data.select(informative), len(wanted) - len(direct)


def station_keys(links: csr_array) -> Indices:
    """A number for each row that tells its set of links apart, in whatever order it names them."""
    return links @ np.random.default_rng(0).integers(0, 2**44, links.shape[1])


def _count_map(game: Game, counts: Observations, rows: Indices) -> tuple[SparseRows, Floats]:
    """A count of no class sees every class and the background flow."""
    named = np.asarray(counts.table["class"])[rows, None]
    names = np.array([vehicles.name for vehicles in game.classes], dtype=object)
    seen = (named == "") | (named == names)
    which = seen.nonzero()[1]
    classes = SparseRows(1 / game.class_pce()[which], which, seen.sum(axis=1), len(names))
    periods = SparseRows.of(counts.periods, rows)
    background = (counts.links @ game.network.latency.background)[rows] * periods.lengths
    of_flows = periods.times(classes).times(SparseRows.of(counts.links, rows))
    return of_flows, np.where(named[:, 0] == "", background, 0.0)


def _time_map(counts: Observations, rows: Indices) -> SparseRows:
    """A time is summed along its links, and averaged over its periods."""
    periods = SparseRows.of(counts.periods, rows)
    means = periods._replace(values=1 / periods.lengths.repeat(periods.lengths))
    return means.times(SparseRows.of(counts.links, rows))


def _fitted_points(
    game: Game, parameters: Parameterisation, wanted: Indices
) -> tuple[Indices, Indices, Floats, SparseRows, Floats]:
    """As `_points`, for fitted links as rows of `parameters`; and the time on the other links."""
    if not len(wanted):
        return wanted, wanted, np.empty(0), SparseRows(np.empty(0), wanted, wanted, 0), np.empty(0)
    assert game.counts is not None
    direct, links, loads, owner = _points(game, game.counts, wanted)
    fitted = parameters.row_of[links] >= 0
    rest = times_at(parameters.base, links[~fitted], loads[~fitted])
    size, lengths = int(fitted.sum()), np.bincount(owner[fitted], minlength=len(direct))
    sums = SparseRows(np.ones(size), np.arange(size), lengths, size)
    unfitted_time = np.bincount(owner[~fitted], rest, len(direct)).astype(float)
    return direct, parameters.row_of[links[fitted]], loads[fitted], sums, unfitted_time


def _points(
    game: Game, counts: Observations, wanted: Indices
) -> tuple[Indices, Indices, Floats, Indices]:
    """The `wanted` rows whose links all have a known load; those links, loads, and their rows."""
    loaded = _is_load(counts)
    own = loaded & (counts.table["class"] == "").to_numpy()
    cells = counts.links[wanted].tocoo()
    rows = wanted[cells.row]
    loads = np.where(own[rows], counts.table["volume"].to_numpy(float)[rows], np.nan)
    if (missing := np.isnan(loads)).any():
        loads[missing] = _loads_of_other_rows(game, counts, rows[missing], cells.col[missing])
    complete = np.bincount(cells.row, np.isnan(loads), len(wanted)) == 0
    kept = complete[cells.row]
    return (
        wanted[complete],
        cells.col[kept],
        loads[kept],
        (np.cumsum(complete) - 1)[cells.row[kept]],
    )


def _is_load(counts: Observations) -> Flags:
    """Which rows give the volume of one link in one period."""
    single = (np.diff(counts.links.indptr) == 1) & (np.diff(counts.periods.indptr) <= 1)
    return single & counts.table["volume"].notna().to_numpy()


def _loads_of_other_rows(game: Game, counts: Observations, rows: Indices, links: Indices) -> Floats:
    """The load that the same period and day give a link: its count, or its classes' sum."""
    given = counts.select(_is_load(counts))
    table, keys = given.table.assign(link=given.links.indices), ["period", "day", "link"]
    whole = table[table["class"] == ""].groupby(keys)["volume"].mean()
    pce = table["class"].map({vehicles.name: vehicles.pce for vehicles in game.classes})
    parts = table.assign(volume=table["volume"] * pce.fillna(1.0))[table["class"] != ""]
    sums = parts.groupby([*keys, "class"])["volume"].mean().groupby(keys).agg(["sum", "size"])
    sums = sums[sums["size"] >= max(len(game.classes), parts["class"].nunique())]
    asked = pd.MultiIndex.from_frame(counts.table.iloc[rows][keys[:2]].assign(link=links))
    summed = sums["sum"].reindex(asked).to_numpy(float) + game.network.latency.background[links]
    return np.where(np.isnan(summed), whole.reindex(asked).to_numpy(float), summed)


def rebased(data: Measurements, old: Parameterisation, new: Parameterisation) -> Measurements:
    """The same rows for a parameterisation of other links, among which their points all lie."""
    return replace(data, point_rows=new.row_of[old.held.links[data.point_rows]])
