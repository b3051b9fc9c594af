import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from invtraffic.core.interrupt import guarding_ctrl_c
from invtraffic.core.progress import stage

# The kernel sends the signal itself, so that it is pending when the result is built.
INTERRUPTED_KERNEL = """
import collections, ctypes, signal, sys
import numba
from invtraffic.core.interrupt import guarding_ctrl_c

Pair = collections.namedtuple("Pair", "first second")
send = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(("raise", ctypes.CDLL(None)))
kernel = numba.njit(lambda number: Pair(send(number), 1), nogil=True)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with guarding_ctrl_c():
        kernel(int(signal.SIGINT))
        print("ran on")
except KeyboardInterrupt:
    print("interrupted", sys.getprofile())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="calls the C library")
def test_ctrl_c_during_a_kernel_does_not_crash_python():
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_KERNEL], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "interrupted None\n")


def test_a_swallowed_ctrl_c_is_raised_at_the_next_report():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), guarding_ctrl_c(), stage("") as advance:
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            advance("")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
