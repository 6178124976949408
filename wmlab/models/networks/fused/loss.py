"""The compiled losses and their derivatives. `core/objectives.py` has the readable forms."""

import math
from typing import NamedTuple, Self

import numpy as np

from wmlab.core.objectives import Objective, SeveralObjectives
from wmlab.kernels.jit import inline, subroutine

_LOWEST_LOGIT = -30.0  # A logit counts as at most this far below the largest, so that no derivative is denormal.


class LossSpec(NamedTuple):
    """An objective without a loss of the user's, in a form that kernels can take."""

    heads: np.ndarray  # A row for each head: (whether it classifies, its first output, the end of its outputs).
    first_value: int  # Where a target's values start. If this is 1, the index of the answer's head comes before them.

    @classmethod
    def of(cls, objective: Objective, outputs: int) -> Self:
        """Describe the objective of a network with that many outputs."""
        if not isinstance(objective, SeveralObjectives):
            return cls(np.array([(objective.classifies, 0, outputs)]), first_value=0)
        rows = [(head.objective.classifies, head.first_output, head.end_of_outputs) for head in objective.heads]
        return cls(np.array(rows), first_value=1)


@subroutine
def differentiate_loss(loss_spec: LossSpec, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted sum of a shard's losses, and overwrite each output with the derivative of that sum.

    `outputs` is (scored step, sequence, output). `weights` is (sequence, scored step), and 0 where no answer is due.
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
                if heads[head, 0]:
                    loss += weight * _differentiate_cross_entropy(y[start:stop], int(target[0]))
                else:
                    loss += weight * _differentiate_squared_error(y[start:stop], target)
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
