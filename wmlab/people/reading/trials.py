"""Reads participants' files of any task into one table of trials, with each trial's person and condition."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import pandas as pd

from wmlab.core.errors import SettingError, UserError, suggest
from wmlab.people.reading import continuous_report, decisions, design, rlwm, serial_recall
from wmlab.people.reading.angles import FULL_TURN
from wmlab.people.reading.columns import COMMON_ROLES, join_files, key_of, known_names
from wmlab.people.reading.files import Input, open_files
from wmlab.people.reading.grids import normalized
from wmlab.people.reading.layout import TrialLayout
from wmlab.people.reading.options import FILE, ReadingOptions, flag
from wmlab.people.reading.phrases import list_some
from wmlab.people.reading.rules import keep_trials, parse_rule, refuse_screens_taken_for_trials
from wmlab.people.reading.sheet import Sheet

LAYOUTS = {
    "continuous_report": continuous_report.LAYOUT,
    "change_detection": decisions.CHANGE_DETECTION,
    "n_back": decisions.N_BACK,
    "ax_cpt": decisions.AX_CPT,
    "serial_recall": serial_recall.LAYOUT,
    "rlwm": rlwm.LAYOUT,
}
# Tasks for networks that are continuous report with one more factor, and what that factor is.
_FACTOR_OF_VARIANT = {"ignore_update": "the kind of trial", "retro_cue": "the cue"}
_MOST_NAMED_FILES = 2


class Experiment(NamedTuple):
    """All trials that were read together. The three tables have the same rows."""

    name: str  # of the files
    trials: pd.DataFrame  # with `member`, `id`, `trial`, the task's own columns, and `missed`
    groups: pd.DataFrame  # a categorical column for each factor that varies between people
    conditions: pd.DataFrame  # and for each that varies within them
    notes: list[str]


def read_experiment(inputs: Sequence[Input], options: ReadingOptions) -> Experiment:
    """Read and check the files. Raise `UserError` with the row, the cause and a remedy if they are not sound."""
    layout = _checked_layout(options)
    factor_names = [name for name in (*options.between, *options.by) if not _level_named(name, layout, options)]
    levels_between = [level for name in options.between if (level := _level_named(name, layout, options))]
    sheet = _sheet_of_trials(inputs, layout, options, factor_names)

    factors = {name: design.factor_levels(sheet, key_of(name), options) for name in factor_names}
    group_levels = [factors[name] for name in options.between if name in factors]
    group_levels += [_level_column(sheet, level, options) for level in levels_between]
    sheet = design.in_running_order(sheet, design.number_members(sheet, group_levels, options))
    trials = _with_people(layout.read(sheet, options), sheet)
    refuse_screens_taken_for_trials(sheet, trials["missed"].groupby(level=0, sort=False).all())

    # A row of the sheet gives several rows of trials if it holds a whole list.
    factor_table = pd.DataFrame(factors, sheet.entries.index).loc[trials.index].reset_index(drop=True)
    trials = trials.reset_index(drop=True)
    factor_table = factor_table.assign(**{level: trials[level].astype("category") for level in levels_between})
    within = [name for name in factor_names if name in options.by]
    for name in _constant_in_each_person(factor_table[within], trials["member"]):
        within.remove(name)
        sheet.notes.append(f"Nobody has two levels of {name}, so its levels are compared as groups of people.")
    name = _name_of_files([file.name for file in sheet.files])
    return Experiment(name, trials, factor_table.drop(columns=within), factor_table[within], sheet.notes)


def _sheet_of_trials(
    inputs: Sequence[Input], layout: TrialLayout, options: ReadingOptions, factor_names: list[str]
) -> Sheet:
    """Return the rows of all files that are trials and that no rule leaves out, each with an id."""
    rules = [parse_rule(text) for text in options.exclude]
    files, notes_on_files = open_files(inputs, known_names(layout, options), options)
    all_rows = join_files(files, layout, options, [*factor_names, *(rule.column for rule in rules)])
    all_rows.notes.extend(notes_on_files)
    sheet = keep_trials(all_rows, layout, rules, options)
    if "id" in sheet:
        ids = all_rows.entries["id"]
        lost_ids = set(ids.unique()) - set(ids[sheet.entries.index].unique()) - {""}
        if lost_ids:
            sheet.notes.append(f"These ids have no trial left: {list_some(sorted(lost_ids))}.")
    return design.with_ids(sheet, options)


def _constant_in_each_person(factors: pd.DataFrame, members: pd.Series) -> list[str]:
    """Return the factors that have several levels, of which nobody has more than one."""
    varying = [name for name in factors if factors[name].nunique() > 1]
    return [name for name in varying if factors[name].groupby(members).nunique().max() == 1]


def _name_of_files(names: list[str]) -> str:
    """Return a short name for the files. Many are named by what their names start and end with: `sub-*_events.tsv`."""
    if len(names) <= _MOST_NAMED_FILES:
        return " and ".join(names)
    words = [re.split(r"([\W_])", name) for name in names]
    start = _shared_start(words)
    end = _shared_start([name_words[::-1] for name_words in words])[::-1]
    return "".join([*start, "*", *end])


def _shared_start(lists: list[list[str]]) -> list[str]:
    """Return the words that all lists start with."""
    shared = takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))
    return [words[0] for words in shared]


def _checked_layout(options: ReadingOptions) -> TrialLayout:
    """Return the task's layout, and raise if the options do not fit it or each other."""
    if options.task in _FACTOR_OF_VARIANT:
        raise SettingError(
            "task",
            f"people's trials of {options.task} are read as continuous report. Leave out --task, and name the column "
            f"of {_FACTOR_OF_VARIANT[options.task]} with --by. "
            "They are not compared with that task's networks.",
        )
    if options.task not in LAYOUTS:
        raise SettingError("task", f"cannot be {options.task}. {suggest(str(options.task), LAYOUTS)}")
    layout = LAYOUTS[options.task]
    _check_unit(options)
    _check_factors(options)
    roles = [*COMMON_ROLES, *layout.roles]
    for role in options.columns:
        if role not in roles:
            raise UserError(f"people reads no column for {role} in {options.task}. {suggest(role, roles)}")
    return layout


