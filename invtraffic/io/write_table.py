"""The one way out for every table."""

from pathlib import Path

import pandas as pd


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write CSV at full precision, with every id exactly as it is."""
    frame.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")
