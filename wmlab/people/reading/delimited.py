"""Reads text whose values are set apart by commas, semicolons, tabs, bars or spaces.

The messages of errors call the file "it", as the caller puts its path before them.
"""

import csv
import io
import re
from itertools import islice
from typing import NamedTuple

import pandas as pd

from wmlab.analysis.words import counted
from wmlab.core.errors import UserError
from wmlab.people.reading.grids import FEWEST_KNOWN_NAMES, MOST_TITLE_ROWS, Grid, count_known

_MOST_TITLE_CHARACTERS = 130_000  # the header is looked for in this much text: less than csv's limit on one value
_SEPARATORS = ",;\t|"
_SPACE = " "
_QUOTE_ADVICE = "Delete that quote, or put the whole value in quotes and double the quotes within it."


class _HeaderRow(NamedTuple):
    """A row near the top of the file, which may be its header, as one separator splits it."""

    number: int  # counted from 1
    separator: str
    names: list[str]
    last_line: int  # exceeds `number` if quoted values up to here hold line breaks


def read_delimited(text: str, known_names: set[str]) -> Grid:
    """Find the header, which is the row with the most of `known_names`, and return it with the rows below it."""
    if not text.strip():
        raise UserError("It is empty.")
    header = _find_header(text, known_names)
    rows = _without_spare_column(_read_rows(text, header))
    if '"' in text:
        _refuse_swallowed_rows(rows, header)
    return Grid([name.strip() for name in header.names], header.number, rows)


def _find_header(text: str, known_names: set[str]) -> _HeaderRow:
    """Return the first row with the most known names, or the widest row if none has any."""
    rows = [row for separator in _SEPARATORS for row in _top_rows(text, separator)]
    counts = [count_known(row.names, known_names) for row in rows]
    if max(counts) < FEWEST_KNOWN_NAMES:  # spaces come last, as they also split a title into words
        for row in _top_rows(text, _SPACE):
            if count_known(row.names, known_names) >= FEWEST_KNOWN_NAMES:
                rows.append(row)
                counts.append(count_known(row.names, known_names))
    return rows[counts.index(max(counts))] if any(counts) else max(rows, key=lambda row: len(row.names))


def _top_rows(text: str, separator: str) -> list[_HeaderRow]:
    """Return the rows among which the header is looked for, as this separator splits them."""
    lines = io.StringIO(text[:_MOST_TITLE_CHARACTERS], newline=None)
    trimmed_lines = map(str.strip, lines) if separator == _SPACE else lines
    reader = csv.reader(trimmed_lines, delimiter=separator, skipinitialspace=True)
    numbered_rows = enumerate(islice(reader, MOST_TITLE_ROWS), 1)
    return [_HeaderRow(number, separator, names, reader.line_num) for number, names in numbered_rows]


def _read_rows(text: str, header: _HeaderRow) -> pd.DataFrame:
    """Return the rows below the header as text, indexed by the file's row numbers, with one column to spare."""
    *_, body = re.split(r"\r\n|\r|\n", text + "\n", maxsplit=header.last_line)
    row_that_sets_the_width = header.separator.join("0" * (len(header.names) + 1))
    try:
        rows = pd.read_csv(
            io.BytesIO(f"{row_that_sets_the_width}\n{body}".encode()),
            sep=r"\s+" if header.separator == _SPACE else header.separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        raise UserError(_explain(str(error), header)) from None
    rows.index += header.number
    return rows


def _explain(complaint: str, header: _HeaderRow) -> str:
    """Put pandas's complaint in plain words, with the row as the file counts it."""
    if match := re.search(r"EOF inside string starting at row (\d+)", complaint):
        return f"Row {int(match[1]) + header.number} opens a quote that is never closed. {_QUOTE_ADVICE}"
    if match := re.search(r"fields in line (\d+)", complaint):
        return _too_many_values(int(match[1]) - 1 + header.number)
    return f"Its rows do not fit its header ({complaint.strip()}). Save it again as CSV."


def _too_many_values(row: int) -> str:
    return f"Row {row} has more values than the header has names. Put quotes around a value that holds the separator."


def _without_spare_column(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the column that has no name: the last if rows end with a separator, or the first if R named the rows."""
    is_overfull = rows.iloc[:, -1].str.strip() != ""
    if not is_overfull.any():
        return rows.iloc[:, :-1]
    row_names = rows[0][rows[0] != ""]
    if len(row_names) > 1 and row_names.is_unique and is_overfull[row_names.index].all():
        return rows.iloc[:, 1:].rename(columns=lambda place: place - 1)
    raise UserError(_too_many_values(is_overfull.idxmax()))


def _refuse_swallowed_rows(rows: pd.DataFrame, header: _HeaderRow) -> None:
    """Raise if a stray quote has made one value of several rows, which would lose their trials.

    A value may well have line breaks, as jsPsych's HTML does. Its lines then do not have a row's number of separators.
    """
    separators_in_a_row = len(header.names) - 1
    for place in rows:
        for row, value in rows[place][rows[place].str.contains("[\r\n]")].items():
            counts = [line.count(header.separator) for line in value.splitlines()]
            inner_counts = counts[1:-1]
            has_whole_rows = inner_counts.count(separators_in_a_row) > len(inner_counts) / 2
            joins_two_rows = (counts[0], counts[-1]) == (separators_in_a_row - place, place)
            if has_whole_rows or (joins_two_rows and len(counts) > 1):
                swallowed = counted(len(counts) - 1, "more row")
                problem = f"Row {row} opens a quote in {header.names[place]} that takes in {swallowed}"
                raise UserError(f"{problem}. {_QUOTE_ADVICE}")
