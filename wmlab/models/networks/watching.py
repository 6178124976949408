"""What networks tell the user while they train: their losses, and how much of their training is done."""

import numpy as np

from wmlab.core.live_curves import LiveCurves
from wmlab.core.work_done import WorkDone
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.training_config import TrainingConfig

_WATCHED = ("loss", "validation_loss", "validation_accuracy")  # the first of the curves in `Schedule.history`


def add_latest_epoch(curves: LiveCurves, schedule: Schedule) -> None:
    """Add the median member's losses and accuracy. A member that has stopped counts with its last epoch."""
    rows = np.flatnonzero(~schedule.diverged)
    if len(rows):
        last_epochs = schedule.history[schedule.epochs_trained[rows] - 1, : len(_WATCHED), rows]
        curves.add(schedule.epoch, dict(zip(_WATCHED, np.median(last_epochs, axis=0), strict=True)))


def training_done(schedule: Schedule, config: TrainingConfig, epochs: float) -> WorkDone:
    """Return how much of the training is done, when the active members have had that many epochs."""
    spent = np.where(schedule.active, epochs, schedule.epochs_trained) / config.epochs
    return WorkDone.of_members(spent, ~schedule.active, may_stop=config.least_share < 1)
