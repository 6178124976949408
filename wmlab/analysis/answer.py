"""The answer to a sweep's question: an opening that could go in an abstract, and then the details and cautions."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from wmlab.analysis.by_task import describe_each_task
from wmlab.analysis.chance_wording import describe_worse_than_chance
from wmlab.analysis.comparison import Comparison
from wmlab.analysis.conditions import Condition, member_noun
from wmlab.analysis.design_wording import describe_design, describe_settings_of_names
from wmlab.analysis.effect_wording import wording_of_effects
from wmlab.analysis.effects import MeasureEffects
from wmlab.analysis.experience import describe_experience
from wmlab.analysis.findings import describe_family
from wmlab.analysis.names import MODEL_KEYS
from wmlab.analysis.outcomes import Wording
from wmlab.analysis.pairing_wording import describe_pairing
from wmlab.analysis.samples import Metric
from wmlab.analysis.scores_wording import describe_scores, describe_sole_condition
from wmlab.analysis.settling import describe_unsettled_training
from wmlab.analysis.stages import describe_progress
from wmlab.analysis.summary import criteria_text, level_text
from wmlab.analysis.training_time import describe_stopping, describe_training_time
from wmlab.analysis.two_conditions import describe_two_conditions
from wmlab.analysis.words import listed
from wmlab.store.identity import grouped, identity_of_training

# Up to this many swept keys, and groups of conditions, get sentences of their own.
_MOST_KEYS = 3
_MOST_GROUPS = 3


def answer(
    conditions: Sequence[Condition], comparisons: Sequence[Comparison], effects: Sequence[MeasureEffects] = ()
) -> list[str]:
    """Return the parts of the answer.

    The first has up to two paragraphs, on a line each: what was done and found, and then who failed and how long
    training took. If most members of a condition failed, that comes before the findings. Each further part is a line
    with one detail.
    """
    if not conditions:
        return []
    comparisons = [comparison for comparison in comparisons if comparison.is_headline]
    of_factors = wording_of_effects(effects)
    of_tasks = describe_each_task(conditions, comparisons)
    of_conditions = _describe_conditions(conditions, comparisons)
    if of_factors.findings and all(condition.cohort for condition in conditions):
        # The tests of the design answer an experiment's question, and the single contrasts only add to them.
        of_conditions = of_conditions._replace(
            findings=[], details=[_joined(of_conditions.findings), *of_conditions.details]
        )
    findings = [*describe_design(conditions), *describe_stopping(conditions)]
    limits = [*of_conditions.failures, *describe_training_time(conditions), *_describe_divergence(conditions)]
    if any(condition.was_trained and condition.share_learned.mean < 0.5 for condition in conditions):
        findings += _describe_learning(conditions)  # A reader must know this before any comparison.
    else:
        limits += _describe_learning(conditions)
    findings += [*of_factors.findings, *of_tasks.findings, *of_conditions.findings]
    limits += describe_unsettled_training(conditions)
    lines = [
        f"{_joined(findings)}\n{_joined(limits)}".strip(),
        *of_factors.details,
        *of_tasks.details,
        *of_conditions.details,
        *describe_pairing(comparisons),
        *_describe_identical_tables(conditions),
        *describe_progress(conditions),
        criteria_text(conditions),
        *_describe_origins(conditions),
        *describe_experience(conditions),
        *(remark for condition in conditions for remark in condition.description.remarks),
        *describe_settings_of_names(conditions),
    ]
    return list(dict.fromkeys(filter(None, lines)))


def _joined(sentences: Sequence[str]) -> str:
    return " ".join(filter(None, sentences))


def _describe_conditions(conditions: Sequence[Condition], comparisons: Sequence[Comparison]) -> Wording:
    """Describe the scores, and the findings along each swept key. The first key, models if swept, comes first.

    With more than two keys, only that key is in the opening.
    """
    worse_than_chance = list(describe_worse_than_chance(conditions))
    if len(conditions) == 1:
        return Wording(list(describe_sole_condition(conditions[0])), [], worse_than_chance)
    telling = _without_alike_learning(comparisons)
    is_any_tested = any(not comparison.reason_to_withhold() for comparison in telling)
    if len(conditions) == 2 and is_any_tested:
        return describe_two_conditions(telling)
    families = grouped([comparison for comparison in telling if not comparison.is_repeat], lambda each: each.key)
    families.sort(key=lambda family: family[0].key not in MODEL_KEYS)
    findings, details = list(describe_scores(conditions)), []
    for family in families[:_MOST_KEYS]:
        wording = describe_family(family, in_full=family is families[0])
        if family is families[0] or len(families) == 2:
            findings += wording.findings
        else:
            details.append(_joined(wording.findings))
        details += wording.details
    if other_keys := [family[0].pair.a.names.key(family[0].key) for family in families[_MOST_KEYS:]]:
        details.append(f"The table of contrasts also covers {listed(other_keys)}.")
    return Wording(findings, details, worse_than_chance)


def _without_alike_learning(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Drop the comparisons of how many members learned, for each key along which none of those is clear.

    If one is clear, the unclear ones stay too. A count of the clear ones alone would make every gap seem clear.
    """
    telling_keys = {each.key for each in comparisons if each.is_about_learning and each.is_clear}
    return [each for each in comparisons if not each.is_about_learning or each.key in telling_keys]


