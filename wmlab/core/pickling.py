"""Pickles of an agent in mid-run, from which it goes on exactly as it would have."""

import io
import pickle
from typing import Any

import numpy as np
from gymnasium.utils import EzPickle

from wmlab.core.class_pickling import DefinitionPickler


def dumps(state: Any) -> bytes:
    """Pickle the state of a run, or raise if the loaded state would behave differently."""
    buffer = io.BytesIO()
    ViewKeepingPickler(buffer, protocol=4).dump(state)
    return buffer.getvalue()


class ViewKeepingPickler(DefinitionPickler):
    """A pickler under which a view of an array stays a view.

    Plain pickling turns a view into a copy, and a write to either array would then miss the other.
    """

    def reducer_override(self, value: Any) -> Any:
        """Pickle a view as a place in its base, and refuse any value that cannot be restored faithfully."""
        if type(value) is np.ndarray and isinstance(value.base, np.ndarray) and value.size:
            base = value.base
            if value.dtype.hasobject or not base.flags.forc:
                raise pickle.PicklingError("A view of objects, or of an array with gaps, cannot be rebuilt.")
            offset = value.ctypes.data - base.ctypes.data
            return _view, (base, value.shape, value.dtype, offset, value.strides)
        if isinstance(value, EzPickle):
            raise pickle.PicklingError("This environment would be made anew when loaded, and lose its state.")
        if _shares_memory_with_tensor(value):
            raise pickle.PicklingError("Memory that is shared with a torch tensor would be copied when loaded.")
        return super().reducer_override(value)


def _shares_memory_with_tensor(value: Any) -> bool:
    """Say whether the value is an array or a tensor that is a view of a torch tensor."""
    if type(value) is np.ndarray:
        return _is_tensor(value.base)
    return _is_tensor(value) and value._base is not None


def _is_tensor(value: Any) -> bool:
    """Say whether the value is a torch tensor, without importing torch."""
    return type(value).__module__.startswith("torch") and hasattr(type(value), "_base")


def _view(
    base: np.ndarray, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    """Rebuild a view that starts `offset` bytes into its base. Saved checkpoints refer to this function by name."""
    return np.ndarray(shape, dtype, base, offset, strides)
