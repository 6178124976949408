"""Rules that reduce torch's operations to the few that have a compiled form.

They apply after autograd has run, so each derivative is torch's own, at ties and at zeros too. A rule that returns
`NotImplemented` leaves its operation as it is.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from wmlab.models.networks.fused.operations import OPERATIONS, REDUCTIONS

Axes = list[int] | None


def aten_name(operation: Any) -> str:
    """Return the name of a torch operation without its overload, such as "add" for `add.Tensor`."""
    return getattr(operation, "__name__", "").partition(".")[0]


def is_unit_axis(tensor: Tensor, axis: int) -> bool:
    """Return whether that axis runs over units, which is the one after those for members and trials."""
    return tensor.dim() == 3 and axis in (-1, 2)


@cache
def decompositions() -> dict[Any, Any]:
    """Return a rule for each operation that has no compiled form, where torch or this module has one."""
    from torch._decomp import core_aten_decompositions, get_decompositions

    aten = torch.ops.aten
    normalisations = [aten.native_layer_norm, aten.linalg_vector_norm, aten._softmax, aten._log_softmax, aten.logsumexp]
    rules = {
        **core_aten_decompositions(),
        **get_decompositions(normalisations),
        aten.mean.dim: _mean,
        aten.var.correction: _variance,
        aten.std.correction: _standard_deviation,
        aten.var_mean.correction: partial(_with_mean, _variance),
        aten.std_mean.correction: partial(_with_mean, _standard_deviation),
        aten.max.dim: partial(_extreme_and_place, torch.amax),
        aten.min.dim: partial(_extreme_and_place, torch.amin),
        aten.argmax.default: partial(_place_of_extreme, torch.amax),
        aten.argmin.default: partial(_place_of_extreme, torch.amin),
        aten.scatter.src: _scatter,
        aten.scatter.value: _scatter,
        aten.slice_scatter.default: _slice_scatter,
    }
    compiled_names = OPERATIONS.keys() | REDUCTIONS.keys()
    return {operation: rule for operation, rule in rules.items() if aten_name(operation) not in compiled_names}


def _mean(x: Tensor, dim: Axes, keepdim: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    total = x.sum(dim, keepdim, dtype=dtype)
    return total / (x.numel() // total.numel())


def _variance(x: Tensor, dim: Axes = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    """Return the variance from the deviations from the mean, which keeps its digits where the mean is large."""
    deviations = x - _mean(x, dim, keepdim=True)
    squares = deviations.square().sum(dim, keepdim)
    degrees_of_freedom = x.numel() // squares.numel() - (1 if correction is None else correction)
    return squares / max(degrees_of_freedom, 0)


def _standard_deviation(x: Tensor, dim: Axes = None, **options: Any) -> Tensor:
    return _variance(x, dim, **options).sqrt()


def _with_mean(spread: Callable[..., Tensor], x: Tensor, dim: Axes = None, **options: Any) -> tuple[Tensor, Tensor]:
    return spread(x, dim, **options), _mean(x, dim, options.get("keepdim", False))


def _extreme_and_place(extreme: Callable[..., Tensor], x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """Return the largest or smallest value over units, and the first unit that has it."""
    if not is_unit_axis(x, dim):
        return NotImplemented
    return extreme(x, dim, keepdim), _place_of_extreme(extreme, x, dim, keepdim)


def _place_of_extreme(extreme: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the first unit that has the largest or smallest value. As in torch, a NaN counts as both."""
    if dim is None or not is_unit_axis(x, dim):
        return NotImplemented
    is_extreme = (x == extreme(x, dim, keepdim=True)) | x.isnan()
    units = x.shape[dim]
    return torch.arange(units).where(is_extreme, units).amin(dim, keepdim)


def _scatter(x: Tensor, dim: int, index: Tensor, source: Tensor | float) -> Any:
    """Return x with one unit of each trial replaced, as in the derivative of `max`."""
    is_number_for_each_trial = not torch.is_tensor(source) or source.shape == index.shape
    if not (is_unit_axis(x, dim) and index.shape == (*x.shape[:-1], 1) and is_number_for_each_trial):
        return NotImplemented
    return torch.where(torch.arange(x.shape[dim]) == index, source, x)


def _slice_scatter(
    x: Tensor, source: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Any:
    """Return x with a stretch of units replaced, as in the derivative of a slice."""
    if not is_unit_axis(x, dim) or step != 1:
        return NotImplemented
    start, end, _ = slice(start, end).indices(x.shape[dim])
    return torch.cat([part for part in (x[..., :start], source, x[..., end:]) if part.numel()], dim)
