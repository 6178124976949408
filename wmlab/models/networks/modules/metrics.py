"""The metrics of one member's Trainer: those that wmlab offers to callbacks, and those that users' code logs."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.loggers import Logger

# The names that Lightning's users are used to, for columns of the table `learning`.
_ALIASES = {"loss": "train_loss", "validation_loss": "val_loss", "validation_accuracy": "val_accuracy"}


class MetricLog(Logger):
    """A logger that keeps the latest value of each metric."""

    name = "wmlab"
    version = 0

    def __init__(self) -> None:
        super().__init__()
        self._sent: dict[str, float] = {}  # straight to the logger, as LearningRateMonitor does
        self._offered: dict[str, torch.Tensor] = {}

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Note the latest values."""
        self._sent |= {name: float(value) for name, value in metrics.items() if name != "epoch"}

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """Do nothing, as the job's config is the record of its settings."""

    def offer(self, trainer: lightning.Trainer, values: Mapping[str, float]) -> None:
        """Put wmlab's values among the Trainer's `callback_metrics`. What a user logs under such a name replaces it."""
        aliased = {_ALIASES[name]: value for name, value in values.items() if name in _ALIASES}
        self._offered = {
            name: torch.tensor(value, dtype=torch.float64) for name, value in {**values, **aliased}.items()
        }
        trainer.callback_metrics.update(self._offered)

    def latest(self, trainer: lightning.Trainer) -> dict[str, float]:
        """Return what users' code has logged by now."""
        metrics = trainer.callback_metrics
        logged = {name: float(value) for name, value in metrics.items() if value is not self._offered.get(name)}
        return logged | self._sent
