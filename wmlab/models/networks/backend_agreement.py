"""Compare a compiled cell with the same cell on torch, by a whole network's outputs and gradients."""

from dataclasses import dataclass

import numpy as np
import torch

from wmlab.core.objectives import SQUARED_ERROR, Objective
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.fused.tracing import Traces
from wmlab.models.networks.layout import SHARD_ROWS, Layout
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.torch_engine import TorchEngine
from wmlab.models.networks.training_config import TrainingConfig

Responses = dict[str, list[np.ndarray]]  # A network's arrays of "outputs" and of "gradients".

_TOLERANCE = 1e-3  # Two arrays agree if they differ by at most this share of the largest value.
_JITTERS = (0, 1e-3, 1e-3)  # A difference counts only if it shows at each of these relative changes of the weights.
_NUDGE = 2e-6  # This relative change of the weights is well above the rounding of either backend.
_NUDGE_TOLERANCE = _TOLERANCE / 5  # If a nudge changes torch's own results by more, they are too unstable to judge by.
_CANCELLATION_FLOOR = 1e-3  # An array whose terms cancel holds only the rounding of the largest array beside it.
_ABSOLUTE_FLOOR = 1e-9  # The optimisers ignore gradients as tiny as this.
_MADE_UP_STEPS = 6
_MIN_STEPS = 2
_MAX_STEPS = 64
_MAX_WEIGHTS_TIMES_STEPS = 3e7  # A large network is compared on fewer steps, to keep the comparison quick.


def made_up_trials(shape: Shape) -> Trials:
    """Return short trials that depend on the shape alone: blank, one-hot, binary, and signed up to large values."""
    rng = np.random.default_rng(0)
    size = SHARD_ROWS, _MADE_UP_STEPS
    scale_of_trial = np.geomspace(0.1, 10, SHARD_ROWS)[:, None, None]
    inputs = rng.normal(size=(*size, shape.inputs)) * scale_of_trial
    inputs[0] = 0
    inputs[1] = inputs[1] == inputs[1].max(axis=1, keepdims=True)
    inputs[2] = inputs[2] > 0
    return Trials(inputs, np.zeros((*size, 1)))


@dataclass(frozen=True)
class BackendComparison:
    """A comparison of the fused backend with torch, on one network.

    Its result depends on no member, thread count or clock, so every shard of a condition comes to the same one.
    """

    layout: Layout
    noise: float
    traces: Traces
    flat: np.ndarray  # The network's weights.

    def difference(self, trials: Trials) -> str:
        """Return "outputs" or "gradients" if those differ by more than rounding explains, and otherwise ""."""
        steps = int(np.clip(_MAX_WEIGHTS_TIMES_STEPS // self.layout.size, _MIN_STEPS, _MAX_STEPS))
        # Only the cell is in doubt, so made-up targets stand in for those of a loss that may not be compiled.
        targets = np.random.default_rng(0).random((*trials.mask.shape, self.layout.outputs))
        trials = Trials(trials.inputs, targets, trials.mask)
        with one_thread(), torch.inference_mode(False):
            return self._lasting_difference(_last_steps(trials, steps))

    def _lasting_difference(self, trials: Trials) -> str:
        """Return the name of what differs at every jitter of the weights, or "" if the backends agree at any."""
        rng = np.random.default_rng(0)
        # Rounding may carry a value over a threshold, as in a spiking cell. With other weights that does not recur.
        for jitter in _JITTERS:
            flat = _perturbed(self.flat, jitter, rng)
            expected = self._torch_responses(flat, trials)
            difference = _first_difference(self._fused_responses(flat, trials), expected, _TOLERANCE)
            if not difference:
                return ""
            nudged = self._torch_responses(_perturbed(flat, _NUDGE, rng), trials)
            if _first_difference(nudged, expected, _NUDGE_TOLERANCE):
                # torch does not agree with itself, as in chaos or an overflow. Fewer steps can still show a fault.
                steps = trials.inputs.shape[1] // 2
                return self._lasting_difference(_last_steps(trials, steps)) if steps else ""
        return difference

    def _fused_responses(self, flat: np.ndarray, trials: Trials) -> Responses:
        engine = FusedEngine(self.traces, *self._engine_arguments(flat))
        outputs = engine.predict([0], [trials])
        _, gradient = engine.gradient(0, trials)
        return self._as_responses(outputs, gradient)

    def _torch_responses(self, flat: np.ndarray, trials: Trials) -> Responses:
        engine = TorchEngine(*self._engine_arguments(flat))
        return self._as_responses(engine.predict([0], [trials]), engine.first_gradient(trials))

    def _engine_arguments(
        self, flat: np.ndarray
    ) -> tuple[Layout, Objective, TrainingConfig, np.ndarray, Population, float]:
        """Return the arguments that make an engine for a single member with these weights."""
        return self.layout, SQUARED_ERROR, TrainingConfig(), flat[None], Population(0, range(1)), self.noise

    def _as_responses(self, outputs: list[np.ndarray], gradient: np.ndarray) -> Responses:
        """Name the arrays to compare. The gradient is split by kind of weight, so that each has a scale of its own."""
        return {"outputs": outputs, "gradients": list(self.layout.split(gradient).values())}


@np.errstate(all="ignore")
def _first_difference(actual: Responses, expected: Responses, tolerance: float) -> str:
    """Return the name of the first arrays that differ, or "". A value that is not finite differs from everything."""
    for name, expected_arrays in expected.items():
        pairs = zip(actual[name], expected_arrays, strict=True)
        gaps = np.array([np.abs(actual_array - expected_array).max() for actual_array, expected_array in pairs])
        largest = np.array([np.abs(array).max() for array in expected_arrays])
        scales = largest + _CANCELLATION_FLOOR * largest.max() + _ABSOLUTE_FLOOR
        if not (gaps / scales <= tolerance).all():
            return name
    return ""


def _perturbed(flat: np.ndarray, relative_change: float, rng: np.random.Generator) -> np.ndarray:
    """Return the weights, each changed at random by about that share of its size."""
    if not relative_change:
        return flat
    return flat * (1 + relative_change * rng.standard_normal(len(flat), np.float32))


def _last_steps(trials: Trials, steps: int) -> Trials:
    """Return the trials, cut down to at most that many of their last steps."""
    return Trials(trials.inputs[:, -steps:], trials.targets[:, -steps:], trials.mask[:, -steps:])
