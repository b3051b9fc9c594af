"""Run a command, and record its time and peak memory: `watch.py REPORT LIMIT COMMAND...`.

A process starts with its parent's peak memory as its own, so its parent must be this small one.
"""

import json
import os
import signal
import sys
from pathlib import Path
from time import perf_counter

BYTES_OF_MAXRSS = 1 if sys.platform == "darwin" else 1024


def main(report: str, limit: str, *command: str) -> None:
    start = perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    signal.signal(signal.SIGALRM, lambda number, _: os.kill(child, number))
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    _, status, usage = os.wait4(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    figures = {
        "seconds": perf_counter() - start,
        "megabytes": usage.ru_maxrss * BYTES_OF_MAXRSS / 1e6,
        "status": os.waitstatus_to_exitcode(status),
    }
    Path(report).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
