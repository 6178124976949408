"""The columns that were read from all files, still as text, and the ways to make values of that text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from wmlab.core.errors import UserError
from wmlab.people.reading.files import TrialFile
from wmlab.people.reading.grids import normalized
from wmlab.people.reading.options import EMPTY

_MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "undefined", ".", "-", "--", "[]")
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# Numbers that surely have separators between their thousands, and those separators.
_GROUPED_NUMBERS = {
    r"-?\d{1,3}(,\d{3})+\.\d*": ",",
    r"-?\d{1,3}(\.\d{3})+,\d*": r"\.",
    "-?\\d{1,3}([ \u00a0\u202f]\\d{3})+([.,]\\d*)?": "[ \u00a0\u202f]",
}
_WRAPPING = "[]'\"°"  # PsychoPy puts one value in a list, and Excel marks a number as text with an apostrophe
_LONGEST_SHOWN_ENTRY = 40  # characters, in an error's message


@dataclass(frozen=True)
class Sheet:
    """The rows of all files as one table of text. It knows where each row came from, so that a message can say.

    Attributes:
        entries: A column for each role, such as `target`, and for each other column that the user named.
        origins: For each row, its `file` as a place in `files`, and its `row` there.
        files: The files that were read.
        headers: The files' name for each column of `entries`.
        notes: The report's sentences on what was left out or assumed. Each step of reading adds to them.
    """

    entries: pd.DataFrame
    origins: pd.DataFrame
    files: list[TrialFile]
    headers: dict[str, str]
    notes: list[str] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return column in self.entries

    def select(self, rows: pd.Series | pd.Index) -> Self:
        """Return the sheet with only these rows, which are given as a mask or by their labels."""
        return replace(self, entries=self.entries.loc[rows], origins=self.origins.loc[rows])

    def file_of(self, label: int) -> TrialFile:
        """Return the file that a row came from."""
        return self.files[self.origins.at[label, "file"]]

    def place_of(self, label: int) -> str:
        """Say where a row is, as in "row 12", with its file's name if there are several."""
        row = f"row {self.origins.at[label, 'row']}"
        return f"{row} of {self.file_of(label).name}" if len(self.files) > 1 else row

    def error(self, message: str, label: int | None = None) -> UserError:
        """Return an error about the file that has this row, or else about all the files."""
        if label is not None:
            return UserError(f"{self.file_of(label).location}: {message}")
        others = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
        return UserError(f"{self.files[0].location}{others}: {message}")

    def refuse(self, is_wrong: pd.Series, column: str, problem: str, remedy: str = "") -> None:
        """Raise if any row is wrong. The message quotes the first such row's entry, followed by `problem`.

        In `remedy`, COLUMN stands for the column's name and ENTRY for that entry. The remedy by default is to correct
        the entry, or to leave such trials out.
        """
        if not is_wrong.any():
            return
        label = is_wrong.index[is_wrong].min()
        entry = self.entries.at[label, column][:_LONGEST_SHOWN_ENTRY]
        message = f"Row {self.origins.at[label, 'row']} has {self.headers[column]} = {entry!r}, {problem}."
        if is_wrong.sum() > 1:
            message += f" There are {is_wrong.sum():,} such rows."
        remedy = remedy or "Correct it, or leave such trials out with --exclude 'COLUMN=ENTRY'."
        words = {"COLUMN": self.headers[column], "ENTRY": repr(entry)[1:-1] or EMPTY}
        raise self.error(f"{message} {re.sub('COLUMN|ENTRY', lambda match: words[match[0]], remedy)}", label)

    def is_missing(self, column: str) -> pd.Series:
        """Say which entries are empty, or spell a missing value in another way, such as `NA` or `None`."""
        return self.entries[column].str.lower().isin(_MISSING)

    def require(self, column: str) -> None:
        """Raise at a trial that has no value in this column."""
        self.refuse(self.is_missing(column), column, "but every trial needs one")

    def equals(self, column: str, value: str) -> pd.Series:
        """Say which entries are `value`, whatever their letter case. 1 equals 1.0, and `empty` any missing value."""
        if value.lower() == EMPTY:
            return self.is_missing(column)
        text = self.entries[column]
        if normalized(column) == "id" and (is_exact := text == value).any():  # 7 and 007 may be two people
            return is_exact
        number = as_numbers(pd.Series([value], dtype="str")).item()
        if np.isnan(number):
            return text.str.strip(_WRAPPING).str.lower() == value.strip(_WRAPPING).lower()
        return as_numbers(text) == number

    def numbers(self, column: str) -> pd.Series:
        """Return a column as numbers, with NaN where one is missing. Raise at an entry that is no number."""
        numbers = as_numbers(self.entries[column])
        remedy = "Correct it. If it stands for a missing value, add --values 'COLUMN:ENTRY=empty'."
        self.refuse(numbers.isna() & ~self.is_missing(column), column, "which is not a number", remedy)
        return numbers

    def whole_numbers(self, column: str, lowest: int, highest: int) -> pd.Series:
        """Return a column in which every trial must have a whole number within these bounds."""
        self.require(column)
        numbers = as_numbers(self.entries[column])
        is_valid = numbers.between(lowest, highest) & (numbers % 1 == 0)
        remedy = "Say what it stands for with --values 'COLUMN:ENTRY=NUMBER', or add --exclude 'COLUMN=ENTRY'."
        self.refuse(~is_valid, column, f"not one of {lowest} to {highest:,}", remedy)
        return numbers.astype(int)

    def codes(self, column: str, meanings: Mapping[str, int], expected: str, remedy: str = "") -> pd.Series:
        """Return the code that `meanings` gives to each entry, or NaN for a missing one. Raise at any other entry.

        Letter case, punctuation within words and the spelling of numbers do not matter. `expected` names the codes.
        """
        places, spellings = pd.factorize(self.entries[column])
        numbers = as_numbers(pd.Series(spellings))
        keys = [
            re.sub(r"[\W_]+", "", spelling).lower() if np.isnan(number) else f"{number:g}"
            for spelling, number in zip(spellings, numbers, strict=True)
        ]
        codes = pd.Series(np.array([meanings.get(key, np.nan) for key in keys], float)[places], self.entries.index)
        remedy = (
            f"Say what each value means, as in --values 'COLUMN:ENTRY={next(iter(meanings)).upper()}'. {remedy}".strip()
        )
        self.refuse(codes.isna() & ~self.is_missing(column), column, f"which is not {expected}", remedy)
        return codes


