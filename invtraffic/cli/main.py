"""The `invtraffic` command: its subcommands and exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

from invtraffic.cli.examples import examples
from invtraffic.cli.export import export
from invtraffic.cli.interrupt import INTERRUPTED, leave_soon_after_ctrl_c
from invtraffic.cli.printing import print_error
from invtraffic.cli.verbs import add_verb
from invtraffic.core.errors import InputError, SolveError
from invtraffic.options.verbs import VERBS
from invtraffic.version import __version__

UNTRUSTWORTHY, BAD_INPUT = 1, 2
_THREAD_COUNTS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> NoReturn:
    leave_soon_after_ctrl_c()
    # Before numpy loads, so that no BLAS starts a pool of threads, here or in an Ipopt executable.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing and tearing down numba and pandas would spend much of a short run in the collector.
    gc.set_threshold(100_000)
    status = run_command(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run_command(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        _application(arguments)(list(arguments), prog_name="invtraffic")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except SolveError as error:
        print_error("No trustworthy answer", str(error))
        return UNTRUSTWORTHY
    except MemoryError:
        print_error("No answer", "The machine ran out of memory.")
        return UNTRUSTWORTHY
    except InputError as error:
        print_error("Error", str(error))
        return BAD_INPUT
    except OSError as error:
        print_error(
            "Error", f"{error.filename}: {error.strerror}." if error.filename else str(error)
        )
        return BAD_INPUT
    return 0


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Start with: invtraffic fit city",
    )
    application.callback()(_root)
    for verb in VERBS.values():
        add_verb(application, verb, with_options=verb.name in arguments)
    passes_options_on = {"allow_extra_args": True, "ignore_unknown_options": True}
    application.command(context_settings=passes_options_on)(run)
    application.command()(export)
    application.command()(examples)
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"invtraffic {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Estimation, learning and control in congestion games.

    Exit status: 0 done, 1 no trustworthy answer, 2 bad input.
    """


def run(
    context: typer.Context,
    scenario: Annotated[str, typer.Argument(help="A scenario file, or an example's name.")],
) -> None:
    """Run a scenario with its own verb. That verb's options may follow."""
    from invtraffic.io.scenario import scenario_chain

    verb = next((link.verb for link in scenario_chain(scenario) if link.verb), None)
    if verb is None:
        raise InputError(
            f'{scenario}: `run` needs a scenario with a line such as verb = "solve". '
            "Add one, or give the verb in place of `run`."
        )
    raise typer.Exit(run_command([verb, scenario, *context.args]))
