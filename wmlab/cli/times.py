"""Lengths of time as the terminal states them, and the estimate for some jobs."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from wmlab.cli.forecast import TimeToGo
from wmlab.core import machine, sizing
from wmlab.store.jobs import Job

_SECONDS_TO_START_A_SWEEP = 10
_SECONDS_TO_START_A_JOB = 0.3
_TIMES_THE_NOMINAL_DURATION = 0.7  # real jobs take from a third to one and a half times their nominal duration
_WIDEST_UNSTATED_MARGIN = 2  # Where early stopping can change a time by more than this factor, the words say so.
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# An estimate may be off by a factor of two, so it is rounded to the nearest of these, or to whole days.
_ROUND_TIMES = {
    _MINUTE: "a minute",
    **{count * _MINUTE: f"{count} minutes" for count in (2, 5, 10, 20, 30)},
    _HOUR: "an hour",
    **{count * _HOUR: f"{count} hours" for count in (2, 3, 5, 10)},
    _DAY: "a day",
}
_AT_MOST = "at most"
_cores = cache(machine.cores)


def duration(seconds: float) -> str:
    """Return a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * _MINUTE:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:.1f} h"


def rough_duration(seconds: float) -> str:
    """Return a length of time with no more precision than an estimate has, as in "about 5 minutes"."""
    if seconds < _MINUTE / 2:
        return "under a minute"
    if seconds >= 1.5 * _DAY:
        return f"about {float(f'{seconds / _DAY:.1g}'):,.0f} days"
    nearest = min(_ROUND_TIMES, key=lambda round_time: abs(math.log(round_time / seconds)))
    return f"about {_ROUND_TIMES[nearest]}"


def time_to_go_in_words(time_to_go: TimeToGo | None) -> str:
    """Return a forecast as a phrase, or nothing if there is no forecast or no work is left."""
    if time_to_go is None or not time_to_go.most:
        return ""
    likely, most = time_to_go
    if likely is None:
        return f"at this pace, at most {duration(most)} to go"
    if most > _WIDEST_UNSTATED_MARGIN * max(likely, 1):
        return f"at this pace, probably {duration(likely)} to go, and at most {duration(most)}"
    return f"at this pace, {duration(likely)} to go"


def time_here(jobs: Sequence[Job]) -> str:
    """Return roughly how long these jobs take on this machine, as in "about an hour" or "at most about an hour"."""
    return _rough_time(jobs, _threads_here)


def estimate(jobs: Sequence[Job], run_here: bool) -> str:
    """Say how long these jobs take. A launcher runs them side by side, so then it is the longest job that counts."""
    if run_here or not jobs:
        time = time_here(jobs)
        text = f"Time estimate: {time} on this machine"
    else:
        time = _rough_time([max(jobs, key=lambda job: job.flops)], lambda job: 1)
        text = f"Time estimate: the longest job takes {time} on one core"
    return f"{text}, and far less if the members learn quickly." if time.startswith(_AT_MOST) else f"{text}."


def nominal_seconds(job: Job) -> float:
    """Return the time of a job on this machine if no member stops early, judged from the job's cost alone."""
    return _SECONDS_TO_START_A_JOB + _seconds_on_one_core(job) / _threads_here(job)


def _rough_time(jobs: Sequence[Job], threads_of: Callable[[Job], int]) -> str:
    """Return the time of these jobs in turn. It is a bound if members may stop early, as nothing tells when."""
    longest = shortest = _SECONDS_TO_START_A_SWEEP + _SECONDS_TO_START_A_JOB * len(jobs)
    for job in jobs:
        seconds = _seconds_on_one_core(job) / threads_of(job)
        longest += seconds
        shortest += job.least_share * seconds
    is_bound = longest > _WIDEST_UNSTATED_MARGIN * shortest and longest >= _MINUTE / 2
    return f"{_AT_MOST} {rough_duration(longest)}" if is_bound else rough_duration(longest)


def _seconds_on_one_core(job: Job) -> float:
    """Return the likely duration of a job's arithmetic, if no member stops early."""
    return _TIMES_THE_NOMINAL_DURATION * sizing.seconds(job.flops)


def _threads_here(job: Job) -> int:
    return min(job.config["threads"] or _cores(), len(job.members))
