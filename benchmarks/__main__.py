"""Run the benchmarks, and print Markdown tables with each figure beside its target."""

import argparse
import os
import platform
import subprocess
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

from threadpoolctl import threadpool_limits

import invtraffic
from benchmarks.measure import ROOT, duration, say
from benchmarks.settings import Settings

SPEED = ("equilibrium", "startup", "fit-baseline", "verbs", "scaling", "large")
SCRIPTS = ("inputs", "fit", "calibration", "pareto", "control", "learn", "parallel", "report")


def existing(path: str) -> Path:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"{path} is not a file")
    # Not resolved, since a virtual environment's interpreter is a link out of it.
    return Path(path).absolute()


def parse() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    suites = f"By default {', '.join(SPEED)}. Also {', '.join(SCRIPTS)}, or all."
    parser.add_argument("suites", nargs="*", metavar="SUITE", default=SPEED, help=suites)
    parser.add_argument("--tap-b", type=existing, metavar="PATH", help="A serial build of tap-b.")
    parser.add_argument("--prototype", type=existing, metavar="PATH", help="route_solver.py.")
    parser.add_argument(
        "--aequilibrae",
        type=existing,
        metavar="PYTHON",
        default=sys.executable if find_spec("aequilibrae") else None,
        help="An interpreter that has AequilibraE. By default this one, if it does.",
    )
    parser.add_argument("--limit", type=float, default=60, help="Seconds to wait for a slow run.")
    parser.add_argument("--quick", action="store_true", help="Small inputs in the speed suites.")
    given = vars(parser.parse_intermixed_args())
    names = given.pop("suites")
    if unknown := set(names) - {*SPEED, *SCRIPTS, "all"}:
        parser.error(f"no suite is called {min(unknown)}. {suites}")
    if not given["limit"] > 0:
        parser.error("--limit must be positive")
    if not Path(os.environ.get("INVTRAFFIC_DATA", ""), "tntp").is_dir():
        parser.error("set INVTRAFFIC_DATA to the folder of public data, which holds tntp/")
    return [*SPEED, *SCRIPTS] if "all" in names else list(names), Settings(**given)


def run_suite(name: str, settings: Settings) -> bool:
    module = f"benchmarks.{name.replace('-', '_')}"
    if name in SCRIPTS:
        return subprocess.run([sys.executable, "-m", module], cwd=ROOT).returncode == 0
    try:
        import_module(module).measure(settings)
    except Exception:
        traceback.print_exc()
        return False
    return True


def main() -> int:
    names, settings = parse()
    threadpool_limits(1)
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    say(
        f"invtraffic {invtraffic.__version__}, Python {platform.python_version()}, "
        f"{platform.system()} on {os.cpu_count()} {platform.machine()} cores, "
        f"load {os.getloadavg()[0]:.1f} at the start."
        + " These inputs are small, and the targets are not meant for them."
        * settings.quick
    )
    failed = []
    for name in names:
        say(f"### {name}")
        start = perf_counter()
        if not run_suite(name, settings):
            failed.append(name)
            say("**This suite stopped on an error.**")
        print(f"{name} took {duration(perf_counter() - start)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
