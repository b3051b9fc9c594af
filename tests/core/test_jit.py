import subprocess
import sys

CALLER = """
from invtraffic.core.jit import kernel
from callee import FACTOR, shifted

@kernel
def call(x):
    return FACTOR * shifted(x)

print(call(1), sum(call.stats.cache_hits.values()))
"""
CALLEE = """
from invtraffic.core.jit import kernel

FACTOR = {factor}

@kernel
def shifted(x):
    return x + {shift}
"""


def test_a_cached_kernel_follows_changes_in_another_file(tmp_path):
    def run(factor, shift):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor, shift=shift))
        command = [sys.executable, "-B", "caller.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(1, 1) == ["2", "0"]
    assert run(1, 1) == ["2", "1"]
    assert run(1, 5) == ["6", "0"]
