import signal
import sys
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invtraffic.core.executor import LocalExecutor
from invtraffic.core.progress import stage


def spin(started, task):
    with stage("Spinning") as advance:
        started.release()
        for _ in range(3000):
            time.sleep(0.01)
            advance("")


def busy_threads():
    """Those that are left after a moment to wind down."""
    threads = [thread for thread in threading.enumerate() if thread.name.startswith("invtraffic")]
    for thread in threads:
        thread.join(2)
    return [thread for thread in threads if thread.is_alive()]


@given(st.lists(st.integers(), max_size=12), st.integers(1, 5))
def test_answers_come_in_the_order_of_the_tasks(tasks, threads):
    def work(shift, task):
        time.sleep(task % 3 / 2000)
        return task + shift

    assert LocalExecutor(threads).map(work, 7, tasks, "") == [task + 7 for task in tasks]


def test_one_thread_is_the_caller_s():
    used = LocalExecutor().map(lambda *_: threading.get_ident(), None, range(3), "")
    assert set(used) == {threading.get_ident()}


def test_a_task_that_maps_keeps_to_its_share_of_the_threads():
    def outer(executor, _):
        inner = executor.map(lambda *_: threading.get_ident(), None, range(4), "")
        return set(inner) == {threading.get_ident()}

    executor = LocalExecutor(2)
    assert executor.map(outer, executor, range(4), "") == [True] * 4


def test_a_failure_stops_the_other_tasks():
    def work(started, task):
        if task == 0:
            spin(started, task)
        started.acquire()
        raise ValueError(task)

    with pytest.raises(ValueError, match="1"):
        LocalExecutor(2).map(work, threading.Semaphore(0), range(2), "")
    assert not busy_threads()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_running_threads_however_deep():
    started = threading.Semaphore(0)

    def interrupt():
        for _ in range(4):
            started.acquire()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def outer(executor, _):
        executor.map(spin, started, range(5), "")

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        LocalExecutor(4).map(outer, LocalExecutor(4), range(2), "")
    assert not busy_threads()
