"""Lengths of time as the terminal states them, and the estimate for some jobs."""

import math
from collections.abc import Sequence
from functools import cache

from wmlab.core import machine, sizing
from wmlab.store.jobs import Job

_SECONDS_TO_START_A_SWEEP = 10
_SECONDS_TO_START_A_JOB = 0.3
_TIMES_THE_NOMINAL_DURATION = 0.7  # real jobs take from a third to one and a half times their nominal duration
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# An estimate may be off by a factor of two, so it is rounded to the nearest of these, or to whole days.
_ROUND_TIMES = {
    _MINUTE: "a minute",
    **{count * _MINUTE: f"{count} minutes" for count in (2, 5, 10, 20, 30)},
    _HOUR: "an hour",
    **{count * _HOUR: f"{count} hours" for count in (2, 3, 5, 10)},
    _DAY: "a day",
}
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


def full_time(jobs: Sequence[Job]) -> str:
    """Return roughly how long these jobs take here, if no member stops early."""
    return rough_duration(_seconds_for(jobs, [1] * len(jobs)))


def estimate(jobs: Sequence[Job]) -> str:
    """Say how long these jobs take here. Nothing tells beforehand when members will stop, so it says so if they may."""
    text = f"Time estimate: {full_time(jobs)} on this machine"
    shortest_time = rough_duration(_seconds_for(jobs, [job.least_share for job in jobs]))
    if shortest_time == full_time(jobs):
        return f"{text}."
    return f"{text} if no member stops early. Members stop once they have learned, so it may take much less."


def likely_seconds(job: Job) -> float:
    """Return a single guess at a job's time here. It is midway, on a logarithmic scale, between its least and most."""
    return _SECONDS_TO_START_A_JOB + _seconds_of_work(job) * job.least_share**0.5


def _seconds_for(jobs: Sequence[Job], shares: Sequence[float]) -> float:
    """Return the time of a sweep in which each job does that share of its full work."""
    work = sum(share * _seconds_of_work(job) for job, share in zip(jobs, shares, strict=True))
    return _SECONDS_TO_START_A_SWEEP + _SECONDS_TO_START_A_JOB * len(jobs) + work


def _seconds_of_work(job: Job) -> float:
    """Return the likely duration of a job's arithmetic, if no member stops early."""
    threads = min(job.config["threads"] or _cores(), len(job.members))
    return _TIMES_THE_NOMINAL_DURATION * sizing.seconds(job.flops) / threads
