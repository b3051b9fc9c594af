"""The finished tasks of a long job, kept in the user's cache until the verb has succeeded.

They are pickles, and loading a pickle can run code. So they never lie in a result folder, which
gets shared, and are read only from files that no one else could have written.
"""

import os
import pickle
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from time import monotonic, time
from typing import Any

from platformdirs import user_cache_path

from invtraffic.api.parallel.packing import Catalogue
from invtraffic.core.executor import Work

SECONDS_BETWEEN_SAVES = 1.0
_SECONDS_KEPT = 14 * 24 * 3600
_WHOLE = ".pickle"


def unfinished_folder() -> Path:
    cache = os.environ.get("INVTRAFFIC_CACHE") or user_cache_path("invtraffic")
    return Path(cache, "unfinished")


class Journal:
    """A quick job pays for one look at a folder. A disk that cannot be used stops no job."""

    def __init__(self, work: Work, shared: Any, tasks: Mapping[int, Any]) -> None:
        self._job = (work, shared, tasks)
        self._root = unfinished_folder()
        self._prefix = f"{getattr(work, '__name__', '').strip('_<>')}-{len(tasks)}-"
        self._catalogue = Catalogue()
        self._unsaved: dict[int, Any] = {}
        self._last_save = monotonic()
        self.in_use = False

    def load(self) -> dict[int, Any]:
        """The answers that an earlier run of the very same job left."""
        answers: dict[int, Any] = {}
        with suppress(OSError):
            alike = any(name.startswith(self._prefix) for name in os.listdir(self._root))  # noqa: PTH208
            if alike and self._folder is not None and self._is_private():
                for file in self._folder.glob(f"*{_WHOLE}"):
                    answers |= self._read(file)
        self.in_use = bool(answers)
        return answers

    def add(self, number: int, answer: Any) -> None:
        self._unsaved[number] = answer
        if self._is_due():
            self.save()

    def close(self) -> None:
        """Save the rest, if the job turned out long."""
        if self.in_use or self._is_due():
            self.save()

    def save(self) -> None:
        if not self._unsaved or self._folder is None:
            return
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError):
            if not self.in_use:
                self._root.mkdir(0o700, parents=True, exist_ok=True)
                self._remove_abandoned()
            self._folder.mkdir(0o700, exist_ok=True)
            if self._is_private():
                self.in_use = True
                with NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                    draft.write(self._catalogue.pack(self._unsaved))
                Path(draft.name).replace(draft.name + _WHOLE)
        self._unsaved, self._last_save = {}, monotonic()

    def remove(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    @cached_property
    def _folder(self) -> Path | None:
        from invtraffic.api.parallel.fingerprint import fingerprint

        key = fingerprint(self._job, self._catalogue)
        return None if key is None else self._root / (self._prefix + key)

    def _is_due(self) -> bool:
        return monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES

    def _is_private(self) -> bool:
        assert self._folder is not None
        return _only_mine(self._root.stat()) and _only_mine(self._folder.stat())

    def _read(self, file: Path) -> dict[int, Any]:
        # A power cut can leave a file short. Its tasks are then run again.
        with suppress(pickle.UnpicklingError, EOFError), file.open("rb") as stream:
            if _only_mine(os.fstat(stream.fileno())):
                return self._catalogue.unpack(stream.read())
        return {}

    def _remove_abandoned(self) -> None:
        for folder in self._root.glob(f"*-*-{'[0-9a-f]' * 32}"):
            if time() - folder.stat().st_mtime > _SECONDS_KEPT:
                shutil.rmtree(folder, ignore_errors=True)


def _only_mine(status: os.stat_result) -> bool:
    if os.name == "nt":  # A profile is private there, and modes say nothing.
        return True
    return status.st_uid == os.getuid() and not status.st_mode & 0o022
