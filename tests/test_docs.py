"""Every Python and shell example in the README and the docs runs, a page at a time."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(python|bash)\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
SHELL_SYNTAX = re.compile(r"[|&;<>$*`]")
EXPECTED_STATUS = re.compile(r"# exits (\d)")


def shell_commands(block):
    """A block's whole commands; a here-document or a continued line belongs to its command."""
    command = ""
    for line in block.splitlines(keepends=True):
        command += line
        parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
        if not line.endswith("\\\n") and not parsed.stderr:
            yield command.replace("\\\n", " ").strip()
            command = ""
    assert not command, f"unfinished command: {command}"


def run_shell(block, cli):
    for command in shell_commands(block):
        # Only the README's product command is kept from the lines that set up a checkout.
        command = command.removeprefix("uv run ") if "uv run invtraffic " in command else command
        if command.startswith(("uv ", "uvx ", "git clone ")):
            continue
        assert not command.startswith(("cd ", "export ")), "each command has a shell of its own"
        if command.startswith("invtraffic ") and not SHELL_SYNTAX.search(command):
            status, _, errors = cli(*shlex.split(command, comments=True)[1:])
        else:
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", command], capture_output=True, text=True
            )
            status, errors = done.returncode, done.stderr
        expected = EXPECTED_STATUS.search(command)
        assert status == (int(expected[1]) if expected else 0), f"{command}\n{errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[3])
        if block[2] == "bash":
            run_shell(code, cli)
        else:
            lines_above = "\n" * text.count("\n", 0, block.start(3))
            exec(compile(lines_above + code, page, "exec"), names)


def test_a_failing_example_is_caught(cli):
    run_shell("cat <<EOF\nx\nEOF\ninvtraffic solve \\\n  nowhere  # exits 2\n", cli)
    for block in ("invtraffic solve nowhere\n", "false | cat\n"):
        with pytest.raises(AssertionError):
            run_shell(block, cli)
