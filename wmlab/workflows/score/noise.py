"""Fits a network's noise to people's overall error in a task, on members that are not scored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from wmlab.config.parts import selection_seed
from wmlab.config.sharding import replanned_with
from wmlab.running.stages import Stages
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import Job
from wmlab.store.loading import read_job
from wmlab.workflows.score.entries import entries_of
from wmlab.workflows.score.notes import (
    ALL_DIVERGED,
    ALWAYS_BETTER,
    ALWAYS_WORSE,
    CALIBRATION,
    DIVERGED_WITH_MORE,
    NOISE,
    notes_of,
)
from wmlab.workflows.score.planning import Contender

# By level of noise, how far the members' overall error lies above people's. It is NaN if all of them diverged.
ExcessErrors = Mapping[float, float]
_SHARE_OF_TEST_TRIALS = 0.25  # an overall error needs fewer trials than an effect does


class FittedNoise(NamedTuple):
    """A level of noise, with a remark if it does not give people's error."""

    level: float
    note: str = ""


def next_level(levels: Sequence[float], tried: ExcessErrors) -> float | None:
    """Return the middle one of the levels between which people's error must lie, or None if all were tried."""
    too_low, too_high = _bracket(tried)
    open_levels = [level for level in levels if too_low < level < too_high]
    return open_levels[len(open_levels) // 2] if open_levels else None


def fitted_noise(tried: ExcessErrors) -> FittedNoise:
    """Interpolate between the two levels whose errors lie on either side of people's, or else take the nearest end."""
    too_low, too_high = _bracket(tried)
    if all(math.isnan(excess) for excess in tried.values()):
        return FittedNoise(too_high, ALL_DIVERGED)
    if too_low not in tried:
        return FittedNoise(too_high, ALWAYS_WORSE)
    if too_high not in tried:
        return FittedNoise(too_low, ALWAYS_BETTER)
    if math.isnan(tried[too_high]):
        return FittedNoise(too_low, DIVERGED_WITH_MORE)
    share = tried[too_low] / (tried[too_low] - tried[too_high])
    level = too_low + share * (too_high - too_low)
    return FittedNoise(float(f"{level:.3g}"))


def _bracket(tried: ExcessErrors) -> tuple[float, float]:
    """Return the highest level that gave less error than people's, and the lowest that did not."""
    too_low = [level for level, excess in tried.items() if excess < 0]
    too_high = [level for level in tried if level not in too_low]
    return max(too_low, default=-math.inf), min(too_high, default=math.inf)


def most_tries(contender: Contender) -> int:
    """Return the number of levels that the search tries at most."""
    return len(contender.noise_levels).bit_length()


def calibration_job(contender: Contender, level: float, members: int) -> Job:
    """Return the job that tries one level of noise, on members of another seed than the scored ones."""
    job = contender.job
    size_key = "test_size" if "test_size" in job.config["protocol"] else "episodes"
    values = {
        NOISE: level,
        "seed": selection_seed(job.config["seed"]),
        "seeds": members,
        "first_member": 0,
        "shards": 1,
        f"protocol.{size_key}": round(_SHARE_OF_TEST_TRIALS * job.config["protocol"][size_key]),
    }
    job = replace(job, labels=job.labels | {NOISE: level}).with_notes(replace(notes_of(job), stage=CALIBRATION))
    return replanned_with(job, values)[0]


def scoring_jobs(contenders: Sequence[Contender], members: int, stages: Stages) -> list[Job]:
    """Run what is left of the searches, with that many members at each level, and return the jobs to be scored."""
    jobs = []
    for contender, tried in zip(contenders, _search(contenders, members, stages), strict=True):
        job = contender.job
        values = {}
        if tried:
            noise = fitted_noise(tried)
            values = {NOISE: noise.level}
            job = replace(job, labels=job.labels | values).with_notes(replace(notes_of(job), noise_note=noise.note))
        jobs += replanned_with(job, values)
    return jobs


def _search(contenders: Sequence[Contender], members: int, stages: Stages) -> list[dict[float, float]]:
    """Return what each contender's search has tried. The searches advance together, so a launcher has many jobs."""
    all_tried: list[dict[float, float]] = [{} for _ in contenders]
    job_count = sum(map(most_tries, contenders))
    if not job_count:
        return all_tried
    sweep = stages.sweep(CALIBRATION)
    stages.watcher.expect(job_count, len(sweep.jobs("finished")))

    jobs_before = 0
    while tries := _next_tries(contenders, all_tried):
        if len(sweep.plan.jobs) == jobs_before:  # otherwise this round was planned before a stop
            new_jobs = [calibration_job(contenders[place], level, members) for place, level in tries.items()]
            sweep.replan(sweep.plan.with_jobs(new_jobs))
        jobs = sweep.plan.jobs[jobs_before : jobs_before + len(tries)]
        stages.run(sweep, jobs)
        if any(sweep.files(job).state != "finished" for job in jobs):
            stages.finish(sweep)  # tries those again, and raises with the cause
        for (place, level), job in zip(tries.items(), jobs, strict=True):
            all_tried[place][level] = _excess_error(sweep, job)
        jobs_before += len(jobs)
    stages.finish(sweep)
    return all_tried


def _next_tries(contenders: Sequence[Contender], all_tried: Sequence[ExcessErrors]) -> dict[int, float]:
    """Return the next level of each search that is not over, by its contender's place."""
    levels = [next_level(contender.noise_levels, tried) for contender, tried in zip(contenders, all_tried, strict=True)]
    return {place: level for place, level in enumerate(levels) if level is not None}


def _excess_error(sweep: SweepFolder, job: Job) -> float:
    (entry,) = entries_of([read_job(sweep, job)])
    return entry.excess_error
