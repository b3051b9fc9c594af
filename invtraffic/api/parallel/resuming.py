"""An executor that takes up a job where an interrupted run left it."""

from collections.abc import Mapping
from typing import Any

from invtraffic.api.parallel.journal import Journal
from invtraffic.core.executor import Deliver, Executor, Work


class ResumingExecutor(Executor):
    """Saves the answers of another executor. `reused` counts those of an earlier run."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._journals: list[Journal] = []
        self.reused = 0

    def run(self, work: Work, shared: Any, tasks: Mapping[int, Any], deliver: Deliver) -> None:
        if len(tasks) < 2:
            self._executor.run(work, shared, tasks, deliver)
            return
        journal = Journal(work, shared, tasks)

        def keep(number: int, answer: Any) -> None:
            journal.add(number, answer)
            deliver(number, answer)

        saved = journal.load()
        self.reused += len(saved)
        try:
            for number, answer in saved.items():
                deliver(number, answer)
            remaining = {number: task for number, task in tasks.items() if number not in saved}
            self._executor.run(work, shared, remaining, keep)
        finally:
            journal.close()
            if journal.in_use:
                self._journals.append(journal)

    def forget(self) -> None:
        """Remove what was saved, once the verb's result is safe."""
        while self._journals:
            self._journals.pop().remove()
