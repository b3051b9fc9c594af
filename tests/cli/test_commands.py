import json
import signal
import subprocess
import sys
import textwrap
import zipfile

import pandas as pd
import pytest

import invtraffic
from invtraffic.api import solve
from invtraffic.cli.printing import print_result
from invtraffic.core.result import Result
from invtraffic.options.schema import flag
from invtraffic.options.verbs import VERBS


class Awkward(Result):
    def headline(self):
        return {"Link": "[bold]a[/x] \x1b[2J"}

    def preview(self):
        return pd.DataFrame({"link_id": ["[red]"], "flow": [0.5]})


@pytest.mark.parametrize("verb", VERBS)
def test_help_lists_every_option(verb, cli):
    status, out, _ = cli(verb, "--help")
    assert status == 0
    assert all(flag(entry.name) in out for entry in VERBS[verb].schema.entries())
    assert "Running and saving:" in out


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from invtraffic.cli.main import run_command as run;"
        f"[run([verb, '--help']) for verb in {list(VERBS)}]; run(['--help']);"
        "sys.exit('numpy' in sys.modules or 'rich' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_version(cli):
    assert cli("--version") == (0, f"invtraffic {invtraffic.__version__}\n", "")


def test_run_takes_the_scenario_s_verb_and_further_options(cli, tmp_path):
    status, out, _ = cli("run", "braess", "--objective", "system", "--out", tmp_path)
    assert status == 0
    assert "498" in out
    assert invtraffic.read_result(tmp_path).total_cost == pytest.approx(498)


def test_examples_lists_and_copies(cli, tmp_path):
    assert "pigou" in cli("examples").out
    assert cli("examples", "pigou", "--out", tmp_path).status == 0
    assert cli("run", tmp_path / "models" / "pigou.toml").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "pigou", "--gapp", "1"], "--gap"),
        (["solve", "pigou", "--gap", "x"], "Give a number"),
        (["solve", "no/such/folder"], "no such file or folder"),
        (["solve", "pigou", "--out", "x" * 300], "too long"),
        (["slove", "pigou"], "solve"),
        (["run", "."], "needs a scenario"),
        (["examples", "pigu"], "Did you mean 'pigou'"),
    ],
)
def test_bad_input_exits_2_with_a_message(arguments, message, cli):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_an_untrustworthy_answer_is_shown_and_exits_1(cli, monkeypatch):
    def fail(source):
        raise invtraffic.SolveError(
            "Too rough.", Awkward(converged=False, problems=("Too rough.",))
        )

    monkeypatch.setattr(solve, "solve_equilibrium", fail)
    status, out, err = cli("solve", "pigou")
    assert status == 1
    assert out.startswith("Do not trust")
    assert "Too rough." in err


def test_export(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("solve", "braess", "--out", "base")
    assert cli("export", "braess", "--out", "copy").status == 0
    assert invtraffic.solve_equilibrium("copy").total_cost == pytest.approx(552)
    assert cli("export", "braess", "--result", "base", "--out", "map.geojson").status == 0
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert sorted(each["properties"]["flow"] for each in features) == pytest.approx([2, 2, 2, 4, 4])
    assert cli("export", "base", "--out", "base.xlsx").status == 0
    assert zipfile.is_zipfile("base.xlsx")


def test_ids_like_formulas_also_get_a_workbook(cli, tmp_path):
    link = "link_id,from_node_id,to_node_id,capacity,free_flow_time\n=1+1,a,b,1,1\n"
    (tmp_path / "link.csv").write_text(link)
    (tmp_path / "demand.csv").write_text("o_zone_id,d_zone_id,volume\na,b,1\n")
    assert "open tables.xlsx" in cli("solve", tmp_path, "--out", tmp_path / "r").out
    assert "xlsx" not in cli("solve", "pigou", "--out", tmp_path / "r").out
    assert not (tmp_path / "r" / "tables.xlsx").exists()


def test_users_text_stays_text(capsys):
    print_result(Awkward(converged=True))
    out = capsys.readouterr().out
    assert r"[bold]a[/x] \x1b[2J" in out
    assert "[red]" in out


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("caught", ["ValueError", "KeyboardInterrupt"])
def test_ctrl_c_exits_even_if_a_library_swallows_it(caught):
    script = f"""
        import contextlib, sys, time
        from invtraffic.cli import main, verbs

        def work(*_):
            for _ in range(2):
                with contextlib.suppress({caught}):
                    print(flush=True)
                    time.sleep(60)

        verbs._call = work
        sys.argv[1:] = ["solve", "pigou"]
        main.main()
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=30)
    assert process.returncode == 130
    assert b"Traceback" not in errors
