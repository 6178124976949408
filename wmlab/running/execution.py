"""Runs one job, a chunk of members at a time, and keeps its result in memory or saves it in its folder."""

import shutil
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock
from threadpoolctl import threadpool_limits

from wmlab.config.files import as_yaml
from wmlab.config.parts import Parts, assemble
from wmlab.core import sizing
from wmlab.core.checkpoint import Checkpoint
from wmlab.core.description import Description
from wmlab.core.errors import UserError
from wmlab.core.files import read_json, write_atomically, write_json
from wmlab.core.live_curves import LiveCurves
from wmlab.core.population import Population
from wmlab.core.result import Result
from wmlab.core.shutdown import collect_after_use, collect_rarely, raise_if_asked_to_stop, skip_final_collection
from wmlab.core.work_done import ChunkedProgress, WorkDone
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.protocols.people import People
from wmlab.running.people_trials import read_trials
from wmlab.running.recovery import origin_weights
from wmlab.store import result_files, sources, transfer
from wmlab.store.folder import FORMAT_VERSION, SweepFolder
from wmlab.store.job_files import JobFiles
from wmlab.store.jobs import Job
from wmlab.store.provenance import provenance

Progress = Callable[[WorkDone, str], None]  # is called with how far the job has come, and a note
_SECONDS_BETWEEN_LOG_LINES = 10
_SECONDS_BETWEEN_PROGRESS_FILES = 2


def ignore_progress(work: WorkDone, note: str) -> None:
    """Do nothing, for a job that nobody watches."""


@torch_defaults()
def compute(
    job: Job,
    progress: Progress = ignore_progress,
    work: Path | None = None,
    at_once: int = 1,
    people: Sequence[pd.DataFrame] = (),
    curves: LiveCurves | None = None,
) -> tuple[Result, Description]:
    """Run the job's protocol on all of its members, and return the result with its description.

    Finished chunks and checkpoints are kept in the folder `work`, if there is one, and a later call goes on from them.
    `at_once` is the number of jobs that share a GPU. If the members are `people`, that has each one's trials.
    The members add to the `curves` as they train, and the latest values join the notes on their progress.
    """
    job_curves = curves or LiveCurves()
    parts = _parts_as_planned(job)
    task, model, protocol, run, *_ = parts
    cost = protocol.prepare(task, model)
    cost = cost._replace(device_bytes=cost.device_bytes / at_once)
    threads = sizing.thread_count(cost, run.threads)
    chunk_size = sizing.chunk_size(cost, threads)
    if work:
        chunk_size = _first_chunk_size(work, chunk_size)
    start_weights = initial_weights(job, work)
    make_population = partial(People, trials=people) if people else Population

    job_progress = ChunkedProgress(len(job.members), cost.test_share)

    def report_progress(chunk_work: WorkDone | None, note: str) -> None:
        phrases = [note, *job_curves.latest_in_words()]
        progress(job_progress.update(chunk_work), ", ".join(filter(None, phrases)))

    def run_chunk(start: int) -> Result:
        """Return the result of the chunk whose first member has this index in the job."""
        end = start + chunk_size
        members = job.members[start:end]
        job_progress.start_chunk(len(members))
        chunk_folder = work / f"members-{start}" if work else None
        if chunk_folder and (chunk_folder / "tables.json").exists():
            return _read_chunk(chunk_folder)

        checkpoint_path = chunk_folder.with_suffix(".checkpoint") if chunk_folder else None
        population = make_population(
            run.seed,
            members,
            threads,
            report_progress,
            Checkpoint(checkpoint_path, run.checkpoint_seconds),
            initial_weights={name: rows[start:end] for name, rows in start_weights.items()},
            code=str({name: digest for name, digest in job.code.items() if name != "data"}),
            evaluate_on=run.evaluate_on,
            stage=transfer.stage(job.code),
            curves=job_curves.of_members(members),
        )
        result = protocol.run(task, model, population)
        collect_after_use(len(members) * cost.member_bytes + threads * cost.thread_bytes)
        if chunk_folder and end < len(job.members):  # the last chunk is saved with the whole result
            _write_chunk(result, chunk_folder)
        return result

    with threadpool_limits(1, user_api="blas"):  # the threads go to members, and not to matrix products
        result = Result.joined([run_chunk(start) for start in range(0, len(job.members), chunk_size)])
    if people:  # a fit has none of the tables that the task declares
        return result, protocol.describe(task, model)
    return result, parts.describe(result.tables)


def initial_weights(job: Job, work: Path | None) -> transfer.Weights:
    """Return the weights that `train.init_from` names, or none if the job starts afresh.

    A copy is kept in the unfinished job's folder `work`, for workers that cannot see the run that they come from.
    """
    if not job.origin:
        return {}
    if not work:
        return origin_weights(job)
    weights = result_files.read_weights(work)
    if not weights:
        weights = origin_weights(job)
        result_files.write_result(Result({}, weights), work)
    return weights


