"""Runs jobs as Slurm arrays. Their fate is read from the folder and from squeue, which needs no accounting."""

import io
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Any

import submitit

from wmlab.core.errors import JobsFailed
from wmlab.running.execution import execute_in
from wmlab.running.slurm_commands import Cluster, QueueEntry, driver_job_id, outside_any_job
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import TARGET, Config, Job

# submitit takes these settings by their plain names, and all others with the prefix `slurm_`.
_GENERAL_SETTINGS = (
    "timeout_min",
    "cpus_per_task",
    "gpus_per_node",
    "tasks_per_node",
    "mem_gb",
    "nodes",
    "name",
    "stderr_to_stdout",
)
_EXECUTOR_SETTINGS = (TARGET, "submitit_folder", "max_num_timeout")  # which are no part of a job's request
_GONE = "gone from the queue"  # stands for the state of a job that squeue no longer lists
# Reasons for pending that no wait removes. The last are an account's or a QOS's limits on a single job.
_HOPELESS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|MaxMemPerLimit|DependencyNeverSatisfied|(Account|QOS)NotAllowed"
    r"|(Assoc|QOS)(Max\w+Per(Job|Node)(Limit)?|Min\w+)"
)
_SUBMIT_LIMIT = re.compile(r"\w*(Max|Grp)SubmitJob\w*")  # in sbatch's refusal, as in QOSMaxSubmitJobPerUserLimit
_MOST_TRIES = 2
_FOLDER_POLL_SECONDS = 0.5
# The time between calls of squeue is a tenth of the time waited so far, within these bounds.
_SHORTEST_POLL_SECONDS = 2
_LONGEST_POLL_SECONDS = 30
_COMPLETED_GRACE_SECONDS = 90  # a network file system may show the result of a completed job late
_SILENT_SECONDS = 900  # for which the controller may fail to answer, before the driver gives up


class _Work(submitit.helpers.Checkpointable):
    """The callable that a Slurm job runs. As it is checkpointable, submitit requeues it at its time limit."""

    def __call__(self, path: str, number: int) -> None:
        exit_when_requeued()
        execute_in(path, number)


def exit_when_requeued() -> None:
    """Keep a requeue that worked from being taken for a failure of the job.

    At the time limit, submitit's signal handler runs `scontrol requeue`. Slurm then sends SIGTERM to all the job's
    processes, and that can reach scontrol before it has returned.
    """
    time_limit_signal = signal.Signals[f"SIG{submitit.JobEnvironment.USR_SIG}"]
    requeue: Any = signal.getsignal(time_limit_signal)

    def requeue_and_exit(*arguments: Any) -> None:
        try:
            requeue(*arguments)
        except subprocess.CalledProcessError as error:
            if error.returncode != -signal.SIGTERM:
                raise
            sys.exit(1)

    signal.signal(time_limit_signal, requeue_and_exit)


def run_on_slurm(
    folder: SweepFolder, settings: Config, jobs: Sequence[Job], explain_wait: Callable[[str], None]
) -> None:
    """Submit the jobs and wait for them. `explain_wait` is given a sentence on each new reason for waiting."""
    _SlurmSubmitter(folder, settings, jobs, explain_wait).run()


def request(settings: Config, job: Job) -> dict[str, Any]:
    """Return submitit's parameters for a job. A job on CUDA asks for one GPU, unless the settings ask for GPUs."""
    parameters = {key: value for key, value in settings.items() if key not in _EXECUTOR_SETTINGS}
    all_options = parameters | parameters["additional_parameters"]
    asks_for_gpus = any(key.startswith(("gres", "gpus")) and value is not None for key, value in all_options.items())
    if job.needs_gpu and not asks_for_gpus:
        parameters["gpus_per_node"] = 1
    return {key if key in _GENERAL_SETTINGS else f"slurm_{key}": value for key, value in parameters.items()}


