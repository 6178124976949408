"""The compiled losses and their derivatives. `core/objectives.py` has the readable forms."""

import math
from typing import NamedTuple, Self

import numpy as np

from wmlab.core.objectives import Head, Objective, SeveralObjectives
from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.native import call
from wmlab.models.networks.fused.loss_compiler import compiled_loss

_LOWEST_LOGIT = -30.0  # A logit counts as at most this far below the largest, so that no derivative is denormal.
# In place of the address of a user's compiled loss, these stand for the built-in ones.
_SQUARED_ERROR = 0
_CROSS_ENTROPY = 1


class LossSpec(NamedTuple):
    """An objective in a form that kernels can take."""

    heads: np.ndarray  # A row for each head: (its loss, its first output, the end of its outputs).
    first_value: int  # Where a target's values start. If this is 1, the index of the answer's head comes before them.

    @classmethod
    def of(cls, objective: Objective, outputs: int) -> Self:
        """Describe the objective of a network with that many outputs. Raise `NotCovered` if a loss does not compile."""
        rows = [(_loss_of(head), head.first_output, head.end_of_outputs) for head in objective.heads_among(outputs)]
        return cls(np.array(rows, np.int64), first_value=int(isinstance(objective, SeveralObjectives)))


def _loss_of(head: Head) -> int:
    """Return the number by which the kernels know a head's loss."""
    if head.objective.uses_task_loss:
        return compiled_loss(head)
    return _CROSS_ENTROPY if head.objective.classifies else _SQUARED_ERROR


@subroutine
def differentiate_loss(
    loss_spec: LossSpec, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, scratch: np.ndarray
) -> float:
    """Return the weighted sum of a shard's losses, and overwrite each output with the derivative of that sum.

    `outputs` is (scored step, sequence, output). `weights` is (sequence, scored step), and 0 where no answer is due.
    A user's loss writes its value to the start of `scratch`.
    """
    heads, first_value = loss_spec
    loss = 0.0
    for row in range(len(weights)):
        for step in range(weights.shape[1]):
            y = outputs[step, row]
            weight = weights[row, step]
            start = stop = 0
            if weight:
                head = int(targets[row, step, 0]) if first_value else 0
                start, stop = heads[head, 1], heads[head, 2]
                target = targets[row, step, first_value:]
                if heads[head, 0] == _CROSS_ENTROPY:
                    loss += weight * _differentiate_cross_entropy(y[start:stop], int(target[0]))
                elif heads[head, 0] == _SQUARED_ERROR:
                    loss += weight * _differentiate_squared_error(y[start:stop], target)
                else:
                    call(heads[head, 0], 1, (y[start:stop], target, scratch))
                    loss += weight * scratch.flat[0]
            for k in range(len(y)):
                y[k] = weight * y[k] if start <= k < stop else 0
    return loss


@inline
def _differentiate_squared_error(outputs: np.ndarray, target: np.ndarray) -> float:
    """Return the mean squared error of one answer, and overwrite the outputs with its derivative."""
    loss = 0.0
    for k in range(len(outputs)):
        error = outputs[k] - target[k]
        loss += error * error / len(outputs)
        outputs[k] = 2 * error / len(outputs)
    return loss


@inline
def _differentiate_cross_entropy(logits: np.ndarray, label: int) -> float:
    """Return the cross-entropy of one answer, and overwrite the logits with its derivative."""
    largest = logits[0]
    for k in range(len(logits)):
        largest = max(largest, logits[k])
    margin = largest - logits[label]
    partition = 0.0
    for k in range(len(logits)):
        logits[k] = math.exp(max(logits[k] - largest, _LOWEST_LOGIT))
        partition += logits[k]
    for k in range(len(logits)):
        logits[k] = logits[k] / partition - (k == label)
    return margin + math.log(partition)
