"""Compile a user's loss and its derivative, as a function of one answer, and check the result against torch."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from wmlab.core.objectives import Head
from wmlab.kernels.jit import kernel
from wmlab.kernels.native import call
from wmlab.kernels.rows import RowFunction
from wmlab.kernels.vectors import Vector
from wmlab.models.networks.fused.graphs import Leaf, NotCovered, Operation
from wmlab.models.networks.fused.scalar_graphs import LOSS_OPERATIONS, ScalarReader
from wmlab.models.networks.fused.tracing import graph_of

_SCALES = (0.1, 1.0, 3.0, 10.0)  # The answers that are compared take these in turn.
_COMPARED_ANSWERS = 64
_TOLERANCE = 1e-3


def compiled_loss(head: Head) -> int:
    """Return the address of a function `f(1, outputs, target, loss)`, which overwrites the outputs with their gradient.

    Raise `NotCovered` if the head's loss has no compiled form, or if that differs from torch's.
    """
    reader = ScalarReader(_trace(head))
    (loss,), derivatives = reader.read(["outputs", "target"])
    function = RowFunction(("outputs", "target", "loss"))
    block = function.first_block(width=1)
    any_vector = block.load("outputs", (0, 0))
    values: list[Vector] = []
    for node in reader.nodes:
        if isinstance(node, Leaf):
            values.append(block.load(node.source, (0, node.place)))
        elif isinstance(node, Operation):
            operands = [values[argument] if isinstance(argument, int) else argument for argument in node.arguments]
            values.append(LOSS_OPERATIONS[node.name](*operands))
        else:
            values.append(any_vector.like(node))
    block.store("loss", (0, 0), values[loss])
    for place, derivative in enumerate(derivatives):
        block.store("outputs", (0, place), values[derivative])
    address = function.compile()
    _require_same_as_torch(head, address)
    return address


@torch.inference_mode(False)
@torch.enable_grad()
def _trace(head: Head) -> torch.fx.GraphModule:
    """Trace the loss of a single answer, and its derivative by the outputs."""
    task_loss = head.objective.task_loss
    assert task_loss

    def loss_and_derivative(outputs: list[Tensor], targets: list[Tensor]) -> tuple[Tensor, Tensor]:
        loss, pull_back = torch.func.vjp(lambda answer: task_loss.method(answer, targets[0]), outputs[0])[:2]
        return loss, pull_back(torch.ones_like(loss))[0]

    target = torch.zeros(1, dtype=torch.int64) if task_loss.takes_classes else torch.full((1, head.target_width), 0.5)
    try:
        return graph_of(loss_and_derivative, [[torch.full((1, head.outputs), 0.5)], [target]])
    except Exception as error:
        raise NotCovered("code that torch cannot trace, such as a branch on a tensor's value") from error


@torch.inference_mode(False)
@torch.enable_grad()
def _require_same_as_torch(head: Head, address: int) -> None:
    """Compare both forms on made-up answers, which are the same for every member and shard."""
    rng = np.random.default_rng(0)
    scales = np.resize(_SCALES, (_COMPARED_ANSWERS, 1))
    outputs = (scales * rng.normal(size=(_COMPARED_ANSWERS, head.outputs))).astype(np.float32)
    if head.objective.classifies:
        targets = rng.integers(head.outputs, size=(_COMPARED_ANSWERS, 1)).astype(np.float32)
    else:
        targets = rng.random((_COMPARED_ANSWERS, head.target_width), np.float32)
    leaf = torch.tensor(outputs, requires_grad=True)
    with suppress(Exception):  # A user's loss may refuse targets that its task never gives.
        losses = head.objective.losses(leaf, torch.tensor(targets))
        expected = torch.column_stack([losses, *torch.autograd.grad(losses.sum(), leaf)]).detach().numpy()
        compiled_losses = np.zeros((len(outputs), 1), np.float32)
        _differentiate_each(address, outputs, targets, compiled_losses)
        is_comparable = np.isfinite(expected).all(axis=1)
        gaps = np.abs(np.hstack([compiled_losses, outputs])[is_comparable] - expected[is_comparable])
        sizes = np.abs(expected[is_comparable]).max(axis=1, keepdims=True)
        if is_comparable.any() and (gaps <= _TOLERANCE * (sizes + _TOLERANCE * np.median(sizes))).all():
            return
    raise NotCovered("code whose compiled form could not be shown to agree with torch's")


@kernel
def _differentiate_each(address: int, outputs: np.ndarray, targets: np.ndarray, losses: np.ndarray) -> None:
    """Call a compiled loss on each row."""
    for row in range(len(outputs)):
        call(address, 1, (outputs[row], targets[row], losses[row]))
