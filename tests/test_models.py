"""The bundled scenarios and their data."""

import io

import pandas as pd
import pytest

import invtraffic
from data.make_city import make_city, make_counts, with_true_curve, write_city
from invtraffic.io.bundled import ROOT, example_files
from invtraffic.io.scenario import read_scenario


@pytest.mark.parametrize("name", example_files())
def test_scenario_runs_by_name_and_yields_a_report(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("report", name, "--out", "result")
    assert outcome.status == 0, outcome.err
    result = invtraffic.read_result("result")
    assert result.converged
    assert result.verb == read_scenario(example_files()[name]).verb
    html = (tmp_path / "result" / "report.html").read_text(encoding="utf-8")
    assert 'class="answer"' in html
    assert "<figure" in html or "<canvas" in html


@pytest.mark.parametrize("name", example_files())
def test_scenario_is_described_and_indexed(name):
    assert read_scenario(example_files()[name]).description
    assert f"`{name}`" in (ROOT / "models" / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "objective", "cost"),
    [("pigou", "user", 1), ("pigou", "system", 0.875), ("braess", "user", 6 * 92),
     ("braess", "system", 6 * 83)],
)  # fmt: skip
def test_textbook_costs(name, objective, cost):
    assert invtraffic.solve_equilibrium(name, objective=objective).total_cost == pytest.approx(cost)


def test_the_generator_gives_the_bundled_city():
    city = make_city()
    for name, table in (city | {"count": make_counts(city)}).items():
        made = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        bundled = pd.read_csv(ROOT / "data" / "city" / f"{name}.csv")
        pd.testing.assert_frame_equal(made, bundled, rtol=1e-2)


@pytest.mark.parametrize(("side", "zones", "seed"), [(12, 24, 0), (7, 5, 1), (18, 40, 2)])
def test_cities_are_connected_and_congested(side, zones, seed, tmp_path):
    city = with_true_curve(make_city(side, zones, seed))
    write_city(city, tmp_path)
    result = invtraffic.solve_equilibrium(tmp_path, period="PM", gap=1e-4)
    load = result.links["flow"].to_numpy() / result.game.network.capacity
    assert 1 < load.max() < 3
