"""Running, tuning, extending and loading sweeps from Python."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wmlab.api.arguments import passed_objects, planner_for, require_texts, tracked_if_asked
from wmlab.core.errors import UserError
from wmlab.reporting.report import Report
from wmlab.reporting.results import Results, read_sweeps
from wmlab.running.driver import drive
from wmlab.running.execution import compute
from wmlab.store.folder import SweepFolder
from wmlab.store.job_files import JobFiles
from wmlab.store.jobs import Job, JobResult, runs_in_process
from wmlab.workflows.extend import add_members
from wmlab.workflows.tune import plan_tuning

_log = logging.getLogger("wmlab")


def run(
    *overrides: str,
    task: Any = None,
    model: Any = None,
    gating: Any = None,
    callbacks: Any = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Results:
    """Run a sweep. Nothing is written unless the overrides name `hydra.sweep.dir`, `tracking` or a launcher.

    Args:
        overrides: As on the command line, each a string of its own.
        task: A plain object, or a list of objects and option names to sweep.
        model: The same, for the model.
        gating: The same, for the cell of `model=rnn`.
        callbacks: A list of Lightning's callbacks, of which each member gets a copy.
        config_dir: One or more folders of your own parts.

    Returns:
        The results of all jobs.

    Raises:
        UserError: Before anything runs, for bad input; afterwards, if a job failed.

    Example:
        >>> import wmlab
        >>> wmlab.run("task=wcst", "model.atrs=2,3", "seeds=4", "protocol.rounds=5").table("members").shape[0]
        8
    """
    require_texts(overrides)
    objects = passed_objects(task=task, model=model, gating=gating, callbacks=callbacks)
    plan, output = planner_for(config_dir).plan([text for text in overrides if text != "-m"], objects)
    plan = tracked_if_asked(plan, overrides)
    if output is None and plan.tracking["kind"] == "none" and runs_in_process(plan.launcher):
        results = Results([_run_in_memory(job) for job in plan.jobs], [plan.command], import_dirs=plan.import_dirs)
    else:
        results = run_folder(SweepFolder.create(plan, output))
    for note in dict.fromkeys(note for job in results.jobs for note in job.description.notes):
        _log.warning(note)
    return results


def tune(
    *overrides: str,
    task: Any = None,
    model: Any = None,
    gating: Any = None,
    callbacks: Any = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> Results:
    """Give each condition the same search, as `wmlab tune` does. It writes a folder, so that it can be resumed.

    Args:
        overrides: As on the command line, with an `interval` for each key to search.
        task: As for `run`.
        model: As for `run`. A module's class has keys to tune, and a plain object has none.
        gating: As for `run`.
        callbacks: As for `run`.
        config_dir: One or more folders of your own parts.

    Returns:
        The results of the winners' fresh members. Their `search()` has the trials.

    Example:
        >>> import wmlab
        >>> small = "task=wcst", "seeds=3", "protocol.rounds=3", "model.hrr_length=128"
        >>> len(wmlab.tune(*small, "model.atrs=int(interval(1,6))", "tune.trials=3").search())
        3
    """
    require_texts(overrides)
    plan, output = plan_tuning(
        planner_for(config_dir), overrides, passed_objects(task=task, model=model, gating=gating, callbacks=callbacks)
    )
    return run_folder(SweepFolder.create(tracked_if_asked(plan, overrides), output))


def extend(folder: str | Path, *overrides: str) -> Results:
    """Add members to a finished sweep, as `wmlab extend` does.

    Args:
        folder: The sweep's.
        overrides: `seeds=N`, for the members that each condition is to have in all, and any `shards` or launcher.

    Returns:
        The results of all members.

    Example:
        >>> import wmlab
        >>> _ = wmlab.run("task=wcst", "seeds=2", "protocol.rounds=2", "hydra.sweep.dir=few")
        >>> wmlab.extend("few", "seeds=4").table("members")["member"].tolist()
        [0, 1, 2, 3]
    """
    require_texts(overrides)
    return run_folder(add_members(SweepFolder(folder), overrides))


def load(*folders: str | Path, by: str | None = None, between: str | None = None) -> Results:
    """Read the finished jobs of one sweep, or of several as one. No code from a folder is run.

    Args:
        folders: Each holds a `sweep.json`. Jobs with the same settings and code are pooled.
        by: "file" says that people's files which were read apart hold the same people, who are paired by their ids.
        between: "file" says that they hold different people, even where their ids are the same.

    Returns:
        The results, labelled by every setting that differs.

    Raises:
        UserError: If two folders hold the same member.

    Example:
        >>> import wmlab
        >>> for seed in (1, 2):
        ...     _ = wmlab.run("task=wcst", "seeds=3", "protocol.rounds=2", f"seed={seed}", f"hydra.sweep.dir=s{seed}")
        >>> wmlab.load("s1", "s2").summary()["members"].iloc[0].item()
        6
    """
    if not folders or not all(isinstance(folder, str | PathLike) for folder in folders):
        raise UserError('Name each sweep\'s folder as an argument of its own: load("a", "b"), or load(*folders).')
    results = read_sweeps([SweepFolder(path) for path in folders], by, between)
    if results.unfinished:
        _log.warning("These jobs have no results: %s", "; ".join(results.unfinished))
    return results


def run_folder(folder: SweepFolder) -> Results:
    """Run a folder's unfinished jobs, and return the results of all. Raise if any failed."""
    results, _, mirrored = drive(folder, _QuietWatcher())
    for line in filter(None, [*mirrored.notes, mirrored.problem]):
        _log.warning(line)
    if results.unfinished:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in results.unfinished.items())
        raise UserError(f"Some jobs failed. The others' results are in {results.folder}.{causes}")
    return results


def _run_in_memory(job: Job) -> JobResult:
    result, description = compute(job)
    return job.with_result(result.tables, result.weights.copy, description)


class _QuietWatcher:
    """Watches a sweep for a script. It logs why jobs wait, and shows no progress."""

    def expect(self, jobs: int, finished: int) -> None:
        pass

    def progress(self, job: Job, done: float, note: str) -> None:
        pass

    def waiting(self, reason: str) -> None:
        _log.warning(reason)

    def ended(self, job: Job, files: JobFiles) -> None:
        pass

    def stage_ended(self, results: Results, report: Report) -> None:
        pass
