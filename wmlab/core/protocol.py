"""The interface between a job and its protocol, which says how members are trained and what is measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from wmlab.core.description import Description
from wmlab.core.population import Population
from wmlab.core.sequences import SequenceTask, Shape

if TYPE_CHECKING:
    from wmlab.core.networks import TrainingData
    from wmlab.core.result import Result

Rebuild = Callable[[str], Any]  # takes "task" or "model", and makes that part of the job again from its config

COPIES_OF_RESULTS = 3  # how many copies of the results to allow for in memory, while they are joined and summarised


class Cost(NamedTuple):
    """Rough upper bounds on a job's needs, used to size its chunks, refuse what cannot fit, and estimate its time.

    Attributes:
        member_bytes: The memory held for every member of a chunk, which is the members that run together.
        thread_bytes: The memory held by every thread at work.
        flops: The most floating-point operations that one member takes. A small kernel states the amount of matrix
            work that would take as long.
        result_bytes: The size of one member's tables and weights.
        device_bytes: The memory of the GPU that holds the members, or 0 if no GPU does.
        least_share: The share of `flops` that a member takes if it stops at its first chance.
        test_share: The share of `flops` that goes to the tests after training, which report no progress.
    """

    member_bytes: float
    thread_bytes: float
    flops: float
    result_bytes: float = 0
    device_bytes: float = 0
    least_share: float = 1
    test_share: float = 0

    def with_member_bytes(self, working: float = 0, results: float = 0) -> "Cost":
        """Return this cost with further bytes for each member: `working` while it runs, and `results` to keep."""
        return self._replace(
            member_bytes=self.member_bytes + working + COPIES_OF_RESULTS * results,
            result_bytes=self.result_bytes + results,
        )


class Protocol(ABC):
    """A way to train members on a task and to measure them. The config group `protocol` holds these."""

    @abstractmethod
    def prepare(self, task: Any, model: Any) -> Cost:
        """Return the job's cost, or raise `SettingError` if the task and the model do not fit this protocol.

        This is called before any job of the sweep starts.
        """

    @abstractmethod
    def run(self, task: Any, model: Any, population: Population) -> "Result":
        """Train and test the population's members, and return their tables and weights."""

    @abstractmethod
    def describe(self, task: Any, model: Any) -> Description:
        """Return the measures and figures of the tables that `run` makes."""

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Raise `SettingError` if a task or an agent does not repeat itself at the same seed."""
        return

    def sequence_tasks(self, task: Any, model: Any) -> list[SequenceTask]:
        """Return every form of the task that members are trained or tested on, if the task draws trials."""
        return []

    def training_data(self, task: Any, population: Population) -> "TrainingData | None":
        """Return what a network is fitted to, or None if under this protocol it learns online."""
        return None

    def shape(self, task: Any) -> Shape:
        """Return the shape of the trials that a network is trained on."""
        return Shape.of(task)

    def probe_keys(self) -> list[str]:
        """Return the job's keys that ask for further tests of the trained members."""
        return []

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the job's keys that have no effect under this protocol, each with the reason."""
        return {}
