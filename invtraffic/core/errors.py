"""The two ways in which a call can fail."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, row, value and fix. Commands exit with 2."""


class SolveError(RuntimeError):
    """No trustworthy answer. `result` holds what was reached, if any. Commands exit with 1."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a few of them."""
    names = list(known)
    close = get_close_matches(word, names, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."
