"""The engine against tap-b, AequilibraE, the prototype and the whole Pyomo model."""

from benchmarks import peers
from benchmarks.cases import DOUBLED, GRID, case_named
from benchmarks.check import independent_gap, plain
from benchmarks.measure import (
    apart,
    attempt,
    duration,
    fastest,
    judged,
    public_game,
    row,
    say,
)
from benchmarks.peers import Answer
from benchmarks.settings import Settings
from invtraffic import solve_equilibrium
from invtraffic.core.game import Game

OURS, TAP_B, AEQUILIBRAE, PROTOTYPE = "invtraffic", "tap-b", "AequilibraE", "Prototype"
SMALL = ("Barcelona", "Winnipeg", "Chicago-Sketch")
CASES = (*SMALL, f"Chicago-Sketch{DOUBLED}", "Berlin-Center", "Austin", GRID)
TIGHT, LOOSE = 1e-10, 1e-4
# For each gap: the peers, and how many times faster than each of them the engine should be.
TARGETS = {TIGHT: {TAP_B: 10, PROTOTYPE: 1}, LOOSE: {TAP_B: 4, AEQUILIBRAE: 4, PROTOTYPE: 0}}
SLACK = 2
"""A peer's gap may be this many times too wide, since it defines or rounds it in its own way."""


def ours(game: Game, **options: object) -> Answer:
    seconds, result = fastest(lambda: attempt(solve_equilibrium, game, **options))
    return Answer(seconds, result.links["flow"].to_numpy())


def targets(name: str, gap: float) -> dict[str, float]:
    """Zero is no target."""
    return {peer: t * (name != GRID or peer == PROTOTYPE) for peer, t in TARGETS[gap].items()}


def race(name: str, gap: float, settings: Settings) -> dict[str, Answer]:
    game = case_named(name)
    answers = {OURS: ours(game, gap=gap)}
    solvers = {
        TAP_B: (peers.tap_b, settings.tap_b),
        AEQUILIBRAE: (peers.aequilibrae, settings.aequilibrae),
        PROTOTYPE: (peers.prototype, settings.prototype),
    }
    for peer, target in targets(name, gap).items():
        solver, path = solvers[peer]
        if path:
            answers[peer] = solver(
                path, game, gap, settings.patience(answers[OURS].seconds, target)
            )
    return answers


def verdict(answers: dict[str, Answer], wanted: dict[str, float]) -> str:
    ratios = {peer: answer.seconds / answers[OURS].seconds for peer, answer in answers.items()}
    return "; ".join(
        judged(f"{target}x {peer}", ratios[peer] >= target)
        for peer, target in wanted.items()
        if target and peer in answers
    )


def report(name: str, gap: float, answers: dict[str, Answer]) -> None:
    case, cells, gaps = plain(case_named(name)), {}, []
    for solver, answer in answers.items():
        against = "" if solver == OURS else f" ({answer.against(answers[OURS].seconds)})"
        cells[solver] = f"{answer}{against}"
        if answer.flow is None:
            gaps.append("stopped")
            continue
        reached = independent_gap(case, answer.flow)
        allowed = gap * (1.001 if solver == OURS else SLACK)
        gaps.append(f"{reached:.0e}" + ("" if reached <= allowed else " **too wide**"))
    target = verdict(answers, targets(name, gap))
    row({f"Gap {gap:.0e}": name, **cells, "Checked gaps": ", ".join(gaps), "Target": target})


def _solve_once(name: str) -> None:
    solve_equilibrium(public_game(name))


def memory(name: str, answers: dict[str, Answer]) -> None:
    processes = {solver: answer.process for solver, answer in answers.items()}
    processes[OURS] = apart(_solve_once, name)[1]
    cells = {solver: f"{process.megabytes:.0f} MB" for solver, process in processes.items()}
    row({"Peak memory of the process": name, **cells})


def threads(name: str) -> None:
    game = case_named(name)
    # In turns, so that a slow spell of the machine falls on both.
    turns = [[ours(game, threads=number) for number in (1, 2)] for _ in range(5)]
    one, two = (min(runs, key=lambda run: run.seconds) for runs in zip(*turns, strict=True))
    gain = one.seconds / two.seconds
    row(
        {
            "Threads": name,
            "One": one,
            "Two": f"{two} ({gain:.2f}x)",
            "Same flows": "yes" if (one.flow == two.flow).all() else "**no**",
            "Target": judged("1.5x", gain >= 1.5),
        }
    )


def whole_model(name: str) -> None:
    game = case_named(name)
    engine, model = ours(game), ours(game, method="pyomo")
    gaps = (f"{independent_gap(plain(game), answer.flow):.0e}" for answer in (engine, model))
    row(
        {
            "Whole Pyomo model": name,
            "Engine": duration(engine.seconds),
            "Pyomo and Ipopt": f"{model} ({model.against(engine.seconds)})",
            "Checked gaps": ", ".join(gaps),
        }
    )


def measure(settings: Settings) -> None:
    solve_equilibrium(case_named("Winnipeg"))
    solve_equilibrium("braess", method="pyomo")
    names, big = (SMALL, SMALL[-1]) if settings.quick else (CASES, "Berlin-Center")
    say("One thread. In brackets is the time as a multiple of invtraffic's.")
    on_big: dict[str, Answer] = {}
    for gap in TARGETS:
        for name in names:
            answers = race(name, gap, settings)
            report(name, gap, answers)
            if name == big:
                on_big = answers | on_big
    memory(big, on_big)
    threads(big)
    for name in ("SiouxFalls",) if settings.quick else ("SiouxFalls", "Anaheim"):
        whole_model(name)
