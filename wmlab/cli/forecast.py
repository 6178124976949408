"""The time that a sweep still needs, judged from the pace of its jobs so far."""

import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import NamedTuple

from wmlab.core.work_done import WorkDone
from wmlab.store.jobs import Job


class TimeToGo(NamedTuple):
    """The seconds that some work should still take, and the seconds that it takes if no further member stops early.

    `likely` is None if it depends mostly on when members will stop, and nothing tells that yet.
    """

    likely: float | None
    most: float


class _Kind(NamedTuple):
    """A kind of job. The costs of one kind's jobs are wrong by about one factor."""

    parts: tuple[str, ...]  # the task, the model and the protocol
    may_stop: bool  # whether stopping early could spare most of the work

    @classmethod
    def of(cls, job: Job) -> "_Kind":
        parts = tuple(str(job.choices.get(group)) for group in ("task", "model", "protocol"))
        return cls(parts, may_stop=job.least_share < 0.5)


@dataclass(frozen=True)
class _Experience:
    """Sums of seconds over some jobs that have shown their pace."""

    real: float = 0
    nominal: float = 0  # of the work that was done in the real seconds
    budgets: float = 0  # the nominal seconds of the jobs that have shown how much of their budgets they use
    used: float = 0  # of those budgets

    @classmethod
    def of_job(cls, real: float, budget: float, work: WorkDone) -> "_Experience":
        """Return what a job shows that did this work in `real` seconds, and whose nominal duration is `budget`."""
        if work.likely is None:
            return cls(real, work.spent * budget)
        return cls(real, work.spent * budget, budget, work.likely * budget)

    def __add__(self, other: "_Experience") -> "_Experience":
        return _Experience(*map(operator.add, astuple(self), astuple(other)))

    @property
    def pace(self) -> float:
        """The real seconds for each nominal second."""
        return self.real / self.nominal if self.nominal else 1

    @property
    def usual_share(self) -> float | None:
        """The share of its budget that a job uses, or None if no job has shown it."""
        return self.used / self.budgets if self.budgets else None


@dataclass
class _RunningJob:
    """The first and the latest report of a job that has not ended. Times are in seconds."""

    job: Job
    began_at: float
    first_heard_at: float
    first_spent: float  # this may include the work of an earlier attempt
    heard_at: float
    work: WorkDone

    @property
    def seconds_per_budget(self) -> float | None:
        """How long the job's whole budget would take at its pace, or None until the job is seen to advance."""
        advance = self.work.spent - self.first_spent
        if advance <= 0 or self.heard_at <= self.first_heard_at:
            return None
        return (self.heard_at - self.first_heard_at) / advance

    def seconds_until(self, moment: float) -> float:
        """Return how long the job had run by that moment, with the work that it did before its first report."""
        unseen_work = self.first_spent * (self.seconds_per_budget or 0)
        return max(self.first_heard_at - self.began_at, unseen_work) + moment - self.first_heard_at


