"""The `examples` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from invtraffic.cli.printing import print_rows, printable


def examples(
    name: Annotated[str | None, typer.Argument(help="One example. Without it, all.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Copy the scenarios and their data here, to edit them."),
    ] = None,
) -> None:
    """List the bundled examples, or copy them."""
    from invtraffic.io.examples import copy_examples, find_examples

    scenarios = find_examples(name)
    if out is not None:
        copies = copy_examples(scenarios, out)
        typer.echo(printable(f"Copied to {out}. To run:"))
        for copy in copies:
            typer.echo(printable(f"  invtraffic run {shlex.quote(str(copy))}"))
        return
    print_rows([(each.file.stem, f"{each.verb}: {each.description}") for each in scenarios])
    name = name or "NAME"
    typer.echo(f"\nRun:  invtraffic run {name}\nCopy: invtraffic examples {name} --out DIR")
