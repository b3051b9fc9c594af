"""A command for each verb, generated from its schema."""

from collections import defaultdict
from dataclasses import Field
from importlib import import_module
from typing import Any, Literal, get_args, get_origin

import click

from invtraffic.cli.printing import print_result
from invtraffic.cli.progress import showing_progress
from invtraffic.core.errors import SolveError
from invtraffic.options.schema import bare_type, flag, is_file
from invtraffic.options.verbs import VERBS, Verb

_SOURCE = "A data folder, a scenario file, an example's name, or an earlier result's folder."
_SHARED_HEADINGS = {"GameOptions": "Reading the source", "RunOptions": "Running and saving"}
_VALUE_NAMES = {int: "N", float: "X", str: "TEXT"}


class VerbCommand(click.Command):
    """Listing a verb needs none of its options, so they are made on first use."""

    def __init__(self, verb: Verb) -> None:
        def call(source: str, **flags: Any) -> None:
            given = {name: value for name, value in flags.items() if value is not None}
            _call(verb.name, source, given)

        super().__init__(verb.name, callback=call, help=verb.summary)
        self._verb = verb

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self.params:
            self.params = [click.Argument(["source"]), *map(_option, self._verb.schema.entries())]
        return super().get_params(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list, Arguments=[("SOURCE", _SOURCE)])
        for parameter in self.params[1:]:
            declarer = self._verb.schema.declarer(str(parameter.name)).__name__
            if (row := parameter.get_help_record(ctx)) is not None:
                groups[_SHARED_HEADINGS.get(declarer, "Options")].append(row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _call(name: str, source: str, options: dict[str, Any]) -> None:
    verb = VERBS[name]
    # A mistyped value is refused before the numerical libraries load.
    verb.schema.convert(options)
    function = getattr(import_module(verb.module), verb.function)
    try:
        with showing_progress():
            result = function(source, **options)
    except SolveError as error:
        if error.result is not None:
            print_result(error.result)
        raise
    print_result(result)


def _option(entry: Field[Any]) -> click.Option:
    """Values stay text, so that flags, keywords and scenario keys all meet the same checks."""
    switch = bare_type(entry) is bool
    name = flag(entry.name)
    return click.Option(
        [f"{name}/{flag('no_' + entry.name)}" if switch else name],
        default=None,
        metavar=None if switch else _value_name(entry),
        help=entry.metadata["description"] + _default_text(entry.default),
    )


def _value_name(entry: Field[Any]) -> str:
    kind = bare_type(entry)
    if is_file(entry):
        return "DIR" if entry.name == "out" else "FILE"
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    return "A,B,..." if get_origin(kind) is tuple else _VALUE_NAMES.get(kind, "VALUE")


def _default_text(default: Any) -> str:
    if default is None or default is False or default == ():
        return ""
    values = default if isinstance(default, tuple) else (default,)
    return f"  [default: {','.join(map(str, values))}]"
