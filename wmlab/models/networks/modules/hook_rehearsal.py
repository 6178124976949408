"""A rehearsal of callbacks and of a LightningModule's own hooks: a few real steps, twice, before work starts."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pytorch_lightning as lightning

from wmlab.core.errors import SettingError
from wmlab.core.population import Population
from wmlab.models.networks.modules.attributes import differing, shared_slots, texts_of
from wmlab.models.networks.modules.callbacks import require_averaging_to_fit, require_monitored_metrics
from wmlab.models.networks.modules.encoding import encoded
from wmlab.models.networks.modules.processes import SoloTraining
from wmlab.models.networks.modules.stored import ATTRIBUTES, agree, listed
from wmlab.models.networks.training_config import TrainingConfig

_EPOCHS = 2
_STEPS_PER_EPOCH = 2
_VALIDATION_TRIALS = 10


class _Rehearsed(lightning.Callback):
    """The callback that ends a rehearsal early, and checks what only a Trainer at work shows."""

    def __init__(self, config: TrainingConfig) -> None:
        self._config = config
        self.callback_attributes: list[dict[str, str | None]] = []

    def __deepcopy__(self, memo: Any) -> "_Rehearsed":
        return self  # the one that watches is the one that is asked afterwards

    def setup(self, trainer: Any, learner: lightning.LightningModule, stage: str) -> None:
        require_averaging_to_fit(self._config, learner)

    def on_train_epoch_end(self, trainer: Any, learner: lightning.LightningModule) -> None:
        if trainer.current_epoch + 1 >= _EPOCHS:
            trainer.should_stop = True

    def on_train_end(self, trainer: Any, learner: lightning.LightningModule) -> None:
        require_monitored_metrics(self._config, list(trainer.callback_metrics))
        users_callbacks = trainer.callbacks[1:-1]
        self.callback_attributes = [_plain_attributes(callback) for callback in users_callbacks]


def rehearse(training: SoloTraining) -> None:
    """Raise unless a member can be trained, and ends the same when another has been trained before it."""
    config = training.config
    watcher = _Rehearsed(config)
    callbacks = {name: _lenient(callback) for name, callback in config.callbacks.items()} | {"rehearsal": watcher}
    short_config = replace(config, epoch_size=_STEPS_PER_EPOCH * config.batch_size, callbacks=callbacks)
    available_trials = training.data.validation_size or _VALIDATION_TRIALS  # A fixed data set may have fewer.
    short_data = replace(training.data, validation_size=min(available_trials, _VALIDATION_TRIALS))
    short_training = replace(training, config=short_config, data=short_data)
    shared = {name: slot for callback in config.callbacks.values() for name, slot in shared_slots(callback).items()}
    shared_at_first = texts_of(shared)

    def train() -> dict[str, np.ndarray]:
        return short_training.train(Population(0, range(1)), None, lambda done: None).weights

    first_weights = train()
    first_attributes = watcher.callback_attributes
    second_weights = train()
    shared_changes = differing(shared_at_first, texts_of(shared))
    ends_alike = all(agree(second_weights[name], first_weights[name]) for name in first_weights if name != ATTRIBUTES)
    if not ends_alike or (shared_changes and watcher.callback_attributes != first_attributes):
        evidence = f" It changes {listed(shared_changes)}, which all members share." if shared_changes else ""
        raise SettingError(
            "train.callbacks" if config.callbacks else "model",
            f"a member is not trained in the same way twice, so one member could change the others.{evidence} In "
            "hooks, keep state on `self`, and draw from torch's global generator, as `torch.randn` does.",
        )


def _lenient(callback: lightning.Callback) -> lightning.Callback:
    """Return the callback, or a copy that leaves it to the rehearsal to say that its metric is missing."""
    if not isinstance(callback, lightning.callbacks.EarlyStopping):
        return callback
    lenient = deepcopy(callback)
    lenient.strict = False
    return lenient


def _plain_attributes(callback: lightning.Callback) -> dict[str, str | None]:
    return {name: encoded(value) for name, value in vars(callback).items()}
