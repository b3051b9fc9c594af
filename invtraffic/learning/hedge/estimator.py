"""Run the rate fits over all players, and choose the smoothing and the gain that they share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Floats, Indices
from invtraffic.core.progress import stage
from invtraffic.learning.hedge.decay_scan import scan_decays
from invtraffic.learning.hedge.divergence import Model
from invtraffic.learning.hedge.play import Records
from invtraffic.learning.hedge.power_fit import FIT_COLUMNS, fit_powers
from invtraffic.learning.hedge.prediction import METHODS, score_predictions
from invtraffic.learning.hedge.step_fit import RATE, fit_steps

_CELLS_PER_CALL = 20_000
_SAMPLE_CELLS = 8_000
_LOG_EPSILONS = np.arange(-12.0, 0.5, 1.0)
_GAINS = (0.0, 0.1, 0.25, 0.45, 0.7)
# The fall in deviance that sampling error must explain before it is believed.
_EVIDENCE = 6.0
_EXACT = 1e-20
_LOOSE_DECAY = 0.3


@dataclass(frozen=True, eq=False)
class StepFits:
    """For the move out of each turn: `step_fit`'s columns, and its status."""

    estimates: Floats
    status: Indices


def step_fits(records: Records, epsilon: float) -> StepFits:
    fits = StepFits(np.empty((len(records.step), 4)), np.empty(len(records.step), np.int64))
    for players in _batches(records, "Fitting single steps"):
        fit_steps(records, players[0], players[-1] + 1, epsilon, fits.estimates, fits.status)
    return fits


def power_fits(
    records: Records, steps: StepFits, model: Model, ends: Indices | None = None
) -> tuple[pd.DataFrame, Floats]:
    """A row of `FIT_COLUMNS` for each player, and each cell's share as predicted one step ahead."""
    ends = records.turns[1:] if ends is None else ends
    fits, predicted = np.empty((len(ends), len(FIT_COLUMNS))), np.full(len(records.share), np.nan)
    for players in _batches(records, "Fitting rate and decay"):
        fit_powers(records, players, ends, steps.estimates, model, fits, predicted)
    return pd.DataFrame(fits, columns=list(FIT_COLUMNS)), predicted


def widen_bounds(records: Records, fits: Floats, model: Model, bounds: Floats) -> None:
    """Run `scan_decays` on the players whose decay is too loosely known to trust its curvature."""
    loose = bounds[:, 3] - bounds[:, 2] > _LOOSE_DECAY
    for players in _batches(records, "Checking intervals") if loose.any() else ():
        scan_decays(records, players[loose[players]], fits, model, bounds)


def prediction_table(
    records: Records, steps: StepFits, model: Model, holdout: float, ahead: int
) -> pd.DataFrame:
    """The mean divergence of each method, against the number of steps ahead."""
    counts = np.diff(records.turns)
    ends = records.turns[1:] - np.minimum(np.ceil(holdout * counts).astype(np.int64), counts - 1)
    trained = power_fits(records, steps, model, ends)[0]
    fits = np.column_stack([trained["rate"], trained["decay"].fillna(0.0)])
    ahead, rates = min(ahead, counts.max()), steps.estimates[:, RATE].copy()
    totals, cases = np.zeros((ahead, len(METHODS))), np.zeros(ahead, np.int64)
    for players in _batches(records, "Predicting"):
        score_predictions(records, players, ends, rates, fits, model.epsilon, totals, cases)
    scored = np.flatnonzero(cases)
    columns = {
        "horizon": np.repeat(scored + 1, len(METHODS)),
        "method": pd.array(METHODS * len(scored), dtype=str),
        "divergence": (totals[scored] / cases[scored, None]).ravel(),
        "cases": np.repeat(cases[scored], len(METHODS)),
    }
    return pd.DataFrame(columns)


