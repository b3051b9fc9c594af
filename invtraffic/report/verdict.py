"""What a page leads with: the answer in a sentence, and whether to trust it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from invtraffic.core.result import NOT_CONVERGED
from invtraffic.report.contents import Contents
from invtraffic.report.text import counted, label, number

_TITLES = {
    "solve": "Traffic assignment",
    "observe": "Simulated counts",
    "fit": "Latency calibration",
    "pareto": "Equilibrium against the data",
    "sensors": "Sensor placement",
    "hedge": "Route choice by Hedge",
    "rates": "Learning rates",
    "control": "Routing control",
    "tolls": "Toll design",
    "learn": "Bayesian learning",
}
_FEW_PARAMETERS, _FEW_SENSORS = 3, 5
_FIT_ERRORS = {"count_rmse": "counts", "time_error": "travel times"}
_WORSE, _NEGLIGIBLE = 1.05, 1e-3
_POOR_PERCENT_RMSE = 20


@dataclass(frozen=True)
class Verdict:
    """`level` is `good`, `caution` or `bad`."""

    level: str
    heading: str
    reasons: list[str]


def title(contents: Contents) -> str:
    return _TITLES.get(contents.verb, "Result")


def verdict(contents: Contents) -> Verdict:
    problems = list(contents.get("problems"))
    if not problems and not contents.get("converged"):
        problems.append(NOT_CONVERGED)
    if not problems and contents.get("identified") is False:
        problems.append("The data does not identify the answer.")
    cautions = list(_cautions(contents))
    if problems:
        return Verdict("bad", "Do not trust these figures", problems + cautions)
    passed = "Every solve met its tolerance" + (
        ", and the data identifies the answer." if contents.get("identified") else "."
    )
    if cautions:
        return Verdict("caution", "Read with care", cautions)
    return Verdict(
        "good", "Converged" + " and identified" * bool(contents.get("identified")), [passed]
    )


def _cautions(contents: Contents) -> Iterator[str]:
    for name in contents.edited:
        yield f"{name} was changed after it was saved, so it may not match these figures."
    for table, column, trouble in (
        ("groups", "identified", "groups are not identified by the data"),
        ("pareto", "converged", "weights did not converge"),
    ):
        if contents.has(table, column) and contents.sizes[table] > 1:
            flags = contents.table(table)[column]
            if not flags.all():
                yield f"{(~flags).sum():,} of {len(flags):,} {trouble}."
    yield from _poor_match(contents)
    for key, data in _FIT_ERRORS.items():
        if _error_rose(contents, key):
            yield f"The network's own curves match the {data} better than the fitted ones."
    if contents.has("suspects"):
        size = contents.sizes["suspects"]
        yield f"{counted(size, 'observation')} {'look' if size > 1 else 'looks'} wrong: see below."
    if contents.get("cycles"):
        yield "Play cycles instead of settling, so the last step is no equilibrium."
    if contents.get("behaviour") == "settling":
        yield "Play has not settled yet, so the last step is no equilibrium."
    if contents.get("complete_learning") is False:
        yield "Learning is incomplete: the last loads are not those of full information."


def _poor_match(contents: Contents) -> Iterator[str]:
    """A curve can be identified by counts that the model then fails to reproduce."""
    if not contents.has("statistics", "percent_rmse", "r_squared"):
        return
    rows = contents.table("statistics").query("quantity == 'volume' and grouping == 'all'")
    poor = rows[(rows["stage"] != "before") & (rows["r_squared"] < 0)]
    for row in poor[poor["percent_rmse"] > _POOR_PERCENT_RMSE].head(1).itertuples():
        which = "the counts" if row.stage == "modelled" else "held-out counts"
        yield (
            f"The model misses {which} by {row.percent_rmse:.0f}% (%RMSE), "
            "which is more than their own mean would."
        )


def _error_rose(contents: Contents, key: str) -> bool:
    before, after = (contents.get(name) for name in (f"{key}_before", key))
    if before is None or after is None:
        return False
    unit = contents.table("residuals")["observed"].abs().mean() if key == "count_rmse" else 1.0
    return after > _WORSE * before + _NEGLIGIBLE * unit


def answer(contents: Contents) -> str:
    """Empty if the answer cannot be trusted, or if the headline says it best."""
    sentence = _ANSWERS.get(contents.verb)
    return sentence(contents) if sentence and verdict(contents).level != "bad" else ""


def _compared(cost: float, other: float, name: str) -> str:
    if math.isclose(cost, other, rel_tol=5e-6):
        return f"the same as {name}"
    if other <= 0:
        return f"more than {name}"
    change = cost / other - 1
    return f"{number(100 * abs(change), 3)}% {'more' if change > 0 else 'less'} than {name}"


def _solve(contents: Contents) -> str:
    state = "equilibrium" if contents.get("objective") == "user" else "the system optimum"
    trips, cost = (number(contents.get(key)) for key in ("assigned_trips", "total_cost"))
    return f"At {state}, a demand of {trips} has a total cost of {cost}."


def _observe(contents: Contents) -> str:
    links = counted(contents.get("counted_links"), "link")
    return f"These are simulated observations, on {links}."


def _fit(contents: Contents) -> str:
    table = contents.table("parameters")
    if len(table) > _FEW_PARAMETERS or table["group"].nunique() != 1:
        key = "count_rmse" if contents.get("count_rmse") is not None else "time_error"
        before, after = (contents.get(name) for name in (f"{key}_before", key))
        errors = [
            number(error, 3) if key == "count_rmse" else f"{error or 0:.1%}"
            for error in (before, after)
        ]
        return f"The fit takes the error in the {_FIT_ERRORS[key]} from {' to '.join(errors)}."
    values = (
        f"{row.name} = {number(row.estimate, 3)} ({number(row.lower, 3)} to {number(row.upper, 3)})"
        for row in table.itertuples()
    )
    return f"The fitted {contents.get('family')} curve has {' and '.join(values)}."


def _pareto(contents: Contents) -> str:
    best = contents.get("recommended_w_obs")
    if best is None:
        return ""
    points = contents.table("pareto").set_index("w_obs")
    sentence = f"The recommended weight on the data is {best:g}."
    if not {0, best} <= set(points.index):
        return sentence
    before, after = points.loc[[0, best], "r_obs"]
    if after >= (1 - _NEGLIGIBLE) * before:
        return f"{sentence} It fits the data no better than an equilibrium does."
    gap = points.loc[best].get("relative_gap", math.nan)
    price = "" if math.isnan(gap) else f", for a relative gap of {number(gap, 2)}"
    return f"{sentence} It removes {1 - after / before:.1%} of the equilibrium's misfit{price}."


def _sensors(contents: Contents) -> str:
    first = ", ".join(map(label, contents.table("sensors")["link_id"].head(_FEW_SENSORS)))
    more = contents.sizes["sensors"] - _FEW_SENSORS
    rest = f" and {more:,} more" if more > 0 else ""
    return f"New counters would tell most on these links: {first}{rest}." if first else ""


def _rates(contents: Contents) -> str:
    rate, decay = contents.table("players")[["rate", "decay"]].median()
    if math.isnan(rate + decay):
        return ""
    return f"The median rate is {number(rate, 3)} at first, with a decay of {number(decay, 3)}."


def _hedge(contents: Contents) -> str:
    cost = contents.get("final_cost")
    versus = _compared(cost, contents.get("equilibrium_cost"), "at equilibrium")
    return f"Play is {contents.get('behaviour')}. Its last step costs {number(cost)}, {versus}."


def _control(contents: Contents) -> str:
    cost, share = contents.get("mean_cost"), number(100 * contents.get("controlled_share"), 3)
    versus = _compared(cost, contents.get("no_control_cost"), "without control")
    return f"Routing {share}% of the demand gives a mean cost of {number(cost)}, {versus}."


def _tolls(contents: Contents) -> str:
    versus = _compared(contents.get("total_cost"), contents.get("equilibrium_cost"), "without them")
    links, revenue = counted(contents.get("tolled_links"), "link"), number(contents.get("revenue"))
    return f"Tolls on {links} raise {revenue}. Travel costs {versus}."


def _learn(contents: Contents) -> str:
    if contents.get("truth") is None:
        return f"The likeliest state is {label(contents.get('likeliest_state'), 80)}."
    cost = contents.get("total_cost")
    versus = _compared(cost, contents.get("reference_cost"), "with full information")
    outcome = "complete" if contents.get("complete_learning") else "incomplete"
    return f"Learning is {outcome}. The last step costs {number(cost)}, {versus}."


_ANSWERS: dict[str, Callable[[Contents], str]] = {
    "solve": _solve,
    "observe": _observe,
    "fit": _fit,
    "pareto": _pareto,
    "sensors": _sensors,
    "rates": _rates,
    "hedge": _hedge,
    "control": _control,
    "tolls": _tolls,
    "learn": _learn,
}
