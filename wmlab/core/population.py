"""The members that a job runs, with their random streams, their threads and their progress."""

import os
import threading
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from wmlab.core.checkpoint import Checkpoint
from wmlab.core.live_curves import LiveCurves
from wmlab.core.work_done import WorkDone

Item = TypeVar("Item")
Output = TypeVar("Output")

# The streams for these purposes are new at each stage, so that further training does not repeat the same trials.
_TRAINING_PURPOSES = ("training", "training noise", "order", "dropout")
_NO_MEMBER = -1  # stands for the member in the address of a stream that all members share


def _ignore_progress(work: WorkDone | None, note: str) -> None:
    pass


class Cancelled(Exception):
    """The signal that ends a member's thread after another thread has failed or been interrupted."""


@dataclass(frozen=True)
class Population:
    """The members that are run together. A member is one seed's network or agent.

    Attributes:
        seed: The root of every random stream.
        members: The members' numbers. A member's streams depend on its number, and not on the other members.
        threads: How many threads `map` uses.
        progress: The function to call with the work that is done, or None once training is over, and a note for the
            user.
        checkpoint: Where to save the state of training.
        initial_weights: The weights to start from, by name, with a row for each member. It is empty if the members
            draw their own.
        code: A text that differs between jobs that run different code.
        evaluate_on: The trials that judge the members: `test`, or `validation`, in which case no test trial is drawn.
        stage: How many earlier runs have trained these members, through `train.init_from`.
        curves: Where to add the loss or the reward as training goes, so that the user can watch it.
    """

    seed: int
    members: range
    threads: int = 1
    progress: Callable[[WorkDone | None, str], None] = _ignore_progress
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    initial_weights: dict[str, np.ndarray] = field(default_factory=dict)
    code: str = ""
    evaluate_on: str = "test"
    stage: int = 0
    curves: LiveCurves = field(default_factory=LiveCurves)
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def __len__(self) -> int:
        return len(self.members)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only what picks the random streams and the trials, which is all that another process needs."""
        return partial(Population, evaluate_on=self.evaluate_on, stage=self.stage), (self.seed, self.members)

    def initial_weights_of(self, member: int) -> dict[str, np.ndarray] | None:
        """Return the weights that a member starts from, or None if it draws its own."""
        if not self.initial_weights:
            return None
        row = self.members.index(member)
        return {name: weights[row] for name, weights in self.initial_weights.items()}

    def rng(self, member: int, purpose: str, *position: int) -> np.random.Generator:
        """Return a new generator at the start of one member's stream for this purpose and position.

        The same address always gives the same numbers, so a resumed run finds its streams without any saved state.
        """
        if self.stage and purpose in _TRAINING_PURPOSES:
            purpose = f"{purpose} at stage {self.stage}"
        address = (member + 1, zlib.crc32(purpose.encode()), *position)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=address))

    def shared_rng(self, purpose: str, *position: int) -> np.random.Generator:
        """Return a generator of a stream that all members and conditions with this seed share, as for test trials."""
        return self.rng(_NO_MEMBER, purpose, *position)

    def map(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
        """Call `work` on each item, using all threads, and return the outputs in the order of the items.

        Kernels release the GIL, so the calls really overlap. If one call raises, the other threads are cancelled.
        """
        waiting: SimpleQueue[int] = SimpleQueue()
        for index in range(len(items)):
            waiting.put(index)
        outputs: list[Any] = [None] * len(items)

        work_off_queue = partial(self._work_off_queue, work, items, waiting, outputs)
        extra_threads = min(self.threads, len(items)) - 1  # the calling thread works too
        try:
            futures = [_submit(work_off_queue, self.threads - 1) for _ in range(extra_threads)]
            work_off_queue()
            for future in futures:
                future.result()
        except BaseException:
            self._cancelled.set()
            raise
        self.raise_if_cancelled()
        return outputs

    def raise_if_cancelled(self) -> None:
        """Raise `Cancelled` if another thread has failed or been interrupted.

        Long loops call this between stretches of work, so that Ctrl-C stops every thread.
        """
        if self._cancelled.is_set():
            raise Cancelled

    def _work_off_queue(
        self, work: Callable[[Item], Output], items: Sequence[Item], waiting: SimpleQueue[int], outputs: list[Output]
    ) -> None:
        """Fill `outputs` at each index that this thread takes from `waiting`, until none is left or a thread fails."""
        try:
            while True:
                self.raise_if_cancelled()
                index = waiting.get_nowait()
                outputs[index] = work(items[index])
        except (Empty, Cancelled):
            return
        except BaseException:
            self._cancelled.set()
            raise


def _submit(function: Callable[[], None], threads: int) -> Future[None]:
    """Hand the function to this process's pool of that many threads, and give the pool up if Ctrl-C interrupts that.

    A pool that is interrupted while it starts a thread loses track of it. Unless the pool is shut down, that thread
    waits for work for ever, and the process cannot end.
    """
    pool = _thread_pool(threads)
    try:
        return pool.submit(function)
    except BaseException:
        _thread_pool.cache_clear()
        pool.shutdown(wait=False)
        raise


@cache
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    """Return this process's pool of that many threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="wmlab")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_thread_pool.cache_clear)