class Forecast:
    """A running estimate of the time to go. Each method is told the present time, in seconds on any clock.

    Each job has a nominal duration, which is that of its whole budget. The jobs that have run show how much longer
    their kind really takes, and how much of the budget its members use.
    """

    def __init__(self, nominal_seconds: Callable[[Job], float]) -> None:
        self._nominal_seconds = nominal_seconds
        self._waiting: dict[_Kind, Counter[float]] = {}  # how many jobs of each nominal duration have not begun
        self._running: dict[int, _RunningJob] = {}  # by the job's number
        self._idle_since: deque[float] = deque()  # when each worker that is now between jobs ended its last
        self._of_ended_jobs: dict[_Kind, _Experience] = defaultdict(_Experience)

    def plan(self, jobs: Iterable[Job], finished: Iterable[Job] = ()) -> None:
        """Say what is to run, in all stages. Examples may stand for jobs to come, or for those that are `finished`."""
        self._waiting = {}
        for job in jobs:
            self._waiting.setdefault(_Kind.of(job), Counter())[self._nominal_seconds(job)] += 1
        for job in finished:
            self._stop_waiting_for(job)

    def progress(self, job: Job, work: WorkDone, now: float) -> None:
        """Take note of how far a job has come."""
        if job.number not in self._running:
            self._stop_waiting_for(job)
            # A worker's first job is timed from here, as its imports are not repeated.
            began_at = self._idle_since.popleft() if self._idle_since else now
            self._running[job.number] = _RunningJob(job, began_at, now, work.spent, now, work)
        running = self._running[job.number]
        if work.spent != running.work.spent:  # a launcher's job is polled more often than it reports
            running.heard_at = now
        running.work = work

    def ended(self, job: Job, has_result: bool, now: float) -> None:
        """Take note that a job has ended. One that failed says nothing of the pace."""
        if job.number not in self._running:
            self.progress(job, WorkDone(1), now)
        running = self._running.pop(job.number)
        self._idle_since.append(now)
        seconds = running.seconds_until(now)
        if has_result and seconds:
            # A launcher's last report may be old, so the job may have used more than it said.
            used = running.work.likely or running.work.spent or 1
            work = WorkDone(used, used, used)
            self._of_ended_jobs[_Kind.of(job)] += _Experience.of_job(seconds, self._nominal_seconds(job), work)

    def time_to_go(self, now: float) -> TimeToGo | None:
        """Return the time until the last job ends, or None while nothing shows the pace."""
        experience = self._experience()
        if not any(sums.real for sums in experience.values()):
            return None
        rests: Counter[TimeToGo] = Counter()
        for running in self._running.values():
            kind = _Kind.of(running.job)
            rests[self._rest_of_running(running, experience[kind].pace, _usual_share(kind, experience), now)] += 1
        for kind, counts in self._waiting.items():
            usual_share = _usual_share(kind, experience)
            for nominal_seconds, count in counts.items():
                rests[_time_of_waiting(kind, nominal_seconds, experience[kind].pace, usual_share)] += count
        return _joint_time(rests, workers=len(self._running) + len(self._idle_since))

    def _experience(self) -> dict[_Kind, _Experience]:
        """Return what the ended and the running jobs have shown of each kind."""
        experience = defaultdict(_Experience, self._of_ended_jobs)
        for running in self._running.values():
            if running.seconds_per_budget:
                seconds = running.seconds_until(running.heard_at)
                budget = self._nominal_seconds(running.job)
                experience[_Kind.of(running.job)] += _Experience.of_job(seconds, budget, running.work)
        return experience

    def _rest_of_running(self, running: _RunningJob, pace: float, usual_share: float | None, now: float) -> TimeToGo:
        """Return the time that a running job still needs, at its own pace if it has shown one."""
        seconds_per_budget = running.seconds_per_budget or pace * self._nominal_seconds(running.job)
        work = running.work.judged_by(usual_share)

        def seconds_to_reach(share: float) -> float:
            return max((share - work.spent) * seconds_per_budget - (now - running.heard_at), 0)

        return TimeToGo(None if work.likely is None else seconds_to_reach(work.likely), seconds_to_reach(work.most))

    def _stop_waiting_for(self, job: Job) -> None:
        """Strike the waiting job that is most like this one."""
        if counts := self._waiting.get(_Kind.of(job)):
            seconds = self._nominal_seconds(job)
            nearest = seconds if seconds in counts else min(counts, key=lambda other: abs(other - seconds))
            counts[nearest] -= 1
            if not counts[nearest]:
                del counts[nearest]


def _usual_share(kind: _Kind, experience: dict[_Kind, _Experience]) -> float | None:
    """Return the share of its budget that a job should use. Until its kind has shown that, the other kinds stand in."""
    if not kind.may_stop:
        return 1
    if experience[kind].usual_share:
        return experience[kind].usual_share
    others = [sums for other, sums in experience.items() if other.may_stop and sums.usual_share]
    if len(others) < 2:  # one kind alone says too little of another
        return None
    pooled = sum(others, _Experience())
    return min(pooled.pace * pooled.used / pooled.budgets, 1)


def _time_of_waiting(kind: _Kind, nominal_seconds: float, pace: float, usual_share: float | None) -> TimeToGo:
    """Return the time of a job that has not begun."""
    seconds = pace * nominal_seconds
    if kind.may_stop and usual_share == 1:
        # Agents that end their episodes or rounds early show as a quick pace, which the next job may not keep.
        return TimeToGo(seconds, max(seconds, nominal_seconds))
    return TimeToGo(None if usual_share is None else usual_share * seconds, seconds)


def _joint_time(rests: Counter[TimeToGo], workers: int) -> TimeToGo:
    """Return the time in which the workers get through jobs that need these times."""

    def shared(seconds_of: Callable[[TimeToGo], float]) -> float:
        total = sum(count * seconds_of(rest) for rest, count in rests.items())
        return max([total / workers, *map(seconds_of, rests)])

    most = shared(lambda rest: rest.most)
    # The jobs whose time is unknown may need anything from no time to their most.
    shortest = shared(lambda rest: rest.likely or 0)
    longest = shared(lambda rest: rest.most if rest.likely is None else rest.likely)
    return TimeToGo((shortest + longest) / 2 if longest <= 2 * shortest else None, most)
