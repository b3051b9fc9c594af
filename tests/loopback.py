"""A real `dask scheduler` and `dask worker` processes on this machine."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


class Loopback:
    def __init__(self, stack):
        self._stack = stack
        self._folder = Path(stack.enter_context(TemporaryDirectory()))
        self.workers = []
        file = self._folder / "scheduler.json"
        ports = ("--port", "0", "--dashboard-address", "127.0.0.1:0")
        self.scheduler = self._start("scheduler", *ports, "--scheduler-file", file)
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self):
        settings = ("--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")
        self.workers.append(self._start("worker", self.address, *settings))

    def _start(self, role, *arguments):
        command = [sys.executable, "-m", "dask", role, *arguments]
        command += ["--host", "127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@contextmanager
def loopback_cluster(workers=2):
    with ExitStack() as stack:
        cluster = Loopback(stack)
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
