"""How long the conditions were trained, in words, where members stopped as soon as they had learned."""

from collections.abc import Iterator, Sequence

from wmlab.analysis import statistics
from wmlab.analysis.bounds import training_limit
from wmlab.analysis.conditions import Condition, member_noun
from wmlab.analysis.margins import RATIO_MARGIN
from wmlab.analysis.phrases import as_sentence, p_text
from wmlab.analysis.samples import Metric, Sample, difference
from wmlab.analysis.summary import number
from wmlab.analysis.words import counted
from wmlab.core.result import TRAINING_TIME


def describe_stopping(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say that members stopped at a common loss, if they did. That can explain why their errors are alike."""
    timed = _with_comparable_times(conditions)
    thresholds = {condition.jobs[0].configured("train.stop_below") for condition in timed}
    if len(thresholds) == 1 and (threshold := thresholds.pop()) is not None:
        rule = f"Training was set to stop once a {member_noun(timed)}'s validation loss fell below {number(threshold)}"
        yield f"{rule}, so the conditions may well end with similar errors." if len(timed) > 1 else f"{rule}."


def describe_training_time(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say how long the conditions trained.

    Nothing is said where the settings fixed the time, or where an epoch differs in size between the conditions.
    """
    timed = _with_comparable_times(conditions)
    if not timed:
        return
    at_limit = sum(map(_count_at_limit, timed))
    noun = member_noun(timed)
    gap = _describe_gap(timed)
    yield gap
    if gap and at_limit:
        yield f"That includes {counted(at_limit, noun)} that trained up to the limit of {TRAINING_TIME}."


def is_training_time_tested(conditions: Sequence[Condition]) -> bool:
    """Say whether `describe_training_time` reports a test of two conditions' times."""
    timed = _with_comparable_times(conditions)
    return len(timed) == 2 and bool(_describe_gap(timed))


def _with_comparable_times(conditions: Sequence[Condition]) -> list[Condition]:
    """Return the conditions that have a time of training, or none if the settings fixed it or its unit differs."""
    timed = [condition for condition in conditions if _is_timed(condition)]
    is_fixed = all(_count_at_limit(condition) == len(_time(condition).counted) for condition in timed)
    epoch_sizes = {condition.jobs[0].configured("train.epoch_size") for condition in timed}
    return [] if is_fixed or len(epoch_sizes) > 1 else timed


def _describe_gap(timed: Sequence[Condition]) -> str:
    """Give the times of the slowest and the fastest condition, if they differ enough to matter."""
    by_time = sorted(timed, key=lambda condition: _time(condition).mean)
    fastest, slowest = by_time[0], by_time[-1]
    shortest, longest = _time(fastest).mean, _time(slowest).mean
    if len(timed) == 1:
        return f"Training took a mean of {number(longest)} {TRAINING_TIME}."
    if longest < RATIO_MARGIN * shortest:
        return ""
    times = f"{longest / shortest:.1f} times as many"
    if len(timed) > 2:
        extremes = f"{number(shortest)} for {fastest.phrase} to {number(longest)} for {slowest.phrase}"
        return f"The mean number of {TRAINING_TIME} ranged from {extremes}, which is {times}."
    p = difference(_time(slowest), _time(fastest)).effect.p
    if not p < statistics.ALPHA:
        return ""
    numbers = f"a mean of {number(longest)} against {number(shortest)}, {p_text(p, name='p')}"
    return as_sentence(f"{slowest.phrase} trained for {times} {TRAINING_TIME} as {fastest.phrase} ({numbers})")


def _is_timed(condition: Condition) -> bool:
    """Say whether the condition has a mean time of training, and a limit to set beside it."""
    if training_limit(condition) is None or Metric(TRAINING_TIME) not in condition.samples:
        return False
    return not _time(condition).note and _time(condition).mean > 0


def _time(condition: Condition) -> Sample:
    return condition.samples[Metric(TRAINING_TIME)]


def _count_at_limit(condition: Condition) -> int:
    """Count the members that trained for as long as they were allowed."""
    return int((_time(condition).array >= training_limit(condition)).sum())
