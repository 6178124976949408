"""Brings MLflow up to date with a sweep's folder: a parent run, and a child for each condition.

Any pass may be repeated, or cut short, without duplicates. A run is found again by its *job tag*, which is "parent",
or is made from the numbers of a condition's jobs by `_job_tag`.
"""

import re
import tempfile
import time
from collections.abc import Callable, Set
from pathlib import Path

from filelock import FileLock

from wmlab.analysis.conditions import Condition, conditions_of
from wmlab.reporting.page import FIGURES, REPORT, files_of_report, notices_of_report
from wmlab.store import result_files
from wmlab.store.folder import MANIFEST, SweepFolder
from wmlab.store.identity import by_condition
from wmlab.store.jobs import Job
from wmlab.store.loading import read_job
from wmlab.tracking import content, run_names
from wmlab.tracking.connection import connect
from wmlab.tracking.content import Artifact, Point
from wmlab.tracking.live import live_bytes, live_points
from wmlab.tracking.local_store import RUN_PAGE
from wmlab.tracking.runs import FINISHED_JOBS, FOLDER, LONGEST_TAG, PARENT, SYNCED, Run, SweepRuns

_ABSENT = "absent"  # stands for the status of a condition that has not started, and so has no run
_PARENT_ID = "mlflow.parentRunId"
_EXTENDED_TO = " to "  # in the job tag of a condition that has gained members
_LONGEST_CAUSE = 2000  # characters
_ABOUT_REPORT = "The full report is report.html among this run's artifacts, where its figures and tables are too."
_LEAST_SECONDS_BETWEEN_POINTS = 2  # between two passes that send the points of running jobs
_REST_PER_SECOND_OF_WORK = 100  # after such a pass, so that those passes take a hundredth of a core at most


