"""Examining the trained networks of a sweep, and writing the report of `wmlab inspect`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import summarize
from wmlab.analysis.tables import table_of_estimates
from wmlab.config.parts import Parts
from wmlab.core.command_text import command
from wmlab.core.errors import UserError
from wmlab.core.objectives import objective_of
from wmlab.core.population import Population
from wmlab.core.result import DIVERGED, Result
from wmlab.core.sequences import Dataset, Demonstrates, Demonstration
from wmlab.inspection.figures import report_figures
from wmlab.models.networks.model import CellModel
from wmlab.protocols.load_probe import LoadProbe
from wmlab.reporting.page import FIGURES, Page, PageSection, save_figures, write_report
from wmlab.reporting.results import Results, read_sweeps
from wmlab.running.trained_networks import trained_parts
from wmlab.store.folder import SweepFolder

_MOST_CONDITIONS = 12
# A network is watched on as many trials within these bounds as keep its recorded activity under the limit.
_FEWEST_TRIALS = 40
_MOST_TRIALS = 400
_MOST_ACTIVITY_VALUES = 2e7
_VALUES_PER_UNIT_AND_STEP = 4


def inspect_sweep(folder: SweepFolder, members: int, say: Callable[[str], None]) -> tuple[Path, pd.DataFrame]:
    """Examine up to `members` networks of each condition, and write a report into the sweep's `inspect` folder.

    Return the report's path and the table of means. `say` is given a line of progress for each condition.
    """
    results = read_sweeps([folder])
    if members < 1:
        raise UserError("--members must be 1 or more.")
    conditions, notes = _conditions_with_cells(results)
    examined = [_examine_condition(results, condition, members, say) for condition in conditions]

    output = folder.path / "inspect"
    output.mkdir(exist_ok=True)
    summaries = [summarize([condition]).assign(condition=condition.name) for condition in examined]
    summary = pd.concat(summaries, ignore_index=True)
    section = PageSection(
        "Gates, states and slow points",
        command("inspect", folder.path, "--members", members),
        save_figures(report_figures(examined), output / FIGURES),
        [table_of_estimates("Means", summary, "mean")],
        notes=notes,
    )
    page = Page(f"Inside the networks of {folder.path.name}", results.commands, [section])
    return write_report(output, page, {"summary.csv": summary}), summary


def _conditions_with_cells(results: Results) -> tuple[list[Condition], list[str]]:
    """Return the conditions whose model is a recurrent cell, and a note about each of the others."""
    if not 0 < len(results.conditions) <= _MOST_CONDITIONS:
        raise UserError(f"Inspect takes 1 to {_MOST_CONDITIONS} finished conditions, not {len(results.conditions)}.")
    conditions = []
    notes = []
    for condition in results.conditions:
        if isinstance(trained_parts(results, condition.jobs[0]).model, CellModel):
            conditions.append(condition)
        else:
            notes.append(f"{condition.name} has no cell, and is left out.")
    if not conditions:
        raise UserError("Inspect looks inside cells, as of model=rnn and rate_rnn. For a module, use wmlab.network.")
    return conditions, notes


def _examine_condition(results: Results, condition: Condition, count: int, say: Callable[[str], None]) -> Condition:
    """Return a condition whose tables are the inspection's, for `count` of this condition's members.

    They are the first members that learned or, if none did, the first that did not diverge.
    """
    parts = trained_parts(results, condition.jobs[0])
    demonstration = _demonstration(parts)
    shape = parts.protocol.shape(parts.task)
    from wmlab.inspection.analyses import DESCRIPTION, examine

    candidates = condition.members.loc[condition.included]
    members = candidates[candidates["status"] != DIVERGED].head(count)
    if members.empty:
        raise UserError(
            f"Every member of {condition.name} diverged, so there is nothing to look at. Try a lower train.lr."
        )
    say(f"Examining {len(members)} members of {condition.name}")
    with threadpool_limits(1):  # the matrices are small, and two libraries' threads would fight
        records = [
            examine(parts.model.network(shape, weights), demonstration)
            for weights in _weights_of_members(condition, members.index)
        ]
    tables = Result.of_members(range(len(records)), records).tables
    tables["members"]["status"] = members["status"].to_numpy()
    tables["decoding"]["answer_step"] = demonstration.answer_steps.max()
    description = DESCRIPTION.checked_against(tables)  # a time constant below zero has no logarithm
    return Condition(condition.labels, [replace(condition.jobs[0], tables=tables, description=description)])


def _weights_of_members(condition: Condition, members: pd.Index) -> Iterator[dict[str, np.ndarray]]:
    """Yield the weights of each of these members of the condition, reading only the jobs that hold them."""
    for job, indices in zip(condition.jobs, condition.member_indices, strict=True):
        member_numbers = indices.index[indices.isin(members)]
        if member_numbers.empty:
            continue
        weights = job.weights()
        first_member = job.tables["members"]["member"].iloc[0]
        for member in member_numbers:
            yield {name: by_member[member - first_member] for name, by_member in weights.items()}


def _demonstration(parts: Parts) -> Demonstration:
    """Return the trials to watch the networks on.

    A task may have trials that are made for this. If it was trained on as a mixture, they are taken at its longest
    level. Otherwise the networks are watched on trials such as they were trained on.
    """
    task = parts.task
    rng = Population(parts.run.seed, range(0)).shared_rng("inspection")
    values_per_trial = _VALUES_PER_UNIT_AND_STEP * parts.protocol.shape(task).steps * parts.model.hidden
    count = int(np.clip(_MOST_ACTIVITY_VALUES // values_per_trial, _FEWEST_TRIALS, _MOST_TRIALS))
    if isinstance(parts.protocol, LoadProbe):
        mixture = parts.protocol.mixture(task)
        if isinstance(mixture.longest, Demonstrates):
            return mixture.longest.demonstration(rng, count)
        return Demonstration.of(mixture.sample(rng, count), objective_of(task))
    if not isinstance(task, Dataset):
        raise UserError("Inspect needs a task that makes sequences of its own. For others, use wmlab.network.")
    examples, _ = task.load()
    return Demonstration.of(examples.take(rng.permutation(len(examples))[:count]), objective_of(task))
