"""Long tables of steps as wide ones, with a column for each line to draw."""

import pandas as pd

from invtraffic.report.style import spaced

_MOST_LINES = 60


def by_step(table: pd.DataFrame, item: str, value: str) -> tuple[pd.DataFrame, str]:
    """Steps x items, and a sentence for the caption if some items are left out."""
    if "period" in table and table["period"].nunique() > 1:
        codes, names = pd.MultiIndex.from_frame(table[["period", item]]).factorize()
        names = pd.Index([f"{period}: {name}" for period, name in names])
    else:
        codes, names = pd.factorize(table[item])
    chosen = spaced(len(names), _MOST_LINES)
    rows = table[["step", value]].assign(code=codes)
    wide = rows[rows["code"].isin(chosen)].groupby(["step", "code"])[value].first().unstack()
    sample = f" A sample of {len(chosen)} is drawn." * (len(chosen) < len(names))
    return wide.set_axis(names[wide.columns], axis=1), sample


def over_periods(steps: pd.DataFrame) -> pd.DataFrame:
    """The totals of each step."""
    return steps.groupby("step").sum(numeric_only=True, min_count=1)
