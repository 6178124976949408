"""Cross-temporal decoding (King and Dehaene 2014): a linear decoder is fitted at one step, and tested at every step."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from wmlab.core.errors import UserError

LabelKind = Literal["classes", "values", "angles"]
PENALTIES = np.logspace(-2, 5, 8)  # each decoder takes the one with the least leave-one-out error on its own trials
_MOST_CLASSES = 32  # whole numbers with more distinct values than this are taken for values
_ROUNDING = 1e-6  # a unit whose spread is below this share of its size holds nothing but float32's rounding


@dataclass(frozen=True)
class Decodable:
    """What is to be decoded, and how the trials are divided into folds.

    Attributes:
        trials: The indices of the trials that have a value. The other arrays have a row for each of these.
        targets: What the regression predicts: the values, or a one-hot code of the classes.
        folds: The fold in which each trial is tested.
        has_classes: Whether the label is a class.
    """

    trials: np.ndarray
    targets: np.ndarray
    folds: np.ndarray
    has_classes: bool

    @classmethod
    def of(cls, label: np.ndarray, kind: LabelKind | None, fold_count: int, rng: np.random.Generator) -> Self:
        """Prepare a label with a value or a vector for each trial. Trials whose label is missing are left out."""
        columns = label.reshape(len(label), -1)
        trials = rng.permutation(np.flatnonzero(pd.notna(columns).all(axis=1)))
        columns = columns[trials]
        if len(trials) < 2 * fold_count:
            raise UserError(f"{fold_count} folds need {2 * fold_count} trials with the label, not {len(trials)}.")
        if (columns == columns[0]).all():
            raise UserError("The label is the same in all of these trials, so there is nothing to decode.")
        if (kind or _kind_of(columns)) == "classes":
            classes = _class_numbers(columns, fold_count)
            order = np.argsort(classes, kind="stable")  # so that each class is dealt evenly among the folds
            one_hot = np.eye(classes.max() + 1)[classes[order]]
            return cls(trials[order], one_hot, np.arange(len(trials)) % fold_count, has_classes=True)
        if columns.dtype.kind not in "biuf":
            raise UserError(f"A label of texts can be decoded only as classes, not as {kind}.")
        values = columns.astype(float)
        targets = np.hstack([np.cos(values), np.sin(values)]) if kind == "angles" else values
        return cls(trials, targets, np.arange(len(trials)) % fold_count, has_classes=False)

    @property
    def measure(self) -> str:
        """The name of the score."""
        return "balanced accuracy" if self.has_classes else "R²"

    @property
    def chance(self) -> float:
        """The score of the best constant guess."""
        return 1 / self.targets.shape[1] if self.has_classes else 0.0


def evenly_spaced_steps(step_count: int, most: int) -> np.ndarray:
    """Return all steps if they are few enough, and otherwise that many from the first to the last."""
    return np.unique(np.linspace(0, step_count - 1, most).round().astype(int))


def cross_temporal_scores(activity: np.ndarray, decodable: Decodable) -> np.ndarray:
    """Return the score on held-out trials, with a row for each step of fitting and a column for each step of testing.

    `activity` is (trials, steps, units). No trial is both fitted and tested, at whichever steps. A step at which the
    activity is not finite has no score.
    """
    by_step = activity[decodable.trials].swapaxes(0, 1).astype(float)
    is_finite = np.isfinite(by_step).all(axis=(1, 2))
    by_step = by_step[is_finite]
    sums = np.zeros((len(by_step), len(by_step)))
    for fold in np.unique(decodable.folds):
        is_tested = decodable.folds == fold
        tested_activity = by_step[:, is_tested]
        fitted_targets = decodable.targets[~is_tested]
        for step, step_activity in enumerate(by_step):
            weights, bias = ridge(step_activity[~is_tested], fitted_targets)
            predictions = tested_activity @ weights + bias
            if decodable.has_classes:
                centres = fitted_targets.T @ (step_activity[~is_tested] @ weights + bias)
                centres /= fitted_targets.sum(axis=0)[:, None]
                sums[step] += _share_of_balanced_accuracy(predictions, centres, decodable, is_tested)
            else:
                sums[step] += np.square(predictions - decodable.targets[is_tested]).sum(axis=(1, 2))
    total_variation = decodable.targets.var(axis=0).sum() * len(decodable.targets)
    scores = np.full((len(is_finite), len(is_finite)), np.nan)
    scores[np.ix_(is_finite, is_finite)] = sums.round(12) if decodable.has_classes else 1 - sums / total_variation
    return scores


def ridge(activity: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a ridge regression on standardised units, and return its weights and bias for the raw activity.

    It is scikit-learn's `RidgeCV` after `StandardScaler`, without their overhead on thousands of small fits.
    """
    mean = activity.mean(axis=0)
    spread = activity.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > _ROUNDING * np.abs(mean))
    standardised = (activity - mean) * scale
    centred_targets = targets - targets.mean(axis=0)

    variances, directions = np.linalg.eigh(standardised.T @ standardised)
    components = standardised @ directions
    gains = 1 / (variances + PENALTIES[:, None])  # (penalties, components)
    coefficients = gains[..., None] * (components.T @ centred_targets)
    leverages = 1 / len(activity) + gains @ np.square(components).T
    left_out_errors = (centred_targets - components @ coefficients) / (1 - leverages[..., None])
    best = np.square(left_out_errors).sum(axis=(1, 2)).argmin()

    weights = scale[:, None] * (directions @ coefficients[best])
    return weights, targets.mean(axis=0) - mean @ weights


def _share_of_balanced_accuracy(
    predictions: np.ndarray, centres: np.ndarray, decodable: Decodable, is_tested: np.ndarray
) -> np.ndarray:
    """Return what one fold's trials add to the balanced accuracy at each step.

    A trial gets the class whose mean prediction is nearest. Unlike the largest prediction, that finds rare classes,
    and those that lie between others.
    """
    guesses = (2 * predictions @ centres.T - np.square(centres).sum(axis=1)).argmax(axis=2)
    classes = decodable.targets[is_tested].argmax(axis=1)
    class_sizes = decodable.targets.sum(axis=0)
    return (guesses == classes) @ (1 / class_sizes[classes]) / len(class_sizes)


def _kind_of(columns: np.ndarray) -> LabelKind:
    """Take texts, and a few distinct whole numbers, for classes. Take anything else for values."""
    if columns.dtype.kind not in "iuf":
        return "classes"
    are_whole_numbers = columns.shape[1] == 1 and (columns == columns.round()).all()
    return "classes" if are_whole_numbers and len(np.unique(columns)) <= _MOST_CLASSES else "values"


def _class_numbers(columns: np.ndarray, fold_count: int) -> np.ndarray:
    """Return each class as a number from 0, and raise if any is too rare to be in every fold."""
    if columns.shape[1] > 1:
        raise UserError("A label with several numbers for each trial cannot be decoded as classes.")
    names, numbers, sizes = np.unique(columns[:, 0], return_inverse=True, return_counts=True)
    if sizes.min() < fold_count:
        raise UserError(
            f"The class {names[sizes.argmin()]} has {sizes.min()} trials, and {fold_count} folds need {fold_count}. "
            'Draw more trials, or decode numbers with kind="values".'
        )
    return numbers
