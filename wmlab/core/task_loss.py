"""A task's own loss, which is written in torch, with the means to evaluate, differentiate and check it from NumPy.

torch is imported only once such a loss is used.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wmlab.core.errors import SettingError

if TYPE_CHECKING:
    from torch import Tensor

_SEARCH_STEPS = 200
_SEARCH_FIRST_STEP = 0.05
_CHECKED_ANSWERS = 16


class TaskLoss(NamedTuple):
    """The method `loss` of a user's task, which takes outputs and targets with a row for each answer.

    Attributes:
        method: The task's method.
        takes_classes: Whether the method gets its targets as class numbers of shape (answers,), as
            `torch.nn.functional.cross_entropy` takes them. Otherwise they are values, (answers, values).
    """

    method: Callable[[Tensor, Tensor], Tensor]
    takes_classes: bool

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of each answer. The targets are (answers, values), as `Trials` holds them."""
        losses = self.method(outputs, targets[:, 0].long() if self.takes_classes else targets)
        shape = getattr(losses, "shape", None)
        if not hasattr(losses, "grad_fn") or shape not in ((len(outputs),), (len(outputs), 1)):
            returned = f"shape {tuple(losses.shape)}" if hasattr(losses, "grad_fn") else type(losses).__name__
            raise SettingError(
                "task",
                f"`loss` must return a tensor with one number for each answer, of shape ({len(outputs)},), but "
                f"returned {returned}. Reduce over the outputs with `.mean(dim=1)`, and not over the answers. "
                'Give torch\'s own losses `reduction="none"`.',
            )
        return losses.reshape(-1)

    def evaluate(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the loss of each answer, for arrays."""
        import torch

        if not len(outputs):
            return np.zeros(0)
        with torch.no_grad():
            return self(_as_tensor(outputs), _as_tensor(targets)).double().numpy()

    def best_outputs(self, start: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Search from `start` for the outputs with the lowest mean loss. A single row is given for every answer."""
        import torch

        outputs = _as_tensor(start).requires_grad_()
        target_tensor = _as_tensor(targets)
        # Rprop goes by the gradient's sign and adapts its steps, so the scale of the loss and its kinks do not matter.
        optimizer = torch.optim.Rprop([outputs], lr=_SEARCH_FIRST_STEP)
        best_loss, best = np.inf, start
        with torch.enable_grad():
            for _ in range(_SEARCH_STEPS):
                loss = self(outputs.expand(len(targets), -1), target_tensor).mean()
                if loss < best_loss:
                    best_loss, best = loss.item(), outputs.detach().numpy().copy()
                (outputs.grad,) = torch.autograd.grad(loss, outputs)
                optimizer.step()
        return best

    def require_sound(self, outputs: np.ndarray, targets: np.ndarray) -> None:
        """Raise `SettingError` unless the loss has a finite gradient, and judges each answer alone and repeatably."""
        import torch

        outputs, targets = outputs[:_CHECKED_ANSWERS], targets[:_CHECKED_ANSWERS]
        leaf = _as_tensor(outputs).requires_grad_()
        with torch.enable_grad():
            try:
                losses = self(leaf, _as_tensor(targets))
            except RuntimeError as error:
                if "numpy()" not in str(error):
                    raise
                raise SettingError("task", "`loss` uses NumPy, which has no gradients. Write it in torch.") from None
            gradient = torch.autograd.grad(losses.sum(), leaf, allow_unused=True)[0] if losses.requires_grad else None
        if not losses.isfinite().all() or (gradient is not None and not gradient.isfinite().all()):
            raise SettingError(
                "task", "`loss` or its gradient is not finite on an untrained network's outputs, which can be negative."
            )
        if gradient is None or not gradient.any():
            raise SettingError("task", "`loss` has no gradient by the outputs, so a network could not learn from it.")
        together = self.evaluate(outputs, targets)
        if not np.array_equal(together, self.evaluate(outputs, targets)):
            raise SettingError("task", "`loss` differs from call to call. Draw random numbers only in `sample`.")
        alone = np.concatenate([self.evaluate(outputs[[row]], targets[[row]]) for row in range(len(outputs))])
        if not np.allclose(alone, together, rtol=1e-3, atol=1e-4 * np.abs(together).max()):
            raise SettingError(
                "task",
                "`loss` gives an answer another value alone than among others, so a test's score would depend on how "
                "its trials are grouped. Use only that answer's row. To weigh answers, give `Trials` `weights`.",
            )


def _as_tensor(array: np.ndarray) -> Tensor:
    """Copy an array into a tensor of single precision, which is what the loss gets in training."""
    import torch

    return torch.tensor(array, dtype=torch.float32)
