"""Imports people's trials as finished jobs, in memory or in a sweep's folder."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wmlab.core.command_text import command
from wmlab.core.errors import UserError
from wmlab.core.result import Result
from wmlab.people.participants import DesignCell, read_participants
from wmlab.people.reading.files import Input
from wmlab.people.reading.options import ReadingOptions
from wmlab.reporting.report import make_report
from wmlab.reporting.results import Results, read_sweeps
from wmlab.running.execution import publish
from wmlab.store.folder import MANIFEST, SweepFolder, fresh_path, require_no_results
from wmlab.store.jobs import PEOPLE, TARGET, Job
from wmlab.store.plans import Plan

_log = logging.getLogger("wmlab")
Names = str | Sequence[str] | None  # one, several or none


def people(
    path: Input | Iterable[Input],
    unit: str | None = None,
    output: str | Path | None = None,
    *,
    task: str = "continuous_report",
    by: Names = None,
    between: Names = None,
    pool: bool = False,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    exclude: Names = None,
    encoding: str | None = None,
    sheet: Names = None,
    **columns: str,
) -> Results:
    """Read and analyse the trials of an experiment, as the command `wmlab people` does.

    Each participant becomes a member, so the results have the same tables and methods as a model's results.

    Args:
        path: A file, a pattern such as `"sub-*_events.tsv"`, a DataFrame, or a list of these. Each needs a row for each
            trial, a column `id`, and the task's columns, such as `set_size`, `target` and `response`. If your columns
            have other names, see `columns`.
        unit: The unit of the angles in continuous report: `"degrees"`, `"radians"`, or `"degrees_180"` for
            orientations.
        output: A folder in which to save the results, so that `load` can read them. By default nothing is saved.
        task: The task that the participants did: `"continuous_report"`, `"change_detection"`, `"n_back"`, `"ax_cpt"`,
            `"serial_recall"` or `"rlwm"`.
        by: The columns of within-participant factors. Pass `"file"` if each file is one condition.
        between: The columns of between-participant factors. Pass `"file"` if each file is one group. The same id in two
            groups counts as two participants.
        pool: Whether files that share ids are sessions of the same participants, and should be analysed together.
        values: How to recode the values of some columns, such as `{"response": {"f": 0, "j": 1, -1: None}}`.
        exclude: Rules that say which trials to leave out, such as `"rt<=0.15"` or `"phase=practice"`.
        encoding: The encoding of text files that are not UTF-8. Excel's plain CSV is `"cp1252"`.
        sheet: The sheets of a workbook to read. The default is all sheets that hold trials.
        columns: Your names for the columns that wmlab expects, such as `id="participant"` or `non_target="lure"`.

    Returns:
        `Results` with the tables `members` and `trials`, and a table for each of the task's measures. Every table has
        the column `id`.

    Example:
        >>> import pandas as pd, wmlab
        >>> trials = pd.DataFrame({"id": "007", "delay": [1, 1, 8], "set_size": 1, "target": 350})
        >>> trials["response"] = [10, None, 30]
        >>> recall = wmlab.people(trials, unit="degrees", by="delay").table("recall")
        >>> recall[["delay", "absolute_error", "missed"]].round().values.tolist()
        [[1.0, 20.0, 1.0], [8.0, 40.0, 0.0]]
    """
    if not all(isinstance(new_values, Mapping) for new_values in (values or {}).values()):
        raise UserError('`values` needs a mapping for each column, as in {"response": {"f": 0, "j": 1}}.')
    options = ReadingOptions(
        task=task,
        unit=unit,
        by=_as_tuple(by),
        between=_as_tuple(between),
        pool=pool,
        columns={role: str(name) for role, name in columns.items()},
        values=values or {},
        exclude=_as_tuple(exclude),
        encoding=encoding,
        sheet=_as_tuple(sheet),
    )
    folder = None if output is None else Path(output).expanduser().absolute()
    results = import_people(_as_list(path), options, folder, saves=folder is not None)
    for note in results.jobs[0].description.notes:
        _log.warning(note)
    return results


def _as_list(given: Any) -> list[Input]:
    """Return one or several inputs as a list. A path or a table is one, although it can be iterated."""
    is_single = isinstance(given, str | bytes | Mapping | pd.DataFrame) or not isinstance(given, Iterable)
    return [given] if is_single else list(given)


def _as_tuple(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def import_people(inputs: Sequence[Input], options: ReadingOptions, output: Path | None, saves: bool) -> Results:
    """Read files of trials as results with a job for each condition, and a member for each participant.

    If `saves`, the results and their report go to the folder `output`, or to a fresh one. Nothing goes to MLflow, as
    a tracking server may be no place for a participant's data.
    """
    if output:
        if (output / MANIFEST).exists():  # unlike a sweep, reading cannot be resumed
            raise UserError(f"{output} already holds results. Name another folder, or delete this one first.")
        require_no_results(output)
    began = time.time()
    name, cells, description = read_participants(inputs, options)
    jobs = [_people_job(number, cell, name, options.task) for number, cell in enumerate(cells)]
    paths = ["DATAFRAME" if isinstance(given, pd.DataFrame) else os.fspath(given) for given in inputs]
    command_line = command("people", *paths, *options.as_words())
    if not saves:
        # `dict` gives no weights.
        finished_jobs = [job.with_result(cell.tables, dict, description) for job, cell in zip(jobs, cells, strict=True)]
        return Results(finished_jobs, [command_line])

    tracking = {"kind": "none", "store": "multirun", "experiment": "wmlab"}
    plan = Plan(command_line, jobs, {TARGET: "BasicLauncher"}, tracking)
    folder = SweepFolder.create(plan, output or fresh_path(PEOPLE))
    for job, cell in zip(jobs, cells, strict=True):
        publish(job, folder.files(job), Result(cell.tables), description, began)
    results = read_sweeps([folder])
    make_report(results, folder.path)
    return results


def _people_job(number: int, cell: DesignCell, name_of_files: str, task: str) -> Job:
    """Return a job that stands for one cell's participants. The digest of all trials takes the place of code."""
    participants = len(cell.tables["members"])
    return Job(
        labels={"model": PEOPLE, **cell.cohort.factors},
        choices={"task": task, "model": PEOPLE},
        config={"model": {"file": name_of_files}, "seed": 0, "seeds": participants, "shards": 1},
        code={"data": cell.cohort.source},
        cohort=cell.cohort,
        number=number,
        first_member=0,
        last_member=participants - 1,
        flops=0,
    )
