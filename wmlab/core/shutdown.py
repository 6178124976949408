"""Lets a process that wmlab started begin and end quickly, by sparing it most garbage collections."""

import atexit
import gc
from functools import cache

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # in place of Python's 700 or 2,000


def collect_rarely() -> None:
    """Collect garbage less often in this process.

    The libraries make a million objects as they are imported, and looking through those again and again takes a
    fifth of the time of the imports.
    """
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)


@cache
def skip_final_collection() -> None:
    """Spare this process the garbage collections at its exit, which take seconds once torch has been imported."""
    atexit.register(gc.freeze)
