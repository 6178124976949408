"""Renames values and leaves out rows as the user asks, and counts every row that goes."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmlab.analysis.words import counted
from wmlab.core.errors import UserError, suggest
from wmlab.people.reading.columns import key_of
from wmlab.people.reading.grids import normalized
from wmlab.people.reading.layout import NON_TARGET, TrialLayout, has_any
from wmlab.people.reading.options import EMPTY, ReadingOptions, as_entry
from wmlab.people.reading.phrases import list_some
from wmlab.people.reading.sheet import Sheet, as_numbers, may_group_thousands

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FEWEST_SCREENS = 10
_MOST_KINDS_OF_SCREEN = 10
_LEAST_SHARE_EXPLAINED = 0.8  # of the missed responses, since a few trials may really have been missed
_RULE = re.compile(r"\s*(?P<column>[^<>=!]+?)\s*(?P<sign><=|>=|!=|==|=|<|>)\s*(?P<value>.*?)\s*")


class ExclusionRule(NamedTuple):
    """A rule that says which trials to leave out, such as `rt<=0.15` or `phase=practice,warm-up`."""

    column: str
    sign: str
    value: str

    def __str__(self) -> str:
        return "".join(self)

    def applies_to(self, sheet: Sheet) -> pd.Series:
        """Say which rows the rule leaves out. A missing value is neither above nor below any number."""
        key = key_of(self.column)
        if self.sign in _ORDERINGS:
            remedy = "Save the column without separators between thousands."
            sheet.refuse(may_group_thousands(sheet.entries[key]), key, "which can be read in two ways", remedy)
            return _ORDERINGS[self.sign](sheet.numbers(key), float(self.value))
        values = [value.strip() or EMPTY for value in self.value.split(",")]
        is_listed = pd.concat([sheet.equals(key, value) for value in [self.value or EMPTY, *values]], axis=1).any(
            axis=1
        )
        return ~is_listed if self.sign == "!=" else is_listed


def parse_rule(text: str) -> ExclusionRule:
    """Return the rule that the text states, and raise if it states none."""
    match = _RULE.fullmatch(text)
    if not match:
        raise UserError(
            f"--exclude {text} is not a rule. Write a column, one of < <= > >= = !=, and a value, as in 'rt<=0.15'. "
            "A shell needs the quotes."
        )
    rule = ExclusionRule(match["column"], match["sign"], match["value"])
    if rule.sign in _ORDERINGS and ("," in rule.value or np.isnan(as_numbers(pd.Series([rule.value])).item())):
        raise UserError(f"--exclude {text} must compare with one number, as in 'rt<=0.15'. Give each rule separately.")
    if re.search("[<>=]", rule.value):
        raise UserError(f"--exclude {text} has more than one comparison. Give each rule separately.")
    return rule


def keep_trials(sheet: Sheet, layout: TrialLayout, rules: Sequence[ExclusionRule], options: ReadingOptions) -> Sheet:
    """Return the rows that are trials and that no rule leaves out, with their new values.

    Rules compare the values that the files have. A trial is counted under the first rule that applies to it.
    """
    recoded = _recoded(sheet, options)
    is_kept = layout.holds_trial(recoded)
    if not is_kept.any():
        raise sheet.error("It has no trials.")
    _note_other_rows(sheet.select(~is_kept))
    has_response = has_any(recoded, "response", "error", "choice") & is_kept
    for rule in rules:
        applies = rule.applies_to(sheet.select(is_kept))
        is_kept[applies.index[applies]] = False
        sheet.notes.append(f"Left out by the rule {rule}: {counted(applies.sum(), 'trial')}.")
        if not is_kept.any() or (has_response.any() and not has_response[is_kept].any()):
            left = "no trial with a response" if is_kept.any() else "no trials"
            raise sheet.error(f"The rule {rule} leaves {left}. It says which to leave out, in the file's own unit.")
    emptied = set(range(len(sheet.files))) - set(sheet.origins["file"][is_kept].unique())
    if emptied:
        sheet.notes.append(f"No trial is left of {list_some(sheet.files[number].name for number in sorted(emptied))}.")
    return recoded.select(is_kept)


def _note_other_rows(other_rows: Sheet) -> None:
    """Count the rows that hold something and yet no trial, as the rows of an instruction screen do."""
    has_content = (other_rows.entries.filter(regex="^[^@]") != "").any(axis=1)
    if has_content.any():
        first_place = other_rows.place_of(has_content.idxmax())
        other_rows.notes.append(
            f"Skipped for holding no trial: {counted(has_content.sum(), 'row')}, starting with {first_place}."
        )


def refuse_screens_taken_for_trials(sheet: Sheet, is_missed: pd.Series) -> None:
    """Raise if a file's missed responses are really the rows of screens that ask for none.

    jsPsych writes a row for each screen, and each may carry the trial's values. Half of the rows or more are then
    missed, and some column names their screens.
    """
    is_in_first_file = sheet.origins["file"] == sheet.origins["file"].iloc[0]
    is_missed = is_missed[is_in_first_file]
    if is_missed.mean() < 1 / 2 or is_missed.sum() < _FEWEST_SCREENS:
        return
    first_row = is_missed.idxmax()
    grid = sheet.file_of(first_row).grids[0]
    row_numbers = sheet.origins["row"][is_in_first_file]
    for place, name in enumerate(grid.names):
        if not name or name in sheet.headers.values():
            continue
        values = grid.text(place).reindex(row_numbers).set_axis(row_numbers.index)
        share_missed = is_missed.groupby(values).mean()
        screens = share_missed.index[share_missed == 1]
        explains_them = values.isin(screens).sum() >= _LEAST_SHARE_EXPLAINED * is_missed.sum()
        if explains_them and len(share_missed) <= _MOST_KINDS_OF_SCREEN and "" not in screens:
            raise sheet.error(
                f"No row whose {name} is {' or '.join(screens)} has a response, from row {row_numbers[first_row]} on. "
                f"They look like screens that ask for none, so add --exclude '{name}={','.join(screens)}'. "
                f"If they are missed trials, delete the column {name}.",
                first_row,
            )


def _recoded(sheet: Sheet, options: ReadingOptions) -> Sheet:
    """Return the sheet with the user's new values. All are replaced at once, so two values can change places."""
    entries = sheet.entries.copy()
    for name, new_values in options.values.items():
        for column in _columns_named(sheet, name):
            for old, new in new_values.items():
                new_entry = "" if as_entry(new).lower() == EMPTY else as_entry(new)
                entries[column] = entries[column].mask(sheet.equals(column, as_entry(old)), new_entry)
    return replace(sheet, entries=entries)


def _columns_named(sheet: Sheet, name: str) -> list[str]:
    """Return the sheet's columns that have this role or this name in the files. `non_target` names them all."""
    columns = [
        column
        for column, header in sheet.headers.items()
        if normalized(name) in (normalized(column), normalized(header))
        or (column.startswith(NON_TARGET) and normalized(name) == normalized(NON_TARGET))
    ]
    if not columns:
        choices = dict.fromkeys(sheet.headers.values())
        raise sheet.error(f"--values names {name}, which is not a column that is read. {suggest(name, choices)}")
    return columns
