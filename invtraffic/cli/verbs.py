"""A command for each verb, generated from its schema."""

import inspect
from collections import defaultdict
from dataclasses import Field
from importlib import import_module
from typing import Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

from invtraffic.cli.printing import print_result
from invtraffic.cli.progress import showing_progress
from invtraffic.core.errors import SolveError
from invtraffic.options.schema import Options, bare_type, flag, is_file
from invtraffic.options.verbs import VERBS, Verb

_SOURCE = "A data folder, a scenario file, an example's name, or an earlier result's folder."
_SHARED_HEADINGS = {"GameOptions": "Reading the source", "RunOptions": "Running and saving"}
_VALUE_NAMES = {int: "N", float: "X", str: "TEXT"}


class _GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None)
            if heading is not None:
                groups[heading].append(parameter.get_help_record(ctx))
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def add_verb(application: typer.Typer, verb: Verb, with_options: bool) -> None:
    """Add a verb's command. Listing it needs no options, and leaving them out keeps help quick."""

    def command(source: str, **flags: Any) -> None:
        _call(
            verb.name, source, {name: value for name, value in flags.items() if value is not None}
        )

    source = typer.Argument(metavar="SOURCE", help=_SOURCE, rich_help_panel="Arguments")
    parameters = [_keyword("source", str, source)]
    if with_options:
        parameters += [_parameter(entry, verb.schema) for entry in verb.schema.entries()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    application.command(verb.name, cls=_GroupedHelp, help=verb.summary)(command)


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


def _parameter(entry: Field[Any], schema: type[Options]) -> inspect.Parameter:
    """Values stay text, so that flags, keywords and scenario keys all meet the same checks."""
    switch = bare_type(entry) is bool
    name = flag(entry.name)
    option = typer.Option(
        None,
        f"{name}/{flag('no_' + entry.name)}" if switch else name,
        metavar=None if switch else _value_name(entry),
        help=entry.metadata["description"] + _default_text(entry.default),
        show_default=False,
        rich_help_panel=_SHARED_HEADINGS.get(schema.declarer(entry.name).__name__, "Options"),
    )
    return _keyword(entry.name, bool | None if switch else str | None, option)


def _keyword(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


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
