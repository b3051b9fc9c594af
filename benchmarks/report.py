"""How large and how quick the report is: on Berlin-Center, and on a table of 12 million rows."""

import shutil
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import invtraffic
from benchmarks.measure import COMMAND, duration, judged, public_game, run, run_parts, seconds, show

# Reading a pixel back makes the browser finish painting within the time taken.
_TIMED = """(action) => {
  const canvas = document.getElementById("links"), box = canvas.getBoundingClientRect();
  const at = { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2, bubbles: true };
  const start = performance.now();
  if (action == "point") canvas.dispatchEvent(new PointerEvent("pointermove", at));
  if (action == "zoom") canvas.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: -5 }));
  if (action == "paint") {
    document.querySelector("#layers button").click();
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
  }
  return (performance.now() - start) / 1000;
}"""
_ACTIONS = {"paint": "painting all links", "point": "finding a link", "zoom": "a step of zoom"}


def measure_page(name: str, folder: Path, target: str = "") -> Path:
    process = run([COMMAND, "report", folder]).check()
    page = folder / "report.html"
    size = page.stat().st_size / 1e6
    show(f"{name}: page", f"{size:.2f} MB", target and judged(target, size < 10))
    show(f"{name}: the command's peak memory", f"{process.megabytes:,.0f} MB")
    invtraffic.write_report(folder)
    show(f"{name}: writing it, CPU time", duration(seconds(invtraffic.write_report, folder)))
    return page


def berlin() -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        invtraffic.solve_equilibrium(public_game("Berlin-Center"), out=scratch)
        file = measure_page("Berlin-Center", Path(scratch), "under 10 MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(file.as_uri())
        for action, words in _ACTIONS.items():
            times = [page.evaluate(_TIMED, action) for _ in range(15)]
            show(f"Berlin-Center in Chromium: {words}, median", duration(median(times)))


def huge() -> None:
    """The last step of a short run, repeated, since only the table's length matters."""
    result = invtraffic.simulate_learning("learn-city-tolls", steps=5, replications=1)
    last = result.links[result.links["step"] == 5]
    for rows in (1_200_000, 12_000_000):
        steps = rows // len(last)
        links = last.take(np.tile(np.arange(len(last)), steps)).reset_index(drop=True)
        links["step"] = np.arange(1, steps + 1).repeat(len(last))
        with TemporaryDirectory() as scratch:
            invtraffic.save_result(replace(result, links=links), scratch)
            measure_page(f"learn with {rows:,} rows of links", Path(scratch))


if __name__ == "__main__":
    run_parts(berlin, huge)
