"""The engine that spreads the fused kernels over threads: by member, or by shard of a batch when members are few."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from wmlab.core.errors import say_once
from wmlab.core.networks import TEST, NoiseAddress
from wmlab.core.sequences import Trials
from wmlab.kernels.simd import padded
from wmlab.models.networks.engine import Differentiate, Engine, TrialsOfRow
from wmlab.models.networks.fused import given_derivatives, kernels
from wmlab.models.networks.fused.graphs import NotCovered
from wmlab.models.networks.fused.loss import LossSpec
from wmlab.models.networks.fused.optimizer import OptimizerRule
from wmlab.models.networks.fused.tracing import Traces
from wmlab.models.networks.fused.workspace import ShardDisturbance, Workspace, WorkspacePlan
from wmlab.models.networks.layout import SHARD_ROWS, shard_count
from wmlab.models.networks.losses import differentiator, penalises_weights, penalty_gradient

_FLOPS_WORTH_A_THREAD = 2e7  # Less work than this is done sooner than another thread wakes up.
_FLOPS_PER_WEIGHT = 6  # At each step of a sequence, a weight is in one multiply-add forward and two backward.
_PREDICTION_SLOTS = 2  # Without a backward pass, the tape needs only the present step and the next.
_NO_STATES = np.zeros((0, 0), np.float32)


class FusedEngine(Engine):
    """The engine that trains and tests on the CPU, with compiled kernels. It takes a cell's traces first."""

    def __init__(self, traces: Traces, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.traces = traces

    def learn(self, rows: Sequence[int], trials: TrialsOfRow, lr: np.ndarray, steps_taken: int) -> torch.Tensor:
        """Take one optimiser step for each batch of each row's trials, and return the losses: (all members, batches).

        Each member gets a thread to itself. But the last few members, which would leave some threads idle, share all
        the threads if their batches are large enough.
        """
        first_block = trials(rows[0])
        batch_count = math.ceil(len(first_block) / self.config.batch_size)
        losses = np.zeros((len(self.flat), batch_count), np.float32)
        rates = self.rates_by_batch(lr, batch_count)
        has_torch_loss = self._loss_spec is None or penalises_weights(self.layout)
        learn_block = self._learn_with_torch_loss if has_torch_loss else self._learn_on_one_thread

        def block_of(row: int) -> Trials:
            return first_block if row == rows[0] else trials(row)

        def learn_alone(row: int) -> None:
            learn_block(row, block_of(row), rates[row], steps_taken, losses[row])

        alone_count = len(rows)
        if self._is_worth_sharing(first_block) and not has_torch_loss:
            alone_count -= len(rows) % self.population.threads
        self.population.map(learn_alone, rows[:alone_count])
        if shared_blocks := {row: block_of(row) for row in rows[alone_count:]}:
            self._learn_on_all_threads(shared_blocks, rates, steps_taken, losses)
        return torch.from_numpy(losses)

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
        sequences, steps, _ = inputs.shape
        spec = self.training_plan.spec
        workspace = self.workspace(self.training_plan, steps + 1)
        flat, moments = self.flat.numpy()[row], self.moments.numpy()[row]
        start = _NO_STATES if states is None else np.ascontiguousarray(states, np.float32)
        batch = np.ascontiguousarray(inputs, np.float32), start, self.disturbance(row, ("training", steps_taken))
        outputs = np.empty((sequences, scored_steps or steps, self.layout.outputs), np.float32)
        given_derivatives.run_batch(spec, workspace, flat, *batch, outputs)

        loss, derivatives = differentiate(outputs)
        outputs[:] = derivatives  # The kernel checks no bounds, so it gets an array of the right shape.
        has_penalty = penalises_weights(self.layout)
        gradients = np.zeros((shard_count(sequences) + has_penalty, padded(len(flat))), np.float32)
        if has_penalty:
            gradients[-1, : len(flat)] = penalty_gradient(self.layout, self.flat[row])
        given_derivatives.descend_from(
            spec, self._rule, workspace, flat, moments, *batch, outputs, gradients, float(lr), steps_taken + 1
        )
        return loss

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's outputs on its trials: (trials, scored steps, outputs)."""
        flat = self.flat.numpy()
        plan = self.testing_plan
        trial_count, scored_steps = trials[0].mask.shape
        total_shards = shard_count(trial_count)
        outputs = np.zeros((len(rows), total_shards, scored_steps, SHARD_ROWS, self.layout.outputs), np.float32)

        def predict_piece(piece: tuple[int, range]) -> None:
            index, shards = piece
            row = rows[index]
            workspace = self.workspace(plan, _PREDICTION_SLOTS)
            inputs = trials[index].inputs[_sequences_of(shards)]
            disturbance = self.disturbance(row, stream, shards.start)
            shard_outputs = outputs[index, shards.start : shards.stop]
            kernels.predict(plan.spec, workspace, flat[row], inputs, disturbance, shard_outputs)

        self.population.map(predict_piece, self._pieces_for_threads(range(len(rows)), total_shards))
        by_sequence = outputs.swapaxes(2, 3).reshape(len(rows), -1, scored_steps, self.layout.outputs)
        return list(by_sequence[:, :trial_count])

    def state_moments(self, trials: Trials, stream: NoiseAddress) -> np.ndarray:
        """Return the mean and the mean square of each state over all trials and steps: (member, 2, state size)."""
        flat = self.flat.numpy()
        plan = self.testing_plan
        sums = np.zeros((len(flat), 2, self.layout.layers, len(self.layout.wiring.states), self.layout.hidden))

        def sum_states(row: int) -> None:
            workspace = self.workspace(plan, _PREDICTION_SLOTS)
            kernels.sum_states(plan.spec, workspace, flat[row], trials.inputs, self.disturbance(row, stream), sums[row])

        self.population.map(sum_states, range(len(flat)))
        trial_count, steps, _ = trials.inputs.shape
        return sums.reshape(len(flat), 2, -1) / (trial_count * steps)

    def disturbance(self, row: int, stream: NoiseAddress, first_shard: int = 0) -> ShardDisturbance:
        """Return a member's noise and lesions as the kernels take them, for the trials that start at that shard."""
        purpose, position = stream
        layers, hidden = self.layout.layers, self.layout.hidden
        noise_sd = _padded_units(self.state_noise_sd(row), (layers, len(self.layout.wiring.states), hidden))
        intact = _padded_units(None if self.intact is None else self.intact[row], (layers, hidden))
        key = self.noise_key(row, purpose) if len(noise_sd) or self.layout.wiring.noises else 0
        return ShardDisturbance(key, position, first_shard, noise_sd, intact)

    def gradient(self, row: int, batch: Trials) -> tuple[float, np.ndarray]:
        """Return a member's mean loss on the batch, and the gradient that its first step of training would take."""
        gradients, losses = self._differentiate_on_all_threads({row: batch}, steps_taken=0)[row]
        divisor = kernels.total_weight(batch.loss_weights())
        gradient = gradients.sum(axis=0)[: self.layout.size] / divisor
        if penalises_weights(self.layout):
            gradient += penalty_gradient(self.layout, self.flat[row]).numpy()
        return losses.sum() / divisor, gradient * self.layout.trainable()

    def _learn_with_torch_loss(
        self, row: int, block: Trials, rates: np.ndarray, steps_taken: int, losses: np.ndarray
    ) -> None:
        """Train one member on a block of batches with a loss that torch differentiates, and fill in `losses`."""
        batch_size = self.config.batch_size
        arrays = _arrays_of(block)
        for index, lr in enumerate(rates):
            inputs, targets, weights = (array[index * batch_size : (index + 1) * batch_size] for array in arrays)
            differentiate = differentiator(self.objective, targets, weights)
            step = steps_taken + index
            losses[index] = self.learn_from(row, inputs, differentiate, lr, step, scored_steps=block.scored_steps)

    def _learn_on_one_thread(
        self, row: int, block: Trials, rates: np.ndarray, steps_taken: int, losses: np.ndarray
    ) -> None:
        """Train one member on a block of batches, and write each batch's loss to `losses`."""
        assert self._loss_spec is not None
        batch_size = self.config.batch_size
        kernels.learn(
            self.training_plan.spec,
            self._loss_spec,
            self._rule,
            self.workspace(self.training_plan, block.inputs.shape[1] + 1),
            self.flat.numpy()[row],
            self.moments.numpy()[row],
            _arrays_of(block),
            self.disturbance(row, ("training", steps_taken)),
            batch_size,
            self._allocate_shard_sums(min(batch_size, len(block))),
            rates,
            steps_taken,
            losses,
        )

    def _learn_on_all_threads(
        self, blocks: dict[int, Trials], rates: np.ndarray, steps_taken: int, losses: np.ndarray
    ) -> None:
        """Train a few members batch by batch, with the threads sharing each batch. Fill their rows of `losses`."""
        flat, moments = self.flat.numpy(), self.moments.numpy()
        batch_size = self.config.batch_size
        for index in range(losses.shape[1]):
            batches = {row: block[index * batch_size : (index + 1) * batch_size] for row, block in blocks.items()}
            sums_by_row = self._differentiate_on_all_threads(batches, steps_taken + index)
            step = steps_taken + index + 1
            for row, shard_sums in sums_by_row.items():
                divisor = kernels.total_weight(batches[row].loss_weights())
                losses[row, index] = kernels.update(
                    self._rule, flat[row], moments[row], *shard_sums, divisor, rates[row, index], step
                )

    def _differentiate_on_all_threads(
        self, batches: dict[int, Trials], steps_taken: int
    ) -> dict[int, kernels.ShardSums]:
        """Return the gradient and the loss of every shard of each row's batch. `steps_taken` addresses the noise."""
        flat = self.flat.numpy()
        plan = self.training_plan
        batch_size, steps, _ = next(iter(batches.values())).inputs.shape
        sums_by_row = {row: self._allocate_shard_sums(batch_size) for row in batches}

        def differentiate_piece(piece: tuple[int, range]) -> None:
            assert self._loss_spec is not None
            row, shards = piece
            sequences = _arrays_of(batches[row][_sequences_of(shards)])
            disturbance = self.disturbance(row, ("training", steps_taken), shards.start)
            divisor = kernels.total_weight(batches[row].loss_weights())
            gain = kernels.activity_gain(plan.spec, self._rule, batches[row].inputs, divisor)
            gradients, losses = (sums[shards.start : shards.stop] for sums in sums_by_row[row])
            workspace = self.workspace(plan, steps + 1)
            kernels.differentiate(
                plan.spec, self._loss_spec, workspace, flat[row], sequences, disturbance, gain, gradients, losses
            )

        self.population.map(differentiate_piece, self._pieces_for_threads(list(batches), shard_count(batch_size)))
        return sums_by_row

    def _pieces_for_threads(self, rows: Sequence[int], shards: int) -> list[tuple[int, range]]:
        """Cut each row's shards into the fewest pieces that fill all threads evenly. A piece is (row, its shards)."""
        threads = self.population.threads
        pieces_per_row = min(shards, threads // math.gcd(len(rows), threads))
        edges = [math.ceil(shards * piece / pieces_per_row) for piece in range(pieces_per_row + 1)]
        return [(row, range(start, stop)) for start, stop in pairwise(edges) for row in rows]

    def _is_worth_sharing(self, block: Trials) -> bool:
        """Return whether a batch has several shards, each with enough work to be worth a thread."""
        has_several_shards = min(self.config.batch_size, len(block)) > SHARD_ROWS
        shard_flops = _FLOPS_PER_WEIGHT * self.layout.dense_size * SHARD_ROWS * block.inputs.shape[1]
        return has_several_shards and shard_flops > _FLOPS_WORTH_A_THREAD

    def _allocate_shard_sums(self, sequences: int) -> kernels.ShardSums:
        """Return zeros for the gradient and the loss of each shard of a batch of that many sequences."""
        shards = shard_count(sequences)
        return np.zeros((shards, padded(self.flat.shape[1])), np.float32), np.zeros(shards)

    def workspace(self, plan: WorkspacePlan, slots: int) -> Workspace:
        """Return the calling thread's workspace, so that memory grows with the threads and not with the members."""
        key = threading.get_ident(), id(plan), slots
        if key not in self._workspaces:
            self._workspaces[key] = plan.allocate(slots)
        return self._workspaces[key]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the scratch arrays and the addresses of compiled code, which mean nothing to another process."""
        left_out = ("training_plan", "testing_plan", "_loss_spec", "_workspaces")
        return {name: value for name, value in vars(self).items() if name not in left_out}

    @cached_property
    def _workspaces(self) -> dict[tuple[int, int, int], Workspace]:
        """The workspaces that have been allocated, by thread, plan and number of slots."""
        return {}

    @cached_property
    def training_plan(self) -> WorkspacePlan:
        """The sizes of a workspace, with the cell compiled as it is trained."""
        return WorkspacePlan.of(self.layout, self.traces.training)

    @cached_property
    def testing_plan(self) -> WorkspacePlan:
        """The sizes of a workspace, with the cell compiled as it is tested."""
        return WorkspacePlan.of(self.layout, self.traces.testing)

    @cached_property
    def _rule(self) -> OptimizerRule:
        """The training config and the weights' bounds, as the kernels take them."""
        return OptimizerRule.of(self.config, self.layout.wiring.activity_cost, self.layout.bounds())

    @cached_property
    def _loss_spec(self) -> LossSpec | None:
        """The compiled objective, or None if torch must differentiate a user's loss between the kernels."""
        try:
            return LossSpec.of(self.objective, self.layout.outputs)
        except NotCovered as cause:
            say_once(f"The task's loss uses {cause}, so torch computes it at each step. The cell stays compiled.")
            return None


def _arrays_of(trials: Trials) -> kernels.Batch:
    """Return the trials as the tuple that the kernels take."""
    return trials.inputs, trials.targets, trials.loss_weights()


def _padded_units(values: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Give values a shape whose last axis is the unit, and pad it to whole vectors. None gives an empty array."""
    if values is None:
        return np.zeros((0, *shape[1:]), np.float32)
    rows = np.zeros((*shape[:-1], padded(shape[-1])), np.float32)
    rows[..., : shape[-1]] = values.reshape(shape)
    return rows


def _sequences_of(shards: range) -> slice:
    """Return the slice of a batch that these shards cover."""
    return slice(shards.start * SHARD_ROWS, shards.stop * SHARD_ROWS)
