"""What every verb returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.game import Game

NETWORK = "network"
"""The folder, within a result folder, that stands for the result as a SOURCE."""

NOT_CONVERGED = "A solve stopped short of its tolerance."

_DISTRUST = "Do not trust"
_ALARM = "color:#a8232d;background:#fcefef"


def unsaved(default: Any = None) -> Any:
    """Declare a field that lives in Python only."""
    return field(default=default, metadata={"unsaved": True})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """An answer, and whether to trust it.

    A subclass adds fields. Each frame is saved as `<name>.csv`, unless it is None, and every other
    field as a key of `summary.json`.

    Attributes:
        converged: Whether every solve behind the answer met its tolerance.
        problems: Why the answer cannot be trusted. A verb raises `SolveError` if there are any.
        notes: What else a reader should know.
        verb: The command that gives this result.
        source: The SOURCE that it was given, as text.
        seconds: The time that the call took.
        options: The options that it ran with.
        game: The game that the answer is about; after a fit, with the fitted latencies.
    """

    converged: bool
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    verb: str = ""
    source: str = ""
    seconds: float = 0.0
    options: Mapping[str, Any] = field(default_factory=dict)
    game: Game | None = unsaved()

    def headline(self) -> dict[str, str]:
        """The answer in a few labelled lines, for the terminal, notebooks and the report."""
        raise NotImplementedError

    def preview(self) -> pd.DataFrame | None:
        """A small table to show under the headline."""
        return None

    def sources(self) -> dict[str, Game]:
        """Games to save as folders that any verb can take as its SOURCE, by folder name."""
        return {NETWORK: self.game} if self.game is not None and self.handover() else {}

    def handover(self) -> dict[str, str]:
        """The tables that a verb which takes this result as its SOURCE gets, by option name."""
        return {"counts": "count"} if "count" in self.tables() else {}

    def geometry(self) -> pd.DataFrame | None:
        """Where each link starts and ends, if the game has coordinates."""
        if self.game is None or np.isnan(self.game.network.coordinates).all():
            return None
        network = self.game.network
        ends = np.hstack([network.coordinates[network.tail], network.coordinates[network.head]])
        table = pd.DataFrame(ends, columns=["from_x", "from_y", "to_x", "to_y"])
        table.insert(0, "link_id", network.link_ids)
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        saved = self._saved().items()
        return {name: value for name, value in saved if isinstance(value, pd.DataFrame)}

    def summary(self) -> dict[str, Any]:
        return {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self._saved().items()
            if not isinstance(value, pd.DataFrame)
        }

    def _saved(self) -> dict[str, Any]:
        names = (entry.name for entry in fields(self) if not entry.metadata.get("unsaved"))
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _labelled_lines(self) -> list[tuple[str, str]]:
        return [
            *((_DISTRUST, problem) for problem in self.problems),
            *self.headline().items(),
            *(("Note", note) for note in self.notes),
            ("Tables", ", ".join(self.tables())),
        ]

    def __repr__(self) -> str:
        lines = (f"  {label}: {text}" for label, text in self._labelled_lines())
        return "\n".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        """`tex2jax_ignore` keeps a notebook from reading `$x$` in an id as a formula."""
        rows = "".join(
            f"<tr style='{_ALARM * (label == _DISTRUST)}'><th>{escape(label)}</th>"
            f"<td style='text-align:left'>{escape(text)}</td></tr>"
            for label, text in self._labelled_lines()
        )
        preview, table = self.preview(), ""
        if preview is not None and not preview.empty:
            digits = "{:,.6g}".format
            table = preview.to_html(index=False, max_rows=20, float_format=digits, na_rep="–")
        return f"<div class='tex2jax_ignore mathjax_ignore'><table>{rows}</table>{table}</div>"
