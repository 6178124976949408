"""Cross-temporal decoding (King and Dehaene 2014): a linear decoder is fitted at one step, and tested at every step."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from wmlab.core.errors import UserError

LabelKind = Literal["classes", "values", "angles"]
PENALTIES = np.logspace(-2, 5, 8)  # each decoder takes the one with the least leave-one-out error on its own trials
_MOST_CLASSES = 32  # whole numbers with more distinct values than this are taken for values
_ROUNDING = 1e-6  # a unit whose spread is below this share of its size holds nothing but float32's rounding


class Label(NamedTuple):
    """A label's values, of shape (trials, steps, values). One that stays the same within a trial has a single step."""

    values: np.ndarray
    is_known: np.ndarray  # (trials, steps)

    @classmethod
    def of(cls, values: np.ndarray, is_in_trial: np.ndarray | np.bool_ = np.True_) -> "Label":
        """Make a label that is known wherever its value is not missing and the trial has not ended."""
        return cls(values, pd.notna(values).all(axis=2) & is_in_trial)

    def at(self, steps: np.ndarray) -> "Label":
        """Return the label at these steps alone."""
        return self if self.values.shape[1] == 1 else Label(self.values[:, steps], self.is_known[:, steps])


@dataclass(frozen=True)
class Decodable:
    """What is to be decoded, and how the trials are divided into folds.

    Attributes:
        trials: The indices of the trials that have a value. The other arrays are about these, in this order.
        targets: What the regression predicts, (steps, trials, values): the values, or a one-hot code of the classes.
            A label that stays the same within a trial has a single step.
        is_known: Whether each trial counts at each step, (steps, trials).
        folds: The fold in which each trial is tested, at every step.
        has_classes: Whether the label is a class.
    """

    trials: np.ndarray
    targets: np.ndarray
    is_known: np.ndarray
    folds: np.ndarray
    has_classes: bool

    @classmethod
    def of(cls, label: Label, kind: LabelKind | None, fold_count: int, rng: np.random.Generator) -> Self:
        """Prepare a label. Trials are left out where it is missing, and so are steps at which it is the same in all."""
        trials = rng.permutation(np.flatnonzero(label.is_known.any(axis=1)))
        if len(trials) < 2 * fold_count:
            raise UserError(f"{fold_count} folds need {2 * fold_count} trials with the label, not {len(trials)}.")
        is_known = label.is_known[trials].T
        columns = label.values[trials].swapaxes(0, 1)[is_known]
        has_classes = (kind or _kind_of(columns)) == "classes"
        codes = _one_hot(columns, fold_count) if has_classes else _real_numbers(columns, kind)
        targets = np.zeros((*is_known.shape, codes.shape[1]))
        targets[is_known] = codes
        order = np.arange(len(trials))
        if has_classes:
            is_known = is_known & (targets * targets.sum(axis=1, keepdims=True) >= fold_count).any(axis=2)
            order = np.argsort(targets[-1].argmax(axis=1), kind="stable")  # deals each class evenly among the folds
        for step_targets, counts in zip(targets, is_known, strict=True):
            counts &= counts.sum() >= 2 * fold_count and np.ptp(step_targets[counts], axis=0).any()
        if not is_known.any():
            raise UserError("The label is the same in all of these trials, so there is nothing to decode.")
        targets *= is_known[..., None]
        return cls(
            trials[order], targets[:, order], is_known[:, order], np.arange(len(order)) % fold_count, has_classes
        )

    @property
    def measure(self) -> str:
        """The name of the score."""
        return "balanced accuracy" if self.has_classes else "R²"

    @property
    def chance(self) -> np.ndarray:
        """The score of the best constant guess at each step of the label."""
        return _inverse(self.targets.any(axis=1).sum(axis=1)) if self.has_classes else np.zeros(len(self.targets))

    @property
    def trial_weights(self) -> np.ndarray:
        """What a right guess adds to the balanced accuracy, or a squared error takes from R², by step and trial."""
        if self.has_classes:
            class_sizes = self.targets.sum(axis=1, keepdims=True)
            return np.nan_to_num(_inverse((self.targets * class_sizes).sum(axis=2)) * self.chance[:, None])
        means = self.targets.sum(axis=1, keepdims=True) * _inverse(self.is_known.sum(axis=1))[:, None, None]
        variation = (np.square(self.targets - means).sum(axis=2) * self.is_known).sum(axis=1)
        return np.nan_to_num(self.is_known * _inverse(variation)[:, None])


