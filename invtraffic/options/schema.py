"""How an option is declared, and how keywords, flags and scenario keys become checked options.

A verb's options are one frozen dataclass. Nothing here may import numpy: `--help` loads it all.
"""

import math
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from inspect import get_annotations
from os import PathLike, fspath
from types import NoneType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from invtraffic.core.errors import InputError, suggest

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0)]
File = Annotated[Any, "FILE"]
"""A path, relative to the scenario file that gives it. From Python, also a frame."""
Object = Annotated[Any, "VALUE"]
"""Text from a flag, or any value from Python or a scenario. The verb checks it."""


_TYPE_WORDS = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}
_BOUND_WORDS = {"gt": "above", "ge": "of at least", "lt": "below", "le": "no more than"}


def option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def bare_type(entry: Field[Any]) -> Any:
    """An option's type without `| None` and without its limits."""
    kind = _required(entry.type)
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _required(kind: Any) -> Any:
    if get_origin(kind) is Union:
        return next(member for member in get_args(kind) if member is not NoneType)
    return kind


def is_file(entry: Field[Any]) -> bool:
    return entry.type == File


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every schema. `__post_init__` is the place for rules that join two options."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: str = "") -> Self:
        """Check `values`. None stands for the default; `origin` names the file that gave them."""
        return cls(**cls.convert(values, origin))

    @classmethod
    def convert(cls, values: Mapping[str, Any], origin: str = "") -> dict[str, Any]:
        known = {entry.name: entry for entry in fields(cls)}
        prefix = f"{origin}: " if origin else ""
        for name in values:
            if name not in known:
                raise InputError(f"{prefix}There is no option {name!r}. {suggest(name, known)}")
        given = {name: value for name, value in values.items() if value is not None}
        return {name: _converted(known[name], value, prefix) for name, value in given.items()}

    @classmethod
    def entries(cls) -> list[Field[Any]]:
        """The options as help lists them: the verb's own first, the widely shared ones last."""
        return sorted(fields(cls), key=lambda entry: cls.__mro__.index(cls.declarer(entry.name)))

    @classmethod
    def declarer(cls, name: str) -> type:
        """The schema that declares an option. All verbs that inherit it mean the same by it."""
        return next(base for base in cls.__mro__ if name in get_annotations(base))

    def record(self) -> dict[str, Any]:
        """The options as plain values, for `summary.json`."""
        return {entry.name: recorded(getattr(self, entry.name)) for entry in fields(self)}


def _converted(entry: Field[Any], value: Any, prefix: str) -> Any:
    kind = bare_type(entry)
    if kind is Any:
        return value
    plain = value.tolist() if hasattr(value, "tolist") else value
    if get_origin(kind) is tuple:
        plain = [_typed(item, get_args(kind)[0]) for item in _items(plain)]
    else:
        plain = _typed(plain, kind)
    try:
        converted = msgspec.convert(plain, entry.type, strict=False)
        if all(math.isfinite(item) for item in _items(converted) if isinstance(item, float)):
            return converted
        fix = "Give a finite number."
    except msgspec.ValidationError as error:
        fix = _expected(entry.type, value) or f"{error}."
    raise InputError(f"{prefix}{flag(entry.name)} cannot be {value!r}. {fix}")


def _expected(kind: Any, value: Any) -> str | None:
    """What to give in place of a refused value, for the common types."""
    kind = _required(kind)
    kind, *limits = get_args(kind) if get_origin(kind) is Annotated else (kind,)
    if get_origin(kind) is Literal:
        return suggest(str(value), map(str, get_args(kind)))
    if get_origin(kind) is tuple and not limits and (each := _expected(get_args(kind)[0], value)):
        return f"{each} Separate several with commas."
    bounds = [
        f" {words} {getattr(limit, name):g}"
        for limit in limits
        for name, words in _BOUND_WORDS.items()
        if getattr(limit, name, None) is not None
    ]
    return f"Give {_TYPE_WORDS[kind]}{' and'.join(bounds)}." if kind in _TYPE_WORDS else None


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _typed(value: Any, kind: Any) -> Any:
    """Forgive how people type: `period=3` for an id, `.5` for a number, `BPR` for a choice."""
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    if kind is str and isinstance(value, int | PathLike):
        return str(value)
    if get_origin(kind) is Literal and isinstance(value, str):
        return value.lower()
    if kind is float and not isinstance(value, bool):
        try:
            return float(value)
        except TypeError, ValueError:
            return value
    return value


def recorded(value: Any) -> Any:
    """A value as plain data. Of a frame, a function or the like, only the type is kept."""
    if isinstance(value, tuple | list):
        return [recorded(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): recorded(item) for key, item in value.items()}
    if isinstance(value, PathLike):
        return fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
