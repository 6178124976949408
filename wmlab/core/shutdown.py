"""How a process stops when it is asked to, and when it collects garbage."""

import atexit
import gc
from functools import cache

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # in place of Python's 700 or 2,000
_BYTES_BETWEEN_COLLECTIONS = 2**28

_bytes_since_collection = 0.0
stop_requests: list[KeyboardInterrupt] = []  # what signal handlers have raised during the present command


def raise_if_asked_to_stop() -> None:
    """Raise again what a signal handler has raised, if anything.

    A compiled library that is interrupted as it is imported reports an ImportError instead, which is no fault of a job.
    """
    if stop_requests:
        raise stop_requests[0]


def collect_rarely() -> None:
    """Collect garbage less often in this process.

    The libraries make a million objects as they are imported, and looking through those again and again takes a
    fifth of the time of the imports.
    """
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)


def collect_after_use(used_bytes: float) -> None:
    """Note that work which needed this much memory has ended, and collect garbage once that adds up.

    Lightning's Trainer keeps a population's arrays in a circle of references. Python counts objects and not bytes, and
    would let the arrays of a dozen populations pile up before it looked.
    """
    global _bytes_since_collection
    _bytes_since_collection += used_bytes
    if _bytes_since_collection >= _BYTES_BETWEEN_COLLECTIONS:
        _bytes_since_collection = 0.0
        gc.collect()


@cache
def skip_final_collection() -> None:
    """Spare this process the garbage collections at its exit, which take seconds once torch has been imported."""
    atexit.register(gc.freeze)
