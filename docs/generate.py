"""A MkDocs hook: the home page comes from the README, and the two references from the code."""

import inspect
import io
from contextlib import redirect_stdout
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import invtraffic
import invtraffic.formulations
from invtraffic.cli.main import run_command
from invtraffic.options.verbs import VERBS

OTHER_COMMANDS = ("run", "report", "export", "examples")


def on_files(files: Files, config: Any) -> Files:
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    pages = {
        "index.md": readme.replace("](docs/", "]("),
        "commands.md": commands(),
        "api.md": api(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def commands() -> str:
    sections = ["# Commands", _block(_help())]
    for name in (*VERBS, *OTHER_COMMANDS):
        sections += [f"## {name}", _block(_help(name))]
    return "\n\n".join(sections)


def api() -> str:
    sections = ["# Python API"]
    for module in (invtraffic, invtraffic.formulations):
        sections.append(f"## {module.__name__}")
        for name in module.__all__:
            sections += _entry(name, getattr(module, name), "###")
    sections.append("## Results")
    returned = (inspect.signature(getattr(invtraffic, verb.function)) for verb in VERBS.values())
    kinds = filter(is_dataclass, (signature.return_annotation for signature in returned))
    for kind in sorted({base for own in kinds for base in own.__mro__[:-1]}, key=str):
        sections += [f"### {kind.__name__}", _block(inspect.getdoc(kind) or "")]
    return "\n\n".join(sections)


def _entry(name: str, value: Any, heading: str) -> list[str]:
    lines = [f"{heading} {name}", _block(f"{_call(name, value)}\n\n{inspect.getdoc(value) or ''}")]
    if inspect.isclass(value):
        for method, function in vars(value).items():
            if inspect.isfunction(function) and function.__doc__ and not method.startswith("_"):
                lines += _entry(f"{name}.{method}", function, heading + "#")
    return lines


def _call(name: str, value: Any) -> str:
    if inspect.isclass(value) and issubclass(value, Exception):
        return name
    signature = inspect.signature(value)
    bare = [entry.replace(annotation=entry.empty) for entry in signature.parameters.values()]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def _help(*command: str) -> str:
    with redirect_stdout(io.StringIO()) as text:
        run_command([*command, "--help"])
    return text.getvalue()


def _block(text: str) -> str:
    return f"````text\n{text.strip()}\n````"
