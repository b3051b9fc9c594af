"""Predict observations from fits that never saw them, and compare families by such predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from invtraffic.core.arrays import Flags, Floats, Indices
from invtraffic.core.errors import InputError
from invtraffic.core.executor import Executor
from invtraffic.core.families import SIZED_FAMILIES
from invtraffic.estimation.assessment.judge import error_figures
from invtraffic.estimation.assessment.stations import shared_stations
from invtraffic.estimation.methods import estimate
from invtraffic.estimation.objective.losses import phi
from invtraffic.estimation.objective.problem import Problem, pose
from invtraffic.options.fit import FitOptions

Fold = tuple[Flags, Flags]
"""The rows to fit to, and the rows to predict."""


def make_folds(problem: Problem, unit: str, options: FitOptions) -> list[Fold]:
    """Deal the stations, periods or days at random. Every row is predicted once."""
    units = _units(problem, unit)
    present = np.unique(units.indices)
    fold_of = np.zeros(units.shape[1], dtype=np.int64)
    count = min(options.validation_folds, len(present))
    fold_of[present] = np.random.default_rng(options.seed).permutation(len(present)) % count
    first = fold_of[units.indices[units.indptr[:-1]]]
    folds = [(units @ (fold_of == fold) == 0, first == fold) for fold in range(count)]
    if not all(training.any() for training, _ in folds):
        raise InputError(
            f"Holding out a {unit} leaves nothing to fit: the counts need two or more {unit}s of "
            "their own. --cross-validate takes station, period or day."
        )
    return [fold for fold in folds if fold[1].any()]


def _units(problem: Problem, unit: str) -> csr_array:
    """Rows x stations, periods or days. A total over periods belongs to each of them."""
    data, counts = problem.data, problem.counts
    if unit == "period" and data.at_equilibrium.all():
        return counts.periods[data.source].astype(float)
    if unit == "station":
        codes = shared_stations(data)
    else:
        codes = pd.factorize(counts.table[unit], sort=True)[0][data.source]
    return csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def held_out_values(
    problem: Problem, options: FitOptions, folds: Sequence[Fold], executor: Executor
) -> tuple[Floats, bool]:
    """Each row's value under the fit that left it out, and whether all those fits converged."""
    inner = replace(options, threads=1, scheduler=None, counts=None)
    shared = (replace(problem, options=inner), inner)
    answers = executor.map(_predict, shared, folds, "Cross-validating")
    values = np.empty(len(problem.data))
    for (_, held_out), (predicted, _) in zip(folds, answers, strict=True):
        values[held_out] = predicted
    return values, all(converged for _, converged in answers)


def _predict(shared: tuple[Problem, FitOptions], fold: Fold) -> tuple[Floats, bool]:
    (problem, options), (training, held_out) = shared, fold
    try:
        found = estimate(problem.select(training), options)
    except InputError as error:
        raise InputError(f"With some observations held out for validation: {error}") from None
    point = problem.select(held_out).under(found).model().at(found.theta)
    return point.modelled, found.converged and all(period.converged for period in point.solved)


def rival_problems(problem: Problem, options: FitOptions) -> dict[str, tuple[Problem, FitOptions]]:
    """The same observations under each other family. --fix and --bounds stay with their own."""
    rivals = {}
    for name in dict.fromkeys(name.strip().lower() for name in options.compare):
        if name != problem.parameters.family.name.lower():
            degree = options.degree if name in SIZED_FAMILIES else None
            own = replace(options, family=name, degree=degree, fix=None, bounds=None)
            rival = pose(problem.game, own, use_demand=options.method != "regression")
            if not np.array_equal(rival.data.source, problem.data.source):
                raise InputError(
                    f"{name} fits other links than {problem.parameters.family.name}, so the two "
                    "cannot be scored on the same observations. Leave it out of --compare."
                )
            rivals[name] = (rival, own)
    return rivals


def comparison_table(
    problem: Problem, sd: Floats, entries: Mapping[str, tuple[int, Floats, bool]], station: Indices
) -> pd.DataFrame:
    """Families, each given as its size, held-out values and convergence. The best comes first."""
    data, rows, losses = problem.data, [], []
    for name, (size, values, converged) in entries.items():
        losses.append(np.bincount(station, phi((values - data.observed) / sd, data.loss)))
        figures = error_figures(data, values)
        rows.append({"family": name, "parameters": size, "converged": converged, **figures})
    totals = np.sum(losses, axis=1)
    excess = np.array(losses) - losses[totals.argmin()]
    table = pd.DataFrame(rows).assign(
        held_out_loss=totals / len(data),
        excess_loss=excess.sum(axis=1) / len(data),
        excess_std_error=excess.std(axis=1) * np.sqrt(excess.shape[1]) / len(data),
    )
    return table.sort_values("held_out_loss", kind="stable", ignore_index=True)
