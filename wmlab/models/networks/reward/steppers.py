"""One member's network, advanced a step at a time, as an input depends on the action that the last output led to."""

from typing import Any, NamedTuple

import numpy as np
import torch

from wmlab.core.networks import NoiseAddress
from wmlab.kernels.jit import kernel
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.fused import forward
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.fused.packing import pack
from wmlab.models.networks.fused.workspace import (
    NetworkSpec,
    PackedWeights,
    ShardDisturbance,
    Tape,
    disturbance_at,
)
from wmlab.models.networks.layout import SHARD_ROWS
from wmlab.models.networks.network import read_out, stacked_states
from wmlab.models.networks.torch_engine import TorchEngine

_TAPE_SLOTS = 1  # the shards take turns on one tape, so it keeps nothing from one step to the next


class FusedStepper(NamedTuple):
    """The compiled network of a fused engine. Its `step` does what `TorchStepper`'s does."""

    spec: NetworkSpec
    weights: PackedWeights
    tape: Tape
    disturbance: ShardDisturbance
    states: np.ndarray

    @kernel
    def step(self, inputs: np.ndarray, t: int, outputs: np.ndarray) -> None:
        """Take step `t` of one shard of the sequences after another."""
        spec, weights, tape, disturbance, states = self
        for start in range(0, len(states), SHARD_ROWS):
            shard_disturbance = disturbance_at(disturbance, 0, start // SHARD_ROWS)
            stop = min(start + SHARD_ROWS, len(states))
            forward.load_states(spec, tape, states[start:stop])
            forward.advance(spec, weights, tape, inputs[start:stop, t], shard_disturbance, t)
            forward.read_out(spec, weights, tape, outputs[start:stop, t], stop - start, t)
            forward.store_states(spec, tape, states[start:stop])


class TorchStepper:
    """The network of a torch engine."""

    def __init__(self, engine: TorchEngine, states: np.ndarray, steps: int, stream: NoiseAddress) -> None:
        self._wiring = engine.training_wiring if stream[0] == "training" else engine.testing_wiring
        self._weights = engine.weights_of([0])
        self._states = torch.from_numpy(states)[None]
        self._disturbance = engine.disturbance([0], len(states), stream)
        self._draws = None
        draws_per_step = engine.layout.layers * self._wiring.draws_per_step(has_state_noise=bool(engine.noise))
        if self._disturbance.draw_normal and draws_per_step:  # all at once, so that any step can come first
            self._draws = self._disturbance.draw_normal(steps, draws_per_step)

    @torch.no_grad()
    def step(self, inputs: np.ndarray, t: int, outputs: np.ndarray) -> None:
        """Take step `t` of the `inputs`, and write that step's `outputs`. Both are (sequence, step, value)."""
        disturbance = self._disturbance
        if (draws := self._draws) is not None:
            disturbance = disturbance._replace(draw_normal=lambda *_: draws[t : t + 1])
        step_inputs = torch.from_numpy(inputs[None, :, t : t + 1])
        (states,) = stacked_states(self._wiring, self._weights, step_inputs, disturbance, self._states)
        outputs[:, t] = read_out(self._weights, self._wiring.read_out_state(states))[0].numpy()
        self._states[:] = torch.cat(states, dim=-1)


def stepper_of(engine: Engine, states: np.ndarray, steps: int, stream: NoiseAddress) -> Any:
    """Return the engine's only member, with its present weights, ready for that many steps.

    Each step overwrites `states`, which is (sequence, state size). The noise is what the engine draws at `stream`, so
    learning from these steps runs through the same noise. The cell is in training mode if the stream is of training.
    """
    if isinstance(engine, TorchEngine):
        return TorchStepper(engine, states, steps, stream)
    assert isinstance(engine, FusedEngine)
    plan = engine.training_plan if stream[0] == "training" else engine.testing_plan
    weights, tape, _ = engine.workspace(plan, _TAPE_SLOTS)
    _pack(plan.spec, engine.flat.numpy()[0], weights)
    return FusedStepper(plan.spec, weights, tape, engine.disturbance(0, stream), states)


@kernel
def _pack(spec: NetworkSpec, flat: np.ndarray, weights: PackedWeights) -> None:
    pack(spec, flat, weights)
