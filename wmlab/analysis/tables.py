"""Tables for reading, in which what is compared stands side by side. The page and LaTeX show the same text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.conditions import Condition, headline_measures, samples_of
from wmlab.analysis.margins import CHANCE_MARGIN, COUNT_MARGIN, RATIO_MARGIN, SHARE_MARGIN
from wmlab.analysis.phrases import MOST_MEMBERS
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.statistics import ALPHA
from wmlab.analysis.summary import (
    chance_text,
    criteria_text,
    failures_text,
    headline_levels,
    how_to_read_means,
    leading_measures,
    level_text,
    mean_text,
    member_counts,
    number,
    with_interval,
)
from wmlab.analysis.words import capitalised
from wmlab.store.identity import grouped

_MOST_COLUMNS = 4  # the number of conditions, or of measures, that fit side by side
_MOST_LEVELS_AS_COLUMNS = 8
_HOW_TO_READ_CONTRASTS = (
    "Each row compares two conditions. A ratio (×) is the first mean over the second, and a difference is the first "
    "minus the second. Each has its own 95% interval in [ ]. The p is from Welch's t test. It is corrected by Holm's "
    "method for all comparisons of the main measures between the values of one setting, and for each further measure "
    "apart. A finding is clear if the corrected p is below 0.05. Beside an unclear finding stands about how many "
    "members each condition would need for an 80% chance of a clear one, if the gap is as large as it looks."
)
_HOW_SMALL_GAPS_COUNT = (
    f"A gap between losses is too small to matter if, over its whole interval, it is less than a factor of "
    f"{RATIO_MARGIN} and less than {CHANCE_MARGIN:.0%} of the chance level. For proportions the margin is "
    f"{SHARE_MARGIN}, and for counts it is {COUNT_MARGIN:.0%} of the larger mean."
)
_HOW_FAILURES_COUNT = (
    "The proportions of members that learned are compared by Fisher's exact test. Where any member failed, a clear "
    "finding also needs a rank test of all members to agree, in which the failures are tied for worst."
)
_HOW_PEOPLE_ARE_PAIRED = (
    "Where both sides hold the same people, p is by the paired t test, and the means are over those who have both."
)


class Block(NamedTuple):
    """Rows under one line of headings."""

    columns: list[str]
    rows: list[list[str]]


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


def contrasts_table(comparisons: Sequence[Comparison]) -> Table:
    """Tabulate the comparisons, with a block for each pair of conditions."""
    blocks = []
    for of_one_pair in grouped(comparisons, lambda comparison: id(comparison.pair)):
        pair = of_one_pair[0].pair
        heading = pair.a.names.describe(pair.family_labels | pair.context) or "Measure"
        columns = [heading, *pair.names, "Chance", "Ratio or difference", "Corrected p", "Finding"]
        blocks.append(Block(columns, [_comparison_row(comparison) for comparison in of_one_pair]))
    legend = _HOW_TO_READ_CONTRASTS
    if any(comparison.is_negligible for comparison in comparisons):
        legend += f" {_HOW_SMALL_GAPS_COUNT}"
    if any(side.was_trained for comparison in comparisons for side in comparison.pair.sides):
        legend += f" {_HOW_FAILURES_COUNT}"
    if any(comparison.pair.is_paired for comparison in comparisons):
        legend += f" {_HOW_PEOPLE_ARE_PAIRED}"
    return Table("Contrasts", legend, blocks)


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
    return Block(["Measure", *(condition.name for condition in conditions), "Chance"], rows)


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
    return [_metric_title(metric, example, example.samples[metric]), *means]


def _comparison_row(comparison: Comparison) -> list[str]:
    """Return the metric's title, both means, chance, the effect, the corrected p and the finding."""
    title = _metric_title(comparison.metric, comparison.pair.a, comparison.samples[0])
    means = [number(sample.mean) + failures_text(sample) for sample in comparison.samples]
    entries = [title, *means, chance_text(comparison.samples)]
    if comparison.finding == WITHHELD:
        return [*entries, "", "", f"Not compared: {comparison.reason_to_withhold(comparison.pair.phrases)}"]
    effect = comparison.difference.effect
    effect_text = with_interval(effect.mean, effect.low, effect.high)
    if comparison.is_ratio and effect_text != number(np.nan):
        effect_text = f"× {effect_text}"
    return [*entries, effect_text, f"{comparison.p_holm:.2g}", _finding_in_words(comparison)]


def _finding_in_words(comparison: Comparison) -> str:
    if comparison.both_fail:
        return "Neither is better than chance"
    if comparison.has_equal_means and not comparison.is_clear:
        return "Equal"
    if comparison.is_negligible:
        return "Clear, but too small to matter" if comparison.is_clear else "Too small to matter"
    if comparison.is_clear:
        adjective = "better" if comparison.has_winner else "higher"
        return capitalised(f"{comparison.pair.names[comparison.leader]} is {adjective}")
    finding = "Unclear"
    if comparison.interval_excludes_no_effect:
        is_due_to_correction = comparison.difference.effect.p < ALPHA
        finding += " after correction" if is_due_to_correction else " by the stricter test"
    needed = comparison.members_to_settle
    if not needed <= MOST_MEMBERS or comparison.margin.holds(comparison.difference.effect.mean):
        return finding
    whom = "people" if all(side.cohort for side in comparison.pair.sides) else "members"
    return f"{finding} (needs {needed:,.0f} {whom})"


def _metric_title(metric: Metric, condition: Condition, sample: Sample) -> str:
    """Return the measure's label, with the level if it is from a probe."""
    return f"{sample.label} at {level_text(metric, condition)}" if metric.probe else sample.label


def _entry_text(value: Any) -> str:
    """Write any value as an entry of a table. A missing value leaves the entry empty."""
    if pd.isna(value):
        return ""
    return f"{value:g}" if isinstance(value, float) else str(value)
