"""A sweep's folder, which is the record of what was planned and what has run.

sweep.json       the plan
0/, 1/, …        finished jobs; each appears whole, by a rename
logs/0.log, …    each job's log, and in 0.curves the points of its curves as it ran
NAME/            an earlier stage of a workflow, as a sweep of its own
.work/0/, …      unfinished jobs: a mark of their start, their progress, checkpoints, and the cause of a failure
"""

import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from wmlab.core.command_text import command
from wmlab.core.errors import UserError
from wmlab.core.files import read_json, write_json
from wmlab.store import migration, sources
from wmlab.store.job_files import JobFiles, State
from wmlab.store.jobs import Job, parsed
from wmlab.store.plans import Plan

FORMAT_VERSION = 3
MANIFEST = "sweep.json"
DATABASE = "mlflow.db"  # in a local MLflow store
REPORT_PAGE = "report.html"
METHODS = "methods.txt"
REPORT_FILES = (
    "summary.csv",
    "summary_by_person.csv",
    "contrasts.csv",
    "effects.csv",
    "answer.txt",
    METHODS,
    "summary.tex",
    "contrasts.tex",
    "effects.tex",
)
_MANIFEST_KEYS = {"id", "created", "store", "plan", "format_version"}  # every format has these
_JOB_NUMBER = "0|[1-9][0-9]*"
_LONGEST_SUBJECT = 60  # characters of a folder's name


