"""Examining the trained networks of a sweep, and writing the report of `wmlab inspect`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import summarize
from wmlab.analysis.tables import Table, means_table
from wmlab.analysis.words import listed
from wmlab.core.command_text import command
from wmlab.core.errors import UserError
from wmlab.core.networks import NetworkModel
from wmlab.core.result import DIVERGED, OK, Record, Result
from wmlab.inspection.analyses import DESCRIPTION, examine
from wmlab.inspection.comparing import Similarities
from wmlab.inspection.decoding import LabelKind
from wmlab.inspection.figures import report_figures
from wmlab.inspection.looking import small_matrices
from wmlab.inspection.memory_report import RememberedLabel, memory_figures
from wmlab.inspection.recurrence import NoRecurrentStep, recurrence_of
from wmlab.inspection.similarity import METHODS
from wmlab.inspection.similarity_report import similarity_figure, similarity_sentences
from wmlab.inspection.watched_trials import (
    answering_outputs,
    demonstration_for,
    followed_task_name,
    kind_of_trials,
    plays_its_trials,
)
from wmlab.reporting.measure_terms import meanings_of_measures
from wmlab.reporting.page import FIGURES, Page, PageSection, save_figures, write_report
from wmlab.reporting.results import Results, read_sweeps
from wmlab.running.trained_networks import StoredNetwork, members_of_condition, network_shape, rebuilt_parts
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import grouped

_MEANING_OF_METHOD = {
    "cka": "Centred kernel alignment, a measure of how alike two networks' activity is, from 0 (unrelated) to 1.",
    "procrustes": "How alike two networks' activity is after the best rotation of one onto the other. 1 is the most.",
    "rsa": (
        "Representational similarity analysis: the rank correlation between two networks' distances among the same "
        "states of the task. 1 is the most."
    ),
}
_TERMS = {
    "Member": "One network that was trained from its own random seed.",
    "State": "The activity of a network's hidden units at one step of a trial.",
    "h and c": "The two states of an LSTM or a subLSTM: its output (h), and its memory cell (c).",
    "R²": "The proportion of variance that a decoder explains. 1 is perfect, and 0 is no better than the mean.",
    "Decoder": "A cross-validated linear model that reads something about the trial from the state.",
    "Corrected p": "The p value of a test that permutes the members between two conditions, after Holm's correction.",
    "95% interval": "The 95% confidence interval of a mean, based on how much the members vary.",
}
_CONDITIONS_SIDE_BY_SIDE = 4  # `means_table` shows every measure for no more than these
_MOST_CONDITIONS = 12
# A network is watched on as many trials within these bounds as keep its recorded activity under the limit.
_FEWEST_TRIALS = 40
_MOST_TRIALS = 400
_MOST_ACTIVITY_VALUES = 2e7
_VALUES_PER_UNIT_AND_STEP = 4
_USUAL_UNITS = 64  # stands in for the width of a module


class Inspection(NamedTuple):
    """What `wmlab inspect` shows in the terminal."""

    page: Path
    summary: pd.DataFrame  # each condition's means, with the `label` of each measure and the name of each `condition`
    sentences: list[str]  # which networks resemble which, and then what was left out


class _Selection(NamedTuple):
    """A condition, and those of its members that are examined."""

    condition: Condition
    members: list[StoredNetwork]
    have_learned: bool  # the task that is followed


def inspect_sweep(
    folder: SweepFolder,
    members: int,
    method: str,
    label: str | None,
    kind: LabelKind | None,
    say: Callable[[str], None],
) -> Inspection:
    """Examine up to `members` networks of each condition, and write a report into the sweep's `inspect` folder.

    `method` measures their similarity, and `label` is what is decoded across time, if not what the task says that they
    remember. `kind` is the kind of that label, if not the default. `say` is given a line for each condition.
    """
    results = read_sweeps([folder])
    if members < 1:
        raise UserError("--members must be 1 or more.")
    selections, notes = _selections(results, members)
    with small_matrices():
        labels = [_remembered_label(selection, label, kind, notes) for selection in selections]
        similarities = _similarities(selections, method)
        examined = []
        for selection, remembered in zip(selections, labels, strict=True):
            say(f"Examining {len(selection.members)} members of {selection.condition.name}")
            examined.append(_examine(selection, remembered, notes))

    tests = [measured.tests() for measured in similarities]
    answer = [line for pair in zip(similarities, tests, strict=True) for line in similarity_sentences(*pair)]
    answer += [_sentence_on_failure(selection) for selection in selections if not selection.have_learned]
    figures = [
        similarity_figure(measured, f"similarity_{index + 1}" if index else "similarity")
        for index, measured in enumerate(similarities)
    ]
    figures += [*memory_figures(examined), *report_figures(examined)]
    summary = _stacked([summarize([condition]).assign(condition=condition.literal_name) for condition in examined])
    output = folder.path / "inspect"
    output.mkdir(exist_ok=True)
    label_options = [*(["--label", label] if label else []), *(["--kind", kind] if kind else [])]
    section = PageSection(
        "Similarity, memory and dynamics",
        command("inspect", folder.path, "--members", members, "--method", method, *label_options),
        save_figures(figures, output / FIGURES),
        [_means(examined)],
        notes=notes,
        answer=answer,
        terms={METHODS[method].title: _MEANING_OF_METHOD[method]} | _TERMS | meanings_of_measures(examined),
    )
    files = {
        "summary.csv": summary,
        "similarity.csv": _stacked([measured.pairs() for measured in similarities]),
        "resemblance.csv": _stacked(tests),
    }
    title = f"Inside the networks: {listed(condition.name for condition in examined)}"
    page = Page(title, [*results.commands, section.command], [section])
    return Inspection(write_report(output, page, files), _labelled_means(examined), [*answer, *notes])


def _labelled_means(examined: list[Condition]) -> pd.DataFrame:
    """Return the summary with the names that the report shows for its conditions and measures."""
    tables = []
    for condition in examined:
        labels = [sample.label for sample in condition.samples.values()]
        tables.append(summarize([condition]).assign(condition=condition.name, label=labels))
    return _stacked(tables)


def _means(examined: list[Condition]) -> Table:
    """Tabulate every measure, with a few conditions side by side in each block."""
    starts = range(0, len(examined), _CONDITIONS_SIDE_BY_SIDE)
    tables = [means_table(examined[start : start + _CONDITIONS_SIDE_BY_SIDE]) for start in starts]
    return tables[0]._replace(blocks=[block for table in tables for block in table.blocks])


def _selections(results: Results, count: int) -> tuple[list[_Selection], list[str]]:
    """Return up to `count` members of each condition that has networks, and a note about each of the others.

    They are the first members that learned the task that is followed or, if none did, the first that did not diverge.
    """
    if not 0 < len(results.conditions) <= _MOST_CONDITIONS:
        raise UserError(f"Inspect takes 1 to {_MOST_CONDITIONS} finished conditions, not {len(results.conditions)}.")
    selections = []
    notes = []
    for condition in results.conditions:
        if not isinstance(rebuilt_parts(results, condition.jobs[0]).model, NetworkModel):
            notes.append(f"{condition.name} is left out, as its model is not a network.")
            continue
        members = members_of_condition(results, condition)
        learned = [members[index] for index in _learned_followed_task(condition, members[0])]
        usable = learned or [member for member in members if member.status != DIVERGED]
        if usable:
            selections.append(_Selection(condition, usable[:count], have_learned=bool(learned)))
        else:
            notes.append(f"{condition.name} is left out, as every member diverged. Try a lower train.lr.")
    if not selections:
        raise UserError(f"There is nothing to look at. {' '.join(notes)}")
    return selections, notes


def _learned_followed_task(condition: Condition, member: StoredNetwork) -> pd.Index:
    """Return the members that learned the task or, of several tasks, the one that the figures follow."""
    task_name = followed_task_name(member.parts)
    if task_name is None:
        return condition.learned
    members = condition.members
    return members.index[members[f"{task_name}_learned"].eq(True) & (members["status"] != DIVERGED)]


def _sentence_on_failure(selection: _Selection) -> str:
    """Say that none of a condition's members learned the task that the figures follow."""
    task_name = followed_task_name(selection.members[0].parts) or "the task"
    return f"No member of {selection.condition.name} learned {task_name}, so its figures are of networks that fail."


