"""The time that a sweep still needs, judged from the pace of its jobs so far."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wmlab.store.jobs import Job

Kind = tuple[str, ...]  # a task, a model and a protocol. The costs of one kind's jobs are wrong by about one factor.


@dataclass
class _RunningJob:
    """What is known of a job that has not ended. Times are in seconds."""

    job: Job
    began_at: float
    first_heard_at: float  # when it first reported its progress
    done_before: float  # the share that an earlier attempt may have done
    heard_at: float
    done: float

    @property
    def seconds_in_all(self) -> float | None:
        """How long the job will have run when it ends, or None until it is seen to advance."""
        if self.done <= self.done_before or self.heard_at == self.first_heard_at:
            return None
        seconds_per_share = (self.heard_at - self.first_heard_at) / (self.done - self.done_before)
        return self.heard_at - self.began_at + (1 - self.done) * seconds_per_share


class Forecast:
    """A running estimate of the time to go. Each method is told the present time, in seconds on any clock.

    Each job has a nominal duration, from its cost. The jobs that have run show how much longer their kind really takes.
    """

    def __init__(self, nominal_seconds: Callable[[Job], float]) -> None:
        self._nominal_seconds = nominal_seconds
        self._waiting: dict[Kind, Counter[float]] = {}  # how many jobs of each nominal duration have not begun
        self._running: dict[int, _RunningJob] = {}  # by the job's number
        self._idle_since: deque[float] = deque()  # when each worker that is now between jobs ended its last
        self._real_seconds: dict[Kind, float] = defaultdict(float)  # of the jobs that have ended
        self._nominal_seconds_run: dict[Kind, float] = defaultdict(float)  # of the same jobs

    def plan(self, jobs: Iterable[Job], finished: Iterable[Job] = ()) -> None:
        """Say what is to run, in all stages. Examples may stand for jobs to come, or for those that are `finished`."""
        self._waiting = {}
        for job in jobs:
            self._waiting.setdefault(_kind_of(job), Counter())[self._nominal_seconds(job)] += 1
        for job in finished:
            self._stop_waiting_for(job)

    def progress(self, job: Job, done: float, now: float, is_resumed: bool = False) -> None:
        """Take note that a job has done this share of its work, some of it earlier if it `is_resumed`."""
        if done == 0:
            return  # the first stretch of work may include compiling, so the pace is timed from its end
        if job.number not in self._running:
            self._stop_waiting_for(job)
            # A worker's first job is timed from here, as its imports and compiling are not repeated.
            began_at = self._idle_since.popleft() if self._idle_since else now
            self._running[job.number] = _RunningJob(job, began_at, now, done if is_resumed else 0, now, done)
        running = self._running[job.number]
        if done != running.done:  # a launcher's job is polled more often than it reports
            running.heard_at = now
            running.done = done

    def ended(self, job: Job, has_result: bool, now: float) -> None:
        """Take note that a job has ended. One that failed says nothing of the pace."""
        self.progress(job, 1, now)
        running = self._running.pop(job.number)
        self._idle_since.append(now)
        if has_result:
            self._real_seconds[_kind_of(job)] += now - running.began_at
            self._nominal_seconds_run[_kind_of(job)] += self._nominal_seconds(job)

    def seconds_to_go(self, now: float) -> float | None:
        """Return the time until the last job ends, or None while nothing shows the pace."""
        paces = self._paces()
        if not paces:
            return None
        rests = []
        for running in self._running.values():
            at_its_kinds_pace = paces.get(_kind_of(running.job), 1) * self._nominal_seconds(running.job)
            seconds_in_all = running.seconds_in_all or at_its_kinds_pace
            rests.append(max(running.began_at + seconds_in_all - now, 0))
        work = sum(rests)
        longest = max(rests, default=0)
        for kind, counts in self._waiting.items():
            work += paces.get(kind, 1) * sum(seconds * count for seconds, count in counts.items())
            longest = max(longest, paces.get(kind, 1) * max(counts, default=0))
        workers = len(self._running) + len(self._idle_since)
        return max(work / workers, longest)

    def _paces(self) -> dict[Kind, float]:
        """Return the real seconds for each nominal second, for each kind of job that has shown its pace."""
        real = self._real_seconds.copy()
        nominal = self._nominal_seconds_run.copy()
        for running in self._running.values():
            if seconds_in_all := running.seconds_in_all:
                real[_kind_of(running.job)] += seconds_in_all
                nominal[_kind_of(running.job)] += self._nominal_seconds(running.job)
        return {kind: seconds / nominal[kind] for kind, seconds in real.items() if seconds}

    def _stop_waiting_for(self, job: Job) -> None:
        """Strike the waiting job that is most like this one."""
        if counts := self._waiting.get(_kind_of(job)):
            seconds = self._nominal_seconds(job)
            nearest = seconds if seconds in counts else min(counts, key=lambda other: abs(other - seconds))
            counts[nearest] -= 1
            if not counts[nearest]:
                del counts[nearest]


def _kind_of(job: Job) -> Kind:
    return tuple(str(job.choices.get(group)) for group in ("task", "model", "protocol"))
