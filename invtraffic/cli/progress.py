"""Progress on stderr: one line that rewrites itself on a terminal, and a few lines in a log."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import Event, Thread
from time import monotonic
from typing import Any, TextIO

from invtraffic.cli.printing import printable
from invtraffic.core.progress import Advance, Listener, listening

COMPILING = "Compiling (first run only)"

# In seconds.
_TICK = 0.1
_QUICK_RUN = 1.0
_QUICK_STAGE = 0.3
_BETWEEN_COMPILES = 1.0
_LOG_INTERVAL = 15.0


@dataclass(eq=False)
class _Stage:
    title: str
    steps: int | None
    done: int = 0
    status: str = ""
    start: float = field(default_factory=monotonic)

    def advance(self, status: str) -> None:
        self.done += 1
        self.status = status

    def __str__(self) -> str:
        count = f" {self.done}/{self.steps}" if (self.steps or 0) > 1 else ""
        return f"{self.title}{count}{': ' if self.status else ''}{self.status}"


class Display:
    """The stages under way. Work only updates them; `draw` is called from a thread of its own."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._stages: list[_Stage] = []
        self._start = monotonic()
        self._compiling_until = 0.0
        self._width = 0
        self._logged: dict[str, float] = {}

    @contextmanager
    def stage(self, title: str, steps: int | None) -> Iterator[Advance]:
        stage = _Stage(title, steps)
        self._stages.append(stage)
        try:
            yield stage.advance
        finally:
            self._stages.remove(stage)

    def draw(self, now: float) -> None:
        stages = self._worth_showing(now)
        if not stages or now - self._start < _QUICK_RUN:
            return
        line = printable(f"[{now - self._start:.0f} s] {' > '.join(map(str, stages))}")
        topic = stages[0].title
        if self._stream.isatty():
            self._rewrite(line[: shutil.get_terminal_size().columns - 1])
        elif now - self._logged.get(topic, -_LOG_INTERVAL) >= _LOG_INTERVAL:
            self._logged[topic] = now
            print(line, file=self._stream, flush=True)

    def _worth_showing(self, now: float) -> list[_Stage]:
        stages = [stage for stage in list(self._stages) if now - stage.start > _QUICK_STAGE]
        if any(stage.title == COMPILING for stage in stages):
            self._compiling_until = now + _BETWEEN_COMPILES
        # Kernels compile one after another, which should read as a single wait.
        return [_Stage(COMPILING, None)] if now < self._compiling_until else stages

    def clear(self) -> None:
        if self._width:
            self._rewrite("")

    def _rewrite(self, line: str) -> None:
        print(f"\r{line.ljust(self._width)}\r", end="", file=self._stream, flush=True)
        self._width = len(line)


@contextmanager
def showing_progress() -> Iterator[None]:
    display, finished = Display(sys.stderr), Event()

    def tick() -> None:
        while not finished.wait(_TICK):
            display.draw(monotonic())

    ticker = Thread(target=tick, daemon=True)
    ticker.start()
    try:
        with listening(display.stage), announcing_compiles(display.stage):
            yield
    finally:
        finished.set()
        ticker.join()
        display.clear()


@contextmanager
def announcing_compiles(stage: Listener) -> Iterator[None]:
    """Report a stage while numba compiles. Loading from its cache sends no such event."""
    from numba.core import event

    class Compiles(event.Listener):
        # Compiles nest, and numba's lock lets one thread compile at a time.
        depth = 0

        def on_start(self, _: Any) -> None:
            if self.depth == 0:
                outermost.enter_context(stage(COMPILING, None))
            self.depth += 1

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                outermost.close()

    with ExitStack() as outermost, event.install_listener("numba:compile", Compiles()):
        yield
