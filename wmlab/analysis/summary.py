"""The table of each condition's means and intervals, and how numbers are written for readers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.analysis.conditions import Condition, declared_measures, headline_measures, keys_of, member_noun
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.words import listed as listed
from wmlab.analysis.words import measure_in_sentence, unit_sign
from wmlab.core.description import Measure
from wmlab.store.identity import grouped

_MOST_LEADING_MEASURES = 5
_MOST_CRITERIA = 3  # further criteria of learning are not spelled out


def summarize(conditions: Sequence[Condition]) -> pd.DataFrame:
    """Return the table of `summary.csv`, which has a row for each condition, measure and probe level."""
    rows = [
        labels_as_columns(condition.labels | condition.tuned) | row
        for condition in conditions
        for row in summary_rows(condition)
    ]
    keys = dict.fromkeys(key for condition in conditions for key in condition.labels | condition.tuned)
    return keys_first(pd.DataFrame(rows), list(keys))


def summary_rows(condition: Condition) -> list[dict[str, Any]]:
    """Return one condition's rows of the summary, without its labels."""
    return [
        {
            **metric.as_columns(),
            **estimate_as_columns(sample.estimate()),
            "average": "geometric" if sample.measure.scale == "log" else "arithmetic",
            "includes": sample.includes,
            **counts_as_columns(condition.judged_for(sample.measure)),
            "diverged": sample.diverged,
            "note": sample.note,
            "chance": np.nan if sample.chance is None else sample.chance,
        }
        for metric, sample in condition.samples.items()
    ]


def leading_measures(conditions: Sequence[Condition]) -> list[Measure]:
    """Return the few measures to show first: the headlines, and then the other drawn measures that vary."""
    declared = declared_measures(conditions, "members")
    varying = {name: measure for name, measure in declared.items() if measure.drawn and _varies(conditions, name)}
    measures = headline_measures(conditions) | varying
    return list(measures.values())[:_MOST_LEADING_MEASURES]


def headline_levels(conditions: Sequence[Condition]) -> list[Metric]:
    """Return the metrics of headline measures that lie at a level of a probe or of a design."""
    samples = (item for condition in conditions for item in condition.samples.items())
    return list(dict.fromkeys(metric for metric, sample in samples if metric.cell and sample.measure.headline))


def estimate_as_columns(estimate: statistics.Estimate | statistics.Effect, mean: str = "mean") -> dict[str, Any]:
    """Return an estimate or an effect as the entries of a row. `mean` names the column of its centre."""
    return {mean: float(estimate.mean), "low": float(estimate.low), "high": float(estimate.high), "n": int(estimate.n)}


def counts_as_columns(condition: Condition) -> dict[str, Any]:
    """Return a condition's counts of members as the entries of a row. People have no count of those that learned."""
    if condition.was_trained:
        return condition.counts
    return condition.counts | {"learned": np.nan, "not_learned": np.nan}


def labels_as_columns(labels: dict[str, Any]) -> dict[str, Any]:
    """Return labels as the entries of a row.

    A value of None is spelled out as "null", because an empty entry means that the key does not apply.
    """
    return {key: "null" if value is None else value for key, value in labels.items()}


