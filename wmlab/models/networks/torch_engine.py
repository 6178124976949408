"""The torch backend, which runs autograd over stacked members on any device."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from wmlab.core.networks import TEST, NoiseAddress
from wmlab.core.sequences import Trials
from wmlab.kernels.noise import standard_normal
from wmlab.models.networks.engine import Engine, TrialsOfRow
from wmlab.models.networks.layout import SHARD_ROWS, shard_count
from wmlab.models.networks.network import Disturbance, read_out, stacked_loss, stacked_states
from wmlab.models.networks.training_config import ADAM_DECAYS, EPSILON, NORM_EPSILON, RMSPROP_DECAY, TrainingConfig
from wmlab.models.networks.wiring import Wiring


class TorchEngine(Engine):
    """The engine that trains and tests with torch's own operations.

    `learn` reads nothing back from the device, so a GPU's queue never drains between steps.
    """

    def learn(self, rows: Sequence[int], trials: TrialsOfRow, lr: np.ndarray, steps_taken: int) -> Tensor:
        """Take an optimiser step for each batch of each row's trials, and return the losses: (all members, batches)."""
        batches = self._stacked_batches([trials(row) for row in rows])
        row_indices = self._to_device(np.array(rows))
        rates = self._to_device(lr[list(rows), None].astype(np.float32))
        flat, moments = self.flat[row_indices], self.moments[row_indices]
        losses = self.flat.new_zeros(len(self.flat), len(batches))
        for index, (inputs, targets, mask) in enumerate(batches):
            disturbance = self.disturbance(rows, inputs.shape[1], ("training", steps_taken + index))
            batch_losses, gradient = self.gradient(flat, inputs, targets, mask, disturbance)
            losses[row_indices, index] = batch_losses
            gradient = _clipped(gradient, self.config.clip)
            flat = flat - rates * _step_direction(self.config, gradient, moments, steps_taken + index + 1)
            flat = flat.clamp(*self._bounds)
        self.flat[row_indices] = flat
        self.moments[row_indices] = moments
        return losses

    @torch.enable_grad()
    def gradient(
        self, flat: Tensor, inputs: Tensor, targets: Tensor, mask: Tensor, disturbance: Disturbance | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return each member's loss on its batch, and the gradient of that loss and of any cost on its activity.

        The first axis of every tensor is the member. The gradient is zero for a weight that is not trainable.
        """
        weights = {name: view.contiguous().requires_grad_() for name, view in self.layout.split(flat.detach()).items()}
        wiring = self.training_wiring
        states_by_step = list(stacked_states(wiring, weights, inputs, disturbance or Disturbance()))
        scored_steps = targets.shape[2]
        scored_h = torch.stack([wiring.read_out_state(states) for states in states_by_step[-scored_steps:]], dim=2)
        outputs = read_out(weights, scored_h.flatten(1, 2)).unflatten(1, scored_h.shape[1:3])
        losses = stacked_loss(self.objective, outputs, targets, mask)

        # Members share no weights, so the gradient of a sum over members holds each member's own gradient.
        total = losses.sum()
        if wiring.activity_cost:
            activity = torch.stack([wiring.penalised_activity(states) for states in states_by_step])
            mean_squares = activity.square().mean(dim=(0, 2, 3))
            total = total + wiring.activity_cost * mean_squares.sum()
        gradients = torch.autograd.grad(total, list(weights.values()), materialize_grads=True)
        flat_gradient = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
        return losses.detach(), flat_gradient * self._trainable

    def first_gradient(self, batch: Trials) -> np.ndarray:
        """Return the gradient that the first row's first step of training would take on this batch."""
        inputs, targets, mask = (self._to_device(array[None]) for array in (batch.inputs, batch.targets, batch.mask))
        disturbance = self.disturbance([0], len(batch), ("training", 0))
        _, gradients = self.gradient(self.flat[:1], inputs, targets, mask, disturbance)
        return gradients[0].cpu().numpy()

    @torch.no_grad()
    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's outputs on its trials: (trials, scored steps, outputs)."""
        weights = self.weights_of(rows)
        unscored_steps = trials[0].inputs.shape[1] - trials[0].scored_steps
        scored_states = islice(self._tested_states(rows, trials, stream), unscored_steps, None)
        outputs_by_step = [read_out(weights, self.layout.wiring.read_out_state(states)) for states in scored_states]
        return list(torch.stack(outputs_by_step, dim=2).cpu().numpy())

    @torch.no_grad()
    def state_moments(self, trials: Trials, stream: NoiseAddress) -> np.ndarray:
        """Return the mean and the mean square of each state over all trials and steps: (member, 2, state size)."""
        rows = range(len(self.flat))
        sums = self.flat.new_zeros(len(rows), 2, self.layout.state_size, dtype=torch.float64)
        for states in self._tested_states(rows, [trials] * len(rows), stream):
            values = torch.cat(states, dim=-1).double()
            sums += torch.stack([values.mean(dim=1), values.square().mean(dim=1)], dim=1)
        return sums.cpu().numpy() / trials.inputs.shape[1]

    def _stacked_batches(self, blocks: Sequence[Trials]) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Stack the members' blocks of trials on the device, and cut them into batches of (inputs, targets, mask)."""

        def in_batches(arrays: list[np.ndarray]) -> Sequence[Tensor]:
            return self._to_device(np.stack(arrays)).split(self.config.batch_size, dim=1)

        inputs = in_batches([block.inputs for block in blocks])
        targets = in_batches([block.targets for block in blocks])
        masks = in_batches([block.mask for block in blocks])
        return list(zip(inputs, targets, masks, strict=True))

    def _tested_states(
        self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress
    ) -> Iterator[tuple[Tensor, ...]]:
        """Run each row on its trials with the cell in eval mode, and return an iterator over each step's states."""
        if all(row_trials is trials[0] for row_trials in trials):
            inputs = self._to_device(trials[0].inputs).expand(len(rows), -1, -1, -1)
        else:
            inputs = self._to_device(np.stack([row_trials.inputs for row_trials in trials]))
        disturbance = self.disturbance(rows, len(trials[0]), stream)
        return stacked_states(self.testing_wiring, self.weights_of(rows), inputs, disturbance)

    def disturbance(self, rows: Sequence[int], trial_count: int, stream: NoiseAddress) -> Disturbance:
        """Return the noise and the lesions for these rows. Noise is drawn shard by shard, as on the fused backend."""
        hidden = self.layout.hidden
        intact = None if self.intact is None else self._to_device(self.intact[list(rows), None])
        noise_sd = None
        if self.noise or self.added_noise is not None:
            flat_sd = self._to_device(np.array([[self.state_noise_sd(row)] for row in rows]))
            noise_sd = torch.stack(flat_sd.split(hidden, dim=-1))
        purpose, position = stream
        shards = range(shard_count(trial_count))
        steps_drawn = 0

        def draw_normal(step_count: int, draws_per_step: int) -> Tensor:
            nonlocal steps_drawn
            steps = range(steps_drawn, steps_drawn + step_count)
            steps_drawn = steps.stop
            shape = draws_per_step, SHARD_ROWS, hidden
            draws = [standard_normal(self.noise_key(row, purpose), position, shards, steps, shape) for row in rows]
            # The axes (member, shard, step, draw, sequence, unit) become (step, draw, member, trial, unit).
            by_trial = self._to_device(np.array(draws)).permute(2, 3, 0, 1, 4, 5).flatten(3, 4)
            return by_trial[:, :, :, :trial_count]

        return Disturbance(draw_normal, noise_sd, intact)

    def weights_of(self, rows: Sequence[int]) -> dict[str, Tensor]:
        """Return the weights of these rows by name, stacked along the first axis."""
        flat = self.flat[self._to_device(np.array(rows))]
        return {name: view.contiguous() for name, view in self.layout.split(flat).items()}

    @cached_property
    def training_wiring(self) -> Wiring:
        """The wiring of a copy of the cell in training mode."""
        return self.layout.wiring.in_mode(training=True)

    @cached_property
    def testing_wiring(self) -> Wiring:
        """The wiring of a copy of the cell in eval mode."""
        return self.layout.wiring.in_mode(training=False)

    @cached_property
    def _bounds(self) -> Tensor:
        """Each weight's lowest and highest value, on the device."""
        return self._to_device(self.layout.bounds())

    @cached_property
    def _trainable(self) -> Tensor:
        """The mask of the weights that training may change, on the device."""
        return self._to_device(self.layout.trainable())

    def _to_device(self, array: np.ndarray) -> Tensor:
        """Return an array as a tensor on the weights' device, without waiting for the copy."""
        tensor = torch.from_numpy(array)
        if self.flat.is_cuda:
            tensor = tensor.pin_memory()  # Only a copy from pinned memory leaves the host free to go on.
        return tensor.to(self.flat.device, non_blocking=True)


def _clipped(gradient: Tensor, limit: float | None) -> Tensor:
    """Return each member's gradient, scaled down to a norm of at most `limit`."""
    if limit is None:
        return gradient
    norms = gradient.norm(dim=1, keepdim=True)
    return gradient * (limit / (norms + NORM_EPSILON)).clamp(max=1)


def _step_direction(config: TrainingConfig, gradient: Tensor, moments: Tensor, step: int) -> Tensor:
    """Update `moments` in place, and return what the optimiser subtracts from the weights at a learning rate of 1.

    Adam and RMSprop are as torch.optim defines them. `step` counts the optimiser's steps from 1.
    """
    mean, square = moments.unbind(1)
    if config.optimizer == "adam":
        mean_decay, square_decay = ADAM_DECAYS
        mean.lerp_(gradient, 1 - mean_decay)
        square.lerp_(gradient.square(), 1 - square_decay)
        corrected_mean = mean / (1 - mean_decay**step)
        corrected_square = square / (1 - square_decay**step)
        return corrected_mean / (corrected_square.sqrt() + EPSILON)
    square.lerp_(gradient.square(), 1 - RMSPROP_DECAY)
    return mean.mul_(config.momentum).add_(gradient / (square.sqrt() + EPSILON))
