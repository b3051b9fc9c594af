"""A small result of each kind, and the figures that it should have."""

from functools import cache

import invtraffic as it
from tests.builders import grid_frames

NASTY = ["<script>alert(1)</script>", "=1+1", "$x^$", "_hidden", "</script><!--", "a&amp;\"'", "道"]


def attempt(verb, source, **options):
    try:
        return verb(source, **options)
    except it.SolveError as error:
        return error.result


@cache
def town():
    """Its links, groups and periods have names that mean something to HTML or matplotlib."""
    links, demand, nodes = grid_frames(
        pairs=12, periods=dict(zip(NASTY[2:5], (1, 1.5, 2), strict=True))
    )
    links["link_id"] = [*NASTY[:1], *NASTY[2:], "=1", *map(str, range(len(NASTY), len(links)))]
    links["kind"] = [NASTY[row % 4] for row in range(len(links))]
    return it.game_from_frames(links, demand, nodes)


@cache
def counts(share=0.6):
    return it.simulate_counts("highway", share=share, noise=0.02)


def recorded():
    played = it.simulate_learning("learn-complete", steps=5)
    states = played.options["states"]
    return it.simulate_learning(played.game, states=states, noise=1.0, counts=played.count)


def imputed():
    data = [(total, [0.7 * total, 0.3 * total + 0.01]) for total in (1.0, 2.0)]
    problem = it.vi_problem(
        lambda x, p, theta: [x[0], theta[0] * x[1]],
        [it.Parameter("slope")],
        lambda total: ([[1.0, 1.0]], [total]),
        data,
    )
    return it.impute(problem)


_CONTROL = "costs controlled-flows selfish-flows total-flows map-flows map-optimum"
_FIT = "curves counts map-congestion map-residuals map-flows"
KINDS = {
    "solve": (
        lambda: it.solve_equilibrium("braess", select_link="ab"),
        "congestion map-selected-1 map-congestion map-flows",
    ),
    "observe": (counts, "map-counts"),
    "fit": (lambda: it.fit_latency(counts(), cross_validate="station"), _FIT),
    "inverse-vi": (
        lambda: it.fit_latency(counts(1), method="inverse-vi", family="polynomial", degree=4),
        f"{_FIT} allowed-curves",
    ),
    "adjusted": (lambda: it.fit_latency(counts(), adjust_demand=True), f"{_FIT} demand"),
    "unidentified": (lambda: attempt(it.fit_latency, counts(), by="link_id"), _FIT),
    "regression": (
        lambda: it.fit_latency(it.simulate_learning("learn-city-loop", steps=3)),
        "curves times map-congestion map-time-residuals map-flows",
    ),
    "pareto": (lambda: it.trace_pareto(counts(), weights=[0.1, 0.9]), "pareto latencies map-flows"),
    "imputed": (imputed, "pareto"),
    "sensors": (lambda: it.place_sensors("highway", number=3), "errors map-sensors map-gains"),
    "hedge": (
        lambda: it.simulate_hedge("pigou-cycles"),
        "costs total-flows potential player-costs regret map-flows map-optimum",
    ),
    "rates": (
        lambda: it.fit_learning_rates(it.simulate_hedge("highway", horizon=20), model="step"),
        "play divergence rates",
    ),
    "control": (
        lambda: it.solve_control("pigou", share=0.5, horizon=20, sweep=[0, 0.5, 1]),
        f"{_CONTROL} sweep sweep-steps",
    ),
    "many-routes": (lambda: it.solve_control("highway", share=0.3, horizon=10), _CONTROL),
    "tolls": (
        lambda: it.design_tolls("highway", method="min-revenue"),
        "savings tolls congestion map-tolls map-congestion map-flows",
    ),
    "learn": (
        lambda: it.simulate_learning("learn-city-tolls", steps=8, replications=2),
        "beliefs costs flows tolls errors decay replications map-tolls map-flows",
    ),
    "recorded": (recorded, "beliefs flows tolls map-tolls"),
}


@cache
def result_of(kind):
    return KINDS[kind][0]()
