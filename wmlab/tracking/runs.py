"""One sweep's runs in MLflow: how they are found again, and what can be written to them."""

import hashlib
import html
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from wmlab.core.errors import UserError
from wmlab.store.folder import SweepFolder
from wmlab.tracking.connection import Connection
from wmlab.tracking.content import LONGEST_NAME, RESERVED_TAG_PREFIXES, Artifact, Point

__all__ = ["FINISHED_JOBS", "FOLDER", "LONGEST_TAG", "PARENT", "SYNCED", "Run", "SweepRuns"]

PARENT = "parent"  # the job tag of the sweep's own run
LONGEST_TAG = 5000  # characters in a tag's value

# The names of tags, and what each holds.
SYNCED = "wmlab.synced"  # the state of the folder that the run shows in full
FOLDER = "wmlab.folder"  # where the sweep's folder was at the last pass
FINISHED_JOBS = "wmlab.finished_jobs"  # how many jobs had finished by then
_SWEEP = "wmlab.sweep"  # the id that all runs of a sweep share
_JOB = "wmlab.job"  # the job tag, which tells a sweep's runs apart
_DESCRIPTION = "mlflow.note.content"  # the text at the top of the run's page
_DESCRIPTION_DIGEST = "wmlab.described"  # a digest of that text as wmlab wrote it

_MOST_SINGLE_SEARCHES = 10  # runs are looked up one by one up to this many, and otherwise all at once
_CUT = " … (The report has the rest.)"  # ends a description that is too long for a tag
_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]#~|]")


