"""Let a cell pass its own parameters to torch's norms as gains.

A cell's parameters have an axis for members, and torch's norms take only gains of shape (hidden,).
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class BroadcastGains(TorchFunctionMode):
    """A mode in which `layer_norm` and `rms_norm` take gains and biases of any shape that can be broadcast."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function in (functional.layer_norm, functional.rms_norm):
            return _norm_with_gains(function, *arguments, **(options or {}))
        return function(*arguments, **(options or {}))


def _norm_with_gains(
    norm: Any, x: Tensor, shape: Sequence[int], weight: Tensor | None = None, bias: Tensor | None = None, **options: Any
) -> Tensor:
    """Return weight·norm(x) + bias. torch hands a mode each argument after the shape by its name."""
    normalised = norm(x, shape, **options)
    if weight is not None:
        normalised = normalised * weight
    return normalised if bias is None else normalised + bias
