"""Where a verb's independent solves run."""

from collections.abc import Iterator
from contextlib import contextmanager

from invtraffic.core.executor import Executor, LocalExecutor
from invtraffic.options.run import RunOptions


@contextmanager
def executor_for(options: RunOptions) -> Iterator[Executor]:
    yield LocalExecutor(options.threads)