def as_numbers(text: pd.Series) -> pd.Series:
    """Return the number that each entry spells, or NaN. A comma is a decimal comma, unless a point follows it."""
    places, spellings = pd.factorize(text, use_na_sentinel=False)  # most columns have few different entries
    spellings = spellings.str.strip(_WRAPPING).str.replace("−", "-")
    for pattern, separator in _GROUPED_NUMBERS.items():
        is_grouped = spellings.str.fullmatch(pattern)
        if is_grouped.any():
            spellings = spellings.where(~is_grouped, spellings.str.replace(separator, "", regex=True))
    spellings = spellings.str.replace(",", ".")
    numbers = spellings.where(spellings.str.fullmatch(_NUMBER)).astype("float64[pyarrow]").astype(float)
    return pd.Series(numbers.to_numpy()[places], text.index)


def may_group_thousands(text: pd.Series) -> pd.Series:
    """Say which entries, such as 1,250 or 1.250, may be a thousand times what a decimal sign would make them.

    None are, if another entry shows that the sign is a decimal one. A point is in doubt only beside whole hundreds.
    """
    is_in_doubt = pd.Series(False, text.index)
    has_hundreds = text.str.fullmatch("[0-9]{3}").any()
    for sign in ",." if has_hundreds else ",":
        is_ambiguous = text.str.fullmatch(f"[1-9][0-9]{{0,2}}[{sign}][0-9]{{3}}")
        if not (text.str.contains(f"[{sign}][0-9]+$") & ~is_ambiguous).any():
            is_in_doubt |= is_ambiguous
    return is_in_doubt