class SweepRuns:
    """The MLflow runs of one sweep. Times are in seconds since the epoch."""

    def __init__(self, folder: SweepFolder, connection: Connection, on_progress: Callable[[], None]) -> None:
        self._client = connection.client
        self._experiment_id = connection.experiment_id
        self._folder = folder
        self._on_progress = on_progress
        self.notes: list[str] = []  # sentences for the user
        self._sweep_id = self._choose_sweep_id()

    def find(self, job_tags: Sequence[str] | None = None) -> dict[str, Run]:
        """Return the sweep's runs by job tag: at least those with `job_tags`, and by default all.

        A request that was retried may have made a second, empty run, which is deleted here.
        """
        if job_tags is None or len(job_tags) > _MOST_SINGLE_SEARCHES:
            matches = self._search(self._sweep_id)
        else:
            matches = [run for job_tag in job_tags for run in self._search(self._sweep_id, job_tag)]
        fullest_first = sorted(matches, key=lambda run: (SYNCED not in run.data.tags, not run.data.params))
        runs: dict[str, Run] = {}
        for run in fullest_first:
            job_tag = run.data.tags[_JOB]
            if job_tag not in runs:
                runs[job_tag] = run
            elif SYNCED not in run.data.tags:
                self._client.delete_run(run.info.run_id)
        return runs

    def restore_parent(self) -> Run | None:
        """Restore and return the parent run, if it was deleted. It keeps the user's notes, and its children."""
        for run in self._search(self._sweep_id, PARENT, ViewType.DELETED_ONLY):
            if SYNCED in run.data.tags:
                self._client.restore_run(run.info.run_id)
                return run
        return None

    def create(self, job_tag: str, name: str, tags: dict[str, str], started_at: float | None) -> Run:
        """Create a run of this sweep. Without `started_at`, it starts now."""
        tags = tags | {_SWEEP: self._sweep_id, _JOB: job_tag}
        start_time = _milliseconds(started_at) if started_at else None
        return self._client.create_run(self._experiment_id, start_time, tags, name[:LONGEST_NAME])

    def supersede(self, old_run: Run, new_run: Run) -> None:
        """Move the user's tags and description to the new run, and delete the old run.

        A run's parameters cannot change, so a condition that gains members needs a new run.
        """
        old_tags = old_run.data.tags
        user_tags = {key: value for key, value in old_tags.items() if not key.startswith(RESERVED_TAG_PREFIXES)}
        if _has_users_description(old_run):
            user_tags[_DESCRIPTION] = old_tags[_DESCRIPTION]
        self.tag(new_run, user_tags)
        self._client.delete_run(old_run.info.run_id)

    def tag(self, run: Run, tags: dict[str, str]) -> None:
        """Set those of the tags that the run lacks, or has with another value."""
        changed_tags = [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]
        self._client.log_batch(run.info.run_id, tags=changed_tags)

    def describe(self, run: Run, lines: Sequence[str]) -> None:
        """Put the lines at the top of the run's page, as plain text, unless the user has written there."""
        text = "\n\n".join(map(_escape_markup, lines))
        if len(text) > LONGEST_TAG:
            text = text[: LONGEST_TAG - len(_CUT)].rpartition(" ")[0] + _CUT
        if text and not _has_users_description(run):
            self.tag(run, {_DESCRIPTION: text, _DESCRIPTION_DIGEST: _digest(text)})

    def log_parameters(self, run: Run, values: dict[str, str]) -> None:
        """Log the parameters that the run lacks. MLflow refuses another value for a parameter that it has."""
        new_parameters = [Param(key, value) for key, value in values.items() if key not in run.data.params]
        self._client.log_batch(run.info.run_id, params=new_parameters)

    def log_metrics(self, run: Run, points: list[Point], measured_at: float) -> None:
        """Log the points with a time that comes from the folder, so that MLflow drops those that it already has."""
        metrics = [Metric(name, value, _milliseconds(measured_at), step) for name, value, step in points]
        self._client.log_batch(run.info.run_id, metrics)
        self._on_progress()

    def upload(self, run: Run, artifacts: Iterable[Artifact]) -> str | None:
        """Upload files until one fails, and return what went wrong, or None.

        A failure is not raised, as the rest of MLflow may well work.
        """
        for path, folder in artifacts:
            try:
                self._client.log_artifact(run.info.run_id, str(path), folder)
            except Exception as error:
                return f"{path.name} could not be uploaded to {run.info.artifact_uri}: {error}"
            self._on_progress()
        return None

    def settle(self, run: Run, status: str, version: str, ended_at: float | None) -> None:
        """Set the run's status, and mark it as showing this `version` of the folder."""
        if status == "RUNNING":
            self._client.update_run(run.info.run_id, status)
        else:
            end_time = _milliseconds(ended_at) if ended_at else None
            self._client.set_terminated(run.info.run_id, status, end_time)
        self._client.set_tag(run.info.run_id, SYNCED, version)  # last, so that a pass cut short is done again
        self._on_progress()

    def _choose_sweep_id(self) -> str:
        """Return the id that marks this folder's runs.

        A copy of a folder gets runs of its own, so that it cannot harm the original's. A moved folder keeps its runs.
        """
        original_id = self._folder.manifest["id"]
        path = str(self._folder.path.resolve())
        copy_id = f"{original_id}-{_digest(path)}"
        if self._search(copy_id, PARENT, ViewType.ALL):
            return copy_id
        for parent in self._search(original_id, PARENT, ViewType.ALL):
            mirrored_path = parent.data.tags.get(FOLDER, path)
            if mirrored_path != path and self._is_copy_of(parent, mirrored_path):
                self.notes.append(f"This folder is a copy of {mirrored_path}, so it has MLflow runs of its own.")
                return copy_id
        return original_id

    def _is_copy_of(self, parent: Run, mirrored_path: str) -> bool:
        """Tell whether this folder was copied, and not moved, from the folder that `parent` mirrors."""
        with suppress(UserError, OSError):
            if SweepFolder(mirrored_path).manifest["id"] == self._folder.manifest["id"]:
                return True
        # The original is not at that path here, but may be on another machine.
        is_behind = len(self._folder.jobs("finished")) < int(parent.data.tags.get(FINISHED_JOBS, 0))
        return is_behind or parent.info.status == "RUNNING"

    def _search(self, sweep_id: str, job_tag: str | None = None, view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        """Return all of a sweep's runs, or those with one job tag."""
        query = f"tags.`{_SWEEP}` = '{sweep_id}'"
        if job_tag is not None:
            query += f" and tags.`{_JOB}` = '{job_tag}'"
        runs = []
        page_token = None
        while True:
            page = self._client.search_runs([self._experiment_id], query, view, page_token=page_token)
            runs += page
            page_token = page.token
            if not page_token:
                return runs


def _has_users_description(run: Run) -> bool:
    """Tell whether the run has a description other than the one that wmlab last wrote."""
    tags = run.data.tags
    return _DESCRIPTION in tags and _digest(tags[_DESCRIPTION]) != tags.get(_DESCRIPTION_DIGEST)


def _escape_markup(line: str) -> str:
    """Escape the signs that MLflow would read as Markdown or HTML."""
    return html.escape(_MARKDOWN_SIGN.sub(r"\\\g<0>", line), quote=False)


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
