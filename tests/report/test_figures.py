"""What the figures and the page's text hold."""

import json
import re
from dataclasses import dataclass, replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import invtraffic as it
from invtraffic.core.result import Result
from invtraffic.report import contents, style
from invtraffic.report.maps import link_map, scales
from invtraffic.report.text import number
from tests.builders import grid, pigou
from tests.report.results import KINDS, NASTY, attempt, counts, result_of, town

KEYS = ["w_obs", "share", "flow_capacity_ratio"]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def lines_of(result, figure):
    axes = it.build_report(result).figures[figure].axes[0]
    return {line.get_label(): line.get_xydata() for line in axes.get_lines()}


def map_of(result):
    html = it.build_report(result).html
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_gives_the_same_page_and_the_right_figures(kind, tmp_path):
    result = result_of(kind)
    it.save_result(result, tmp_path)
    report = it.build_report(tmp_path)
    assert report.html == it.build_report(result).html
    assert set(report.figures) == set(KINDS[kind][1].split())
    assert all(f"{table}.csv" in report.html for table in result.tables())


def test_a_fits_figures_hold_its_tables():
    fit = result_of("fit")
    curves, residuals = fit.curves[fit.curves["observed"]], fit.residuals
    drawn = lines_of(fit, "curves")["Fitted"]
    expected = curves[["flow_capacity_ratio", "time_ratio"]]
    np.testing.assert_array_equal(drawn[~np.isnan(drawn[:, 1])], expected)
    (band,) = it.build_report(fit).figures["curves"].axes[0].collections
    corners = band.get_paths()[0].vertices
    assert corners.max(axis=0).tolist() == curves[["flow_capacity_ratio", "upper"]].max().tolist()
    dots = lines_of(fit, "counts")["Fitted"]
    np.testing.assert_array_equal(dots, residuals[["observed", "modelled"]])
    overall = fit.statistics.query("grouping == 'all'")["percent_rmse"]
    cells = "".join(f'<td class="number">{value:.1f}</td>' for value in overall)
    assert len(overall) == 3
    assert cells in it.build_report(fit).html


def test_pigous_costs_stand_beside_their_references():
    drawn = lines_of(result_of("control"), "costs")
    steps = result_of("control").steps
    np.testing.assert_array_equal(drawn["Adjoint plan"], steps[["step", "cost"]])
    np.testing.assert_array_equal(drawn["Greedy plan"], steps[["step", "greedy_cost"]])
    assert drawn["Equilibrium"][:, 1] == pytest.approx(1)
    assert drawn["System optimum"][:, 1] == pytest.approx(0.875)


def test_incomplete_learning_is_drawn_against_complete_and_flagged():
    result = it.simulate_learning("learn-incomplete")
    drawn = lines_of(result, "costs")
    assert drawn["While learning"][-1, 1] == pytest.approx(12)
    assert drawn["Full information"][-1, 1] == pytest.approx(11.5)
    assert 'class="verdict caution"' in it.build_report(result).html


def test_a_failed_weight_is_marked():
    result = result_of("pareto")
    table = result.pareto.assign(converged=result.pareto["w_obs"] != 0.9)
    failed = replace(result, pareto=table)
    expected = table.query("w_obs == 0.9")[["r_eq", "r_obs"]]
    np.testing.assert_array_equal(lines_of(failed, "pareto")["Not converged"], expected)
    assert "0.9 (failed)" in lines_of(failed, "latencies")
    assert "1 of 4 weights did not converge" in it.build_report(failed).html


@pytest.mark.parametrize("change", [{"converged": False}, {"identified": False}])
def test_a_doubtful_answer_is_not_announced(change):
    assert "The fitted bpr curve has alpha" in it.build_report(result_of("fit")).html
    html = it.build_report(replace(result_of("fit"), **change)).html
    assert "Do not trust" in html
    assert "The fitted bpr curve has" not in html


@pytest.mark.parametrize(("before", "after", "flagged"), [(50, 80, True), (1e-9, 1e-6, False)])
def test_a_fit_that_is_really_worse_than_before_is_flagged(before, after, flagged):
    html = it.build_report(
        replace(result_of("fit"), count_rmse_before=before, count_rmse=after)
    ).html
    assert ("better than the fitted ones" in html) == flagged


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_failed_result_with_no_numbers_still_says_why(kind):
    result = result_of(kind)
    tables = {
        name: table.assign(
            **dict.fromkeys(table.select_dtypes(float).keys().difference(KEYS), np.nan)
        )
        for name, table in result.tables().items()
    }
    html = it.build_report(replace(result, **tables, converged=False, problems=("It broke.",))).html
    assert "Do not trust these figures</strong>\n<p>It broke." in html


