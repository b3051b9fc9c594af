"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from invtraffic.cli.printing import printable


def export(
    source: Annotated[str, typer.Argument(help="Any SOURCE; for a workbook, a result folder.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="A new folder, or a file that ends in .geojson or .xlsx."
        ),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="gmns|tntp|geojson", help="By default GMNS, or as the file's name ends."
        ),
    ] = None,
    result: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For GeoJSON, a result whose links table to include."),
    ] = None,
) -> None:
    """Write a network or a result for other programs."""
    from invtraffic.api.source import write_game, write_spreadsheet
    from invtraffic.io.result_folder import is_result_folder, read_result

    if out.suffix.lower() == ".xlsx":
        write_spreadsheet(read_result(source), out)
    else:
        game = read_result(source) if is_result_folder(Path(source)) else source
        values = None if result is None else read_result(result).tables().get("links")
        write_game(game, out, format, values)
    typer.echo(printable(f"Wrote {out}"))