def _describe_identical_tables(conditions: Sequence[Condition]) -> Iterator[str]:
    """Name the conditions that ought to differ and gave the very same numbers, as when a key has no effect."""
    groups = list(_groups_with_identical_tables(conditions))
    for group in groups[:_MOST_GROUPS]:
        names = listed(condition.phrase for condition in group)
        yield f"The tables are identical for {names}, so what differs between them had no effect in this run."
    if len(groups) > _MOST_GROUPS:
        yield f"The same is true of {len(groups) - _MOST_GROUPS} more groups of conditions."


def _groups_with_identical_tables(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    """Yield each group of conditions that were trained differently, and yet have the same numbers in every table."""
    candidates = [condition for condition in conditions if condition.counts["diverged"] < condition.counts["members"]]
    for with_same_members in grouped(candidates, lambda condition: _digest_of_numbers(condition.members)):
        if len(with_same_members) == 1:  # the larger tables then need no digest
            continue
        for group in grouped(with_same_members, _digests_of_all_tables):
            if len({identity_of_training(condition.jobs[0]) for condition in group}) > 1:
                yield group


def _digests_of_all_tables(condition: Condition) -> tuple[bytes, ...]:
    return tuple(_digest_of_numbers(table) for job in condition.jobs for table in job.tables.values())


def _digest_of_numbers(table: pd.DataFrame) -> bytes:
    numbers = table.select_dtypes([np.number, bool])
    return pd.util.hash_pandas_object(numbers, index=False).to_numpy().tobytes()


def _describe_divergence(conditions: Sequence[Condition]) -> Iterator[str]:
    """Count the members that diverged in training, and those whose outputs were not finite under a load."""
    counts = []
    for condition in conditions:
        out_of = f"of {condition.counts['members']}"
        if len(conditions) > 1:
            out_of += f" for {condition.phrase}"
        in_training = condition.counts["diverged"]
        if in_training:
            counts.append(f"{in_training} {out_of}")
        under_load = {  # all measures at one level have the same count, so they share an entry
            Metric("", metric.cell): sample.diverged
            for metric, sample in condition.samples.items()
            if sample.diverged > in_training
        }
        counts += [f"{count} {out_of} at {level_text(level, condition)}" for level, count in under_load.items()]
    if counts:
        yield (
            f"Some {member_noun(conditions)}s diverged, so that their outputs were not finite: {listed(counts)}. "
            "They are left out of the means, and rank as the worst in the tests."
        )


def _describe_learning(conditions: Sequence[Condition]) -> Iterator[str]:
    """Count the members that learned. People are not counted."""
    models = [condition for condition in conditions if condition.was_trained]
    if not models:
        return
    noun = member_noun(models)
    what = "every task" if any(model.by_task for model in models) else "the task"
    members = sum(condition.counts["members"] for condition in models)
    learned = sum(condition.counts["learned"] for condition in models)
    if members == 1:
        yield f"The {noun} {'learned' if learned else 'did not learn'} {what}."
    elif learned == members:
        everyone = "Both" if members == 2 else f"All {members:,}"
        yield f"{everyone} {noun}s learned {what}."
    elif learned:
        yield f"Of the {members:,} {noun}s, {learned:,} learned {what}{_where_members_failed(models)}."
    else:
        yield f"None of the {members:,} {noun}s learned {what}."


def _where_members_failed(conditions: Sequence[Condition]) -> str:
    """List, after a colon, how many learned in each condition with failures, the worst first. One needs no list."""
    if len(conditions) == 1:
        return ""
    with_failures = [condition for condition in conditions if condition.any_failed]
    with_failures.sort(key=lambda condition: condition.share_learned.mean)
    if len(with_failures) > _MOST_GROUPS:
        return _summary_of_failures(with_failures)
    counts = [
        f"{condition.counts['learned'] or 'none'} of {condition.counts['members']} for {condition.phrase}"
        for condition in with_failures
    ]
    if len(with_failures) < len(conditions):
        return f": {listed(counts)}. In the other conditions, every {member_noun(conditions)} learned"
    return f": {listed(counts)}"


def _summary_of_failures(worst_first: Sequence[Condition]) -> str:
    """Name the conditions in which most members failed if they are few, and otherwise only the worst condition."""
    mostly_failed = [condition.phrase for condition in worst_first if condition.mostly_failed]
    if 0 < len(mostly_failed) <= _MOST_GROUPS:
        return f". Fewer than half learned with {listed(mostly_failed)}, and at least half in every other condition"
    return f", with failures in {len(worst_first)} conditions and most of all with {worst_first[0].phrase}"


def _describe_origins(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say which trained weights the members started from, if they did not start afresh."""
    continued = [condition for condition in conditions if condition.jobs[0].origin_note]
    groups = grouped(continued, lambda condition: condition.jobs[0].origin_note)
    for group in groups[:_MOST_GROUPS]:
        scope = f"For {listed(condition.phrase for condition in group)}: " if len(group) < len(conditions) else ""
        yield scope + group[0].jobs[0].origin_note
    if len(groups) > _MOST_GROUPS:
        yield "For the others, each job's provenance.json names the weights that it started from."
