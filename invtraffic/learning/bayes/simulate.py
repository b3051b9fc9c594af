"""Run an experiment and its replications, and put the result together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats
from invtraffic.core.executor import Executor
from invtraffic.core.progress import stage
from invtraffic.learning.bayes.assumptions import check_assumptions, only_at_zero
from invtraffic.learning.bayes.diagnostics import (
    INDISTINGUISHABLE,
    Reference,
    Verdict,
    full_divergence,
    judge,
    observed_divergence,
    strategy_residual,
)
from invtraffic.learning.bayes.dynamics import Play
from invtraffic.learning.bayes.history import MEASURES, History, band_table, link_table, measure
from invtraffic.learning.bayes.model import Experiment
from invtraffic.learning.bayes.result import SimulatedLearning, belief_fields

_Z_95 = 1.959964


@dataclass(frozen=True, eq=False)
class _Run:
    """One replication. Only the first has `details`: the fields of the result that tell of it."""

    measures: Floats
    verdict: Verdict
    details: dict[str, Any]


def simulate(
    experiment: Experiment, replications: int, seed: int, executor: Executor
) -> SimulatedLearning:
    model, reference = experiment.model, Reference(experiment)
    shared, numbers = (experiment, reference, seed), range(replications)
    runs = executor.map(_run, shared, numbers, "Replications") if numbers[1:] else [_run(shared, 0)]
    first, steps = runs[0], np.array(experiment.recorded_steps)
    table = pd.DataFrame(first.measures, columns=list(MEASURES))
    table.insert(0, "step", steps)
    problems = model.unconverged(reference.worst_gap, *(run.verdict.worst_gap for run in runs))
    fields: dict[str, Any] = {**first.details, **reference.costs}
    if replications > 1:
        fields |= _spread(steps, runs)
    return SimulatedLearning(
        converged=not problems,
        problems=problems,
        steps=table,
        reference=link_table(model, None, flow=reference.flows.sum(axis=1), toll=reference.tolls),
        truth=model.states.names[experiment.truth],
        strategy="own" if callable(experiment.strategy) else experiment.strategy,
        complete_learning=first.verdict.complete_learning,
        total_cost=float(table["cost"].iloc[-1]),
        excess_cost=first.verdict.excess_cost,
        **fields,
    )


def _run(shared: tuple[Experiment, Reference, int], replication: int) -> _Run:
    experiment, reference, seed = shared
    stream = np.random.SeedSequence(seed, spawn_key=(replication,))
    play = Play(experiment, np.random.default_rng(stream))
    rows = {step: row for row, step in enumerate(experiment.recorded_steps)}
    history = History(experiment.model, list(rows)) if replication == 0 else None
    measures = np.empty((len(rows), len(MEASURES)))
    with stage("Learning", experiment.steps) as advance:
        for step in range(1, experiment.steps + 1):
            costs = play.observe()
            if step in rows:
                measures[rows[step]] = measure(experiment, reference, play)
                if history:
                    history.record(rows[step], play, costs)
            if step == (experiment.steps + 1) // 2:
                halfway = play.belief.log
            if step < experiment.steps:
                play.advance(costs)
            advance("")
    details = _details(experiment, reference, play, history, halfway) if history else {}
    return _Run(measures, judge(experiment, reference, play), details)


def _details(
    experiment: Experiment, reference: Reference, play: Play, history: History, halfway: Floats
) -> dict[str, Any]:
    flows = np.array([each.flow for each in play.traffic])
    fields = belief_fields(experiment.model, history)
    states = fields["states"].assign(**_divergences(experiment, play, flows, halfway))
    refuted = float(states["belief"] @ states["distinguishable"])
    wrong = states["belief"] @ states["distinguishable_all_links"]
    residual = strategy_residual(play)
    assumptions = check_assumptions(experiment, [flows, reference.flows.sum(axis=1)])
    broken = assumptions[assumptions["holds"] == "no"]
    serious = broken[~only_at_zero(broken)]
    return fields | {
        "states": states,
        "count": history.count(),
        "assumptions": assumptions,
        "broken_assumptions": tuple(broken["assumption"]),
        "notes": tuple(f"({row.assumption}) fails. {row.detail}" for row in serious.itertuples()),
        "costs_learned": bool(wrong <= experiment.tolerance),
        "fixed_point": max(refuted, residual) <= experiment.tolerance,
        "distinguishable_belief": refuted,
        "strategy_residual": residual,
        "relative_gap": reference.gap([each.class_flows for each in play.traffic]),
    }


def _divergences(
    experiment: Experiment, play: Play, flows: Floats, halfway: Floats
) -> dict[str, np.ndarray]:
    """Theorem 4's rate, beside the fall of the log-odds over the run's second half."""
    truth = experiment.truth
    observed = observed_divergence(play, truth)
    full = observed if flows.all() else full_divergence(experiment.model, flows, truth)
    with np.errstate(invalid="ignore"):
        fall = halfway - play.belief.log
        rate = (fall - fall[truth]) / (experiment.steps // 2)
    return {
        "predicted_rate": observed,
        "observed_rate": rate,
        "divergence": observed,
        "divergence_all_links": full,
        "distinguishable": observed > INDISTINGUISHABLE,
        "distinguishable_all_links": full > INDISTINGUISHABLE,
    }


def _spread(steps: np.ndarray, runs: list[_Run]) -> dict[str, Any]:
    measures = np.array([run.measures for run in runs])
    table = pd.DataFrame(
        {
            "replication": np.arange(1, len(runs) + 1),
            "complete_learning": [run.verdict.complete_learning for run in runs],
            "excess_cost": [run.verdict.excess_cost for run in runs],
            **dict(zip(MEASURES, measures[:, -1].T, strict=True)),
        }
    )
    share = float(table["complete_learning"].mean())
    return {
        "bands": band_table(steps, measures),
        "replications": table,
        "complete_probability": share,
        "complete_interval": _wilson_interval(share, len(runs)),
    }


def _wilson_interval(share: float, trials: int) -> tuple[float, float]:
    pull = _Z_95**2 / trials
    centre, half = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return max((centre - half) / (1 + pull), 0.0), min((centre + half) / (1 + pull), 1.0)
