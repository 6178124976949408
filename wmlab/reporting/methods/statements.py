"""What is true of single conditions, joined so that what they share is said once, and what differs is named."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, groupby, takewhile
from typing import Any, NamedTuple

import numpy as np

from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.words import series
from wmlab.store.identity import canonical, grouped
from wmlab.store.jobs import as_text

MOST_ALTERNATIVES = 8  # with more, a sentence gives their range and does not say which condition had which
_NUMBER = re.compile(r"-?\d[\d,]*(\.\d+)?(e[-+]\d+)?")


class Clause(NamedTuple):
    """Some words, with the dotted keys whose values they state. No words may be needed, as for a noise of 0."""

    text: str
    keys: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Statement:
    """One sentence about one condition, of the form "START, with DETAIL and DETAIL"."""

    subject: Hashable  # the statements of several conditions become one sentence if this is equal
    start: Clause
    details: dict[Hashable, Clause] = field(default_factory=dict)  # those under the same key are merged


Said = list[tuple[Condition, Clause]]


def merged(statements: Iterable[tuple[Condition, Statement]], conditions: Sequence[Condition]) -> Iterator[str]:
    """Yield a sentence for each subject. Those that hold for only some conditions name them, once for a run of such."""
    with_words = [(condition, statement) for condition, statement in statements if statement.start.text]
    by_subject = grouped(with_words, lambda pair: pair[1].subject)
    for _, run in groupby(by_subject, lambda group: [id(pair[0]) for pair in group]):
        groups = list(run)
        concerned = [condition for condition, _ in groups[0]]
        first, *further = map(_merged_sentence, groups)
        if len(concerned) == len(conditions):
            yield from (f"{text}." for text in (first, *further))
        else:
            yield within_scope("; ".join([first, *map(uncapitalised, further)]) + ".", concerned, conditions)


def within_scope(text: str, concerned: Sequence[Condition], conditions: Sequence[Condition]) -> str:
    """Start a sentence with the conditions that it is about, unless it is about all."""
    if len(concerned) == len(conditions):
        return text
    name = _name_by(concerned, _deciding_keys([concerned], conditions))
    first_clause = text.partition(",")[0]
    if re.search(rf"\b{re.escape(name.removeprefix('the '))}\b", first_clause):  # it would only repeat the name
        return f"In {len(concerned)} of the conditions, {uncapitalised(text)}"
    return f"For {name}, {uncapitalised(text)}"


def uncapitalised(text: str) -> str:
    """Put the first word of a sentence in lower case, unless it is an abbreviation such as LSTM."""
    return text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]*\b(?!')", text) else text


def value_text(value: Any) -> str:
    """Write a setting's value for running text. A list is written as alternatives, as in "5, 9 or 13"."""
    if isinstance(value, dict):
        return series(f"{key} = {_nested_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        is_run = len(value) > 3 and all(type(item) is int for item in value) and set(np.diff(value)) == {1}
        return f"{value[0]} to {value[-1]}" if is_run else series(map(value_text, value), "or")
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return as_text(value)
    if float(value).is_integer():
        return f"{int(value):,}"
    return f"{value:,g}" if float(f"{value:g}") == value else f"{value:.4g}"


def counted(count: Any, noun: str) -> str:
    """Write a count with its noun, as in "1 step" or "5 or 9 steps"."""
    return f"{value_text(count)} {noun}{'' if count in (1, [1]) else 's'}"


def _nested_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    return f"({value_text(value)})" if isinstance(value, dict) else value_text(value)


def _merged_sentence(group: list[tuple[Condition, Statement]]) -> str:
    """Write the statements on one subject as one sentence, without its full stop."""
    concerned = [condition for condition, _ in group]
    start = _merged_clause([(condition, statement.start) for condition, statement in group], concerned)
    details = []
    for name in _in_order([list(statement.details) for _, statement in group]):
        clauses = [(condition, statement.details.get(name)) for condition, statement in group]
        if said := [(condition, clause) for condition, clause in clauses if clause and clause.text]:
            details.append(_merged_clause(said, concerned))
    return f"{start}, with {series(details)}" if details else start


def _in_order(orders: list[list[Hashable]]) -> list[Hashable]:
    """Return the names of the details: those of a part's wording by their number, and then any others."""
    names = dict.fromkeys(chain.from_iterable(orders))
    return sorted(names, key=lambda name: name if isinstance(name, int) else np.inf)


def _merged_clause(said: Said, conditions: Sequence[Condition]) -> str:
    """Write one clause for all conditions, as in "a learning rate of 0.1 for A and 0.2 for B"."""
    groups = grouped(said, lambda pair: pair[1].text)
    texts = [group[0][1].text for group in groups]
    is_always_said = len(said) == len(conditions)
    if len(texts) == 1 and is_always_said:
        return texts[0]
    before, alternatives, after = _factored(texts)
    sides = [[condition for condition, _ in group] for group in groups]
    stated_keys = frozenset().union(*(clause.keys for _, clause in said))
    keys = _deciding_keys(sides, conditions, preferred=stated_keys if is_always_said else frozenset())
    names = [_name_by(side, keys) for side in sides]
    is_named_by_itself = is_always_said and (
        stated_keys.issuperset(keys) or all(name in text for name, text in zip(names, texts, strict=True))
    )
    if len(texts) > MOST_ALTERNATIVES:
        middle = _range_of(alternatives)
        after += "" if is_named_by_itself else " (depending on the condition)"
    elif is_named_by_itself:
        middle = series(alternatives, "or")
    elif after or not is_always_said:
        only = "" if is_always_said else "only "
        middle = series((f"{text} ({only}for {name})" for text, name in zip(alternatives, names, strict=True)), "or")
    else:
        middle = series(f"{text} for {name}" for text, name in zip(alternatives, names, strict=True))
    return " ".join(f"{before} {middle} {after}".split())


def _factored(texts: list[str]) -> tuple[str, list[str], str]:
    """Split texts into the words that all start with, what differs, and the words that all end with."""
    if len(texts) == 1:
        return "", texts, ""
    words = [text.split() for text in texts]
    columns = zip(*(text[:-1] for text in words), strict=False)
    start = len(list(takewhile(lambda column: len(set(column)) == 1 and "(" not in column[0], columns)))
    rests = [text[start:] for text in words]
    before = " ".join(words[0][:start])
    endings = [" ".join(rest[1:]) for rest in rests]
    plural = max(endings, key=len)
    if all(plural in (ending, f"{ending}s") for ending in endings):  # "1 layer" and "2 layers" give "1 or 2 layers"
        return before, [rest[0] for rest in rests], plural
    return before, [" ".join(rest) for rest in rests], ""


def _range_of(alternatives: list[str]) -> str:
    """Write many alternatives by the two with the lowest and the highest number, as in "between 1 and 20"."""
    numbers = [_NUMBER.search(text) for text in alternatives]
    if not all(numbers):
        return series(alternatives, "or")
    by_size = sorted((float(number[0].replace(",", "")), number.string) for number in numbers if number)
    return f"between {by_size[0][1]} and {by_size[-1][1]}"


def _deciding_keys(
    sides: Sequence[Sequence[Condition]], conditions: Sequence[Condition], preferred: frozenset[str] = frozenset()
) -> tuple[str, ...]:
    """Return the fewest keys whose values say which side a condition is on, or that it is on none."""
    keys = sorted(keys_of(conditions), key=lambda key: (key not in preferred, "." in key))
    side_of = {id(condition): number for number, side in enumerate(sides) for condition in side}
    for chosen in chain(combinations(keys, 1), combinations(keys, 2)):
        side_by_values: dict[str, int | None] = {}
        for condition in conditions:
            labels = _labels(condition, chosen)
            side = side_of.get(id(condition))
            is_unnamed = side is not None and not labels
            if is_unnamed or side_by_values.setdefault(canonical(labels), side) != side:
                break
        else:
            return chosen
    return tuple(keys)


def _name_by(side: Sequence[Condition], keys: Sequence[str]) -> str:
    """Name some conditions by their values of these keys."""
    names = dict.fromkeys(condition.names.phrase(_labels(condition, keys)) or condition.name for condition in side)
    return series(names) if len(names) <= MOST_ALTERNATIVES else f"{len(side)} of the conditions"


def _labels(condition: Condition, keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in condition.labels.items() if key in keys}
