"""Runs jobs on one of Hydra's launcher plugins, such as joblib's."""

import multiprocessing
from collections.abc import Sequence
from functools import partial
from typing import Any

from filelock import FileLock
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict

from wmlab.config.loader import built_in_loader
from wmlab.core import machine
from wmlab.core.errors import UserError
from wmlab.running.execution import execute_in
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import Config, Job

_LONGEST_COMPLAINT = 300  # characters


def run_on_plugin(folder: SweepFolder, settings: Config, jobs: Sequence[Job]) -> None:
    """Launch the jobs until each has finished or failed. Raise if the launcher starts none of those that wait."""

    def jobs_in_state(state: str) -> list[Job]:
        return [job for job in jobs if folder.files(job).state == state]

    # With one worker, joblib runs a job in this process, which the job would take along if it died.
    isolating_settings = settings | {"n_jobs": 2} if "n_jobs" in settings else settings
    while waiting := jobs_in_state("waiting"):
        is_last_of_several = len(waiting) == 1 and len(jobs) > 1
        complaint = _launch_once(folder, isolating_settings if is_last_of_several else settings, waiting)
        # A dead worker may take its neighbours with it, so each job that died gets another try alone.
        for job in jobs_in_state("started"):
            if _has_died(folder, job):
                complaint = _launch_once(folder, isolating_settings, [job])
            if _has_died(folder, job):
                folder.files(job).fail(f"its worker was killed or timed out ({complaint})")
        if jobs_in_state("waiting") == waiting:
            raise UserError(f"The launcher started no job: {complaint}")


def _has_died(folder: SweepFolder, job: Job) -> bool:
    """Wait until the job no longer runs, and tell whether it stopped without finishing or failing.

    A plugin may return while some jobs still run. Those jobs hold their locks.
    """
    with FileLock(folder.files(job).lock):
        return folder.files(job).state == "started"


def _launch_once(folder: SweepFolder, settings: Config, jobs: Sequence[Job]) -> str:
    """Hand the jobs to the launcher, and return what it complained of."""
    workers = settings.get("n_jobs", 1)
    if workers < 0:
        # -1 means every core, and joblib would divide the cores among that many workers, however few the jobs.
        workers = min(len(jobs), max(machine.cores() + 1 + workers, 1))
        settings = settings | {"n_jobs": workers}
    at_once = min(len(jobs), workers)
    run_job = partial(_execute_on_worker, str(folder.path), at_once)

    loader = built_in_loader()
    config = loader.hydra.load_configuration("launch", [], RunMode.RUN)
    with open_dict(config.hydra):
        del config.hydra["launcher"]
        config.hydra.launcher = settings
    no_callbacks: Any = Callback()
    context = HydraContext(config_loader=loader.hydra, callbacks=no_callbacks)
    earlier_processes = set(multiprocessing.active_children())
    try:
        launcher = Plugins.instance().instantiate_launcher(context, run_job, config)
        for outcome in launcher.launch([[f"job={job.number}"] for job in jobs], initial_job_idx=0):
            _ = outcome.return_value  # raises what the worker raised
    except KeyboardInterrupt:
        # joblib loses track of workers that it is just starting, and Python would wait for them for ever at its exit.
        for worker in set(multiprocessing.active_children()) - earlier_processes:
            worker.terminate()
        raise
    except Exception as error:
        message = " ".join(str(error).split())
        return f"{type(error).__name__}: {message[:_LONGEST_COMPLAINT]}"
    return "no error was reported"


def _execute_on_worker(path: str, at_once: int, config: DictConfig) -> None:
    """Execute the job whose number the launcher passes as `config.job`."""
    execute_in(path, config.job, at_once)
