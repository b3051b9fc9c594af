"""The `examples` command."""

import shlex
from pathlib import Path

import click

from invtraffic.cli.printing import print_rows, printable


@click.command()
@click.argument("name", required=False)
@click.option(
    "--out", type=Path, metavar="DIR", help="Copy the scenarios and their data here, to edit them."
)
def examples(name: str | None, out: Path | None) -> None:
    """List the bundled examples, or copy them.

    With a NAME, only that example.
    """
    from invtraffic.io.examples import copy_examples, find_examples

    scenarios = find_examples(name)
    if out is not None:
        copies = copy_examples(scenarios, out)
        click.echo(printable(f"Copied to {out}. To run:"))
        for copy in copies:
            click.echo(printable(f"  invtraffic run {shlex.quote(str(copy))}"))
        return
    print_rows([(each.file.stem, f"{each.verb}: {each.description}") for each in scenarios])
    name = name or "NAME"
    click.echo(f"\nRun:  invtraffic run {name}\nCopy: invtraffic examples {name} --out DIR")
