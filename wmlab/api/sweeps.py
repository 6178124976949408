"""Running, tuning, extending and loading sweeps from Python."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wmlab.analysis.words import listed
from wmlab.api.arguments import passed_objects, planner_for, require_texts, tracked_if_asked
from wmlab.core.errors import UserError
from wmlab.core.work_done import WorkDone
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
    """Train and test the members of every condition in a sweep, and return the results.

    By default the results stay in memory. A folder is written only if the overrides set `hydra.sweep.dir`, `tracking`
    or a launcher.

    Args:
        overrides: Settings as on the command line, one to a string, such as `"task=n_back"` or `"gating=sub,mult"`.
        task: A task of your own, as a Python object. To compare several tasks, pass a list, which may mix your objects
            with the names of built-in tasks. To train one network on several tasks, pass a dict from names to tasks.
        model: A model of your own, as an object or as the class of a torch module. To compare several models, pass a
            list, which may mix your models with the names of built-in models.
        gating: A recurrent cell of your own for `model=rnn`, or a list of cells and names of built-in gatings.
        callbacks: A list of Lightning callbacks. Every member gets its own copies.
        config_dir: One or more folders with the YAML and Python files of your own tasks and models.

    Returns:
        The `Results` of all jobs.

    Raises:
        UserError: If the input is wrong, which is checked before anything runs, or if a job failed.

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
    """Tune the hyperparameters of each condition, as the command `wmlab tune` does.

    Every condition gets the same search budget, and its best setting is then run again with fresh seeds. The function
    always writes a folder, so that an interrupted search can be resumed.

    Args:
        overrides: Settings as on the command line. To tune a key, set it to an interval, as in
            `"train.lr=interval(0.001,0.1)"`.
        task: A task of your own, as for `run`.
        model: A model of your own, as for `run`. To tune a torch module's arguments, pass its class. An object that is
            already built has no keys to tune.
        gating: A recurrent cell of your own, as for `run`.
        callbacks: A list of Lightning callbacks, as for `run`.
        config_dir: One or more folders with the YAML and Python files of your own tasks and models.

    Returns:
        The `Results` of the fresh members that were run with the best settings. Their method `search` lists every
        setting that was tried.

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
    """Add members to a finished sweep, as the command `wmlab extend` does.

    Args:
        folder: The sweep's folder.
        overrides: `"seeds=N"`, where N is the total number of members that each condition should have. You can also set
            `shards` and the launcher.

    Returns:
        The `Results` of the old and the new members together.

    Example:
        >>> import wmlab
        >>> _ = wmlab.run("task=wcst", "seeds=2", "protocol.rounds=2", "hydra.sweep.dir=few")
        >>> wmlab.extend("few", "seeds=4").table("members")["member"].tolist()
        [0, 1, 2, 3]
    """
    require_texts(overrides)
    return run_folder(add_members(SweepFolder(folder), overrides))


def load(*folders: str | Path, by: str | None = None, between: str | None = None) -> Results:
    """Read the results of one saved sweep, or of several sweeps together.

    Only finished jobs are read. Loading runs no code from the folders.

    Args:
        folders: The sweeps' folders, each of which holds a file `sweep.json`. Jobs that have the same settings and ran
            the same code are pooled into one condition.
        by: For several folders of participants, pass `"file"` if they hold the same people. The people are then paired
            by their ids.
        between: For several folders of participants, pass `"file"` if they hold different people, even where the ids
            are the same.

    Returns:
        The `Results`. Their tables have a column for every setting that differs between the jobs.

    Raises:
        UserError: If two folders hold the same member, which would then be counted twice.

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
        _log.warning("These jobs have no results: %s", listed(results.unfinished))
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

    def progress(self, job: Job, work: WorkDone, note: str) -> None:
        pass

    def waiting(self, reason: str) -> None:
        _log.warning(reason)

    def ended(self, job: Job, files: JobFiles) -> None:
        pass

    def stage_ended(self, results: Results, report: Report) -> None:
        pass
