"""Lightning's Trainer, set up for a job that is one of many."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException


class JobTrainer(lightning.Trainer):
    """A Trainer that can go on from wmlab's checkpoints, and stops at SIGTERM only if nothing else handles that.

    Lightning's own Trainer stops at any SIGTERM, even where the process handles or ignores it, as under submitit.
    """

    stops_at_sigterm = True

    @property
    def received_sigterm(self) -> bool:
        """Whether a SIGTERM has come that should stop the training."""
        return self.stops_at_sigterm and super().received_sigterm

    def set_global_step(self, step: int) -> None:
        """Set the count of the optimisers' steps, for which Lightning has no setter."""
        loop = self.fit_loop.epoch_loop
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = step
        loop.manual_optimization.optim_step_progress.total.completed = step

    def skip_epochs(self, epochs: int) -> None:
        """Count that many epochs as done. Call this as the first epoch starts."""
        self.fit_loop.epoch_progress.increment_by(epochs)
        batches = epochs * int(self.num_training_batches)
        self.fit_loop.epoch_loop.batch_progress.total.increment_by(batches)
        self.fit_loop.epoch_loop._batches_that_stepped = batches

    def fit(self, *args: Any, **options: Any) -> None:
        """Note how the process treats SIGTERM before Lightning installs its own handler, and then train."""
        self.stops_at_sigterm = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        super().fit(*args, **options)


class _OneProcess(LightningEnvironment):
    """An environment that keeps Lightning from mistaking a Slurm allocation for distributed training."""

    def teardown(self) -> None:
        """Leave the caller's WORLD_SIZE, which Lightning would delete from the environment."""


def run_trainer(
    module: lightning.LightningModule,
    device: torch.device,
    epochs: int,
    loaders: Sequence[Any] = (),
    callbacks: Sequence[lightning.Callback] = (),
    logger: Logger | None = None,
) -> None:
    """Fit a module quietly on one device, for at most that many of Lightning's epochs.

    The `loaders` are those of training and of validation, unless the module has its own. Without a `logger`, Lightning
    keeps no metrics, which is quicker. Ctrl-C and SIGTERM both raise `KeyboardInterrupt`.
    """
    logging_options: dict[str, Any] = {"logger": logger, "log_every_n_steps": 1} if logger else {"barebones": True}
    try:
        with _quiet_lightning():
            trainer = JobTrainer(
                accelerator=device.type,
                devices=[device.index or 0] if device.type == "cuda" else 1,
                max_epochs=epochs,
                callbacks=list(callbacks),
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                num_sanity_val_steps=0,
                inference_mode=False,  # whose tensors a module could not keep for its training
                plugins=[_OneProcess()],
                default_root_dir=os.devnull,  # Under Slurm, Lightning would resume from any hpc_ckpt_*.ckpt in here.
                **logging_options,
            )
            trainer.fit(module, *loaders)
    except SIGTERMException as stop:  # Left alone, this would exit with the status of success.
        raise KeyboardInterrupt from stop
    except SystemExit as stop:  # Lightning turns Ctrl-C into this.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise stop from None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, tips and warnings, which would be repeated for every job."""
    previous_level = logging.root.manager.disable
    logging.disable(max(previous_level, logging.INFO))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        logging.disable(previous_level)