def choose_model(records: Records, epsilon: float | None, gain: float | None) -> Model:
    """Fit whichever of the two is not given, on a sample of the players."""
    free = epsilon is None and bool((records.share == 0).any())
    sample = _sample(records)
    model = Model(epsilon or 0.0, 1.0 if gain is None else gain)
    if free:
        model = _best_epsilon(sample, model.gain)
    if gain is None:
        model = _best_gain(sample, model.epsilon)
        if free and model.gain < 1:
            model = _best_epsilon(sample, model.gain)
    return model


def _best_epsilon(records: Records, gain: float) -> Model:
    """Divergences under different ε cannot be compared, so the squared error decides."""
    from scipy.optimize import minimize_scalar

    def error(epsilon: float) -> float:
        fits, _ = power_fits(records, step_fits(records, epsilon), Model(epsilon, gain))
        return float(fits["squares"].sum())

    # Plain Hedge reaches zero too, by underflow, but never leaps from it.
    plain = np.inf if _leaves_zero(records) else error(0.0)
    errors = [error(10**log) for log in _LOG_EPSILONS] if plain > _EXACT else [plain]
    if plain <= min(errors):
        return Model(0.0, gain)
    best = _LOG_EPSILONS[np.argmin(errors)]
    found = minimize_scalar(
        lambda log: error(10**log),
        bounds=(best - 1, min(best + 1, 0.0)),
        method="bounded",
        options={"xatol": 1e-10, "maxiter": 40},
    )
    return Model(float(10 ** (found.x if found.fun < min(errors) else best)), gain)


def _leaves_zero(records: Records) -> bool:
    widths = np.diff(records.cells)
    widths[records.turns[1:] - 1] = 0
    ahead = np.repeat(widths, np.diff(records.cells))
    zero = np.flatnonzero(records.share == 0)
    return bool((records.share[zero + ahead[zero]] > _EXACT).any())


def _best_gain(records: Records, epsilon: float) -> Model:
    """A share that is off by sampling error bounces back, which a gain of 1 takes for learning."""
    steps = step_fits(records, epsilon)
    plain = power_fits(records, steps, Model(epsilon, 1.0))[0]
    noisy = (plain["divergence"] > _EXACT) & (plain["freedom"] > 4)
    if not noisy.any():
        return Model(epsilon, 1.0)
    fits = (power_fits(records, steps, Model(epsilon, gain))[0] for gain in _GAINS)
    scores = np.array([evidence(plain, each)[noisy].sum() for each in fits])
    if scores.max() <= _EVIDENCE:
        return Model(epsilon, 1.0)
    # A gain can stand in for part of the rate, so it counts as a parameter of every player.
    scores[1:] -= 2 * noisy.sum()
    return Model(epsilon, _GAINS[scores.argmax()])


def evidence(fits: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """By player, the fall in deviance from `fits` to `others`."""
    ratio = fits["divergence"].clip(lower=_EXACT) / others["divergence"].clip(lower=_EXACT)
    return fits["even_freedom"] * np.log(ratio)


def _sample(records: Records) -> Records:
    """Players spread over the table, of whom some have zero shares if any has."""
    if len(records.share) <= _SAMPLE_CELLS:
        return records
    bounds = records.cells[records.turns]
    with_zero = np.flatnonzero(np.minimum.reduceat(records.share, bounds[:-1]) == 0)
    count = max(1, int(_SAMPLE_CELLS / np.diff(bounds).mean() / 2))
    groups = [np.arange(len(bounds) - 1), with_zero]
    players = np.unique(np.concatenate([each[:: len(each) // count + 1] for each in groups]))
    turns = np.concatenate([np.arange(*records.turns[p : p + 2]) for p in players])
    cells = np.concatenate([np.arange(*bounds[p : p + 2]) for p in players])
    return Records(
        np.append(0, np.cumsum(np.diff(records.turns)[players])),
        records.step[turns],
        np.append(0, np.cumsum(np.diff(records.cells)[turns])),
        records.share[cells],
        records.loss[cells],
    )


def _batches(records: Records, title: str) -> Iterator[Indices]:
    batch = records.cells[records.turns[:-1]] // _CELLS_PER_CALL
    batches = np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)
    with stage(title, len(batches)) as advance:
        for players in batches:
            yield players
            advance("")