def execute(
    job: Job, files: JobFiles, import_dirs: list[str], progress: Progress = ignore_progress, at_once: int = 1
) -> None:
    """Compute a job and save its result, unless it has one.

    It is safe to call this twice, even at the same time, as launchers do. A failure is recorded in the job's files,
    and is raised only if it cannot be recorded.
    """
    files.work.parent.mkdir(exist_ok=True)
    files.log.parent.mkdir(exist_ok=True)
    with FileLock(files.lock):
        if files.state == "finished":
            return
        try:
            _mark_started(job, files)
            sources.make_importable(import_dirs)
            began = time.time()
            people = read_trials(job, files.root) if job.cohort else ()
            curves = LiveCurves.of_job(files.live_curves, job.members)
            result, description = compute(job, _with_logging(files, progress), files.work, at_once, people, curves)
            _log(files, "saving")
            publish(job, files, result, description, began)
        except Exception as error:
            raise_if_asked_to_stop()
            _record_failure(files, error)
            if files.state != "failed":
                raise


def execute_in(path: str, number: int, at_once: int = 1) -> None:
    """Execute the job with this number in the sweep at `path`, on a worker that can see that folder."""
    collect_rarely()
    skip_final_collection()
    folder = SweepFolder(path)
    job = folder.plan.jobs[number]
    execute(job, folder.files(job), folder.import_dirs, at_once=at_once)


def publish(job: Job, files: JobFiles, result: Result, description: Description, began: float) -> None:
    """Write a job's result, config and provenance as a draft, and finish the job by renaming the draft.

    `began` is the time at which the job started, in seconds since the epoch.
    """
    draft = files.work / "result"
    shutil.rmtree(draft, ignore_errors=True)
    result_files.write_result(result, draft)
    result_files.write_description(description, draft)
    config = {key: node for key, node in job.config.items() if key != "about"} | {"shard": job.shard}
    write_atomically(draft / "config.yaml", as_yaml(config).encode())
    record = {
        "format_version": FORMAT_VERSION,
        "labels": job.labels,
        "choices": job.choices,
        "members": [job.first_member, job.last_member],
        "tables": list(result.tables),
        "code": job.code,
        "init_from": job.origin,
        "started": began,
        "finished": time.time(),
        **provenance(),
    }
    write_json(draft / "provenance.json", record)
    files.finish(draft)


def _parts_as_planned(job: Job) -> Parts:
    """Build the job's parts, and raise if their code or the task's data changed since the job was planned."""
    sources.require_same_code(job.code)
    with sources.importing_afresh(job.code):
        parts = assemble(job.config)
    has_same_data = parts.data().items() <= job.code.items()
    if not has_same_data:
        raise UserError("The task's data has changed since this sweep began. Put it back, or start a new sweep.")
    return parts


def _first_chunk_size(work: Path, proposed_size: int) -> int:
    """Return the chunk size of the job's first attempt, and store `proposed_size` if this is that attempt.

    Another machine might choose other chunks than those that the checkpoints hold.
    """
    path = work / "chunks.json"
    if not path.exists():
        write_json(path, proposed_size)
    return read_json(path)


def _read_chunk(folder: Path) -> Result:
    table_names = read_json(folder / "tables.json")
    return Result(result_files.read_tables(folder, table_names), result_files.read_weights(folder))


def _write_chunk(result: Result, folder: Path) -> None:
    result_files.write_result(result, folder)
    write_json(folder / "tables.json", list(result.tables))  # last, as it marks the chunk complete


def _mark_started(job: Job, files: JobFiles) -> None:
    """Replace the marks of any earlier attempt with that of a started job, and log the start."""
    files.work.mkdir(exist_ok=True)
    files.forget_attempt()
    files.started.touch()
    verb = "resuming" if files.has_checkpoints else "starting"
    _log(files, f"{verb} {job.name}")


def _record_failure(files: JobFiles, error: Exception) -> None:
    """Mark the job as failed and log the traceback, as far as the disk allows."""
    shutil.rmtree(files.work / "result", ignore_errors=True)  # frees room on a full disk
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    with suppress(OSError):
        files.fail(cause, by_itself=not _is_fault_of_machine(error))
        _log(files, traceback.format_exc())


def _is_fault_of_machine(error: Exception) -> bool:
    """Tell whether the error may come from a full disk or memory, a lost process or a time limit."""
    is_from_submitit = type(error).__module__.startswith("submitit")  # which raises a time limit within the job
    return isinstance(error, OSError | MemoryError | BrokenExecutor) or is_from_submitit


def _with_logging(files: JobFiles, progress: Progress) -> Progress:
    """Wrap `progress`, so that now and then it also writes to the job's log and progress file."""
    logged_at = noted_at = -float("inf")

    def log_and_report(work: WorkDone, note: str) -> None:
        nonlocal logged_at, noted_at
        if time.monotonic() - logged_at >= _SECONDS_BETWEEN_LOG_LINES:
            logged_at = time.monotonic()
            _log(files, work.in_words(note))
        if time.monotonic() - noted_at >= _SECONDS_BETWEEN_PROGRESS_FILES:
            noted_at = time.monotonic()
            files.note_progress(work, note)
        progress(work, note)

    return log_and_report


def _log(files: JobFiles, line: str) -> None:
    """Append a line to the job's log, after the date and time."""
    with files.log.open("a", encoding="utf-8") as log:
        print(time.strftime("%Y-%m-%d %H:%M:%S"), line, file=log)
