"""List the bundled examples, and copy them out."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from invtraffic.core.errors import InputError, suggest
from invtraffic.io.bundled import ROOT, example_files
from invtraffic.io.scenario import Scenario, read_scenario, scenario_chain
from invtraffic.io.write.staging import file_names
from invtraffic.options.verbs import VERBS


def find_examples(name: str | None = None) -> list[Scenario]:
    """The example of that name, or all of them."""
    files = example_files()
    if name is None:
        return [read_scenario(file) for file in files.values()]
    if name.lower() not in files:
        raise InputError(f"There is no example {name!r}. {suggest(name.lower(), files)}")
    return [read_scenario(files[name.lower()])]


def copy_examples(scenarios: Sequence[Scenario], folder: Path) -> list[Path]:
    """Copy scenarios into `folder/models` and all that they read into `folder/data`.

    Returns the copied scenario files. If a different file is in the way, nothing is copied.
    """
    files = sorted(set().union(*map(_files_read_by, scenarios)))
    copies = {file: folder / file.relative_to(ROOT) for file in files}
    for file, copy in copies.items():
        if os.path.lexists(copy) and not filecmp.cmp(file, copy, shallow=False):
            raise InputError(f"{copy} exists and differs from the example. Give another folder.")
    for file, copy in copies.items():
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            # Contents only: the copy of a read-only installation must be editable.
            shutil.copyfile(file, copy)
    return [copies[scenario.file] for scenario in scenarios]


def _files_read_by(example: Scenario) -> set[Path]:
    places: list[object] = []
    for scenario in scenario_chain(example.file):
        places += [scenario.file, scenario.source]
        if scenario.verb is not None:
            places += scenario.options_for(VERBS[scenario.verb].schema, scenario.verb).values()
    paths = [Path(os.path.normpath(place)) for place in places if isinstance(place, Path)]
    inside = {path / name for path in paths if path.is_dir() for name in file_names(path)}
    return inside | {path for path in paths if path.is_file()}
