"""The figures by which agencies judge a calibration: GEH, %RMSE and screenline totals.

They are worked out from a fit's residual table, whose columns of modelled values are `STAGES`.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats, id_order
from invtraffic.estimation.objective.problem import Problem

STAGES = ("before", "modelled", "held_out_station", "held_out_period", "held_out_day")
_VOLUME_GROUPS = 7
_MOST_GROUPS = 100


def geh(modelled: Floats, observed: Floats) -> Floats:
    """√(2 (m - o)² / (m + o)), and 0 where both are 0."""
    return np.abs(modelled - observed) * np.sqrt(2 / np.maximum(modelled + observed, 1e-300))


def statistics_table(problem: Problem, residuals: pd.DataFrame) -> pd.DataFrame:
    """A row for each quantity, group of observations and stage."""
    parts, groupings = [], _groupings(problem, residuals)
    for quantity in ("volume", "travel_time"):
        rows = (residuals["quantity"] == quantity).to_numpy()
        observed = residuals["observed"].to_numpy()[rows]
        for grouping, labels in groupings.items() if rows.any() else ():
            own = labels[rows].remove_unused_categories()
            if grouping == "all" or (1 < len(own.categories) <= _MOST_GROUPS):
                for stage in (stage for stage in STAGES if stage in residuals):
                    modelled = residuals[stage].to_numpy()[rows]
                    keys = {"quantity": quantity, "grouping": grouping, "group": own.categories}
                    figures = _figures(own.codes, modelled, observed, quantity == "volume")
                    parts.append(pd.DataFrame({**keys, "stage": stage, **figures}))
    return pd.concat(parts, ignore_index=True)


def _figures(group: np.ndarray, modelled: Floats, observed: Floats, counted: bool) -> dict:
    sizes, errors = np.bincount(group), modelled - observed

    def mean(values: np.ndarray) -> Floats:
        return np.bincount(group, values) / sizes

    def ratio(top: Floats, bottom: Floats) -> Floats:
        return top / np.where(bottom > 0, bottom, np.nan)

    level, rmse = mean(observed), np.sqrt(mean(errors**2))
    relative = np.abs(errors) / np.where(observed > 0, observed, np.inf)
    misfit = geh(modelled, observed) if counted else None
    return {
        "observations": sizes,
        "mean_observed": level,
        "mean_modelled": mean(modelled),
        "rmse": rmse,
        "percent_rmse": 100 * ratio(rmse, level),
        "mean_percent_error": 100 * ratio(mean(relative), mean(observed > 0)),
        "r_squared": 1 - ratio(rmse**2, mean((observed - level[group]) ** 2)),
        "geh_under_5": np.nan if misfit is None else mean(misfit < 5),
        "geh_under_10": np.nan if misfit is None else mean(misfit < 10),
    }


def _groupings(problem: Problem, residuals: pd.DataFrame) -> dict[str, pd.Categorical]:
    counted = (residuals["quantity"] == "volume").to_numpy()
    groupings = {
        "all": pd.Categorical.from_codes(np.zeros(len(residuals), dtype=int), ["all"]),
        "volume": _volume_groups(np.where(counted, residuals["observed"], 0.0)),
    }
    labels = {key: residuals[key] for key in ("period", "class") if key in residuals}
    if "facility_type" in problem.game.network.attributes:
        labels["facility_type"] = _link_labels(problem, "facility_type", "(mixed)")
    for name, values in labels.items():
        codes, names = pd.factorize(values)
        shown = [text or "(blank)" for text in names]
        groups = pd.Categorical.from_codes(codes, shown)
        groupings[name] = groups.reorder_categories(groups.categories[id_order(shown)])
    return groupings


def _volume_groups(volume: Floats) -> pd.Categorical:
    """Bands between round numbers, since volumes come in any unit."""
    top = volume.max() or 1.0
    edges = np.outer(10.0 ** (np.arange(-3, 1) + np.floor(np.log10(top))), [1, 2, 5]).ravel()
    edges = np.append(0.0, edges[edges <= top][1 - _VOLUME_GROUPS :])
    names = [f"{low:,.10g} to {high:,.10g}" for low, high in pairwise(edges)]
    codes = np.searchsorted(edges, volume, side="right") - 1
    return pd.Categorical.from_codes(codes, [*names, f"{edges[-1]:,.10g} and over"])


def _link_labels(problem: Problem, column: str, mixed: str) -> np.ndarray:
    """For each row, the value that all its links have in a column; else `mixed`."""
    codes, names = pd.factorize(problem.game.network.column(column))
    links = problem.counts.links
    low, high = (
        extreme.reduceat(codes[links.indices], links.indptr[:-1])[problem.data.source]
        for extreme in (np.minimum, np.maximum)
    )
    return np.where(low == high, names[low], mixed)


def screenline_table(problem: Problem, residuals: pd.DataFrame) -> pd.DataFrame | None:
    """Totals of the counts that share a `screenline`, in the counts' table or in the links'.

    Without such a column, each count over several links is a screenline. Days are averaged.
    """
    counts, source = problem.counts, problem.data.source
    if "screenline" in counts.table:
        names = counts.table["screenline"].fillna("").to_numpy(dtype=object)[source]
    elif "screenline" in problem.game.network.attributes:
        names = _link_labels(problem, "screenline", "")
    else:
        names = np.where(np.diff(counts.links.indptr)[source] > 1, residuals["link_id"], "")
    rows = residuals.assign(screenline=names).query("quantity == 'volume' and screenline != ''")
    if rows.empty:
        return None
    keys = [*(key for key in ("period", "class") if key in rows), "screenline"]
    stages = [stage for stage in STAGES if stage in rows]
    daily = rows.groupby([*keys, "link_id"])[["observed", *stages]].mean().groupby(keys)
    table = daily.sum().assign(counts=daily.size()).reset_index()
    observed = table["observed"].to_numpy()
    for stage in stages:
        error = table[stage] / np.where(observed > 0, observed, np.nan) - 1
        table[f"{stage}_percent_error"] = 100 * error
        table[f"{stage}_geh"] = geh(table[stage].to_numpy(), observed)
    return table
