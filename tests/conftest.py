import os
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from invtraffic.cli.main import run_command

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A run that a shell puts in the background inherits an ignored Ctrl-C, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Resolved now, since some tests change the working folder.
_DATA = os.environ.get("INVTRAFFIC_DATA") and Path(os.environ["INVTRAFFIC_DATA"]).resolve()


@pytest.fixture(scope="session")
def public_data():
    """The folder of public networks, which may not be copied into the project."""
    if not _DATA:
        give_up = pytest.fail if os.environ.get("INVTRAFFIC_REQUIRE_DATA") else pytest.skip
        give_up("set INVTRAFFIC_DATA to the folder of public data")
    if not _DATA.is_dir():
        pytest.fail(f"INVTRAFFIC_DATA is {_DATA}, which is not a folder")
    return _DATA


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps downloads and saved tasks out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INVTRAFFIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs `invtraffic` in this process: `cli("solve", folder).status`."""

    def run(*arguments):
        status = run_command([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
