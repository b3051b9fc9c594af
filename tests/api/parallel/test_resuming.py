import os
import subprocess
import sys
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import invtraffic
from invtraffic.api.parallel import journal
from invtraffic.api.parallel.fingerprint import fingerprint
from invtraffic.api.parallel.packing import Catalogue
from invtraffic.api.running import executor_for
from invtraffic.options.run import RunOptions
from tests.api.parallel.jobs import (
    PERIODS,
    assert_same,
    bootstrap,
    counted_grid,
    own_family,
    was_resumed,
)
from tests.builders import grid

solve = invtraffic.solve_equilibrium


def digest(job):
    return fingerprint(job, Catalogue())


@pytest.fixture
def interrupted(after_tasks, all_jobs_long):
    game = grid(periods=PERIODS)
    with pytest.raises(KeyboardInterrupt), after_tasks(2, "Solving periods"):
        solve(game)
    return game


@pytest.mark.parametrize("family", [lambda: "bpr", own_family], ids=["bpr", "own"])
def test_a_resumed_bootstrap_equals_a_whole_one(family, after_tasks, all_jobs_long, unfinished):
    with pytest.raises(KeyboardInterrupt), after_tasks(7, "Bootstrapping"):
        bootstrap(counted_grid(), family=family())
    resumed = bootstrap(counted_grid(), family=family(), threads=2)
    assert "(7)" in resumed.notes[-1]
    assert not any(unfinished.iterdir())
    assert_same(resumed, bootstrap(counted_grid(), family=family()))


def test_a_quick_job_writes_nothing(after_tasks, unfinished, monkeypatch):
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SAVES", 600.0)
    with pytest.raises(KeyboardInterrupt), after_tasks(2, "Solving periods"):
        solve(grid(periods=PERIODS))
    assert not unfinished.parent.exists()


def test_other_input_or_options_start_afresh(interrupted, tmp_path):
    assert not was_resumed(solve(interrupted, gap=1e-6))
    assert not was_resumed(solve(grid(periods=PERIODS, volume=100 + 1e-9)))
    assert was_resumed(solve(grid(periods=PERIODS), out=tmp_path / "result"))
    assert not was_resumed(solve(interrupted))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize("pattern", ["*/..", "*", "*/*"])
def test_what_others_can_write_is_never_loaded(pattern, interrupted, unfinished):
    for path in unfinished.glob(pattern):
        path.chmod(0o777)
    assert not was_resumed(solve(interrupted))


def test_a_file_cut_short_costs_only_its_own_tasks(interrupted, unfinished):
    file = next(unfinished.glob("*/*"))
    file.write_bytes(file.read_bytes()[:200])
    resumed = solve(interrupted)
    assert "(1)" in resumed.notes[-1]
    assert_same(resumed, solve(interrupted))


def test_a_cache_that_cannot_be_written_stops_nothing(all_jobs_long, unfinished):
    unfinished.parent.write_text("a file in the way")
    assert solve(grid(periods=PERIODS)).converged


def test_abandoned_jobs_are_cleared(interrupted, unfinished):
    os.utime(next(unfinished.iterdir()), (0, 0))
    solve(interrupted, gap=1e-6)
    assert not any(unfinished.iterdir())


def test_a_fingerprint_is_the_same_in_another_process():
    job = "(invtraffic.read_game('city'), {'a', 'b', 'c', 'd'})"
    script = (
        "import invtraffic; from invtraffic.api.parallel import fingerprint as f;"
        f"print(f.fingerprint({job}, f.Catalogue()))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == digest(eval(job))


def test_a_fingerprint_follows_a_family_s_formula():
    assert digest(own_family(3)) == digest(own_family(3)) != digest(own_family(4))
    assert digest(own_family(3)) != digest(replace(own_family(3), name="other"))


@pytest.mark.parametrize(
    "code", [lambda: 0, digest, partial(digest), lru_cache(digest), np.vectorize(digest)]
)
def test_a_job_with_the_user_s_code_has_no_fingerprint(code):
    assert digest([1.0, code]) is None


def test_blas_has_one_thread_during_a_verb_and_its_own_afterwards():
    def counts():
        return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}

    with threadpool_limits(2):
        before = counts()
        with executor_for(RunOptions()):
            with executor_for(RunOptions(threads=2)):
                pass
            assert counts() == {1}
        assert counts() == before
