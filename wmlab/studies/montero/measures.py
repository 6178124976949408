"""The measures that the paper's claims are about. Each gives one number to each member of a condition."""

import numpy as np

from wmlab.analysis.conditions import Condition
from wmlab.analysis.samples import Metric, Sample
from wmlab.studies.measures import ClaimMeasure, column_measure, sample_of_all_members


def probe_mse(condition: Condition, probe: str, level: float) -> Sample:
    """Return the MSE at one level of a probe."""
    return condition.samples[Metric.probed("mse", probe, level)]


def probe_growth(condition: Condition, probe: str, levels: list[float]) -> Sample:
    """Return the factor by which the MSE grows from the first of two levels of a probe to the second."""
    before, after = (probe_mse(condition, probe, level) for level in levels)
    return after._replace(values=after.values / before.values)


def probe_spread(condition: Condition, probe: str, level: float) -> Sample:
    """Return how far each member's MSE at one level of a probe lies from the median, in log10."""
    return _distance_from_median(probe_mse(condition, probe, level))


def cross_entropy_spread(condition: Condition) -> Sample:
    """Return how far each member's test cross-entropy lies from the median, in log10."""
    return _distance_from_median(condition.samples[Metric("cross_entropy")])


def epochs_to_loss(condition: Condition, loss: float) -> Sample:
    """Return the first epoch with a training loss below `loss`. A member that never gets there has its last plus 1."""
    is_below = condition.by_member("learning", "epoch", "loss") < loss
    epochs = is_below.idxmax(axis=1).where(is_below.any(axis=1), condition.members["epochs"] + 1)
    return sample_of_all_members(condition, epochs, "lower")


def setbacks(condition: Condition) -> Sample:
    """Return how irregular the validation curve is, as its rises in log10 loss per epoch. A steady fall has none."""
    changes = np.log10(condition.by_member("learning", "epoch", "validation_loss")).diff(axis=1)
    return sample_of_all_members(condition, changes.clip(lower=0).mean(axis=1), "lower")


def _distance_from_median(losses: Sample) -> Sample:
    """Return each member's distance from the median loss, in log10.

    Comparing the means of these distances is Brown and Forsythe's test of equal spread.
    """
    logs = np.log10(losses.values)
    return losses._replace(values=(logs - logs.loc[losses.counted].median()).abs())


def _probed_errors(probe: str, levels: float | list[float]) -> list[Metric]:
    """Return where the MSE at one level of a probe is found, or at each of several."""
    return [Metric.probed("mse", probe, level) for level in np.atleast_1d(levels).tolist()]


_MSE = {
    "words": "mean test MSE",
    "term": "Test MSE",
    "meaning": "The mean squared error (MSE) of a network's answers on new trials. Means of it are geometric.",
}
_SPREAD = "How far a network's {} lies from the median of its condition, in powers of ten. 0.3 is a factor of 2."

MEASURES = {
    "mse": column_measure("mse", "log", **_MSE),
    "cross_entropy": column_measure(
        "cross_entropy",
        "log",
        words="mean test cross-entropy",
        term="Test cross-entropy",
        meaning="Minus the log of the probability that a network gives to the right digit, averaged over test images.",
    ),
    "test_accuracy": column_measure(
        "test_accuracy",
        "share",
        words="mean test accuracy",
        term="Test accuracy",
        meaning="The proportion of test images that a network classifies correctly.",
    ),
    "probe_mse": ClaimMeasure(
        "log", probe_mse, **_MSE, arguments=("probe", "level"), scores=_probed_errors, is_score=True
    ),
    "probe_growth": ClaimMeasure(
        "log",
        probe_growth,
        words="mean growth factor of the MSE from {levels[0]} to {levels[1]} {probe}",
        term="Growth factor of the MSE",
        meaning="A network's test MSE at the higher of two levels, divided by its MSE at the lower level. "
        "A factor of 1 means that the error does not grow.",
        arguments=("probe", "levels"),
        scores=_probed_errors,
    ),
    "probe_spread": ClaimMeasure(
        "count",
        probe_spread,
        words="mean spread of the log MSE",
        term="Spread of the log MSE",
        meaning=_SPREAD.format("test MSE"),
        arguments=("probe", "level"),
        scores=_probed_errors,
    ),
    "cross_entropy_spread": ClaimMeasure(
        "count",
        cross_entropy_spread,
        words="mean spread of the log cross-entropy",
        term="Spread of the log cross-entropy",
        meaning=_SPREAD.format("test cross-entropy"),
    ),
    "epochs_to_loss": ClaimMeasure(
        "log",
        epochs_to_loss,
        words="mean number of epochs to reach a training loss of {loss}",
        term="Epochs to reach the stated training loss",
        meaning="The first epoch whose training loss is below the stated value. A network that never gets there counts "
        "with its last epoch plus 1. The mean over networks is geometric.",
        arguments=("loss",),
    ),
    "setbacks": ClaimMeasure(
        "count",
        setbacks,
        words="mean irregularity of the learning curve",
        term="Irregularity of the learning curve",
        meaning="The mean rise of the validation loss from one epoch to the next, in powers of ten. A fall counts as "
        "a rise of 0, so a curve that only falls has an irregularity of 0.",
    ),
}
