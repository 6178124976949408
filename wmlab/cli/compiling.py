"""Notices when Numba compiles, to tell the user, and to keep that time out of the estimate of the time to go."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTICE = "Compiling numerical code for its first use. This can take a minute."
_SECONDS_BETWEEN_NOTICES = 60  # from the end of the last compiling


class WorkingClock:
    """A clock that stands still while this process compiles."""

    def __init__(self, read_time: Callable[[], float] = time.monotonic) -> None:
        self._read_time = read_time
        self._depth = 0  # compiling one function compiles those that it calls
        self._stopped_at = 0.0
        self._restarted_at = -float("inf")
        self._seconds_stopped = 0.0

    def now(self) -> float:
        """Return the time in seconds, without the time that went to compiling."""
        return (self._stopped_at if self._depth else self._read_time()) - self._seconds_stopped

    def stop(self) -> None:
        """Take note that compiling has begun, and tell the user unless it is part of what they were just told."""
        if not self._depth:
            self._stopped_at = self._read_time()
            if self._stopped_at - self._restarted_at > _SECONDS_BETWEEN_NOTICES:
                print(NOTICE, file=sys.stderr, flush=True)
        self._depth += 1

    def restart(self) -> None:
        """Take note that the compiling which began last has ended."""
        self._depth -= 1
        if not self._depth:
            self._restarted_at = self._read_time()
            self._seconds_stopped += self._restarted_at - self._stopped_at

    @contextmanager
    def following_numba(self) -> Iterator[None]:
        """Stop whenever Numba compiles within this block. Loading a kernel from the cache is no compiling."""
        from numba.core import event  # here, as the commands that run no kernel are quicker without it

        clock = self

        class CompilerListener(event.Listener):
            def on_start(self, _: event.Event) -> None:
                clock.stop()

            def on_end(self, _: event.Event) -> None:
                clock.restart()

        # Numba sends its `compile` event for some kinds of function only, and `run_pass` for all.
        with event.install_listener("numba:run_pass", CompilerListener()):
            yield


working_clock = WorkingClock()