class _SlurmSubmitter:
    """The driver's side of a sweep on Slurm, which submits its jobs, follows them, and retries those that die."""

    def __init__(
        self, folder: SweepFolder, settings: Config, jobs: Sequence[Job], explain_wait: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._explain_wait = explain_wait
        self._cluster = Cluster(settings["additional_parameters"])
        self._heard_at: float | None = None  # when squeue last answered
        self._tries = Counter[int]()  # by job number
        self._ended_at: dict[str, float] = {}  # when each job was first seen to have ended, by Slurm id
        self._largest_array = self._cluster.largest_array()
        self._array_size = self._largest_array
        self._jobs_at_refusal = 0  # how many the user had in the queue when sbatch last refused more

        self._queued = self._left_in_queue(jobs)  # the submitted jobs that have not ended, by Slurm id
        queued_numbers = {job.number for job in self._queued.values()}
        self._unsubmitted = [
            job for job in jobs if job.number not in queued_numbers and folder.files(job).state != "finished"
        ]

    def run(self) -> None:
        """Submit the jobs, and return once each has finished or failed."""
        began = polled_at = time.monotonic()
        self._submit(self._read_queue())
        while self._queued or self._unsubmitted:
            time.sleep(_FOLDER_POLL_SECONDS)
            self._queued = {job_id: job for job_id, job in self._queued.items() if self._is_open(job)}
            interval = min(max((polled_at - began) / 10, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS)
            if time.monotonic() - polled_at > interval:
                polled_at = time.monotonic()
                queue = self._read_queue()
                self._retry_or_fail_dead_jobs(queue)
                self._check_pending_jobs(queue)
                self._submit(queue)

    def _left_in_queue(self, jobs: Sequence[Job]) -> dict[str, Job]:
        """Return the jobs that an earlier driver left in the queue, by Slurm id. They are not submitted again."""
        submitted = [job for job in jobs if self._folder.files(job).slurm_id.exists()]
        if not submitted:
            return {}
        by_id = {self._folder.files(job).slurm_id.read_text(): job for job in submitted}
        live_ids = _live_ids(self._read_queue())
        return {job_id: job for job_id, job in by_id.items() if job_id in live_ids}

    def _is_open(self, job: Job) -> bool:
        """Tell whether the folder shows the job as neither finished nor failed."""
        return self._folder.files(job).state in ("waiting", "started")

    def _submit(self, queue: dict[str, QueueEntry]) -> None:
        """Submit as many jobs as Slurm takes. After a refusal, offer the rest once a job has left the queue."""
        jobs_in_queue = len(_live_ids(queue) - {driver_job_id()})
        if 0 < self._jobs_at_refusal <= jobs_in_queue:
            return
        self._jobs_at_refusal = 0
        if not self._queued:
            self._array_size = self._largest_array
        while self._unsubmitted:
            array = self._next_array()
            try:
                self._submit_array(array)
            except (RuntimeError, ValueError) as error:
                if _SUBMIT_LIMIT.search(str(error)) and len(array) > 1 and not self._queued:
                    self._array_size = len(array) // 2
                    continue
                self._pause_after_refusal(error, jobs_in_queue)
                return
            jobs_in_queue += len(array)

    def _next_array(self) -> list[Job]:
        """Return the jobs to submit next. An array has one request, so they all need a GPU or none does."""
        needs_gpu = self._unsubmitted[0].needs_gpu
        alike_jobs = [job for job in self._unsubmitted if job.needs_gpu == needs_gpu]
        return alike_jobs[: self._array_size]

    def _pause_after_refusal(self, error: Exception, jobs_in_queue: int) -> None:
        """Explain sbatch's refusal and hold the other jobs back. Raise if no job's end could make room for them."""
        refusal = " ".join(str(error).split())
        limit = _SUBMIT_LIMIT.search(refusal)
        waiting_may_help = self._queued or (limit and jobs_in_queue)
        if not waiting_may_help:
            raise JobsFailed(f"Slurm took no job: {refusal}") from error
        cause = limit.group() if limit else refusal
        self._explain_wait(f"Slurm takes no more of your jobs for now ({cause}). The rest follow as others end.")
        self._jobs_at_refusal = jobs_in_queue

    def _submit_array(self, array: Sequence[Job]) -> None:
        """Submit the jobs as one array, and note their Slurm ids in the folder."""
        numbers = [job.number for job in array]
        # submitit prints each refusal, and also raises it.
        with outside_any_job(), redirect_stderr(io.StringIO()):
            executor = submitit.AutoExecutor(
                self._settings["submitit_folder"], "slurm", slurm_max_num_timeout=self._settings["max_num_timeout"]
            )
            executor.update_parameters(**request(self._settings, array[0]))
            handles = executor.map_array(_Work(), [str(self._folder.path)] * len(array), numbers)
        for job, handle in zip(array, handles, strict=True):
            self._folder.files(job).note_slurm_id(handle.job_id)
            self._queued[handle.job_id] = job
            self._tries[job.number] += 1
        self._unsubmitted = [job for job in self._unsubmitted if job.number not in numbers]

    def _retry_or_fail_dead_jobs(self, queue: dict[str, QueueEntry]) -> None:
        """Retry or fail the jobs that ended without a result.

        A job counts as ended once it stays so, as it may pass through such a state on being requeued.
        """
        now = time.monotonic()
        live_ids = _live_ids(queue)
        self._ended_at = {job_id: self._ended_at.get(job_id, now) for job_id in self._queued if job_id not in live_ids}
        for job_id, ended_at in self._ended_at.items():
            state = queue[job_id].state if job_id in queue else _GONE
            grace_seconds = _COMPLETED_GRACE_SECONDS if state == "COMPLETED" else _SHORTEST_POLL_SECONDS
            if now - ended_at < grace_seconds:
                continue
            job = self._queued.pop(job_id)
            if not self._is_open(job):
                continue
            if state in ("CANCELLED", _GONE) or self._tries[job.number] >= _MOST_TRIES:
                logs = self._settings["submitit_folder"].replace("%j", job_id)
                self._folder.files(job).fail(f"its Slurm job {job_id} is {state}, with no result. Slurm's logs: {logs}")
            else:
                self._unsubmitted.append(job)

    def _check_pending_jobs(self, queue: dict[str, QueueEntry]) -> None:
        """Say why jobs are pending. If one can never start, cancel them all and raise, so `resume` can ask anew."""
        pending = {job_id: queue[job_id] for job_id in self._queued.keys() & queue if queue[job_id].state == "PENDING"}
        for entry in pending.values():
            # If a job may run in several partitions or clusters, the reason speaks of only one of them.
            has_one_place = "," not in entry.partition and not self._cluster.is_several
            if has_one_place and _HOPELESS.fullmatch(entry.reason):
                self._cluster.cancel_pending(pending)
                raise JobsFailed(self._why_hopeless(entry))
            if entry.reason != "None":  # which means that the scheduler has not looked at the job yet
                self._explain_wait(f"Jobs are waiting in Slurm's partition {entry.partition} ({entry.reason}).")

    def _why_hopeless(self, entry: QueueEntry) -> str:
        """Say why a pending job can never start, and which settings to change."""
        problem = f"Slurm can never start these jobs in partition {entry.partition} ({entry.reason})"
        if entry.reason == "PartitionTimeLimit":
            longest = self._cluster.longest_time(entry.partition)
            problem += f": their time limit is {entry.time_limit}, and it allows {longest}"
        if re.search("Time|Wall", entry.reason):
            advice = "hydra.launcher.timeout_min=MINUTES, as a job at its limit is requeued and goes on"
        else:
            advice = "a hydra.launcher.cpus_per_task, mem_gb, account or qos that the partition allows"
        return (
            f"{problem}. They were cancelled. To the command below, add launcher=slurm with your launcher's settings, "
            f"and another hydra.launcher.partition or {advice}."
        )

    def _read_queue(self) -> dict[str, QueueEntry]:
        """Return squeue's listing. If it fails, try again for a while if it has answered before, and else raise."""
        while True:
            try:
                queue = self._cluster.queue()
            except ConnectionError as error:
                # A failure of the very first call is more likely a wrong setting, such as a cluster's name.
                if self._heard_at is None or time.monotonic() - self._heard_at > _SILENT_SECONDS:
                    raise JobsFailed(f"squeue fails: {error}") from error
                self._explain_wait(f"squeue fails, and will be tried for {_SILENT_SECONDS // 60} minutes: {error}")
                time.sleep(_SHORTEST_POLL_SECONDS)
            else:
                self._heard_at = time.monotonic()
                return queue


def _live_ids(queue: dict[str, QueueEntry]) -> set[str]:
    """Return the ids of the jobs in squeue's listing that have not ended."""
    return {job_id for job_id, entry in queue.items() if not entry.has_ended}
