"""Worker processes for members whose work runs in Python, where threads would only wait for each other."""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import psutil

from wmlab.core.population import Population
from wmlab.core.shutdown import collect_rarely, skip_final_collection

if TYPE_CHECKING:
    from joblib.externals.loky import ProcessPoolExecutor

Output = TypeVar("Output")

_POLL_SECONDS = 0.2  # between checks for cancellation, while a worker is busy
_POLL_SECONDS_AT_START = 0.02  # between checks of whether a starting worker is still needed
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}  # as each core has a worker
_IDLE_SECONDS = 30  # after which a worker without work ends


class Workers:
    """A process for each of a population's threads, except for the thread that makes this object.

    That thread works on members itself. Each other thread hands its members to `call`, and waits.
    """

    def __init__(self, population: Population) -> None:
        self._population = population
        self._working_thread = threading.get_ident()
        self._pool_key = min(population.threads, len(population)) - 1, (population.code, *sys.path)
        self._pool: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    @property
    def have_started(self) -> bool:
        """Whether this process has started workers before, which a call may find ready."""
        return bool(_pool.cache_info().currsize)

    @property
    def serve_this_thread(self) -> bool:
        """Whether the thread that asks is one of those that hand their members to a process."""
        return threading.get_ident() != self._working_thread

    def start(self, function: Callable[..., object], *arguments: Any, until: threading.Event) -> None:
        """Have a worker call the function, so that it imports what it needs. Wait for that, or `until` is set."""
        future = self._started_pool().submit(function, *arguments)
        while not (future.done() or until.is_set()):
            wait([future], timeout=_POLL_SECONDS_AT_START)

    def call(self, function: Callable[..., Output], *arguments: Any) -> Output:
        """Return what the function gives in a worker. If it fails or the job is cancelled, end all the workers."""
        pool = self._started_pool()
        try:
            future = pool.submit(function, *arguments)
            while not wait([future], timeout=_POLL_SECONDS).done:
                self._population.raise_if_cancelled()
            return future.result()
        except BaseException:
            _pool.cache_clear()
            pool.shutdown(kill_workers=True)
            raise

    def _started_pool(self) -> "ProcessPoolExecutor":
        """Return the pool, which is made only once there is work for it. After a failure, it takes no more work."""
        with self._lock:
            self._pool = self._pool or _pool(*self._pool_key)
            return self._pool


@lru_cache(maxsize=1)
def _pool(workers: int, code: tuple[str, ...]) -> "ProcessPoolExecutor":
    """Return a pool of worker processes.

    The pool is reused by the next job, unless `code` shows that the job has other code than the workers have imported.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        workers, timeout=_IDLE_SECONDS, initializer=_set_up_worker, initargs=(os.getpid(),), env=_ONE_THREAD
    )


atexit.register(_pool.cache_clear)  # a pool that outlives loky's own modules complains as it is collected


def _set_up_worker(caller_pid: int) -> None:
    """Leave it to the caller to end this worker, and end it if the caller is killed.

    So the worker ignores Ctrl-C, and the SIGTERM with which Slurm warns all of a job's processes.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    collect_rarely()
    skip_final_collection()
    threading.Thread(target=_end_with_process, args=(caller_pid,), daemon=True).start()


def _end_with_process(pid: int) -> None:
    """End this process as soon as that one is gone."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(1)