def _similarities(selections: Sequence[_Selection], method: str) -> list[Similarities]:
    """Compare the members within each group of conditions that can take the same trials."""
    groups = grouped(selections, lambda selection: kind_of_trials(selection.members[0].parts))
    return [
        Similarities.measured(
            [selection.condition for selection in group], [selection.members for selection in group], method
        )
        for group in groups
        if sum(len(selection.members) for selection in group) > 1
    ]


def _remembered_label(
    selection: _Selection, name: str | None, kind: LabelKind | None, notes: list[str]
) -> RememberedLabel | None:
    """Return the label to decode. If that cannot be done, and the user did not name it, add the reason to `notes`."""
    try:
        return RememberedLabel.of(selection.members, name, kind, _trial_count(selection.members[0]))
    except UserError as refusal:
        if name or kind:
            raise
        notes.append(f"{selection.condition.name} is not decoded across time; try wmlab.decode. {refusal}")
        return None


def _examine(selection: _Selection, remembered: RememberedLabel | None, notes: list[str]) -> Condition:
    """Return a condition whose tables are the inspection's. If it has no slow points, add the reason to `notes`."""
    if task_name := followed_task_name(selection.members[0].parts):
        notes.append(
            f"{selection.condition.name}: targets, gates and dynamics are those of its first task, {task_name}."
        )
    if plays_its_trials(selection.members[0].parts):
        notes.append(
            f"{selection.condition.name}: as it learned from reward, its targets are the actions that it took."
        )
    records: list[Record] = []
    for member in selection.members:
        demonstration = demonstration_for(member, _trial_count(member))
        try:
            recurrence = recurrence_of(member.network(), demonstration.inputs)
        except NoRecurrentStep as refusal:
            recurrence = None
            if not records:
                notes.append(f"{selection.condition.name}: {refusal}")
        record = examine(member.network(), recurrence, demonstration, answering_outputs(member.parts))
        if remembered:
            record = {**record, "cross_temporal": remembered.decoded_from(member)}
        records.append(record)
    tables = Result.of_members(range(len(records)), records).tables
    tables["members"]["status"] = [OK if selection.have_learned else member.status for member in selection.members]
    description = DESCRIPTION.checked_against(tables)  # a speed of zero has no logarithm
    job = replace(selection.condition.jobs[0], tables=tables, description=description)
    return Condition(selection.condition.labels, [job], selection.condition.names)


def _trial_count(member: StoredNetwork) -> int:
    """Return the number of trials on which to watch a member."""
    units = getattr(member.parts.model, "hidden", _USUAL_UNITS)
    values_per_trial = _VALUES_PER_UNIT_AND_STEP * network_shape(member.parts).steps * units
    return int(np.clip(_MOST_ACTIVITY_VALUES // values_per_trial, _FEWEST_TRIALS, _MOST_TRIALS))


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put tables one below the other. There may be none."""
    return pd.concat([table for table in tables if len(table)] or [pd.DataFrame()], ignore_index=True)