class Mirror:
    """The writer of one sweep's runs, which remembers what it has written and skips what has not changed.

    `on_progress` is called after each slow write, so that the driver can tell a busy mirror from a stuck one.
    """

    def __init__(self, folder: SweepFolder, kind: str, on_progress: Callable[[], None]) -> None:
        connection = connect(folder, kind)
        self._folder = folder
        self._runs = SweepRuns(folder, connection, on_progress)
        self._site = connection.site
        self.page: str | None = None  # the address of the sweep's own run, once there is one
        self.notes = [*connection.notes, *self._runs.notes]
        self.failed_uploads: dict[str, str] = {}  # what went wrong, by job tag
        self._applied: dict[str, str] = {}  # the statuses that the last pass wrote, by job tag
        self._conditions: dict[str, list[Job]] = {}  # each condition's jobs, by job tag
        self._run_names: dict[str, str] = {}  # by job tag
        self._plan_modified = 0  # when the plan that those two come from was written
        self._running: dict[str, Run] = {}  # the runs of the conditions that are running, by job tag
        self._sent_points: dict[str, set[Point]] = {}  # the live points that those runs have, by job tag
        self._sent_bytes: dict[str, int] = {}  # the size of the files that those points came from, by job tag
        self._points_due_at = 0.0

    def update(self, is_running: bool) -> None:
        """Write to MLflow each run whose status has changed since the last call, and the running jobs' new points.

        `is_running` says whether the jobs that have started, and not ended, are still alive.
        """
        if not is_running:  # failed uploads get one more try
            self._applied = {tag: status for tag, status in self._applied.items() if tag not in self.failed_uploads}
        if self._changed_tags(self._read_statuses(is_running)):
            with FileLock(self._folder.path / ".sync.lock"):
                self._apply(self._read_statuses(is_running))  # read again: another process may have had the lock
        if time.monotonic() >= self._points_due_at:
            self._send_points_of_running_jobs()

    def _send_points_of_running_jobs(self) -> None:
        """Send the points that the running conditions have gained, and then set a time to do so again."""
        began = time.process_time()
        for tag, run in self._running.items():
            self._send_live_points(tag, run)
        rest = _REST_PER_SECOND_OF_WORK * (time.process_time() - began)
        self._points_due_at = time.monotonic() + max(rest, _LEAST_SECONDS_BETWEEN_POINTS)

    def _send_live_points(self, tag: str, run: Run) -> None:
        """Log the points of a condition's live curves that this process has not sent yet.

        All have the time at which the sweep began, so MLflow drops any that an earlier process has sent.
        """
        jobs = self._conditions[tag]
        size = live_bytes(self._folder, jobs)
        if size == self._sent_bytes.get(tag, 0):
            return
        sent = self._sent_points.setdefault(tag, set())
        points = [point for point in live_points(self._folder, jobs) if point not in sent]
        self._runs.log_metrics(run, points, self._folder.manifest["created"])
        sent.update(points)
        self._sent_bytes[tag] = size

    def _read_statuses(self, is_running: bool) -> dict[str, str]:
        """Return the status that each run should have, by job tag."""
        self._reread_plan_if_changed()
        statuses = {}
        all_states: set[str] = set()
        for tag, jobs in self._conditions.items():
            states = {self._folder.files(job).state for job in jobs}
            statuses[tag] = _ABSENT if states == {"waiting"} else _run_status(states, is_running)
            all_states |= states
        statuses[PARENT] = "RUNNING" if is_running else _run_status(all_states, is_running)
        return statuses

    def _reread_plan_if_changed(self) -> None:
        """Group and name the jobs anew if the plan was rewritten, as it is when a workflow adds jobs."""
        modified = (self._folder.path / MANIFEST).stat().st_mtime_ns
        if modified != self._plan_modified:
            self._folder.reread()
            self._conditions = {_job_tag(jobs): jobs for jobs in by_condition(self._folder.plan.jobs)}
            self._run_names = run_names.of_conditions(self._conditions)
            self._running = {tag: run for tag, run in self._running.items() if tag in self._conditions}
            self._plan_modified = modified

    def _changed_tags(self, statuses: dict[str, str]) -> list[str]:
        """Return the job tags whose status is not the one that the last pass wrote."""
        return [tag for tag, status in statuses.items() if self._applied.get(tag) != status]

    def _apply(self, statuses: dict[str, str]) -> None:
        """Create or update the run of each condition whose status changed, and then the parent run."""
        changed_tags = [tag for tag in self._changed_tags(statuses) if tag != PARENT]
        # An extended condition supersedes runs whose tags are no longer in the plan, so then all runs are needed.
        needs_all_runs = any(_EXTENDED_TO in tag for tag in changed_tags)
        runs = self._runs.find(None if needs_all_runs else [PARENT, *changed_tags])
        parent = runs.get(PARENT) or self._runs.restore_parent() or self._create_parent()
        self.page = self._site + RUN_PAGE.format(parent.info.experiment_id, parent.info.run_id)
        self._tag_parent(parent)
        for tag in changed_tags:
            self._apply_to_condition(tag, statuses[tag], runs, parent)
        self._update_parent(parent, statuses[PARENT])
        self._applied = statuses

    def _create_parent(self) -> Run:
        folder = self._folder
        tags = content.tags(folder.plan.jobs_or_examples)
        return self._runs.create(PARENT, run_names.of_sweep(folder), tags, folder.manifest["created"])

    def _tag_parent(self, parent: Run) -> None:
        """Note on the parent run where the folder is, how many jobs have finished, and which commands made them."""
        folder = self._folder
        self._runs.tag(parent, {FOLDER: str(folder.path.resolve()), FINISHED_JOBS: str(len(folder.jobs("finished")))})
        self._runs.tag(parent, {"wmlab.command": "; ".join(folder.plan.commands)[:LONGEST_TAG]})

    def _apply_to_condition(self, tag: str, status: str, runs: dict[str, Run], parent: Run) -> None:
        """Create or update a started condition's run, and supersede its older ones. Kill an absent one's stale run."""
        run = runs.get(tag)
        if status == _ABSENT:
            if run and run.info.status == "RUNNING":  # an earlier attempt left it so
                self._update_condition(tag, run, "KILLED")
            return
        jobs = self._conditions[tag]
        parent_tag = {_PARENT_ID: parent.info.run_id}
        if not run:
            tags = content.tags(jobs) | parent_tag
            run = self._runs.create(tag, self._run_names[tag], tags, self._start_time(jobs[0]))
        self._runs.tag(run, parent_tag)
        self._update_condition(tag, run, status)
        if status == "FINISHED" and _EXTENDED_TO in tag:
            for old_tag, old_run in runs.items():
                if _is_earlier_version(old_tag, tag):
                    self._runs.supersede(old_run, run)

    def _start_time(self, job: Job) -> float | None:
        """Return when a finished job started, or None for an unfinished job, whose run then starts now."""
        files = self._folder.files(job)
        return result_files.read_provenance(files.result)["started"] if files.state == "finished" else None

    def _update_condition(self, tag: str, run: Run, status: str) -> None:
        """Write a condition's parameters and status to its run, and once it has ended, its results and failures."""
        if status == "RUNNING":
            self._running[tag] = run
        else:
            self._stop_following(tag, run)
        if run.data.tags.get(SYNCED) == status:
            return
        folder = self._folder
        jobs = self._conditions[tag]
        self._runs.log_parameters(run, content.parameters(jobs))
        has_ended = status in ("FINISHED", "FAILED")
        is_complete = status == "FINISHED"
        finished_jobs = [job for job in jobs if has_ended and folder.files(job).state == "finished"]
        ended_at = None
        artifacts: list[Artifact] = []
        with tempfile.TemporaryDirectory() as scratch:
            for condition in conditions_of(read_job(folder, job) for job in finished_jobs):
                ended_at = self._end_time(finished_jobs)
                self._log_results(run, condition, ended_at, with_curves=is_complete)
                if is_complete:
                    artifacts += content.write_previews(condition, Path(scratch))
            if is_complete:
                artifacts += self._result_artifacts(finished_jobs, in_subfolders=len(jobs) > 1)
            failures = [folder.files(job) for job in jobs if folder.files(job).state == "failed"]
            if failures:
                self._runs.tag(run, {"wmlab.cause": failures[0].cause[:_LONGEST_CAUSE]})
                artifacts += [Artifact(files.log) for files in failures]
            self._upload_and_settle(tag, run, artifacts, status, version=status, ended_at=ended_at)

    def _stop_following(self, tag: str, run: Run) -> None:
        """Send the last live points of a condition that no longer runs, and forget what was sent.

        A killed run may have been resumed and killed again unseen, so only a finished one is known to be whole.
        """
        if run.data.tags.get(SYNCED) != "FINISHED":
            self._send_live_points(tag, run)
        for by_tag in (self._running, self._sent_points, self._sent_bytes):
            by_tag.pop(tag, None)

    def _end_time(self, finished_jobs: list[Job]) -> float:
        """Return when the last of the jobs finished."""
        return max(result_files.read_provenance(self._folder.files(job).result)["finished"] for job in finished_jobs)

    def _log_results(self, run: Run, condition: Condition, ended_at: float, with_curves: bool) -> None:
        """Write a condition's metrics, its answer in words and its headline to its run."""
        curves = content.curves(condition) if with_curves else []
        self._runs.log_metrics(run, content.means(condition) + curves, ended_at)
        self._runs.describe(run, content.description(condition))
        self._runs.tag(run, content.headline_tag(condition))

    def _result_artifacts(self, jobs: list[Job], in_subfolders: bool) -> list[Artifact]:
        """Return the files of the jobs' results, at the top of the run or in a subfolder for each job."""
        artifacts = []
        for job in jobs:
            subfolder = str(job.number) if in_subfolders else None
            artifacts += [Artifact(path, subfolder) for path in self._folder.files(job).result.iterdir()]
        return artifacts

    def _update_parent(self, run: Run, status: str) -> None:
        """Write the sweep's status to the parent run, and once the sweep has stopped, its report."""
        report = self._folder.path / REPORT
        reported_at = report.stat().st_mtime if report.exists() and status != "RUNNING" else None
        version = f"{status} {reported_at}"
        if run.data.tags.get(SYNCED) == version:
            return
        artifacts = []
        if reported_at:
            self._log_answer_and_highlights(run)
            artifacts = self._report_artifacts()
        self._upload_and_settle(PARENT, run, artifacts, status, version, reported_at)

    def _log_answer_and_highlights(self, parent: Run) -> None:
        """Write the report's answer and warnings, and the metrics and tags of its workflow, to the parent run."""
        answer = self._folder.path / "answer.txt"
        if answer.exists():
            lines = answer.read_text(encoding="utf-8").splitlines()
            notices = notices_of_report(self._folder.path)
            self._runs.describe(parent, [*lines[:1], *notices, _ABOUT_REPORT, *lines[1:]])  # a long text loses its end
        points, tags = content.highlights(self._folder)
        if points or tags:
            self._runs.log_metrics(parent, points, (self._folder.path / MANIFEST).stat().st_mtime)
            self._runs.tag(parent, tags)

    def _report_artifacts(self) -> list[Artifact]:
        """Return the report's files and figures, some of which may not exist."""
        path = self._folder.path
        names = (REPORT, *files_of_report(path))
        figures = sorted((path / FIGURES).glob("[!.]*"))
        return [Artifact(path / name) for name in names] + [Artifact(figure, FIGURES) for figure in figures]

    def _upload_and_settle(
        self, tag: str, run: Run, artifacts: list[Artifact], status: str, version: str, ended_at: float | None
    ) -> None:
        """Upload the artifacts that exist, set the run's status, and mark it as synced to `version`.

        A failed upload changes that mark, so that a later pass does the run again.
        """
        self.failed_uploads.pop(tag, None)
        failure = self._runs.upload(run, (artifact for artifact in artifacts if artifact.path.is_file()))
        if failure:
            self.failed_uploads[tag] = failure
            version = f"{version}, without files"
        self._runs.settle(run, status, version, ended_at)


def _run_status(job_states: Set[str], is_running: bool) -> str:
    """Return MLflow's status for a run whose jobs are in these states."""
    has_ended = bool(job_states) and job_states <= {"finished", "failed"}
    if not has_ended:
        return "RUNNING" if is_running else "KILLED"
    return "FAILED" if "failed" in job_states else "FINISHED"


def _job_tag(jobs: list[Job]) -> str:
    """Return the job tag of a condition's run, such as "3", "3+" or "3+ to 40".

    It is the first job's number, a plus if other jobs were planned with it, and the members that it was extended to.
    """
    first_planned = [job for job in jobs if not job.was_added]
    tag = str(jobs[0].number)
    if len(first_planned) > 1:
        tag += "+"
    if first_planned != jobs:
        tag += f"{_EXTENDED_TO}{jobs[-1].last_member + 1}"
    return tag


def _is_earlier_version(old_tag: str, new_tag: str) -> bool:
    """Tell whether `old_tag` names the same condition as `new_tag`, with fewer members."""
    old_numbers = [int(number) for number in re.findall(r"\d+", old_tag)]
    new_numbers = [int(number) for number in re.findall(r"\d+", new_tag)]
    return old_numbers[:1] == new_numbers[:1] and old_numbers < new_numbers