def evenly_spaced_steps(step_count: int, most: int) -> np.ndarray:
    """Return all steps if they are few enough, and otherwise that many from the first to the last."""
    return np.unique(np.linspace(0, step_count - 1, most).round().astype(int))


def cross_temporal_scores(activity: np.ndarray, decodable: Decodable) -> np.ndarray:
    """Return the score on held-out trials, with a row for each step of fitting and a column for each step of testing.

    `activity` is (trials, steps, units). A decoder is fitted to the label at its own step, and is tested against the
    label at the step of testing. No trial is both fitted and tested, at whichever steps. A step at which the activity
    is not finite, or the label is left out, has no score.
    """
    by_step = activity[decodable.trials].swapaxes(0, 1).astype(float)
    has_score = np.isfinite(by_step).all(axis=(1, 2)) & decodable.is_known.any(axis=1)
    by_step = by_step[has_score]
    targets, is_known, trial_weights = (
        np.broadcast_to(values, (len(has_score), *values.shape[1:]))[has_score]
        for values in (decodable.targets, decodable.is_known, decodable.trial_weights)
    )
    sums = np.zeros((len(by_step), len(by_step)))
    for fold in np.unique(decodable.folds):
        is_tested = decodable.folds == fold
        tested_activity = by_step[:, is_tested]
        tested_targets = targets[:, is_tested]
        tested_classes = tested_targets.argmax(axis=2)
        for step, is_fitted in enumerate(is_known & ~is_tested):
            fitted_activity = by_step[step, is_fitted]
            fitted_targets = targets[step, is_fitted]
            weights, bias = ridge(fitted_activity, fitted_targets)
            predictions = tested_activity @ weights + bias
            if decodable.has_classes:
                guesses = _nearest_classes(predictions, fitted_activity @ weights + bias, fitted_targets)
                by_trial = guesses == tested_classes
            else:
                by_trial = np.square(predictions - tested_targets).sum(axis=2)
            sums[step] += (by_trial * trial_weights[:, is_tested]).sum(axis=1)
    scores = np.full((len(has_score), len(has_score)), np.nan)
    scores[np.ix_(has_score, has_score)] = sums.round(12) if decodable.has_classes else 1 - sums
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


def _nearest_classes(predictions: np.ndarray, fitted_predictions: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """Return, for each prediction, the class whose mean prediction on the fitted trials is nearest.

    Unlike the largest prediction, that finds rare classes, and those that lie between others.
    """
    classes = np.flatnonzero(one_hot.any(axis=0))
    centres = one_hot[:, classes].T @ fitted_predictions / one_hot[:, classes].sum(axis=0)[:, None]
    return classes[(2 * predictions @ centres.T - np.square(centres).sum(axis=1)).argmax(axis=2)]


def _inverse(values: np.ndarray) -> np.ndarray:
    """Return 1 over each value, and NaN for 0."""
    return 1 / np.where(values == 0, np.nan, values)


def _real_numbers(columns: np.ndarray, kind: LabelKind | None) -> np.ndarray:
    """Return the values as they are, or the cosine and the sine of angles."""
    if columns.dtype.kind not in "biuf":
        raise UserError(f"A label of texts can be decoded only as classes, not as {kind}.")
    values = columns.astype(float)
    return np.hstack([np.cos(values), np.sin(values)]) if kind == "angles" else values


def _kind_of(columns: np.ndarray) -> LabelKind:
    """Take texts, and a few distinct whole numbers, for classes. Take anything else for values."""
    if columns.dtype.kind not in "iuf":
        return "classes"
    are_whole_numbers = columns.shape[1] == 1 and (columns == columns.round()).all()
    return "classes" if are_whole_numbers and len(np.unique(columns)) <= _MOST_CLASSES else "values"


def _one_hot(columns: np.ndarray, fold_count: int) -> np.ndarray:
    """Return a one-hot code of the classes, and raise if any is too rare to be in every fold."""
    if columns.shape[1] > 1:
        raise UserError("A label with several numbers for each trial cannot be decoded as classes.")
    names, numbers, sizes = np.unique(columns[:, 0], return_inverse=True, return_counts=True)
    if sizes.min() < fold_count:
        raise UserError(
            f"The class {names[sizes.argmin()]} has {sizes.min()} trials, and {fold_count} folds need {fold_count}. "
            'Draw more trials, or decode numbers with kind="values".'
        )
    return np.eye(len(names))[numbers]