def test_a_summed_count_shows_on_each_of_its_links():
    table = pd.DataFrame({"link_id": ["1+2", "2", "2"], "day": [1, 1, 2], "volume": [9.0, 3, 5]})
    ((name, values),) = map_of(replace(counts(), count=table))["values"][0]
    assert (name, values[:3]) == ("Counted", [9, 4, None])


def test_a_residual_is_the_models_excess_over_the_count():
    fit = result_of("fit")
    data, row = map_of(fit), fit.residuals.loc[fit.residuals["observed"].idxmax()]
    shown = dict(data["values"][0])["Difference, %"][data["ids"].index(row["link_id"])]
    assert shown == pytest.approx(100 * (row["modelled"] / row["observed"] - 1), rel=1e-3)


@pytest.mark.parametrize(
    "run",
    [
        lambda: it.solve_equilibrium(pigou()),
        lambda: it.solve_equilibrium(grid(volume=0.0)),
        lambda: it.solve_equilibrium(grid(periods={f"p{n}": 1 + n / 9 for n in range(8)})),
        lambda: it.design_tolls(grid(vdf_alpha=0.0), method="min-revenue"),
        lambda: it.simulate_hedge("pigou", horizon=1),
        lambda: it.simulate_hedge(town(), horizon=3),
        lambda: it.solve_control(town(), horizon=2, share=0, sweep=[0.5]),
        lambda: it.simulate_learning("learn-complete", steps=1),
        lambda: attempt(it.fit_learning_rates, it.simulate_hedge("pigou", horizon=4)),
        lambda: attempt(it.fit_latency, it.simulate_counts("pigou", noise=0), family="affine"),
    ],
)
def test_degenerate_results_have_a_page(run):
    html = it.build_report(run()).html
    assert 'class="verdict' in html
    assert not re.search(
        r">[^<]*\b(nan|None%)\b", html.partition("<body>")[2].partition("<script")[0]
    )


def test_an_unknown_kind_of_result_shows_its_tables():
    @dataclass(frozen=True, kw_only=True, eq=False, repr=False)
    class Own(Result):
        things: pd.DataFrame

        def headline(self):
            return {"Answer": "<b>$x$"}

    result = Own(converged=True, things=pd.DataFrame({"name": NASTY[0], "size": range(1000)}))
    html = it.build_report(result).html
    assert "first 10 of 1,000 rows" in html
    for text in (html, result._repr_html_()):
        assert "&lt;b&gt;$x$" in text
        assert "<script" not in text


def test_of_huge_tables_only_a_part_is_read(monkeypatch, tmp_path):
    result = it.simulate_learning("learn-city-tolls", steps=8, replications=1, out=tmp_path)
    whole, lengths, read_rows = map_of(result), [], contents.read_rows

    def counting(*arguments):
        rows = read_rows(*arguments)
        lengths.append(len(rows))
        return rows

    monkeypatch.setattr(contents, "MOST_ROWS", 1234)
    monkeypatch.setattr(contents, "read_rows", counting)
    assert map_of(tmp_path) == whole
    assert max(lengths) == 1234 < len(result.links)
    assert "These are longer: links.csv, count.csv" in it.build_report(tmp_path).html
    assert "only its start is drawn" in it.build_report(tmp_path).html
    assert it.build_report(tmp_path).html == it.build_report(result).html


def test_periods_that_would_swell_the_page_are_left_out_and_it_says_so(monkeypatch):
    monkeypatch.setattr(link_map, "_MOST_VALUES", 300)
    assert "The first 2 of 3 periods" in it.build_report(it.solve_equilibrium(town())).html


def test_figures_are_the_same_under_any_settings_and_leave_them_alone():
    expected = it.build_report(result_of("hedge")).html
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(matplotlib.rcParams)
        report = it.build_report(result_of("hedge"))
        assert report.html == expected
        assert report.figures["costs"]._repr_svg_().rstrip().endswith("</svg>")
        assert dict(matplotlib.rcParams) == before


def test_a_long_line_keeps_its_peaks():
    heights = np.zeros(100_000)
    heights[[31_415, 77_777]] = 5, -3
    _, axes = style.chart("", "", "")
    style.line(axes, np.arange(len(heights)), heights)
    points = axes.get_lines()[0].get_xydata()
    assert len(points) < 3000
    assert points[points[:, 1] != 0].tolist() == [[31_415, 5], [77_777, -3]]


@given(st.lists(st.floats(-1e9, 1e9).filter(lambda value: abs(value) > 1e-9), min_size=1))
def test_every_value_gets_a_colour_in_order(values):
    values = np.sort(values)
    scale = scales.sequential(values, scales.BLUES, "None")
    classes = scale.classes(values)
    assert len(set(scale.colours)) == len(scale.labels) > classes.max() >= classes.min() >= 1
    assert (np.diff(classes) >= 0).all()


@given(st.floats(-1e300, 1e300))
def test_a_number_is_shown_to_four_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=5.1e-4, abs=1e-320)
