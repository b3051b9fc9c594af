from contextlib import nullcontext

import pytest

from invtraffic.api.parallel import journal
from invtraffic.core.progress import listening


@pytest.fixture(autouse=True)
def unfinished(tmp_path, monkeypatch):
    """The folder of saved tasks, within this test's own cache."""
    monkeypatch.setenv("INVTRAFFIC_CACHE", str(tmp_path / "cache"))
    return journal.unfinished_folder()


@pytest.fixture
def all_jobs_long(monkeypatch):
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SAVES", 0.0)


@pytest.fixture
def after_tasks():
    """`with after_tasks(3, "Bootstrapping", act)` calls `act`, by default Ctrl-C, midway."""

    def interrupt():
        raise KeyboardInterrupt

    def hook(count, title, act=interrupt):
        done = []

        def advance(status):
            done.append(status)
            if len(done) == count:
                act()

        return listening(lambda name, steps: nullcontext(advance if name == title else len))

    return hook