def with_labels(table: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    """Add a column for each label. A column of the table that already has that name is kept as `own_NAME`."""
    renamed = table.rename(columns={key: f"own_{key}" for key in labels})
    return renamed.assign(**labels_as_columns(labels))


def keys_first(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Move the columns of these keys to the front, where the table has them."""
    key_columns = [key for key in keys if key in table]
    other_columns = [name for name in table if name not in keys]
    return table[key_columns + other_columns]


def number(value: float, sign: str = "") -> str:
    """Write a number with three significant digits, or whole if it is in the thousands or millions.

    The `sign` of its unit follows it. A number that is not finite is written as a dash.
    """
    if not np.isfinite(value):
        return "–"
    return f"{value:,.0f}{sign}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}{sign}"


def with_interval(mean: float, low: float, high: float) -> str:
    """Write a mean as in "0.5 [0.4, 0.6]", or alone if it has no interval."""
    return number(mean) if np.isnan(low) else f"{number(mean)} [{number(low)}, {number(high)}]"


def mean_text(sample: Sample | None) -> str:
    """Write a mean for an entry of a table, with its interval and the members that it leaves out."""
    if sample is None:
        return ""
    mean, low, high, _ = map(float, sample.estimate())
    if values := sample.values_in_place_of_interval():
        text = f"{number(mean)} {{{', '.join(map(number, values))}}}"
    else:
        text = with_interval(mean, low, high)
    return text + failures_text(sample)


def mean_in_words(sample: Sample) -> str:
    """Write a mean for running text, with its interval and the members that it leaves out."""
    mean, low, high, _ = map(float, sample.estimate())
    sign = unit_sign(sample.measure)
    text = number(mean, sign)
    if values := sample.values_in_place_of_interval():
        text += f" (the single scores were {listed(number(value, sign) for value in values)})"
    elif np.isfinite(low):
        text += f" (95% interval {number(low, sign)} to {number(high, sign)})"
    return text + failures_in_words(sample)


def failures_in_words(sample: Sample) -> str:
    """Say in running text that a mean leaves out members, as in " (among the 8 of 9 members that learned)"."""
    if sample.left_out and len(sample.counted):
        return f" (among the {len(sample.counted):,} of {len(sample.values):,} members that {_who_counts(sample)})"
    return failures_text(sample)


def _who_counts(sample: Sample) -> str:
    """Say what the members in a mean did that the others did not."""
    deeds = [sample.includes] if sample.includes in ("learned", "finished") else []
    if sample.diverged:
        deeds.append("did not diverge")
    return listed(deeds) or "have a value"


def failures_text(sample: Sample) -> str:
    """Say whom a mean leaves out, as in " (24 of 30; 6 diverged)". Return nothing if no member failed."""
    if sample.diverged and sample.diverged == len(sample.values):
        return f" (all {sample.diverged} diverged)"
    remarks = []
    if sample.left_out:
        remarks.append(f"{len(sample.counted)} of {len(sample.values)}")
    if sample.diverged:
        remarks.append(f"{sample.diverged} diverged")
    if other_failures := sample.left_out - sample.diverged:
        verb = "finish" if sample.includes == "finished" else "learn"
        remarks.append(f"{other_failures} did not {verb}")
    elif sample.note and not sample.mostly_diverged:
        remarks.append(sample.note)
    return f" ({'; '.join(remarks)})" if remarks else ""


def chance_text(samples: Iterable[Sample | None], sign: str = "") -> str:
    """Write the samples' chance level, or each sample's level in turn if they differ."""
    levels = [number(sample.chance, sign) for sample in samples if sample is not None and sample.chance is not None]
    return levels[0] if len(set(levels)) == 1 else listed(levels)


def criteria_text(conditions: Sequence[Condition]) -> str:
    """Say what it means that a member of these conditions has learned."""
    with_criterion = [
        condition for condition in conditions if condition.was_trained and condition.description.criterion
    ]
    groups = grouped(with_criterion, lambda condition: condition.description.criterion)
    noun = member_noun(with_criterion)
    opening = f"{'an' if noun == 'agent' else 'a'} {noun} counts as having learned if"
    if len(groups) == 1:
        return f"{opening.capitalize()} {with_criterion[0].description.criterion}."
    sentences = []
    for group in groups[:_MOST_CRITERIA]:
        names = listed((condition.phrase for condition in group), most=3)
        sentences.append(f"For {names}, {opening} {group[0].description.criterion}.")
    if len(groups) > _MOST_CRITERIA:
        sentences.append("Each job's description.json has its own criterion.")
    return " ".join(sentences)


def how_to_read_means(samples: Sequence[Sample]) -> str:
    """Explain a table of these samples' means. What the table does not show is not explained."""
    sentences = ["Each mean has its 95% confidence interval in [ ], which allows for skew."]
    if any(sample.values_in_place_of_interval() for sample in samples):
        sentences.append("Where a few scores give no useful interval, the scores themselves are in { }.")
    on_log_scale = (sample.measure for sample in samples if sample.measure.scale == "log")
    if measures := dict.fromkeys(f"the {measure_in_sentence(measure)}" for measure in on_log_scale):
        sentences.append(f"For {listed(measures)}, the table gives geometric means.")
    if any(sample.left_out for sample in samples):
        sentences.append("A mean that leaves out some members says how many it includes, and why.")
    return " ".join(sentences)


def member_counts(conditions: Sequence[Condition]) -> tuple[str, list[str]]:
    """Return a heading, and for each condition how many members learned, or else how many there are."""
    if all(condition.was_trained for condition in conditions):
        return "Learned", [_count_text(condition) for condition in conditions]
    return "Sample", [_count_text(condition, verb=" learned") for condition in conditions]


def _count_text(condition: Condition, verb: str = "") -> str:
    """Write how many members learned, as in "24/30 (6 diverged)". Of people and closed forms, write their number."""
    counts = condition.counts
    if not condition.was_trained:
        singular, plural = ("person", "people") if condition.cohort else ("member", "members")
        return f"{counts['members']:,} {singular if counts['members'] == 1 else plural}"
    text = f"{counts['learned']}/{counts['members']}{verb}"
    if counts["diverged"]:
        text += f" ({counts['diverged']} diverged)"
    return text


def level_text(metric: Metric, condition: Condition) -> str:
    """Write where a metric lies, as in "19 items" or "FACTOR=A, OTHER=B"."""
    return ", ".join(condition.names.levels(factor, [level]) for factor, level in metric.cell)


def levels_text(metrics: Sequence[Metric], condition: Condition) -> str:
    """List where some metrics with the same factors lie, as in "9, 19 and 49 items"."""
    cells = list(dict.fromkeys(metric.cell for metric in metrics))
    if len(cells[0]) == 1:
        return condition.names.levels(metrics[0].probe, [level for ((_, level),) in cells])
    texts = [level_text(Metric("", cell), condition) for cell in cells]
    return listed(f"({text})" for text in texts) if len(texts) > 1 else texts[0]


def _varies(conditions: Sequence[Condition], name: str) -> bool:
    """Say whether a column of `members` takes several values, other than by repeating a swept key."""
    measured = [condition for condition in conditions if Metric(name) in condition.samples]
    if not measured:
        return False

    def repeats(key: str) -> bool:
        return all(condition.members[name].eq(condition.labels.get(key)).all() for condition in measured)

    if any(repeats(key) for key in keys_of(measured)):
        return False
    values = pd.concat([condition.samples[Metric(name)].values for condition in measured])
    return values.nunique() > 1
