"""What all verbs do alike: take a scenario, check options, time, save, and raise on failure."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any, cast, get_args, get_type_hints

from invtraffic.api.running import executor_for
from invtraffic.api.source import gather, input_files
from invtraffic.core.errors import InputError, SolveError
from invtraffic.core.interrupt import guarding_ctrl_c
from invtraffic.core.result import NOT_CONVERGED, Result
from invtraffic.io.results.guard import check_folder
from invtraffic.io.results.handover import handed_table
from invtraffic.io.results.saving import save_result
from invtraffic.io.results.stored import StoredResult
from invtraffic.options.run import RunOptions
from invtraffic.options.schema import Options, recorded
from invtraffic.options.verbs import VERBS

type Work[Answer: Result] = Callable[[Any, Any], Answer]

_SOURCE = "A data folder, scenario file, example name, game, or an earlier result or its folder."
_UNTOLLED = "The source's tolls were left out: this command uses only its network."
_RESUMED = "Resumed an interrupted run, whose finished tasks ({:,}) are not in the time taken."


def verb[Answer: Result](
    name: str, *, keep_results: bool = False
) -> Callable[[Work[Answer]], Callable[..., Answer]]:
    """Turn `work(source, options)` into the public `function(source, **options)`.

    `work` gets a SOURCE that is neither a scenario nor an example's name. An earlier result stands
    for its game; with `keep_results`, `work` gets the result or its folder as it is.
    """
    schema = cast(type[RunOptions], VERBS[name].schema)
    files = input_files(schema)

    def decorate(work: Work[Answer]) -> Callable[..., Answer]:
        @wraps(work)
        @guarding_ctrl_c()
        def function(source: Any, **given: Any) -> Answer:
            start = perf_counter()
            data, values = gather(source, name, given, keep_results=keep_results)
            options = schema.parse(values)
            tolled = handed_table(source, "tolls") is not source
            drops_tolls = tolled and not keep_results and "tolls" not in files
            inputs = _paths(data, *(getattr(options, key) for key in files))
            out = _checked_out(values.get("out"), work, inputs)

            def finish(result: Answer, *problems: str) -> Answer:
                result = replace(
                    result,
                    verb=name,
                    source=_source_name(source),
                    seconds=perf_counter() - start,
                    options=options.record(),
                    problems=tuple(result.problems) or problems,
                    notes=_notes(result, executor.reused) + (_UNTOLLED,) * drops_tolls,
                )
                if out is not None:
                    save_result(result, out, inputs)
                return result

            with executor_for(options) as executor:
                try:
                    result = work(data, options)
                except SolveError as error:
                    if isinstance(error.result, Result):
                        error.result = finish(error.result, str(error))  # type: ignore[arg-type]
                    raise
                result = finish(result) if result.converged else finish(result, NOT_CONVERGED)
            if result.problems:
                raise SolveError(" ".join(result.problems), result)
            return result

        function.__signature__ = _signature(work, schema)  # type: ignore[attr-defined]
        function.__doc__ = _docstring(work, schema)
        return function

    return decorate


def _source_name(source: Any) -> str:
    """A result in memory is named by where it came from, as in `city > fit`."""
    if isinstance(source, StoredResult):
        return str(source.folder)
    if isinstance(source, Result):
        return f"{source.source} > {source.verb}"
    return str(recorded(source))


def _notes(result: Result, reused: int) -> tuple[str, ...]:
    on_reading = () if result.game is None else result.game.notes
    resumed = [_RESUMED.format(reused)] if reused else []
    return tuple(dict.fromkeys([*on_reading, *result.notes, *resumed]))


def _paths(*values: Any) -> list[Path]:
    places = (value.folder if isinstance(value, StoredResult) else value for value in values)
    return [Path(place).expanduser() for place in places if isinstance(place, str | PathLike)]


def _checked_out(out: Any, work: Work[Any], inputs: list[Path]) -> Path | None:
    if out is None:
        return None
    if not isinstance(out, str | PathLike) or out == "":
        raise InputError(f"--out cannot be {out!r}. Give the path of a folder.")
    folder = Path(out).expanduser()
    returned = get_type_hints(work).get("return", Result)
    for kind in get_args(returned) or (returned,):
        check_folder(folder, kind, inputs)
    return folder


def _signature(work: Work[Any], schema: type[Options]) -> inspect.Signature:
    source = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    keywords = [
        inspect.Parameter(entry.name, inspect.Parameter.KEYWORD_ONLY, default=entry.default)
        for entry in schema.entries()
    ]
    return inspect.signature(work).replace(parameters=[source, *keywords])


def _docstring(work: Work[Any], schema: type[Options]) -> str:
    arguments = [f"    {entry.name}: {entry.metadata['description']}" for entry in schema.entries()]
    return "\n".join(
        [
            inspect.getdoc(work) or "",
            "",
            "Args:",
            f"    source: {_SOURCE}",
            *arguments,
            "",
            "Raises:",
            "    InputError: The input is bad.",
            "    SolveError: The answer cannot be trusted. The error's `result` holds it.",
        ]
    )
