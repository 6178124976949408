"""The state of what a Trainer holds beside the weights: optimisers, schedulers, callbacks and logged metrics.

It is a pickle of their attributes, so a callback is resumed exactly even if it has no `state_dict`. The objects
themselves are not in it. They are made again as at the start of training, and get their attributes back.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cloudpickle
import pytorch_lightning as lightning

from wmlab.models.networks.modules.encoding import encoded

_OPTIMIZER_ATTRIBUTES = ("state", "param_groups")


class TrainerState:
    """The saver and restorer of one Trainer's state. Make it as the first epoch starts, in a resumed run too."""

    def __init__(self, trainer: lightning.Trainer, holders: Sequence[Any]) -> None:
        """Take stock of the Trainer. `holders` are the further objects whose attributes are to be kept."""
        module = trainer.lightning_module
        schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
        self._trainer = trainer
        self._holders = [module, *schedulers, *holders]
        self._layers = list(module.modules())
        self._parameters = list(module.parameters())
        self._first_structure = _structure_of(module)
        functions = [value for value in vars(module).values() if callable(value)]
        optimizers = [*trainer.optimizers, *trainer.strategy._lightning_optimizers]
        self._lasting = [trainer, *optimizers, *self._holders, *self._layers, *self._parameters, *functions]

    def dumps(self) -> bytes | None:
        """Return the present state, or None if an attribute cannot be pickled or the module has been rebuilt."""
        trainer = self._trainer
        if _structure_of(trainer.lightning_module) != self._first_structure:
            return None
        state = {
            "attributes": [_attributes_of(holder) for holder in self._holders],
            "optimizers": [{name: vars(each)[name] for name in _OPTIMIZER_ATTRIBUTES} for each in trainer.optimizers],
            "schedulers": trainer.lr_scheduler_configs,
            "metrics": trainer.callback_metrics,
            "accumulation": trainer.accumulate_grad_batches,
            "modes": [layer.training for layer in self._layers],
            "learned": [parameter.requires_grad for parameter in self._parameters],
        }
        places = {id(lasting): place for place, lasting in enumerate(self._lasting)}
        file = io.BytesIO()
        try:
            _Pickler(file, lambda value: places.get(id(value))).dump(state)
        except Exception:  # a user's object may raise anything
            return None
        return file.getvalue()

    def loads(self, data: bytes) -> None:
        """Take up a state that `dumps` returned. The module's weights must be restored first."""
        trainer = self._trainer
        state = _Unpickler(io.BytesIO(data), self._lasting).load()
        for holder, attributes in zip(self._holders, state["attributes"], strict=True):
            _set_attributes(holder, attributes)
        for optimizer, attributes in zip(trainer.optimizers, state["optimizers"], strict=True):
            vars(optimizer).update(attributes)
            optimizer.load_state_dict(optimizer.state_dict())  # moves the state to the parameters' device
        trainer.strategy.lr_scheduler_configs = state["schedulers"]
        trainer.callback_metrics.update(state["metrics"])
        trainer.accumulate_grad_batches = state["accumulation"]
        for layer, is_training in zip(self._layers, state["modes"], strict=True):
            layer.training = is_training
        for parameter, is_learned in zip(self._parameters, state["learned"], strict=True):
            parameter.requires_grad = is_learned


class _Pickler(cloudpickle.Pickler):
    """A pickler that writes a number in place of each object to which `place_of` gives one."""

    def __init__(self, file: io.BytesIO, place_of: Callable[[Any], int | None]) -> None:
        super().__init__(file)
        self._place_of = place_of

    def persistent_id(self, value: Any) -> int | None:
        return self._place_of(value)


class _Unpickler(pickle.Unpickler):
    """An unpickler that takes such a number for a place among the `lasting` objects."""

    def __init__(self, file: io.BytesIO, lasting: Sequence[Any]) -> None:
        super().__init__(file)
        self._lasting = lasting

    def persistent_load(self, place: int) -> Any:
        return self._lasting[place]


def _structure_of(module: lightning.LightningModule) -> list[Any]:
    """Return what a resumed run could not make again if it changed in training, as it does by pruning."""
    parameters = [(name, id(each), len(each._backward_hooks or ())) for name, each in module.named_parameters()]
    hook_counts = [
        (id(layer), len(layer._forward_pre_hooks), len(layer._forward_hooks), len(layer._backward_hooks))
        for layer in module.modules()
    ]
    return [parameters, hook_counts, [name for name, _ in module.named_buffers()]]


def _attributes_of(holder: Any) -> dict[str, Any]:
    """Return an object's attributes, without those that torch and Lightning give to every module and callback."""
    if isinstance(holder, lightning.LightningModule):
        return {name: value for name, value in vars(holder).items() if name not in _lightning_attributes()}
    # Lightning lends a callback the module's methods for logging.
    return {name: value for name, value in vars(holder).items() if name not in ("log", "log_dict")}


def _set_attributes(holder: Any, attributes: dict[str, Any]) -> None:
    """Give an object these attributes. One that is right already is left, as it may be a view of a weight."""
    for name, value in attributes.items():
        text = encoded(value) if isinstance(holder, lightning.LightningModule) else None
        if text is None or text != encoded(vars(holder).get(name, ...)):
            vars(holder)[name] = value


@cache
def _lightning_attributes() -> frozenset[str]:
    return frozenset(vars(lightning.LightningModule())) | {"_hparams", "_hparams_initial", "_hparams_name"}
