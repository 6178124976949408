"""Shares out work that runs in Python, such as agents that step through an environment, among all cores."""

import io
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from wmlab.core.class_pickling import CopyingUnpickler
from wmlab.core.population import Cancelled, Population
from wmlab.core.worker_pickling import dumps_for_worker
from wmlab.core.workers import Workers

Item = TypeVar("Item")
Output = TypeVar("Output")

SECONDS_WORTH_WORKERS = 0.5  # work that ends sooner starts no process
_SECONDS_OF_A_BATCH = 0.3  # a worker gets more items at once until a call lasts this long


class PythonWork(Generic[Item, Output]):
    """Items that the calling thread works off, with help from a worker process for each further thread.

    A worker takes items only once it has started, so short work never waits for it. Whatever fails in a worker, or
    cannot be sent there and back, is done by the calling thread. An item's output must not depend on where it is made.

    Attributes:
        in_workers: The items that workers are busy with.
    """

    def __init__(
        self,
        population: Population,
        items: Sequence[Item],
        work: Callable[[Item], Output],
        finish: Callable[[Item, Output], None],
        work_in_worker: Callable[[Item], Output] | None = None,
    ) -> None:
        """Plan to call `work` on each item, and then in this process `finish` on the item and its output.

        A worker calls a copy of `work` on a copy of the item, or of `work_in_worker` if that is given.
        """
        self._population = population
        self._waiting = deque(items)
        self._work = work
        self._finish = finish
        self._work_in_worker = work_in_worker or work
        self._all_taken = threading.Event()
        self.in_workers: list[Item] = []

    def run(self) -> None:
        """Return once every item is finished."""
        threads = min(self._population.threads, len(self._waiting))
        if threads > 1:
            workers = Workers(self._population)
            self._population.map(lambda _: self._take_part(workers), range(threads))
        self._work_here()  # on any items that workers gave back

    def _take_part(self, workers: Workers) -> None:
        """Do this thread's part of the work."""
        if not workers.serve_this_thread:
            self._work_here()
        elif workers.have_started or not self._all_taken.wait(SECONDS_WORTH_WORKERS):
            self._feed_worker(workers)

    def _work_here(self) -> None:
        """Work on one item after another, until none is waiting."""
        try:
            while items := self._take(1):
                self._population.raise_if_cancelled()
                self._finish(items[0], self._work(items[0]))
        finally:
            self._all_taken.set()

    def _feed_worker(self, workers: Workers) -> None:
        """Hand batches of items to a worker, until none is waiting or one fails."""
        with suppress(Exception):  # a user's object may raise anything as it is pickled
            workers.start(_work_on_batch, dumps_for_worker((self._work_in_worker, [])), until=self._all_taken)
        batch_size = 1
        while batch := self._take(batch_size):
            self._population.raise_if_cancelled()
            began = time.monotonic()
            outputs = self._outputs_from_worker(workers, batch)
            if outputs is None:
                self._waiting.extendleft(reversed(batch))
                return
            for item, output in zip(batch, outputs, strict=True):
                self._finish(item, output)
            if time.monotonic() - began < _SECONDS_OF_A_BATCH:
                batch_size *= 2
            fair_share = len(self._waiting) // self._population.threads
            batch_size = max(min(batch_size, fair_share), 1)

    def _outputs_from_worker(self, workers: Workers, batch: list[Item]) -> list[Output] | None:
        """Return the outputs that a worker makes of these items, or None if anything goes wrong on the way."""
        self.in_workers += batch
        try:
            pickled_outputs = workers.call(_work_on_batch, dumps_for_worker((self._work_in_worker, batch)))
            return CopyingUnpickler(io.BytesIO(pickled_outputs)).load()
        except Cancelled:
            raise
        except Exception:  # if the work itself is at fault, it will raise again in the calling thread
            return None
        finally:
            for item in batch:
                self.in_workers.remove(item)

    def _take(self, most: int) -> list[Item]:
        """Remove up to that many of the waiting items, and return them."""
        items: list[Item] = []
        with suppress(IndexError):
            while len(items) < most:
                items.append(self._waiting.popleft())
        return items


def map_in_python(population: Population, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Return what `population.map` would, for work that runs in Python."""
    outputs: dict[int, Output] = {}
    places = [_Place(index, item) for index, item in enumerate(items)]
    PythonWork(
        population, places, lambda place: work(place.item), lambda place, output: outputs.update({place.index: output})
    ).run()
    return [outputs[index] for index in range(len(items))]


class _Place:
    """An item and its index. It equals only itself, so that items such as arrays are never compared."""

    def __init__(self, index: int, item: Any) -> None:
        self.index = index
        self.item = item


def _work_on_batch(pickled_work_and_items: bytes) -> bytes:
    """Work on each item in a worker process, and return the pickled outputs."""
    work, items = pickle.loads(pickled_work_and_items)
    return dumps_for_worker([work(item) for item in items])
