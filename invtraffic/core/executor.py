"""One interface for independent solves: periods, weights, folds, resamples and replications."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from invtraffic.core.progress import stage

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")


class Executor(Protocol):
    def map(
        self,
        work: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        title: str,
    ) -> list[Answer]:
        """`work(shared, task)` for each task, in order.

        `work` is a module-level function whose answer depends on its arguments alone, and which
        changes neither. Arguments and answers can be pickled; `shared` travels once to a worker.
        """


@dataclass(frozen=True)
class LocalExecutor:
    """Runs tasks on this machine's threads. Compiled kernels release the GIL."""

    threads: int = 1

    def map(
        self,
        work: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        title: str,
    ) -> list[Answer]:
        answers = []
        pool = ThreadPoolExecutor(self.threads)
        run = pool.map if self.threads > 1 and len(tasks) > 1 else map
        try:
            with stage(title, len(tasks)) as advance:
                for answer in run(lambda task: work(shared, task), tasks):
                    answers.append(answer)
                    advance("")
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return answers