def _check_unit(options: ReadingOptions) -> None:
    """Raise unless continuous report has a unit, and any other task has none."""
    if options.task != "continuous_report":
        if options.unit is not None:
            raise UserError(f"{options.task} has no angles, so it takes no --unit.")
    elif options.unit is None:
        raise UserError(
            "Continuous report needs --unit: degrees, radians, or degrees_180 for orientations. "
            f"For another task, give --task: {', '.join(list(LAYOUTS)[1:])}."
        )
    elif options.unit not in FULL_TURN:
        raise SettingError("unit", f"cannot be {options.unit}. {suggest(str(options.unit), FULL_TURN)}")


def _check_factors(options: ReadingOptions) -> None:
    """Raise if a factor is named twice, is the id, or is the file where the files are pooled."""
    factor_names = [normalized(name) for name in (*options.by, *options.between)]
    for name in (*options.by, *options.between):
        if factor_names.count(normalized(name)) > 1:
            raise UserError(f"{name} is named twice. A factor varies either within people (--by) or --between them.")
        if normalized(name) in ("id", normalized(options.columns.get("id", "id"))) and name != FILE:
            raise UserError(f"{name} names the participant, so it cannot be a factor. Every table has it already.")
    if options.pool and normalized(FILE) in factor_names:
        raise UserError(f"--pool takes the files together, so {FILE} cannot also be a factor.")


def _level_named(name: str, layout: TrialLayout, options: ReadingOptions) -> str | None:
    """Return the column, such as `set_size`, that a factor names, if the task's measures already split by it."""
    for level in layout.levels:
        names = [level, options.columns[level]] if level in options.columns else [level, *layout.roles[level]]
        if normalized(name) in map(normalized, names):
            return level
    return None


def _level_column(sheet: Sheet, level: str, options: ReadingOptions) -> pd.Series:
    """Return the levels of a column such as `set_size`, for the user who says that it varies between people."""
    if level not in sheet:
        raise sheet.error(f"--between {level} needs a column of that name. Name yours with {flag(level)}.")
    return design.factor_levels(sheet, level, options)


def _with_people(trials: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Put `member`, `id` and the person's running number of the `trial` before the task's own columns."""
    people = sheet.entries.loc[trials.index, ["member", "id"]]
    members = people["member"].to_numpy()
    starts_trial = trials.pop("starts_trial").to_numpy() if "starts_trial" in trials else True
    starts_trial = pd.Series(starts_trial | ~people["member"].duplicated().to_numpy())
    return pd.concat([people.assign(trial=starts_trial.groupby(members).cumsum().to_numpy() - 1), trials], axis=1)
