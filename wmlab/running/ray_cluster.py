"""Runs jobs on Ray. The driver and the workers share no file system, so each job's files are sent between them."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from wmlab.core.files import write_atomically
from wmlab.core.work_done import WorkDone
from wmlab.running import people_trials
from wmlab.running.execution import execute
from wmlab.running.ray_capacity import Capacity
from wmlab.store import sources
from wmlab.store.folder import SweepFolder
from wmlab.store.job_files import JobFiles
from wmlab.store.jobs import Config, Job

FileContents = dict[str, bytes]  # by path within the sweep's folder
_USER_CODE = "code"  # the folder that holds the user's Python files on a worker
_MOST_QUEUED_MESSAGES = 8
_SECONDS_BETWEEN_MESSAGES = 2  # of one job, each with the files that have changed
_LONGEST_CAUSE = 300  # characters


def run_on_ray(folder: SweepFolder, settings: Config, jobs: Sequence[Job], explain_wait: Callable[[str], None]) -> None:
    """Send the jobs to Ray and wait for them. `explain_wait` is given a sentence on each reason for waiting.

    A job whose worker died is sent again from here, with its latest checkpoint, which Ray's own retry would lack.
    """
    if not ray.is_initialized():
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init(**{"include_dashboard": False, "logging_level": "error"} | settings["init"])
    capacity = Capacity(explain_wait, asked_for_gpus=bool(settings["remote"].get("num_gpus")))
    with _receiving(folder.path) as queue:
        lost_jobs = _send_and_wait(folder, settings["remote"], jobs, capacity, queue)
    for job, error in lost_jobs:
        if folder.files(job).state != "finished":
            cause = " ".join(str(error).split())
            folder.files(job).fail(f"its worker was lost ({cause[:_LONGEST_CAUSE]})")


def request(remote: Config, job: Job) -> Config:
    """Return the options of a job's Ray task. A job on CUDA asks for one GPU, unless `remote` gives a number."""
    return {"num_gpus": int(job.needs_gpu)} | remote | {"max_retries": 0}


def _send_and_wait(
    folder: SweepFolder, remote: Config, jobs: Sequence[Job], capacity: Capacity, queue: Queue
) -> list[tuple[Job, Exception]]:
    """Run a Ray task for each job, and return the jobs whose last retry was lost, each with Ray's error."""
    remote_function = ray.remote(_execute_on_worker)
    retries = remote.get("max_retries", 0)
    running: dict[Any, tuple[Job, int]] = {}  # each Ray task's job, and how often that job has been retried
    lost_jobs: list[tuple[Job, Exception]] = []

    def send(job: Job, attempt: int) -> None:
        contents = (
            _user_code(job) | people_trials.files_of(job, folder.path) | _pack_changed_files(folder.files(job), {})
        )
        ray_task = remote_function.options(**request(remote, job)).remote(job, contents, queue)
        running[ray_task] = job, attempt

    try:
        for job in jobs:
            send(job, 0)
        while running:
            capacity.check(ray.nodes(), [request(remote, job) for job, _ in running.values()])
            ended_tasks, _ = ray.wait(list(running), num_returns=len(running), timeout=1)
            for ray_task in ended_tasks:
                job, attempt = running.pop(ray_task)
                error = _error_of(ray_task)
                if error is None:
                    continue
                if attempt == retries:
                    lost_jobs.append((job, error))
                else:
                    send(job, attempt + 1)
    finally:
        _cancel(running)
    return lost_jobs


def _error_of(ray_task: Any) -> Exception | None:
    """Return the error with which a Ray task ended, or None if it ended well."""
    try:
        ray.get(ray_task)
    except ray.exceptions.RayError as error:
        return error
    return None


def _cancel(ray_tasks: Iterable[Any]) -> None:
    for ray_task in ray_tasks:
        ray.cancel(ray_task, force=True)


def _user_code(job: Job) -> FileContents:
    """Return the user's Python files that the job needs."""
    paths = {name: sources.locate(name) for name in job.code if name.endswith(".py")}
    return {f"{_USER_CODE}/{name}": path.read_bytes() for name, path in paths.items() if path}


def _execute_on_worker(job: Job, contents: FileContents, queue: Queue) -> None:
    """Execute a job in a temporary folder, and send its checkpoints, curves, log and result to the driver.

    Each message in `queue` is the job's number and some of its files.
    """
    with tempfile.TemporaryDirectory(prefix="wmlab-") as scratch:
        files = JobFiles(Path(scratch), job.number)
        sent_versions: dict[Path, int] = {}
        sent_at = -float("inf")
        send_lock = threading.Lock()  # members report their progress from several threads
        _unpack(files.root, contents)
        started_mark = files.started.relative_to(files.root).as_posix()
        queue.put((job.number, {started_mark: b""}))

        def send_now_and_then(work: WorkDone, note: str) -> None:
            nonlocal sent_at
            with send_lock:
                if time.monotonic() - sent_at >= _SECONDS_BETWEEN_MESSAGES:
                    sent_at = time.monotonic()
                    queue.put((job.number, _pack_changed_files(files, sent_versions)))

        execute(job, files, [str(files.root / _USER_CODE)], send_now_and_then)
        queue.put((job.number, _pack_changed_files(files, sent_versions)))


@contextmanager
def _receiving(root: Path) -> Iterator[Queue]:
    """Yield a queue for the workers' files, which a thread saves in the sweep's folder while the block runs."""
    on_this_node = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    queue = Queue(maxsize=_MOST_QUEUED_MESSAGES, actor_options={"num_cpus": 0, "scheduling_strategy": on_this_node})
    receiver = threading.Thread(target=_receive, args=(root, queue), daemon=True)
    receiver.start()
    try:
        yield queue
    finally:
        queue.put(None)
        receiver.join()
        queue.shutdown()


def _receive(root: Path, queue: Queue) -> None:
    """Save the files that arrive, and finish each job whose result is among them, until None arrives."""
    while (message := queue.get()) is not None:
        number, contents = message
        files = JobFiles(root, number)
        if files.state == "finished":  # the job ran twice, as Ray had lost sight of its first worker
            continue
        result = {name: content for name, content in contents.items() if name.startswith(f"{number}/")}
        work_and_log = {name: content for name, content in contents.items() if name not in result}
        try:
            _unpack(root, work_and_log)
            if result:
                _unpack(files.work, result)
                files.finish(files.work / str(number))
        except OSError as error:
            with suppress(OSError):
                files.fail(f"{type(error).__name__}: {error}")


def _pack_changed_files(files: JobFiles, sent_versions: dict[Path, int]) -> FileContents:
    """Return the job's files that differ from `sent_versions`, and note their times of modification there."""
    paths = [*files.work.rglob("[!.]*"), *files.result.glob("*"), files.live_curves, files.log]
    # A chunk's tables.json marks it complete, so it must be written after the chunk's other files.
    paths.sort(key=lambda path: path.suffix == ".json")
    contents = {}
    for path in filter(Path.is_file, paths):
        with suppress(FileNotFoundError):  # a checkpoint is deleted once it is no longer needed
            modified = path.stat().st_mtime_ns
            if sent_versions.get(path) != modified:
                contents[path.relative_to(files.root).as_posix()] = path.read_bytes()
                sent_versions[path] = modified
    return contents


def _unpack(root: Path, contents: FileContents) -> None:
    """Write the files under `root`, in their order."""
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(root / name, content)
