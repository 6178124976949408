"""The torch backend, which runs autograd over stacked members on any device."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmlab.core.networks import TEST, NoiseAddress
from wmlab.core.sequences import Trials
from wmlab.kernels.noise import standard_normal
from wmlab.models.networks.cuda_graphs import GraphedStep
from wmlab.models.networks.engine import Differentiate, Engine, TrialsOfRow
from wmlab.models.networks.layout import SHARD_ROWS, shard_count
from wmlab.models.networks.losses import penalises_weights, penalty_gradient, stacked_mean_losses
from wmlab.models.networks.network import Disturbance, read_out, stacked_states
from wmlab.models.networks.optimizers import descended
from wmlab.models.networks.wiring import Wiring


class TorchEngine(Engine):
    """The engine that trains and tests with torch's own operations.

    `learn` reads nothing back from the device, so a GPU's queue never drains between steps.
    """

    def learn(self, rows: Sequence[int], trials: TrialsOfRow, lr: np.ndarray, steps_taken: int) -> Tensor:
        """Take an optimiser step for each batch of each row's trials, and return the losses: (all members, batches)."""
        batches = self._stacked_batches([trials(row) for row in rows])
        row_indices = self._to_device(np.array(rows))
        rates = self._to_device(self.rates_by_batch(lr, len(batches))[list(rows)].astype(np.float32))
        step_numbers = self._to_device(steps_taken + np.arange(1.0, len(batches) + 1))
        flat, moments = self.flat[row_indices], self.moments[row_indices]
        losses = self.flat.new_zeros(len(self.flat), len(batches))
        for index, batch in enumerate(batches):
            noise = self._training_noise(rows, batch[0].shape[1:3], steps_taken + index)
            flat, moments, batch_losses = self._step(
                flat, moments, rates[:, index, None], step_numbers[index], *batch, noise
            )
            losses[row_indices, index] = batch_losses
        self.flat[row_indices] = flat
        self.moments[row_indices] = moments
        return losses

    def learn_from(
        self,
        row: int,
        inputs: np.ndarray,
        differentiate: Differentiate,
        lr: float,
        steps_taken: int,
        states: np.ndarray | None = None,
        scored_steps: int | None = None,
    ) -> float:
        """Take one optimiser step of one member on a loss that the caller computes, and return that loss."""

        def losses_of(outputs: Tensor) -> Tensor:
            loss, derivatives = differentiate(outputs[0].detach().cpu().numpy())
            zero_with_that_derivative = ((outputs - outputs.detach()) * outputs.new_tensor(derivatives)).sum()
            return zero_with_that_derivative[None] + loss

        flat, moments = self.flat[row : row + 1], self.moments[row : row + 1]
        start = None if states is None else flat.new_tensor(states)[None]
        disturbance = self.disturbance([row], len(inputs), ("training", steps_taken))
        scored_steps = scored_steps or inputs.shape[1]
        losses, gradient = self._gradient(
            flat, flat.new_tensor(inputs)[None], scored_steps, losses_of, disturbance, start
        )
        flat[:] = descended(self.config, flat, moments, gradient, lr, steps_taken + 1).clamp(*self._bounds)
        return losses.item()

    def gradient(
        self, flat: Tensor, inputs: Tensor, targets: Tensor, weights: Tensor, disturbance: Disturbance | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return each member's loss on its batch, and the gradient of that loss and of any penalties.

        The first axis of every tensor is the member. `weights` says how much each scored step counts in the loss.
        """
        losses_of = partial(stacked_mean_losses, self.objective, targets=targets, weights=weights)
        return self._gradient(flat, inputs, targets.shape[2], losses_of, disturbance or Disturbance())

    def first_gradient(self, batch: Trials) -> np.ndarray:
        """Return the gradient that the first row's first step of training would take on this batch."""
        arrays = batch.inputs, batch.targets, batch.loss_weights()
        inputs, targets, weights = (self._to_device(array[None]) for array in arrays)
        disturbance = self.disturbance([0], len(batch), ("training", 0))
        _, gradients = self.gradient(self.flat[:1], inputs, targets, weights, disturbance)
        return gradients[0].cpu().numpy()

    @cached_property
    def _step(self) -> GraphedStep:
        """`_stepped`, as a CUDA graph where that can be."""
        return GraphedStep(self._stepped)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the CUDA graphs, which mean nothing to another process or engine."""
        return {name: value for name, value in vars(self).items() if name != "_step"}

    def _stepped(
        self,
        flat: Tensor,
        moments: Tensor,
        lr: Tensor,
        step_number: Tensor,
        inputs: Tensor,
        targets: Tensor,
        weights: Tensor,
        noise: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weights and the moments after one optimiser step on a batch, and the batch's losses."""
        noise_by_step = iter(noise)
        state_count = self.layout.state_size // self.layout.hidden
        disturbance = Disturbance(
            draw_normal=lambda steps, _: list(islice(noise_by_step, steps)),
            noise_sd=flat.new_full((state_count, 1, 1, 1), self.noise) if self.noise else None,
        )
        losses, gradient = self.gradient(flat, inputs, targets, weights, disturbance)
        moments = moments.clone()
        flat = descended(self.config, flat, moments, gradient, lr, step_number)
        return flat.clamp(*self._bounds), moments, losses

    def _training_noise(self, rows: Sequence[int], trials_and_steps: Sequence[int], steps_taken: int) -> Tensor:
        """Return the standard normal draws of one batch, (steps, draws, members, trials, hidden), which may be none."""
        trial_count, steps = trials_and_steps
        draws_per_step = self.layout.layers * self.layout.wiring.draws_per_step(has_state_noise=bool(self.noise))
        if not draws_per_step:
            return self.flat.new_empty(0)
        return self._normal_source(rows, trial_count, ("training", steps_taken))(steps, draws_per_step)

    @torch.enable_grad()
    def _gradient(
        self,
        flat: Tensor,
        inputs: Tensor,
        scored_steps: int,
        losses_of: Callable[[Tensor], Tensor],
        disturbance: Disturbance,
        start: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the members' losses, which `losses_of` makes of their outputs, and the gradient with any penalties.

        The gradient is zero for a weight that is not trainable.
        """
        weights = {name: view.contiguous().requires_grad_() for name, view in self.layout.split(flat.detach()).items()}
        wiring = self.training_wiring
        states_by_step = list(stacked_states(wiring, weights, inputs, disturbance, start))
        scored_h = torch.stack([wiring.read_out_state(states) for states in states_by_step[-scored_steps:]], dim=2)
        losses = losses_of(read_out(weights, scored_h.flatten(1, 2)).unflatten(1, scored_h.shape[1:3]))

        # Members share no weights, so the gradient of a sum over members holds each member's own gradient.
        total = losses.sum()
        if wiring.activity_cost:
            activity = torch.stack([wiring.penalised_activity(states) for states in states_by_step])
            mean_squares = activity.square().mean(dim=(0, 2, 3))
            total = total + wiring.activity_cost * mean_squares.sum()
        gradients = torch.autograd.grad(total, list(weights.values()), materialize_grads=True)
        flat_gradient = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
        if penalises_weights(self.layout):
            flat_gradient += torch.stack([penalty_gradient(self.layout, member_weights) for member_weights in flat])
        return losses.detach(), flat_gradient * self._trainable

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
        """Stack the members' blocks of trials on the device, and cut them into batches: (inputs, targets, weights)."""

        def in_batches(arrays: list[np.ndarray]) -> Sequence[Tensor]:
            return self._to_device(np.stack(arrays)).split(self.config.batch_size, dim=1)

        inputs = in_batches([block.inputs for block in blocks])
        targets = in_batches([block.targets for block in blocks])
        weights = in_batches([block.loss_weights() for block in blocks])
        return list(zip(inputs, targets, weights, strict=True))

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
        """Return the noise and the lesions for these rows."""
        intact = None if self.intact is None else self._to_device(self.intact[list(rows), None])
        noise_sd = None
        if self.noise or self.added_noise is not None:
            flat_sd = self._to_device(np.array([[self.state_noise_sd(row)] for row in rows]))
            noise_sd = torch.stack(flat_sd.split(self.layout.hidden, dim=-1))
        return Disturbance(self._normal_source(rows, trial_count, stream), noise_sd, intact)

    def _normal_source(
        self, rows: Sequence[int], trial_count: int, stream: NoiseAddress
    ) -> Callable[[int, int], Tensor]:
        """Return a `Disturbance.draw_normal` for these rows. It draws shard by shard, as the fused backend does."""
        purpose, position = stream
        shards = range(shard_count(trial_count))
        steps_drawn = 0

        def draw_normal(step_count: int, draws_per_step: int) -> Tensor:
            nonlocal steps_drawn
            steps = range(steps_drawn, steps_drawn + step_count)
            steps_drawn = steps.stop
            shape = draws_per_step, SHARD_ROWS, self.layout.hidden
            draws = [standard_normal(self.noise_key(row, purpose), position, shards, steps, shape) for row in rows]
            # The axes (member, shard, step, draw, sequence, unit) become (step, draw, member, trial, unit).
            by_trial = self._to_device(np.array(draws)).permute(2, 3, 0, 1, 4, 5).flatten(3, 4)
            return by_trial[:, :, :, :trial_count]

        return draw_normal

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
