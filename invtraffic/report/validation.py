"""A fit's statistics as reviewers read them: before, fitted and held out, side by side."""

from collections.abc import Iterator

import pandas as pd

from invtraffic.report.contents import Contents
from invtraffic.report.tables import Table
from invtraffic.report.text import BLANK, label, number

_STAGES = {"before": "before", "modelled": "fitted"}
_TITLES = {"volume": "Validation against counts", "travel_time": "Validation against travel times"}
_MEASURES = {
    "volume": {"percent_rmse": ("%RMSE", 1), "geh_under_5": ("GEH under 5, % of counts", 100)},
    "travel_time": {"percent_rmse": ("%RMSE", 1), "mean_percent_error": ("Mean error, %", 1)},
}
_MOST_ROWS = 60


def validation_tables(contents: Contents) -> Iterator[Table]:
    if contents.has("statistics", "quantity", "grouping", "group", "stage"):
        for quantity, rows in contents.table("statistics").groupby("quantity", sort=False):
            yield _side_by_side(quantity, rows)


def _side_by_side(quantity: str, statistics: pd.DataFrame) -> Table:
    stages = {
        stage: rows.set_index(["grouping", "group"])
        for stage, rows in statistics.groupby("stage", sort=False)
    }
    fitted = stages["modelled"].head(_MOST_ROWS)
    columns = [
        [_group_name(*key) for key in fitted.index],
        [f"{size:,}" for size in fitted["observations"]],
        [number(mean) for mean in fitted["mean_observed"]],
    ]
    headings, spans = ["group", "number", "mean"], [("", 1), ("Observed", 2)]
    for measure, (name, factor) in _MEASURES[quantity].items():
        spans.append((name, len(stages)))
        for stage, rows in stages.items():
            headings.append(_STAGES.get(stage, stage.replace("held_out_", "held-out ")))
            values = factor * rows[measure].reindex(fitted.index)
            columns.append([BLANK if pd.isna(value) else f"{value:,.1f}" for value in values])
    return Table(
        title=_TITLES[quantity],
        extent="more in statistics.csv",
        headings=headings,
        kinds=["text"] + ["number"] * (len(headings) - 1),
        rows=list(map(list, zip(*columns, strict=True))),
        spans=spans,
    )


def _group_name(grouping: str, group: str) -> str:
    name = grouping.replace("_", " ").capitalize()
    return name if grouping == "all" else f"{name}: {label(group)}"
