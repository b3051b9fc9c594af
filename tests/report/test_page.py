"""The page, in a browser."""

import pytest

import invtraffic as it
from tests.report.results import KINDS, NASTY, attempt, result_of, town

_BROKEN_IMAGES = "[...document.images].filter((image) => !image.naturalWidth).length"
_PICTURE = "document.getElementById('links').toDataURL()"
_INK = """() => {
  const canvas = document.getElementById("links");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { buffer } = copy.getImageData(0, 0, canvas.width, canvas.height).data;
  return new Uint32Array(buffer).reduce((inked, pixel) => inked + (pixel != 0), 0);
}"""


def tip_of(page, link_id):
    page.fill("#find", link_id)
    assert page.is_visible("#tip")
    return page.inner_text("#tip").split("\n")


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_opens_offline_and_fits_a_phone(kind, visit, tmp_path):
    result = result_of(kind)
    page = visit(it.write_report(result, tmp_path))
    assert page.evaluate(_BROKEN_IMAGES) == 0
    assert page.locator(".verdict").bounding_box()["y"] < 200
    assert ("Do not trust" in page.inner_text(".verdict")) == bool(result.problems)
    assert page.locator("#map").count() == ("map-" in KINDS[kind][1])
    for button in page.locator("#layers button").all():
        button.dispatch_event("click")
        assert page.evaluate(_INK) > 500
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_browser_check_notices_trouble(visit, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='missing.png'><script>oops()</script>")
    visit(tmp_path / "bad.html")
    assert any("oops" in text for text in visit.troubles)
    assert any(text.endswith("missing.png") for text in visit.troubles)
    visit.troubles.clear()


def test_the_map_shows_each_periods_flow_and_can_be_moved(visit, tmp_path):
    result = it.solve_equilibrium("city", gap=1e-4)
    page = visit(it.write_report(result, tmp_path))
    link = result.links.loc[result.links["flow"].idxmax(), "link_id"]
    whole = page.evaluate(_PICTURE)
    for period, flow in result.links.query("link_id == @link")[["period", "flow"]].to_numpy():
        page.select_option("#period", period)
        title, name, shown, *_ = tip_of(page, link)
        assert (title, name) == (f"Link {link}", "Flow")
        assert float(shown.replace(",", "")) == pytest.approx(flow, rel=1e-3)

    page.select_option("#period", index=0)
    page.click("#zoom-home")
    assert page.evaluate(_PICTURE) == whole
    page.hover("#links")
    page.mouse.wheel(0, -300)
    page.wait_for_function(f"(before) => {_PICTURE} != before", arg=whole)
    zoomed = page.evaluate(_PICTURE)
    page.mouse.down()
    page.mouse.move(400, 300)
    page.mouse.up()
    assert page.evaluate(_PICTURE) not in (whole, zoomed)


def test_pointing_tells_parallel_links_apart(visit, tmp_path):
    page = visit(it.write_report(it.solve_equilibrium("pigou", objective="system"), tmp_path))
    box = page.locator("#links").bounding_box()
    for below, expected in ((5, "Link 1\nFlow\n0.75"), (33, "Link 2\nFlow\n0.25")):
        page.hover("#links", position={"x": box["width"] / 2, "y": box["height"] / 2 + below})
        assert page.inner_text("#tip").startswith(expected)


def test_users_text_stays_text(visit, tmp_path):
    fitted = attempt(it.fit_latency, it.simulate_counts(town(), share=1, noise=0.02), by="kind")
    page = visit(it.write_report(fitted, tmp_path, figures="svg"))
    assert page.locator("script").count() == 2
    assert page.evaluate(_BROKEN_IMAGES) == 0
    assert set(page.locator("option").all_text_contents()) == set(NASTY[2:5])
    assert set(NASTY[:4]) <= set(page.locator("td").all_text_contents())
    for link in (NASTY[0], *NASTY[2:]):
        assert tip_of(page, link)[0] == f"Link {link}"
    drawn = visit(tmp_path / "figures" / "curves.svg").locator("text").all_text_contents()
    for group in ("<script>alert(1)", "=1+1", "$x^$", "_hidden"):
        assert any(text.strip().startswith(group) for text in drawn)


def test_a_report_works_inside_a_notebook(visit, tmp_path):
    report = it.build_report(it.solve_equilibrium(town()))
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    inner = visit(tmp_path / "notebook.html").frame_locator("iframe")
    inner.locator("#find").fill(NASTY[0])
    assert inner.locator("#tip strong").inner_text() == f"Link {NASTY[0]}"


def test_berlin_is_small_and_usable(public_data, visit, tmp_path):
    result = it.solve_equilibrium(public_data / "tntp" / "Berlin-Center", gap=1e-2)
    file = it.write_report(result, tmp_path)
    assert file.stat().st_size < 10e6
    page = visit(file)
    whole = page.evaluate(_PICTURE)
    busiest = result.links.loc[result.links["flow"].idxmax()]
    assert tip_of(page, busiest["link_id"])[2] == f"{busiest['flow']:,.0f}"
    page.wait_for_function(f"(before) => {_PICTURE} != before", arg=whole)
    assert page.evaluate(_INK) > 500
