import inspect
import json
from dataclasses import dataclass, replace

import pandas as pd
import pytest

import invtraffic
from invtraffic import InputError, SolveError
from invtraffic.api.verb import verb
from invtraffic.core.result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Echo(Result):
    links: pd.DataFrame

    def headline(self):
        return {"Rows": str(len(self.links))}


def echo_verb(fails=False, keep_results=False, **outcome):
    """A verb that records what reaches it."""
    calls = []

    @verb("solve", keep_results=keep_results)
    def echo(source, options) -> Echo:
        """Echo the input."""
        calls.append((source, options))
        result = Echo(**{"converged": True} | outcome, links=pd.DataFrame({"link_id": ["1"]}))
        if fails:
            raise SolveError("It broke down.", result)
        return result

    return echo, calls


def test_signature_and_docstring_come_from_the_schema():
    echo, _ = echo_verb()
    parameters = inspect.signature(echo).parameters
    assert next(iter(parameters)) == "source"
    assert parameters["gap"].default == 1e-10
    assert parameters["gap"].kind is inspect.Parameter.KEYWORD_ONLY
    assert echo.__doc__.startswith("Echo the input.\n\nArgs:\n")
    assert all(f"\n    {name}: " in echo.__doc__ for name in parameters)


def test_result_is_stamped():
    result = echo_verb()[0]("pigou", gap="1e-3")
    assert (result.verb, result.source, result.options["gap"]) == ("solve", "pigou", 1e-3)
    assert result.seconds > 0


def test_the_reader_s_notes_come_first():
    game = replace(invtraffic.read_game("pigou"), notes=("Left out a link.",))
    assert echo_verb(game=game, notes=("Own.",))[0](game).notes == ("Left out a link.", "Own.")


def test_keywords_override_the_scenario(tmp_path):
    (tmp_path / "s.toml").write_text("gap = 1e-3\nseed = 4\nperiod = 'AM'")
    echo, calls = echo_verb()
    echo(tmp_path / "s.toml", gap=1e-5, period=None)
    [(source, options)] = calls
    assert (source, options.gap, options.seed, options.period) == (tmp_path, 1e-5, 4, None)


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ({"converged": False}, "stopped short"),
        ({"problems": ("Not identified.",)}, "Not identified"),
        ({"fails": True}, "broke down"),
    ],
)
def test_untrustworthy_result_is_flagged_saved_and_raised(outcome, reason, tmp_path):
    with pytest.raises(SolveError, match=reason) as caught:
        echo_verb(**outcome)[0]("pigou", out=tmp_path)
    assert caught.value.result.verb == "solve"
    assert reason in json.loads((tmp_path / "summary.json").read_text())["problems"][0]


@pytest.mark.parametrize("out", ["file", "file/below", ".", "", 3])
def test_bad_out_is_refused_before_the_work(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("file", "links.csv"):
        (tmp_path / name).write_text("mine")
    echo, calls = echo_verb()
    with pytest.raises(InputError, match="--out"):
        echo("pigou", out=out)
    assert not calls


def test_a_result_stands_for_its_game_and_hands_over_its_counts(tmp_path):
    observed = invtraffic.simulate_counts("braess", out=tmp_path)
    stored = invtraffic.read_result(tmp_path)
    echo, calls = echo_verb()
    for source in (observed, tmp_path, stored):
        echo(source)
    assert [source for source, _ in calls] == [observed.game, *[tmp_path / "network"] * 2]
    assert invtraffic.solve_equilibrium(stored).total_cost == pytest.approx(552)

    echo, calls = echo_verb(keep_results=True)
    echo(observed)
    assert calls[0][0] is observed


def test_a_failed_result_is_no_source():
    game = invtraffic.read_game("pigou")
    with pytest.raises(SolveError) as caught:
        echo_verb(converged=False, game=game)[0]("pigou")
    with pytest.raises(InputError, match="cannot be trusted"):
        invtraffic.solve_equilibrium(caught.value.result)


def test_a_result_without_a_network_names_its_source(tmp_path):
    invtraffic.solve_equilibrium("pigou", out=tmp_path)
    with pytest.raises(InputError, match=r"holds no network.*pigou"):
        invtraffic.solve_equilibrium(tmp_path)