class SweepFolder:
    """The folder of an existing sweep, from which its plan and the states of its jobs are read."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.reread()

    @classmethod
    def create(cls, plan: Plan, path: Path | None) -> Self:
        """Store a plan as a new sweep in `path`, or in a new folder under `multirun/` if that is None."""
        if path is None:
            path = fresh_path(subject_of(plan))
        require_no_results(path, plan.workflow_files)
        for stage in plan.stage_folders:
            require_no_results(path / stage, plan.workflow_files)
        path.mkdir(parents=True, exist_ok=True)
        store = Path(plan.tracking["store"]).expanduser().absolute()
        manifest = {
            "format_version": FORMAT_VERSION,
            "id": uuid.uuid4().hex,
            "created": time.time(),
            "created_in": str(path),
            # The store's path is relative if the sweep lies within the store, so that the two can move together.
            "store": os.path.relpath(store, path) if path.is_relative_to(store) else str(store),
            "plan": asdict(plan),
        }
        with _exclusive(path):
            require_no_results(path)  # another process may have taken the folder meanwhile
            write_json(path / MANIFEST, manifest)
        return cls(path)

    def reread(self) -> None:
        """Read the manifest from disk again, and raise unless it is one that this wmlab can read."""
        try:
            self.manifest: dict[str, Any] = read_json(self.path / MANIFEST)
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"{self.path} is not a sweep's folder: it has no {MANIFEST}.") from None
        except ValueError as error:
            raise UserError(f"{self.path / MANIFEST} is damaged: {error}") from None
        if not (isinstance(self.manifest, dict) and _MANIFEST_KEYS.issubset(self.manifest)):
            raise UserError(f"{self.path / MANIFEST} is not one of wmlab's. Name a folder that wmlab made.")
        version = self.manifest["format_version"]
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format {version}, and this wmlab reads up to {FORMAT_VERSION}. Upgrade wmlab."
            )
        vars(self).pop("plan", None)  # clears the cached property

    def replan(self, plan: Plan) -> None:
        """Store a plan that has gained jobs. Only the process that is `driving` the sweep may call this."""
        write_json(self.path / MANIFEST, self.manifest | {"plan": asdict(plan)})
        self.reread()

    def track_in(self, experiment: str) -> None:
        """Send the sweep to another MLflow experiment from now on. The rest of its plan stays as it was stored."""
        with self.driving():
            self.manifest["plan"]["tracking"]["experiment"] = experiment
            write_json(self.path / MANIFEST, self.manifest)
        self.reread()

    @cached_property
    def plan(self) -> Plan:
        """The sweep's plan, in the present format whichever format it was stored in."""
        if self.manifest["format_version"] == 1:
            return migration.plan_of_format_1(self.manifest)
        if self.manifest["format_version"] == 2:
            return migration.plan_of_format_2(self.manifest["plan"])
        return parsed(Plan, self.manifest["plan"])

    @property
    def _created_in(self) -> Path:
        """Where this folder was when the sweep was planned."""
        return Path(self.manifest.get("created_in", self.path))

    @property
    def store(self) -> Path:
        """The folder of the sweep's local MLflow store.

        A store that moved with the sweep comes first. A sweep that has left its store behind still uses it. If neither
        has a database, it is the moved path where that is named like a new sweep's store, and otherwise that store.
        """
        moved_store = (self.path / self.manifest["store"]).resolve()
        original_store = (self._created_in / self.manifest["store"]).resolve()
        store_of_new_sweeps = Path(self.plan.tracking["store"]).expanduser().resolve()
        if (moved_store / DATABASE).exists():
            return moved_store
        if (original_store / DATABASE).exists():
            return original_store
        return moved_store if moved_store.name == store_of_new_sweeps.name else store_of_new_sweeps

    @cached_property
    def import_dirs(self) -> list[str]:
        """The folders to import the user's own parts from.

        First come those that moved with this folder, then those of the plan, and last the working directory.
        """
        planned_dirs = [Path(folder) for folder in self.plan.import_dirs]
        folders = [*self._moved_import_dirs(planned_dirs), *planned_dirs, Path.cwd()]
        return [str(folder) for folder in dict.fromkeys(folders)]

    def _moved_import_dirs(self, planned_dirs: Sequence[Path]) -> list[Path]:
        """Return where these folders would be had they moved with the sweep, if any of the user's files is there."""
        origin = self._created_in
        if origin == self.path:
            return []
        file_names = {name for job in self.plan.jobs_or_examples for name in job.code}
        on_the_same_drive = [folder for folder in planned_dirs if folder.anchor == origin.anchor]
        candidates = [(self.path / os.path.relpath(folder, origin)).resolve() for folder in on_the_same_drive]
        return [folder for folder in candidates if any((folder / name).is_file() for name in file_names)]

    def require_same_code(self, jobs: Iterable[Job]) -> None:
        """Put the user's folders on `sys.path`, and raise if any code changed since these jobs were planned."""
        sources.make_importable(self.import_dirs)
        sources.require_same_code({name: digest for job in jobs for name, digest in job.code.items()})

    def files(self, job: Job) -> JobFiles:
        """Return the paths and the state of one of the sweep's jobs."""
        return JobFiles(self.path, job.number)

    def jobs(self, *states: State) -> list[Job]:
        """Return the jobs that are now in any of these states."""
        return [job for job in self.plan.jobs if self.files(job).state in states]

    def unfinished(self) -> list[Job]:
        """Return the jobs that have no result yet."""
        return self.jobs("waiting", "started", "failed")

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Hold the lock that lets only one process run this sweep, and read the manifest again under it."""
        with _exclusive(self.path):
            self.reread()
            yield

    def is_driven(self) -> bool:
        """Return whether some process is running this sweep now."""
        try:
            with _exclusive(self.path, timeout_seconds=0):
                return False
        except UserError:
            return True
        except OSError:  # the folder cannot be written to
            return False


def chosen_folder(by_option: str | Path | None, by_settings: Path | None) -> Path | None:
    """Return the output folder that an option such as `-o` names, or else the one that `hydra.sweep.dir` names."""
    if by_option and by_settings:
        raise UserError("The output folder is named twice. Leave out hydra.sweep.dir.")
    return Path(by_option).expanduser().absolute() if by_option else by_settings


def require_no_results(path: Path, further_files: Sequence[str] = ()) -> None:
    """Refuse a folder that holds a sweep, or anything that a new sweep could overwrite or take for its own."""
    if _holds_a_sweep(path):
        raise UserError(f"{path} already holds results. Name another folder, or continue it: {command('resume', path)}")
    if obstacles := _obstacles_in(path, further_files):
        raise UserError(
            f"{obstacles[0]} is in the way: a sweep writes its own files there, and could overwrite yours or take "
            "them for its results. Move it, or name another folder."
        )


def _holds_a_sweep(path: Path) -> bool:
    try:
        SweepFolder(path)
    except UserError:
        return False
    return True


def _obstacles_in(path: Path, further_files: Sequence[str]) -> list[Path]:
    """Return what lies where a sweep may write. Any job number counts, as a sweep can gain jobs."""
    logs = path / "logs"
    figures = path / "figures"
    obstacles = [folder for folder in (path, logs, figures) if folder.exists() and not folder.is_dir()]
    reserved_names = (MANIFEST, ".work", REPORT_PAGE, *REPORT_FILES, *further_files)
    obstacles += [path / name for name in reserved_names if (path / name).exists()]
    obstacles += [entry for entry in sorted(path.glob("*")) if re.fullmatch(_JOB_NUMBER, entry.name)]
    obstacles += [log for log in sorted(logs.glob("*")) if re.fullmatch(rf"({_JOB_NUMBER})\.(log|curves)", log.name)]
    if any(figures.glob("[!.]*")):  # a figure may have any name, and everything in this folder goes to MLflow
        obstacles.append(figures)
    return obstacles


@contextmanager
def _exclusive(path: Path, timeout_seconds: float = 1) -> Iterator[None]:
    """Hold the lock of a sweep's folder, or raise if another process keeps it for longer than the timeout."""
    lock = FileLock(path / ".lock")
    try:
        lock.acquire(timeout=timeout_seconds)
    except Timeout:
        raise UserError(f"Another wmlab process is running the sweep in {path}. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def subject_of(plan: Plan) -> str:
    """Return what names the sweep's folder and its run: its workflow's subject, its name, or what it runs."""
    if plan.workflow and plan.workflow.subject:
        return plan.workflow.subject
    job = plan.jobs_or_examples[0]
    return str(job.config.get("name") or job.choices.get("experiment", job.choices["task"]))


def fresh_path(subject: object) -> Path:
    """Create and return a new folder, `multirun/DATE_TIME_SUBJECT`, with a number appended if that name is taken."""
    name = re.sub(r"[^\w.-]+", "_", str(subject))[:_LONGEST_SUBJECT]
    stem = Path("multirun", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}").absolute()
    for attempt in count(1):
        path = stem if attempt == 1 else stem.with_name(f"{stem.name}_{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path
