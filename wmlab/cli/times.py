"""Lengths of time as the terminal states them, and the estimate for some jobs."""

from collections.abc import Sequence
from functools import cache
from statistics import geometric_mean

from wmlab.core import machine, sizing
from wmlab.store.jobs import Job

# Each pair is the least and the most. The most for a sweep allows for compiling the kernels.
_SECONDS_TO_START_A_SWEEP = (2, 45)
_SECONDS_TO_START_A_JOB = (0.1, 1)
_TIMES_THE_NOMINAL_DURATION = (1 / 3, 1.5)
_cores = cache(machine.cores)


def duration(seconds: float) -> str:
    """Return a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def estimate(jobs: Sequence[Job]) -> str:
    """Return the time that these jobs take here. It is a range, as nothing says beforehand when members will stop."""
    least: float = _SECONDS_TO_START_A_SWEEP[0]
    most: float = _SECONDS_TO_START_A_SWEEP[1]
    for job in jobs:
        nominal = _seconds_of_work(job)
        least += _SECONDS_TO_START_A_JOB[0] + _TIMES_THE_NOMINAL_DURATION[0] * nominal * job.least_share
        most += _SECONDS_TO_START_A_JOB[1] + _TIMES_THE_NOMINAL_DURATION[1] * nominal
    return f"{duration(least)} to {duration(most)}"


def likely_seconds(job: Job) -> float:
    """Return a single guess at a job's time here, which is midway through its range on a logarithmic scale."""
    work = _seconds_of_work(job) * geometric_mean(_TIMES_THE_NOMINAL_DURATION) * job.least_share**0.5
    return geometric_mean(_SECONDS_TO_START_A_JOB) + work


def _seconds_of_work(job: Job) -> float:
    """Return the nominal duration of a job's arithmetic, if no member stops early."""
    threads = min(job.config["threads"] or _cores(), len(job.members))
    return sizing.seconds(job.flops) / threads
