"""Pickles of an agent in mid-run, from which it goes on exactly as it would have, later or in another process."""

import dataclasses
import io
import pickle
import sys
import sysconfig
import threading
from functools import partial
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.utils import EzPickle

from wmlab.core.class_pickling import DefinitionPickler
from wmlab.core.population import Population

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STAYS_WITH_CALLER = ("threads", "progress", "_cancelled")  # of the fields of a population
_registry_lock = threading.Lock()  # cloudpickle has one registry of modules for all threads


def dumps(state: Any) -> bytes:
    """Pickle the state of a run, or raise if the loaded state would behave differently."""
    buffer = io.BytesIO()
    _ViewKeepingPickler(buffer, protocol=4).dump(state)
    return buffer.getvalue()


def dumps_for_worker(work: Any) -> bytes:
    """Pickle work for a worker process as `dumps` does, and with the user's modules as they are now.

    A worker that imported such a module afresh would miss any variable that a script has set in it.
    """
    buffer = io.BytesIO()
    with _registry_lock:
        registered_names = cloudpickle.list_registry_pickle_by_value()
        modules = sys.modules.copy().items()
        new_modules = [module for name, module in modules if name not in registered_names and _is_users(name, module)]
        try:
            for module in new_modules:
                cloudpickle.register_pickle_by_value(module)
            _WorkPickler(buffer, protocol=4).dump(work)
        finally:
            for module in new_modules:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


def _is_users(name: str, module: Any) -> bool:
    """Say whether an entry of `sys.modules` is from a Python file outside wmlab, Python and the installed packages."""
    if type(module) is not ModuleType or name != module.__name__ or name.partition(".")[0] == "wmlab":
        return False
    file = vars(module).get("__file__") or ""
    is_installed = "site-packages" in file or "dist-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return file.endswith(".py") and not is_installed


class _ViewKeepingPickler(DefinitionPickler):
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


class _WorkPickler(_ViewKeepingPickler):
    """A pickler under which a population keeps all that one member's run may use, such as its checkpoint."""

    def reducer_override(self, value: Any) -> Any:
        """Pickle a population as one with a single thread, which reports to nobody."""
        if type(value) is not Population:
            return super().reducer_override(value)
        names = [field.name for field in dataclasses.fields(value) if field.name not in _STAYS_WITH_CALLER]
        return partial(Population, **{name: getattr(value, name) for name in names}), ()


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
