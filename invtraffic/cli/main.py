"""The `invtraffic` command: its subcommands and exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import NoReturn

import click

from invtraffic.cli.examples import examples
from invtraffic.cli.export import export
from invtraffic.cli.interrupt import INTERRUPTED, leave_soon_after_ctrl_c
from invtraffic.cli.printing import print_error
from invtraffic.cli.report import report
from invtraffic.cli.verbs import VerbCommand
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
        return _application.main(list(arguments), "invtraffic", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt, click.Abort:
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


@click.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
@click.argument("scenario")
@click.pass_context
def run(context: click.Context, scenario: str) -> int:
    """Run a scenario with its own verb. That verb's options may follow.

    SCENARIO is a scenario file, or an example's name.
    """
    from invtraffic.io.scenario import named_verb, scenario_chain

    verb = named_verb(scenario_chain(scenario))
    if verb is None:
        raise InputError(
            f'{scenario}: `run` needs a scenario with a line such as verb = "solve". '
            "Add one, or give the verb in place of `run`."
        )
    return run_command([verb, scenario, *context.args])


class _InGivenOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InGivenOrder,
    commands=[*map(VerbCommand, VERBS.values()), run, report, export, examples],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with: invtraffic fit city",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def _application() -> None:
    """Estimation, learning and control in congestion games.

    Exit status: 0 done, 1 no trustworthy answer, 2 bad input.
    """
