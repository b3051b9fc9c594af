"""What ten times the periods, steps or OD pairs cost each verb."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import with_periods
from benchmarks.jobs import Cost, job_on, morning_city, save_with_counts
from benchmarks.measure import judged, ratio, row, say
from benchmarks.settings import Settings
from invtraffic import read_game
from invtraffic.options.verbs import VERBS

TARGET = 12
BASE_STEPS = 20
SMALL_CITY, CITY = (8, 15), (30, 142)
STEPS = {"hedge": "horizon", "rates": "horizon", "control": "horizon", "learn": "steps"}


def write_inputs(folder: Path, side: int, zones: int) -> None:
    """One city with a tenth of its OD pairs, with all, and with that tenth in ten periods."""
    city = morning_city(side, zones)
    demand = city.demand_table()
    every = demand.sample(len(demand) // 10 * 10, random_state=0)
    tenth = every.head(len(every) // 10)
    tenth = tenth.assign(volume=tenth["volume"] * every["volume"].sum() / tenth["volume"].sum())
    base = read_game(city, demand=tenth)
    scales = {str(period): scale for period, scale in enumerate(np.linspace(0.9, 1.1, 10), 1)}
    save_with_counts(base, folder / "base")
    save_with_counts(with_periods(base, scales), folder / "periods")
    save_with_counts(read_game(city, demand=every), folder / "OD pairs")
    say(
        f"The base is one period of {len(tenth):,} OD pairs on {city.network.link_count:,} links, "
        f"and {BASE_STEPS} steps. Wall time and peak memory, through Python."
    )


def report(verb: str, axis: str, base: Cost, tenfold: Cost) -> None:
    time, memory = tenfold.seconds / base.seconds, tenfold.megabytes / base.megabytes
    met = max(time, memory) <= TARGET and not (base.fault or tenfold.fault)
    row(
        {
            "Verb": f"`{verb}`",
            "Ten times the": axis,
            "Base": base,
            "Tenfold": tenfold,
            "Time, memory": f"{ratio(time)}, {ratio(memory)}",
            "Target": judged(f"at most {TARGET}x", met),
        }
    )


def scale(verbs: list[str], side: int, zones: int, settings: Settings) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, side, zones)
        for verb in verbs:
            steps = {STEPS[verb]: BASE_STEPS} if verb in STEPS else {}
            job = job_on(verb, folder / "base", **steps)
            grown = {axis: job_on(verb, folder / axis, **steps) for axis in ("periods", "OD pairs")}
            if steps:
                grown["steps"] = job_on(verb, folder / "base", **{STEPS[verb]: 10 * BASE_STEPS})
            base = job.in_python(settings.limit)
            for axis, larger in grown.items():
                limit = settings.patience(base.seconds, TARGET)
                report(verb, axis, base, larger.in_python(limit))


def measure(settings: Settings) -> None:
    if settings.quick:
        scale(list(VERBS), *SMALL_CITY, settings)
    else:
        scale([verb for verb in VERBS if verb not in ("control", "pareto")], *CITY, settings)
        scale(["control"], 14, 45, settings)
        scale(["pareto"], *SMALL_CITY, settings)
