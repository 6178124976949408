"""Where conditions are clearly worse than chance, in words."""

from collections.abc import Collection, Iterator, Sequence

from wmlab.analysis.conditions import Condition, member_noun
from wmlab.analysis.phrases import as_sentence, places_text
from wmlab.analysis.samples import Metric
from wmlab.analysis.words import listed
from wmlab.store.identity import grouped

_MOST_CONDITIONS = 3  # more conditions than this are counted
_MOST_PLACES = 12


def describe_worse_than_chance(
    conditions: Sequence[Condition], left_out: Collection[Metric] = (), just_listed: Collection[Metric] = ()
) -> Iterator[str]:
    """Say where each condition is clearly worse than chance, apart from the metrics that are `left_out`.

    The metrics `just_listed` are those that were named just before, and are not listed again if they are the same.
    """

    def failures(condition: Condition) -> tuple[Metric, ...]:
        tests = (metric for metric in _headline_metrics(condition) if metric not in left_out)
        return tuple(metric for metric in tests if condition.samples[metric].is_worse_than_chance)

    failing = [condition for condition in conditions if failures(condition)]
    if len(failing) > _MOST_CONDITIONS:
        count = "All" if len(failing) == len(conditions) else f"{len(failing)} of the"
        yield f"{count} {len(conditions)} conditions were worse than chance on at least one test."
        return
    for group in grouped(failing, failures):
        metrics = failures(group[0])
        is_as_listed = set(metrics) == set(just_listed)
        where = "at all of these levels" if is_as_listed and len(metrics) > 1 else _where(metrics, group)
        yield as_sentence(_subject(group, conditions), "worse than chance", where)


def _headline_metrics(condition: Condition) -> list[Metric]:
    return [metric for metric, sample in condition.samples.items() if sample.measure.headline]


def _subject(group: Sequence[Condition], conditions: Sequence[Condition]) -> str:
    """Name the conditions of a group, and add the verb."""
    if len(conditions) == 1:
        return "The mean was" if group[0].cohort else f"The {member_noun(group)}s were"
    if len(group) == len(conditions):
        return "Both were" if len(group) == 2 else "All were"
    return f"{listed(condition.phrase for condition in group)} {'were' if len(group) > 1 else 'was'}"


def _where(metrics: Sequence[Metric], group: Sequence[Condition]) -> str:
    """List the tests that the group failed, or count them if they are many."""
    all_metrics = _headline_metrics(group[0])
    if len(metrics) > _MOST_PLACES:
        return f"on {len(metrics)} of {len(all_metrics)} tests"
    labels = {group[0].samples[metric].label for metric in all_metrics}
    return places_text(metrics, group, names_measures=len(labels) > 1)
