"""Tables for reading, in which what is compared stands side by side. The page and LaTeX show the same text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from wmlab.analysis.conditions import Condition, headline_measures, samples_of
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import (
    chance_text,
    criteria_text,
    headline_levels,
    how_to_read_means,
    leading_measures,
    level_text,
    mean_text,
    member_counts,
    with_interval,
)

_MOST_COLUMNS = 4  # the number of conditions, or of measures, that fit side by side
_MOST_LEVELS_AS_COLUMNS = 8


class Block(NamedTuple):
    """Rows under one line of headings."""

    columns: list[str]
    rows: list[list[str]]

    def with_columns(self, indices: Sequence[int]) -> "Block":
        """Return the block with only the columns at these positions."""
        rows = [[row[index] for index in indices] for row in self.rows]
        return Block([self.columns[index] for index in indices], rows)


class Table(NamedTuple):
    """A table of text, with a legend that says how to read it."""

    title: str
    legend: str
    blocks: list[Block]


def means_table(conditions: Sequence[Condition]) -> Table:
    """Tabulate the means.

    A few conditions get a column each, and every measure is shown. Many get a row each, with the leading measures.
    """
    metrics = list(dict.fromkeys(metric for condition in conditions for metric in condition.samples))
    if len(conditions) <= _MOST_COLUMNS:
        probes_last = sorted(metrics, key=lambda metric: bool(metric.probe))
        return Table("Means", _legend_of_means(conditions, metrics), [_conditions_as_columns(conditions, probes_last)])
    leading = [Metric(measure.name) for measure in leading_measures(conditions)[: _MOST_COLUMNS - 1]]
    shown = [metric for metric in leading if metric in metrics]
    people = [condition for condition in conditions if condition.are_people]
    if people or not headline_measures(conditions):
        shown = headline_levels(people or conditions)[:_MOST_LEVELS_AS_COLUMNS] or shown
    block = _conditions_as_rows(conditions, shown)
    return Table("Means", f"{_legend_of_means(conditions, shown)} summary.csv has every measure.", [block])


def _legend_of_means(conditions: Sequence[Condition], metrics: Sequence[Metric]) -> str:
    return f"{how_to_read_means(samples_of(conditions, metrics))} {criteria_text(conditions)}".strip()


def table_of_estimates(title: str, table: pd.DataFrame, centre: str, legend: str = "") -> Table:
    """Turn any data frame of estimates into a table for reading.

    The columns `low` and `high` are written as an interval into the column that `centre` names. Empty columns are
    dropped.
    """
    estimates = [with_interval(*row) for row in table[[centre, "low", "high"]].to_numpy()]
    texts = table.assign(**{centre: estimates}).drop(columns=["low", "high"]).map(_entry_text)
    texts = texts.loc[:, (texts != "").any()]
    return Table(title, legend, [Block(list(texts), texts.to_numpy().tolist())])


def _conditions_as_columns(conditions: Sequence[Condition], metrics: list[Metric]) -> Block:
    """Lay the means out with a row for each metric, a column for each condition, and a last column for chance."""
    rows = [[*line, ""] for line in _lines_of_tuning_and_learning(conditions)]
    for metric in metrics:
        samples = [condition.samples.get(metric) for condition in conditions]
        rows.append([*_line_of_means(conditions, metric), chance_text(samples)])
    headings = [condition.name if condition.labels or len(conditions) > 1 else "Result" for condition in conditions]
    return Block(["Measure", *headings, "Chance"], rows)


def _conditions_as_rows(conditions: Sequence[Condition], metrics: list[Metric]) -> Block:
    """Lay the means out with a row for each condition, and a column for each metric and for its chance, if known."""
    lines = [["Condition", *(condition.name for condition in conditions)], *_lines_of_tuning_and_learning(conditions)]
    for metric in metrics:
        lines.append(_line_of_means(conditions, metric))
        chances = [chance_text([condition.samples.get(metric)]) for condition in conditions]
        if any(chances):
            lines.append(["Chance", *chances])
    headings, *rows = map(list, zip(*lines, strict=True))
    return Block(headings, rows)


def _lines_of_tuning_and_learning(conditions: Sequence[Condition]) -> list[list[str]]:
    """Return a line for each tuned key, and one for the members that learned.

    A line becomes a row or a column. It holds a heading, and then an entry for each condition.
    """
    lines = []
    for key in dict.fromkeys(key for condition in conditions for key in condition.tuned):
        values = [_entry_text(condition.tuned.get(key)) for condition in conditions]
        lines.append([conditions[0].names.key(key), *values])
    heading, counts = member_counts(conditions)
    return [*lines, [heading, *counts]]


def _line_of_means(conditions: Sequence[Condition], metric: Metric) -> list[str]:
    """Return the metric's title, and then each condition's mean."""
    example = next(condition for condition in conditions if metric in condition.samples)
    means = [mean_text(condition.samples.get(metric)) for condition in conditions]
    return [metric_title(metric, example, example.samples[metric]), *means]


def metric_title(metric: Metric, condition: Condition, sample: Sample) -> str:
    """Return the measure's label, with the level if it is from a probe."""
    return f"{sample.label} at {level_text(metric, condition)}" if metric.probe else sample.label


def _entry_text(value: Any) -> str:
    """Write any value as an entry of a table. A missing value leaves the entry empty."""
    if pd.isna(value):
        return ""
    return f"{value:g}" if isinstance(value, float) else str(value)
