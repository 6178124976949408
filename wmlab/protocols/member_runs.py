"""Running members one by one, with checkpoints of both the finished members and those that are under way."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from wmlab.core.checkpoint import Checkpoint
from wmlab.core.population import Population
from wmlab.core.python_work import PythonWork
from wmlab.core.shares import MemberShares

State = TypeVar("State")
Output = TypeVar("Output")


class MemberRun:
    """One member's run, through which a protocol saves and restores that member's progress.

    Attributes:
        spent: The share of its budget that the member had used at its last pause.
        stage: The shares of the budget at which the present stage, such as practice or a test, starts and ends.
    """

    def __init__(self, population: Population, member: int, tally: "_MemberTally[Any] | None") -> None:
        """Start a member's run. In a worker process it has no `tally` to report to."""
        self.member = member
        self.checkpoint = population.checkpoint.of_member(member)
        self.spent = 0.0
        self.stage = (0.0, 1.0)
        self._population = population
        self._tally = tally

    def restore_or_start(self, start: Callable[[], State]) -> State:
        """Return the member's state as it was last saved, or the state that `start` makes if none was."""
        return self.checkpoint.load_object() or start()

    def report(self, spent: float) -> None:
        """Tell the user's display that the member has used this share of its stage."""
        stage_start, stage_end = self.stage
        self.spent = stage_start + spent * (stage_end - stage_start)
        if self._tally:
            self._tally.advance(self.member, self.spent)

    def pause(self, state: Any, spent: float = 0) -> None:
        """Raise if the job was cancelled, and save `state` if a checkpoint is due. Call between stretches of work.

        `spent` is the share of the stage, such as of its episodes, that the member has used. It sets the time estimate.
        """
        self._population.raise_if_cancelled()
        self.report(spent)
        if self.checkpoint.is_due:
            self.checkpoint.save_object(state)
            if self._tally:
                self._tally.save_if_due()


def run_members(
    population: Population, run_member: Callable[[MemberRun], Output], in_python: bool = False, may_stop: bool = False
) -> list[Output]:
    """Run each member that has not finished yet, and return the outputs of all members in order.

    Args:
        population: The members, and how many of them may run at once.
        run_member: The function that runs one member to its end.
        in_python: Whether that function spends its time in Python. Threads would then only wait for each other, so
            worker processes take their place.
        may_stop: Whether a member may end before it has used its budget.
    """
    tally: _MemberTally[Output] = _MemberTally(population, may_stop)
    unfinished = [member for member in population.members if member not in tally.outputs]
    run_here = partial(_run_to_the_end, population, run_member, tally)
    if in_python:
        run_in_worker = partial(_run_to_the_end, population, run_member, None)
        work = PythonWork(population, unfinished, run_here, tally.end, run_in_worker)
        tally.in_workers = work.in_workers
        work.run()
    else:
        population.map(lambda member: tally.end(member, run_here(member)), unfinished)
    return [tally.outputs[member] for member in population.members]


def _run_to_the_end(
    population: Population, run_member: Callable[[MemberRun], Output], tally: "_MemberTally[Output] | None", member: int
) -> tuple[Output, float]:
    """Run one member, and return its output and the share of its budget that it used."""
    run = MemberRun(population, member, tally)
    return run_member(run), run.spent


class _MemberTally(Generic[Output]):
    """The outputs of the members that have finished, and the progress of the others.

    Finished members are saved in batches, each under the number of its first member.
    """

    def __init__(self, population: Population, may_stop: bool) -> None:
        self._population = population
        self._shares = MemberShares(population, may_stop)
        self._unsaved_members: list[int] = []
        self._timer = self._new_timer()
        self._lock = threading.Lock()
        self.in_workers: Sequence[int] = ()
        self.outputs: dict[int, Output] = {}
        for member in population.members:
            self.outputs |= self._batch_checkpoint(member).load_object() or {}
        for member in self.outputs:
            self._shares.end(member, has_just_run=False)

    def advance(self, member: int, spent: float) -> None:
        """Note how far a member has come. Workers say nothing until they end, but go at about the same pace."""
        for running_member in (*self.in_workers[: self._population.threads - 1], member):
            self._shares.advance(running_member, spent)

    def end(self, member: int, output_and_spent: tuple[Output, float]) -> None:
        """Keep a finished member's output."""
        output, spent = output_and_spent
        with self._lock:
            self.outputs[member] = output
            self._unsaved_members.append(member)
        self.save_if_due()
        self._shares.end(member, spent)

    def save_if_due(self) -> None:
        """Save the members that have finished since the last batch, and drop their own checkpoints."""
        with self._lock:
            if self._unsaved_members and self._timer.is_due:
                batch = {member: self.outputs[member] for member in self._unsaved_members}
                self._batch_checkpoint(self._unsaved_members[0]).save_object(batch)
                for member in self._unsaved_members:
                    self._population.checkpoint.of_member(member).discard()
                self._unsaved_members.clear()
                self._timer = self._new_timer()

    def _new_timer(self) -> Checkpoint:
        """Return a checkpoint that is never written, and only says when the next batch is due."""
        return self._population.checkpoint.of_member("timer")

    def _batch_checkpoint(self, first_member: int) -> Checkpoint:
        """Return the checkpoint of the batch of finished members that starts with this one."""
        return self._population.checkpoint.of_member(f"{first_member}-finished")
