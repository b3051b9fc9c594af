"""Results and errors as plain text. Nothing in them is read as markup or as a terminal command."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from invtraffic.core.result import Result

_PREVIEW_ROWS = 20
_WIDTH = 100
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


def print_error(label: str, message: str) -> None:
    click.echo(f"{click.style(label, fg='red', bold=True)}: {printable(message)}", err=True)


def print_result(result: "Result") -> None:
    """Print the answer. Its problems are only flagged: the error that follows spells them out."""
    if result.problems:
        click.secho("Do not trust these figures.\n", fg="red", bold=True)
    print_rows(list(result.headline().items()))
    preview = result.preview()
    if preview is not None and not preview.empty:
        table = preview.to_string(
            index=False, max_rows=_PREVIEW_ROWS, float_format="{:.6g}".format, na_rep="-"
        )
        click.echo(f"\n{printable(table)}")
    if result.notes:
        click.echo()
        print_rows([("Note", note) for note in result.notes])
    click.echo(printable(f"\nTook {result.seconds:.2f} s. {_where_saved(result)}"))


def _where_saved(result: "Result") -> str:
    from invtraffic.io.results.summary import WORKBOOK

    names = [f"{name}.csv" for name in result.tables()] + [f"{name}/" for name in result.sources()]
    out = result.options.get("out")
    if out is None:
        return f"Add --out DIR to save {', '.join(names)}"
    saved = f"Saved in {out}: {', '.join(names)}"
    if Path(out, WORKBOOK).expanduser().exists():
        return f"{saved}\nSome ids look like formulas: in a spreadsheet, open {WORKBOOK} instead."
    return saved


def print_rows(rows: Sequence[tuple[str, str]]) -> None:
    """Print labelled lines, with the texts in a column."""
    margin = max((len(label) for label, _ in rows), default=0) + 2
    for label, text in rows:
        lines = textwrap.wrap(
            printable(text),
            max(_WIDTH - margin, 40),
            break_long_words=False,
            break_on_hyphens=False,
        )
        heading = click.style(printable(label).ljust(margin), bold=True)
        click.echo(heading + f"\n{' ' * margin}".join(lines))
