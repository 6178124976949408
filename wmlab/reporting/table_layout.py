"""Lays a table out so that it fits the page, on a screen and on paper, without a break in any number or interval."""

import re
from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup, escape

from wmlab.analysis.tables import Block

# Widths are in digits of the table's font. The page's style makes room for this many, on a screen and on A4 paper.
_PAGE_WIDTH = 100
_COLUMN_GAP = 1.7
_NARROW_CHARACTERS = frozenset(" .,:;[]()/'ijlft-")
_WIDE_CHARACTERS = frozenset("=×−<>%@mwMW")
_LONGEST_WORD = 18  # characters; a longer word may break, and the page's style gives it the room of this many digits
_LEAST_WIDTH_OF_PROSE = 14  # a column of text is not squeezed to a word on each line
_MOST_LABEL_COLUMNS = 3
_BOLD = 1.15  # how much wider a heading is than other text
_FIRST_IDEOGRAPH = 0x2E80  # characters from this one on are square

_NUMBER = r"(?:[-−]?(?:\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?|inf)[%°]?|–)"
_STATISTIC = rf"F\({_NUMBER}, {_NUMBER}\) = {_NUMBER}|^\d+, \d+$|(?:× )?{_NUMBER}"  # the second is two groups' sizes
_INTERVAL = rf"\[{_NUMBER}, {_NUMBER}\]|\{{{_NUMBER}(?:, {_NUMBER}){{0,2}}\}}"
_ESTIMATE = re.compile(rf"(?<![\w.,-])(?P<number>{_STATISTIC})(?: (?P<interval>{_INTERVAL}))?(?!\w)")
_PLACE_TO_BREAK = re.compile(" |e-")


class FittedBlock(NamedTuple):
    """Some columns of a block, which fit the page side by side."""

    block: Block
    is_stacked: bool  # whether each interval must stand below its mean


def fitted_to_page(block: Block) -> list[FittedBlock]:
    """Return the block whole if it fits the page, or else in parts, each of which repeats the rows' labels."""
    columns = list(zip(block.columns, *block.rows, strict=True))
    if sum(_column_width(column, is_stacked=False) for column in columns) <= _PAGE_WIDTH:
        return [FittedBlock(block, is_stacked=False)]
    widths = [_column_width(column, is_stacked=True) for column in columns]
    labels = list(range(_count_label_columns(block)))
    parts = [list(labels)]
    for index in range(len(labels), len(columns)):
        is_full = sum(widths[place] for place in parts[-1]) + widths[index] > _PAGE_WIDTH
        if is_full and parts[-1] != labels:
            parts.append(list(labels))
        parts[-1].append(index)
    return [FittedBlock(block.with_columns(indices), is_stacked=True) for indices in parts]


def unbroken_numbers(text: str, mark_up_rest: Callable[[str], Markup] = escape) -> Markup:
    """Escape the text, and keep a line from breaking in an interval, or at the minus sign of a number like 1e-05."""
    pieces = []
    end = 0
    for match in _ESTIMATE.finditer(text):
        if _PLACE_TO_BREAK.search(match[0]):
            interval = (
                Markup(' <span class="interval">{}</span>').format(match["interval"]) if match["interval"] else ""
            )
            estimate = Markup('<span class="n">{}{}</span>').format(match["number"], interval)
            pieces += [mark_up_rest(text[end : match.start()]), estimate]
            end = match.end()
    return Markup().join([*pieces, mark_up_rest(text[end:])])


def table_entry(text: str) -> Markup:
    """Escape an entry of a table, with its numbers unbroken, and let a line break in a word that is very long."""
    return unbroken_numbers(text, _with_breakable_words)


def _with_breakable_words(text: str) -> Markup:
    breakable = Markup('<span class="long">{}</span>')
    return Markup(" ").join(breakable.format(word) if len(word) > _LONGEST_WORD else word for word in text.split(" "))


def _column_width(column: tuple[str, ...], is_stacked: bool) -> float:
    """Return the width that a heading and its entries need, if they wrap wherever they may."""
    heading, *entries = column
    widths = [_BOLD * _word_width(word) for word in heading.split()]
    for entry in set(entries):
        widths += map(_word_width, entry.split())
        widths.append(min(_width(_ESTIMATE.sub("", entry)), _LEAST_WIDTH_OF_PROSE))
        for match in _ESTIMATE.finditer(entry):
            widths += map(_width, match.groups("")) if is_stacked else [_width(match[0])]
    return max(widths, default=0) + _COLUMN_GAP


def _word_width(word: str) -> float:
    return _LONGEST_WORD if len(word) > _LONGEST_WORD else _width(word)


def _width(text: str) -> float:
    """Estimate the width of some text in a wide font, such as DejaVu Sans or Verdana."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in _NARROW_CHARACTERS:
        return 0.6
    if character in _WIDE_CHARACTERS or ord(character) >= _FIRST_IDEOGRAPH:
        return 1.6
    return 1.2 if character.isupper() else 1


def _count_label_columns(block: Block) -> int:
    """Return how many of the first columns it takes to tell the rows apart."""
    for count in range(1, min(_MOST_LABEL_COLUMNS + 1, len(block.columns))):
        if len({tuple(row[:count]) for row in block.rows}) == len(block.rows):
            return count
    return 1
