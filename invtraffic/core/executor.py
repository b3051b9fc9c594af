"""One interface for independent solves: periods, weights, folds, resamples and replications."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

from invtraffic.core.interrupt import on_main_thread
from invtraffic.core.progress import (
    holding,
    listening,
    silent,
    stage,
    stop_if_asked,
    stopping_when,
)

Work = Callable[[Any, Any], Any]
Deliver = Callable[[int, Any], None]

# In seconds.
_POLL = 0.1
_WIND_DOWN = 0.5

# A task that maps in its turn gets only its share of the threads.
_thread_share: ContextVar[int | None] = ContextVar("thread_share", default=None)


class Executor(ABC):
    def map[Shared, Task, Answer](
        self,
        work: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        title: str,
    ) -> list[Answer]:
        """`work(shared, task)` for each task, in order.

        `work` is a module-level function whose answer depends on its arguments alone, and which
        changes neither. Arguments and answers can be pickled; `shared` travels once to a worker.
        To be stopped by Ctrl-C, `work` reports its progress at least every second.
        """
        answers: list[Any] = [None] * len(tasks)
        with stage(title, len(tasks)) as advance:

            def deliver(number: int, answer: Answer) -> None:
                answers[number] = answer
                advance("")

            self.run(work, shared, dict(enumerate(tasks)), deliver)
        return answers

    @abstractmethod
    def run(self, work: Work, shared: Any, tasks: Mapping[int, Any], deliver: Deliver) -> None:
        """Call `deliver` on this thread with each task's number and answer, in any order."""


@dataclass(frozen=True)
class LocalExecutor(Executor):
    """Runs tasks on this machine's threads. Compiled kernels release the GIL."""

    threads: int = 1

    def run(self, work: Work, shared: Any, tasks: Mapping[int, Any], deliver: Deliver) -> None:
        threads = min(self.threads, _thread_share.get() or self.threads)
        if threads > 1 and len(tasks) > 1:
            _run_on_threads(work, shared, tasks, deliver, threads)
            return
        for number, task in tasks.items():
            deliver(number, work(shared, task))


def abandonable[Answer](work: Callable[[], Answer]) -> Answer:
    """Call a library that cannot be stopped promptly on another thread, so that Ctrl-C is heard.

    Abandoned work runs on to its next report, so it must change nothing that the caller keeps.
    """
    answers: dict[int, Answer] = {}
    run = partial(_run_on_threads, threads=1) if on_main_thread() else LocalExecutor().run
    run(lambda *_: work(), None, {0: None}, answers.__setitem__)
    return answers[0]


def _run_on_threads(
    work: Work, shared: Any, tasks: Mapping[int, Any], deliver: Deliver, threads: int
) -> None:
    abandoned, share = Event(), max(1, threads // len(tasks))

    def attempt(task: Any) -> Any:
        with stopping_when(abandoned.is_set), listening(silent), holding(_thread_share, share):
            return work(shared, task)

    pool = ThreadPoolExecutor(threads, "invtraffic")
    pending: dict[Future[Any], int] = {}
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    try:
        for number, task in tasks.items():
            future = pool.submit(copy_context().run, attempt, task)
            pending[future] = number
            future.add_done_callback(finished.put)
        while pending:
            future = _next_finished(finished)
            deliver(pending.pop(future), future.result())
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
        wait([future for future in pending if future.running()], _WIND_DOWN)


def _next_finished(finished: SimpleQueue[Future[Any]]) -> Future[Any]:
    # On Windows, Ctrl-C cannot break a wait that has no timeout.
    while True:
        stop_if_asked()
        with suppress(Empty):
            return finished.get(timeout=_POLL)
