"""Which of Lightning's callbacks can act on each member separately, and why the others cannot."""

import inspect
import math
from typing import Any

from pytorch_lightning import Callback, LightningModule, callbacks

from wmlab.core.errors import SettingError
from wmlab.models.networks.modules.hooks import overridden_hooks, require_hooks_to_run
from wmlab.models.networks.training_config import TrainingConfig

_GRADIENT_HOOKS = {"on_before_zero_grad", "on_before_backward", "on_after_backward", "on_before_optimizer_step"}
_BATCH_HOOKS = {"on_train_batch_start", "on_train_batch_end"}
_REFUSED: dict[type, str] = {
    callbacks.Checkpoint: (
        "all members would write to the same files. wmlab saves its own checkpoints (checkpoint_seconds), stores "
        "each member's final weights, and tests earlier ones with protocol.test_along=true"
    ),
    callbacks.Timer: "a member's result would depend on how busy the machine is. Set train.epochs",
    callbacks.ProgressBar: "wmlab shows the progress of all members itself",
    callbacks.ModelSummary: "its summary would not be shown. Print `wmlab.network(results)`",
    callbacks.BatchSizeFinder: "members would get different settings. Search with `wmlab tune`",
    callbacks.LearningRateFinder: "members would get different settings. Search with `wmlab tune`",
    callbacks.BasePredictionWriter: "Lightning's predictions are never run. Set protocol.record_trials=true",
}


def acts_at_each_step(callback: Callback) -> bool:
    """Return whether a callback needs each of Lightning's batches to be one step of the optimiser."""
    if isinstance(callback, callbacks.LearningRateMonitor):
        return callback.logging_interval == "step"  # otherwise it is content with the start of a block
    return _needs_gradients(callback) or bool(_hooks_of(callback) & _BATCH_HOOKS)


def forget_best_score(callback: Callback) -> None:
    """Have an `EarlyStopping` start afresh, as the scores of an easier stage cannot be bettered at a harder one."""
    if isinstance(callback, callbacks.EarlyStopping):
        worst_score = math.inf if callback.mode == "min" else -math.inf
        callback.best_score = callback.best_score.new_tensor(worst_score)
        callback.wait_count = 0


def require_usable_callbacks(config: TrainingConfig, has_gradients: bool) -> None:
    """Raise for a callback that would do nothing, or would tie the members together.

    `has_gradients` says whether the network's gradients are torch's, which those of a compiled cell are not.
    """
    for name, callback in config.callbacks.items():
        key = f"train.callbacks.{name}"
        kind = callback if isinstance(callback, type) else type(callback)
        require_hooks_to_run(kind, key, _given_hooks(callback))
        if problem := _problem_of(callback, config, has_gradients):
            raise SettingError(key, f"{kind.__name__} cannot be used, as {problem}.")


def require_monitored_metrics(config: TrainingConfig, metrics: list[str]) -> None:
    """Raise if a callback monitors a metric that is not among those of a rehearsal."""
    for name, callback in config.callbacks.items():
        if isinstance(callback, callbacks.EarlyStopping) and callback.monitor not in metrics:
            problem = f"nothing logs `{callback.monitor}`. Valid choices: {', '.join(metrics)}."
            raise SettingError(f"train.callbacks.{name}.monitor", problem)


def _problem_of(callback: Any, config: TrainingConfig, has_gradients: bool) -> str | None:
    """Return why a callback cannot be used, with a remedy, or None if it can."""
    if not isinstance(callback, Callback):
        return "it is not an instance of pytorch_lightning.Callback"
    for kind, problem in _REFUSED.items():
        if isinstance(callback, kind):
            return problem
    if not _hooks_of(callback) - {"state_dict", "load_state_dict"}:
        return "it has none of Lightning's hooks, such as `on_train_epoch_end`. Check their spelling"
    if _needs_gradients(callback) and not has_gradients:
        return "it acts on gradients, which a cell's network keeps to itself. Write the network as a torch module"
    if isinstance(callback, callbacks.StochasticWeightAveraging):
        return _problem_of_averaging(callback, config)
    return None


def _problem_of_averaging(callback: callbacks.StochasticWeightAveraging, config: TrainingConfig) -> str | None:
    """Return why the averaged weights would not reach some member, or None if they reach all."""
    has_stopper = any(isinstance(other, callbacks.EarlyStopping) for other in config.callbacks.values())
    if config.stop_below is not None or has_stopper:
        return "a member that stops early never gets its average. Set train.stop_below=null, and use no EarlyStopping"
    if callback._swa_epoch_start > config.epochs:
        return f"it would start after the last of the {config.epochs} epochs. Lower its swa_epoch_start"
    if config.schedule != "constant" or config.plateau_patience is not None:
        return "it sets the rate itself. Set train.schedule=constant and train.plateau_patience=null"
    return None


def require_averaging_to_fit(config: TrainingConfig, learner: LightningModule) -> None:
    """Raise if weights are to be averaged in a module with batch normalisation, which would need a further epoch."""
    averaging = callbacks.StochasticWeightAveraging
    for name, callback in config.callbacks.items():
        if isinstance(callback, averaging) and averaging.pl_module_contains_batch_norm(learner):
            problem = "cannot be used with batch normalisation, whose statistics would not fit the averaged weights."
            raise SettingError(f"train.callbacks.{name}", problem)


def _needs_gradients(callback: Callback) -> bool:
    works_on_gradients = (callbacks.GradientAccumulationScheduler, callbacks.BaseFinetuning, callbacks.ModelPruning)
    return isinstance(callback, works_on_gradients) or bool(_hooks_of(callback) & _GRADIENT_HOOKS)


def _hooks_of(callback: Callback) -> set[str]:
    return {*overridden_hooks(type(callback)), *_given_hooks(callback)}


def _given_hooks(callback: Any) -> list[str]:
    """Return the hooks that a callback was given as functions, as a LambdaCallback is."""
    return [name for name in getattr(callback, "__dict__", ()) if inspect.isfunction(vars(Callback).get(name))]
