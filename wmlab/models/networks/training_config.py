"""The settings under the key `train`, and the optimisers' constants."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wmlab.core.errors import SettingError
from wmlab.core.networks import TrainingData
from wmlab.core.sequences import Shape
from wmlab.core.settings import Count, Natural, NonNegative, Positive, Real, Settings

Device = Annotated[str, Field(pattern=r"^(cpu|auto|cuda(:\d+)?)$")]
Fraction = Annotated[Real, Field(ge=0, lt=1)]

# These four are torch.optim's defaults.
ADAMW_WEIGHT_DECAY = 0.01
ADAM_DECAYS = (0.9, 0.999)
RMSPROP_DECAY = 0.99
EPSILON = 1e-8
NORM_EPSILON = 1e-6  # Clipping adds this to a gradient's norm, as torch.nn.utils.clip_grad_norm_ does.


@dataclass(frozen=True)
class TrainingConfig(Settings):
    """The settings of a network's training. Each of them acts on every member separately."""

    #: The largest number of epochs for which a member trains.
    epochs: Count = 100
    #: The number of training sequences in an epoch. On a fixed data set, `null` means one pass over the data.
    epoch_size: Count | None = 2000
    #: The number of sequences in each step of the optimiser.
    batch_size: Count = 20
    #: The optimiser, as `torch.optim` defines it.
    optimizer: Literal["adam", "adamw", "rmsprop", "sgd"] = "adam"
    #: The learning rate.
    lr: Positive = 0.005
    #: The momentum of `rmsprop` and `sgd`. The other optimisers do not use it.
    momentum: Fraction = 0.9
    #: The weight decay, as `torch.optim` defines it. With `null`, it is 0.01 for `adamw`, and otherwise 0.
    weight_decay: NonNegative | None = None
    #: The schedule of the learning rate. With `cosine`, the learning rate falls to 0 by the end of the last epoch.
    schedule: Literal["constant", "cosine"] = "constant"
    #: The number of optimiser steps over which the learning rate first rises from 0. It must be less than the number of
    #: steps in the whole training.
    warmup: Natural = 0
    #: The norm to which the gradient is clipped, or `null` for no clipping.
    clip: Positive | None = 1.0
    #: A member stops training when its validation loss falls below this value. The value must be above 0, unless the
    #: task defines its own loss, which may be negative. With `null`, members train for all their epochs.
    stop_below: Real | None = None
    #: The number of epochs without a better validation loss after which a member's learning rate is reduced. With
    #: `null`, it is never reduced in this way.
    plateau_patience: Natural | None = None
    #: The factor by which the learning rate is multiplied at each such reduction.
    plateau_factor: Annotated[Fraction, Field(gt=0)] = 0.1
    #: The learning rate below which those reductions do not go.
    min_lr: NonNegative = 1e-8
    #: The number of validation trials after each epoch. On a task that generates its trials, members are validated only
    #: if `train.stop_below`, `train.plateau_patience` or a callback needs the result.
    validation_size: Count = 500
    #: The folder of a finished sweep or job whose trained weights are the starting point: member k starts from member k
    #: there. If the sweep has several conditions, the one with this job's model and gating is used. The optimiser
    #: starts afresh, on new batches.
    init_from: Annotated[str, Field(min_length=1)] | None = None
    #: Lightning callbacks, as a list or as a mapping with a name for each. Every member gets its own copies.
    callbacks: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Make `init_from` an absolute path, as the job may run or resume in another working directory."""
        if self.init_from:
            object.__setattr__(self, "init_from", str(Path(self.init_from).expanduser().absolute()))

    def require_to_suit(self, shape: Shape) -> None:
        """Refuse a warm-up that would never end on trials of this shape, or a loss that could never be reached."""
        total_steps = self.total_steps(shape)
        if self.warmup >= total_steps:
            raise SettingError(
                "train.warmup",
                f"lasts {self.warmup:,} steps of the optimiser, but the whole training has {total_steps:,}. "
                "Shorten it, or raise train.epochs.",
            )
        may_be_negative = all(head.objective.uses_task_loss for head in shape.objective.heads_among(shape.outputs))
        if self.stop_below is not None and self.stop_below <= 0 and not may_be_negative:
            raise SettingError(
                "train.stop_below",
                f"should be greater than 0, but is {self.stop_below:g}. Only a task's own loss can be lower.",
            )

    def unused(self) -> dict[str, str]:
        """Return the settings that have no effect, given the others, each with the reason."""
        reasons = {}
        if self.optimizer not in ("rmsprop", "sgd"):
            reasons["momentum"] = "only rmsprop and sgd have it"
        if self.plateau_patience is None:
            reasons |= dict.fromkeys(("plateau_factor", "min_lr"), "train.plateau_patience is null")
        if not self.needs_validation:
            reasons["validation_size"] = (
                "only train.stop_below, train.plateau_patience and train.callbacks ask for validation"
            )
        return reasons

    @property
    def decay(self) -> float:
        """The weight decay that is in force."""
        if self.weight_decay is None:
            return ADAMW_WEIGHT_DECAY if self.optimizer == "adamw" else 0.0
        return self.weight_decay

    def rate_shares(self, steps: np.ndarray, total_steps: int) -> np.ndarray:
        """Return the share of the learning rate that each of these optimiser steps gets. They are counted from 0."""
        shares = np.minimum((steps + 1) / max(self.warmup, 1), 1)
        if self.schedule == "cosine":
            progress = np.clip((steps - self.warmup) / max(total_steps - self.warmup, 1), 0, 1)
            shares = shares * (1 + np.cos(np.pi * progress)) / 2
        return shares

    def batches_per_epoch(self, shape: Shape) -> int:
        """Return the number of optimiser steps in an epoch, whose last batch may be short."""
        return math.ceil(self.sequences_per_epoch(shape) / self.batch_size)

    def total_steps(self, shape: Shape) -> int:
        """Return the number of optimiser steps that a member takes if it trains for all its epochs."""
        return self.epochs * self.batches_per_epoch(shape)

    @property
    def needs_validation(self) -> bool:
        """Whether stopping or the learning rate depends on the validation loss, as under callbacks they may."""
        return self.stop_below is not None or self.plateau_patience is not None or bool(self.callbacks)

    @property
    def least_share(self) -> float:
        """The share of its epochs that a member trains for if it stops at its first chance."""
        return 1 if self.stop_below is None and not self.callbacks else 1 / self.epochs

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs after which a run that is tested along training keeps its weights.

        They are the last epoch, and earlier ones that go back from it by factors of √2.
        """
        epochs = {round(self.epochs / 2 ** (k / 2)) for k in range(2 * self.epochs.bit_length())}
        return sorted(epochs - {0})

    def validation_trial_count(self, data: TrainingData) -> int:
        """Return the number of validation trials after each epoch.

        If the protocol states a number in `data`, that holds. Otherwise trials are drawn only if a setting needs them.
        """
        if data.validation_size:
            return data.validation_size
        return self.validation_size if self.needs_validation else 0

    def sequences_per_epoch(self, shape: Shape) -> int:
        """Return `epoch_size`, or the size of the task's fixed training set if `epoch_size` is None."""
        size = self.epoch_size or shape.examples
        if size is None:
            raise SettingError("train.epoch_size", "must be a number, as this task has no fixed data set.")
        return size
