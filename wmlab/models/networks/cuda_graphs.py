"""Replay a training step as a CUDA graph, which launches its hundreds of small kernels with one call."""

import gc
import warnings
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, ...]]  # A function of tensors that changes none of them.
_GRAPHS_KEPT = 4  # A graph holds the memory of a whole step. An epoch's short last batch or a stage needs another.
_MOST_MEMORY_SHARE = 0.15  # A larger step gains little from a graph, and several copies of its memory might not fit.


class GraphedStep:
    """A step that is recorded once for each set of shapes, and from then on replayed.

    The first call with new shapes runs the step as usual. If the step waits for the GPU, as a user's loss does when
    its answers are picked out, then it cannot be recorded, and every call runs as usual. So does a very large step.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        self._can_record = True
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *arguments: Tensor) -> tuple[Tensor, ...]:
        """Return the step's results, which the next call may overwrite."""
        if not (self._can_record and arguments[0].is_cuda):
            return self._step(*arguments)
        shapes = tuple(argument.shape for argument in arguments)
        if shapes in self._recordings:
            return self._recordings[shapes].replay(arguments)
        with torch.cuda.device(arguments[0].device):
            torch.cuda.empty_cache()
            results = self._step(*arguments)  # This also lets the libraries and the step's own caches set up.
            _, total_bytes = torch.cuda.mem_get_info()
            is_small = torch.cuda.memory_reserved() < _MOST_MEMORY_SHARE * total_bytes
            self._can_record = is_small and not _waits_for_gpu(self._step, arguments)
            if not self._can_record:
                self._recordings.clear()
            else:
                if len(self._recordings) == _GRAPHS_KEPT:
                    del self._recordings[next(iter(self._recordings))]
                self._recordings[shapes] = _Recording(self._step, arguments)
        return results


class _Recording:
    """A CUDA graph of one step, with the tensors that it reads and writes."""

    def __init__(self, step: Step, arguments: Sequence[Tensor]) -> None:
        self._arguments = [argument.clone() for argument in arguments]
        self._graph = torch.cuda.CUDAGraph()
        was_collecting = gc.isenabled()
        gc.disable()  # Freeing an earlier job's graph would spoil this recording.
        try:
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._results = step(*self._arguments)
        finally:
            if was_collecting:
                gc.enable()

    def replay(self, arguments: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Run the recorded kernels on new arguments."""
        for recorded, argument in zip(self._arguments, arguments, strict=True):
            recorded.copy_(argument)
        self._graph.replay()
        return self._results


def constant_like(tensor: Tensor, values: np.ndarray) -> Tensor:
    """Return fixed values in a tensor's precision and on its device. A GPU gets them once, as a graph cannot wait."""
    if not tensor.is_cuda:
        return tensor.new_tensor(values)
    return _kept_on_gpu(tuple(values.flat), tensor.dtype, tensor.device).view(values.shape)


@cache
@torch.inference_mode(False)
def _kept_on_gpu(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return these values on a GPU. They are never freed, because a graph may hold their address."""
    return torch.tensor(values, dtype=dtype, device=device)


def _waits_for_gpu(step: Step, arguments: Sequence[Tensor]) -> bool:
    """Run the step once, and say whether it made the host wait for the GPU."""
    usual_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch warns that this mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
        try:
            step(*arguments)
        except RuntimeError:  # The step has just run without this mode, so the error is the mode's.
            return True
        finally:
            torch.cuda.set_sync_debug_mode(usual_mode)
    return False
