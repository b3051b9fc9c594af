"""Users' own latency families as data, so that a written network needs none of their code."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from invtraffic.core.errors import InputError
from invtraffic.core.family import Family, Parameter
from invtraffic.core.formula import Program, trace
from invtraffic.io.text import read_text

FAMILY_FILE = "families.json"


@dataclass(frozen=True)
class _Formula:
    program: Program

    def __call__(self, *inputs: Any) -> Any:
        return self.program.run(inputs)[0]


def write_families(families: Iterable[Family], path: Path) -> None:
    records = [
        {
            "name": family.name,
            "parameters": [asdict(parameter) for parameter in family.parameters],
            "time": _recorded(family.time, family.inputs),
            "integral": family.integral and _recorded(family.integral, family.inputs),
        }
        for family in families
    ]
    path.write_text(json.dumps(records), encoding="utf-8")


def _recorded(formula: Any, inputs: int) -> dict[str, Any]:
    return asdict(Program.of([trace(formula, inputs)], inputs))


def read_families(path: Path) -> tuple[Family, ...]:
    text = read_text(path)
    try:
        return tuple(map(_family, json.loads(text)))
    except ValueError, LookupError, TypeError, AttributeError:
        raise InputError(f"{path} is damaged. Write the network again.") from None


def _family(record: dict[str, Any]) -> Family:
    family = Family(
        record["name"],
        _Formula(Program(**_frozen(record["time"]))),
        [Parameter(**_frozen(parameter)) for parameter in record["parameters"]],
        record["integral"] and _Formula(Program(**_frozen(record["integral"]))),
    )
    family.program(())
    return family


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
