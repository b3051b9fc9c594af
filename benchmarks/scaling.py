"""What ten times the periods, steps or OD pairs cost each verb."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import with_periods
from benchmarks.jobs import Cost, job_on, save_with_counts
from benchmarks.measure import judged, ratio, row, say
from benchmarks.settings import Settings
from data.make_city import make_city
from invtraffic import game_from_frames, read_game
from invtraffic.options.verbs import VERBS

TARGET = 12
BASE_STEPS = 20
STEPS = {"hedge": "horizon", "rates": "horizon", "control": "horizon", "learn": "steps"}


def write_inputs(folder: Path, side: int, zones: int) -> None:
    """One city with a tenth of its OD pairs, with all, and with that tenth in ten periods."""
    city = make_city(side, zones)
    demand = city["demand"].query("period == 'AM'").drop(columns="period")
    every = demand.sample(len(demand) // 10 * 10, random_state=0)
    tenth = every.head(len(every) // 10)
    tenth = tenth.assign(volume=tenth["volume"] * every["volume"].sum() / tenth["volume"].sum())
    base = game_from_frames(city["link"], tenth, city["node"])
    scales = {str(period): scale for period, scale in enumerate(np.linspace(0.9, 1.1, 10), 1)}
    save_with_counts(base, folder / "base")
    save_with_counts(with_periods(base, scales), folder / "periods")
    save_with_counts(read_game(base, demand=every), folder / "OD pairs")
    say(
        f"The base is one period of {len(tenth):,} OD pairs on {len(city['link']):,} links, "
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


def measure(settings: Settings) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, *((8, 15) if settings.quick else (14, 45)))
        for verb in VERBS:
            steps = {STEPS[verb]: BASE_STEPS} if verb in STEPS else {}
            job = job_on(verb, folder / "base", **steps)
            grown = {axis: job_on(verb, folder / axis, **steps) for axis in ("periods", "OD pairs")}
            if steps:
                grown["steps"] = job_on(verb, folder / "base", **{STEPS[verb]: 10 * BASE_STEPS})
            base = job.in_python(job, settings.limit)
            for axis, larger in grown.items():
                limit = settings.patience(base.seconds, TARGET)
                report(verb, axis, base, larger.in_python(job, limit))
