"""Pickles of work for another process, which does with it exactly what this process would have."""

import dataclasses
import io
import sys
import sysconfig
import threading
from functools import partial
from types import ModuleType
from typing import Any

import cloudpickle

from wmlab.core.pickling import ViewKeepingPickler
from wmlab.core.population import Population

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STAYS_WITH_CALLER = ("threads", "progress", "_cancelled")  # of the fields of a population
_registry_lock = threading.Lock()  # cloudpickle has one registry of modules for all threads


def dumps_for_worker(work: Any) -> bytes:
    """Pickle work for a worker process as `pickling.dumps` does, and with the user's modules as they are now.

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


class _WorkPickler(ViewKeepingPickler):
    """A pickler under which a population keeps all that one member's run may use, such as its checkpoint."""

    def reducer_override(self, value: Any) -> Any:
        """Pickle a population as one with a single thread, which reports to nobody."""
        if type(value) is not Population:
            return super().reducer_override(value)
        names = [field.name for field in dataclasses.fields(value) if field.name not in _STAYS_WITH_CALLER]
        return partial(Population, **{name: getattr(value, name) for name in names}), ()
