"""Runs jobs to their end, in this process or on a launcher. A job that fails takes no other job with it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Protocol

from omegaconf import OmegaConf
from omegaconf.errors import InterpolationResolutionError

from wmlab.core.errors import SettingError
from wmlab.core.work_done import WorkDone
from wmlab.reporting.report import Report
from wmlab.reporting.results import Results
from wmlab.running.execution import execute, initial_weights
from wmlab.running.plugins import run_on_plugin
from wmlab.store.folder import SweepFolder
from wmlab.store.job_files import JobFiles
from wmlab.store.jobs import TARGET, Config, Job, runs_in_process

_POLL_SECONDS = 1


class Watcher(Protocol):
    """A listener to the course of a sweep, such as the terminal's progress bars."""

    def expect(self, jobs: int, finished: int) -> None:
        """Take note of how many jobs a stage has, and how many of them have finished."""

    def progress(self, job: Job, work: WorkDone, note: str) -> None:
        """Take note of how far a running job has come."""

    def waiting(self, reason: str) -> None:
        """Take note of a sentence that says why jobs have not started."""

    def ended(self, job: Job, files: JobFiles) -> None:
        """Take note that a job has finished or failed."""

    def stage_ended(self, results: Results, report: Report) -> None:
        """Take note of the results and the report of a workflow's earlier stage."""


def launch_unfinished(folder: SweepFolder, launcher: Config, watcher: Watcher) -> None:
    """Run every job of the folder that has no result yet."""
    jobs = folder.unfinished()
    planned = len(folder.plan.jobs)
    watcher.expect(planned, planned - len(jobs))
    launch(folder, launcher, watcher, jobs)


def launch(folder: SweepFolder, launcher: Config, watcher: Watcher, jobs: Sequence[Job]) -> None:
    """Run those of the jobs that have no result, and return once each has finished or failed."""
    jobs = [job for job in jobs if folder.files(job).state != "finished"]
    if not jobs:
        return
    for job in jobs:
        folder.files(job).forget_attempt()
    if runs_in_process(launcher):
        for job in jobs:
            execute(job, folder.files(job), folder.import_dirs, partial(watcher.progress, job))
            watcher.ended(job, folder.files(job))
    else:
        _run_on_workers(folder, launcher, watcher, jobs)


def _run_on_workers(folder: SweepFolder, launcher: Config, watcher: Watcher, jobs: Sequence[Job]) -> None:
    """Run the jobs on Slurm, on Ray or on another of Hydra's launcher plugins.

    Hydra's launchers for Slurm and Ray give up on all jobs when one dies, so only their settings are used.
    """
    for job in jobs:
        initial_weights(job, folder.files(job).work)  # leaves a copy for the worker
    settings = _resolve_interpolations(launcher, folder)
    explain_wait = cache(watcher.waiting)  # so that each reason is given once
    with _watching(folder, jobs, watcher):
        if launcher[TARGET].endswith(".SlurmLauncher"):
            from wmlab.running.slurm import run_on_slurm

            run_on_slurm(folder, settings, jobs, explain_wait)
        elif launcher[TARGET].endswith(".RayLauncher"):
            from wmlab.running.ray_cluster import run_on_ray

            run_on_ray(folder, settings["ray"], jobs, explain_wait)
        else:
            run_on_plugin(folder, settings, jobs)


def _resolve_interpolations(launcher: Config, folder: SweepFolder) -> Config:
    """Return the launcher's settings with every `${…}` filled in.

    The plan keeps the interpolations of the folder, which may move, and of the environment, which may hold secrets.
    """
    hydra = {
        "sweep": {"dir": str(folder.path).replace("${", r"\${")},
        "launcher": launcher,
        "job": {"name": "wmlab"},  # for a launcher that is given to `resume`, and so was never planned
    }
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create({"hydra": hydra}), resolve=True)
    except InterpolationResolutionError as error:
        cause = str(error).splitlines()[0]
        raise SettingError(str(error.full_key), f"cannot be resolved ({cause}). Give it a plain value.") from None
    return resolved["hydra"]["launcher"]


@contextmanager
def _watching(folder: SweepFolder, jobs: Sequence[Job], watcher: Watcher) -> Iterator[None]:
    """Poll the jobs' files from a thread while the block runs, and tell the watcher what they show.

    Launchers themselves say nothing until all jobs are done.
    """
    open_jobs = list(jobs)
    stop = threading.Event()

    def poll_until_stopped() -> None:
        is_last_poll = False
        while not is_last_poll:
            is_last_poll = stop.wait(_POLL_SECONDS)
            for job in list(open_jobs):
                files = folder.files(job)
                state = files.state
                if state in ("finished", "failed"):
                    open_jobs.remove(job)
                    watcher.ended(job, files)
                elif state == "started":
                    _pass_on_progress(job, files, watcher)

    thread = threading.Thread(target=poll_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _pass_on_progress(job: Job, files: JobFiles, watcher: Watcher) -> None:
    """Tell the watcher of the progress that the job last wrote down, once the job has done some work.

    The worker may compile before that, which would look like a slow pace.
    """
    if latest := files.latest_progress:
        shares, note = latest
        work = WorkDone(*shares)
        if work.spent:
            watcher.progress(job, work, note)
