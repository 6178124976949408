"""How far the members got through a curriculum, in words."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import listed

_MOST_CONDITIONS = 4  # up to this many get a line each


def has_curriculum(condition: Condition) -> bool:
    """Say whether the condition's members were trained through the stages of a curriculum."""
    return condition.has("members", "stages_passed", "stages", "reached") and condition.has("learning", "passed")


def describe_progress(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say of each condition with a curriculum how many members passed every stage, and where the others ended."""
    with_curriculum = [condition for condition in conditions if has_curriculum(condition)]
    for condition in with_curriculum[:_MOST_CONDITIONS]:
        scope = f"For {condition.phrase}, " if len(conditions) > 1 else ""
        yield scope + _progress_text(condition)
    if len(with_curriculum) > _MOST_CONDITIONS:
        yield "For the other conditions, the table `members` says which stage of the curriculum each member reached."


def _progress_text(condition: Condition) -> str:
    """Count one condition's members by the stage at which they ended."""
    members = condition.members
    stage_count = members["stages"].iloc[0]
    unfinished = members[members["stages_passed"] < stage_count]
    finished_count = len(members) - len(unfinished)
    text = f"{finished_count:,} of {len(members):,} members passed all {stage_count} stages of the curriculum."
    if unfinished.empty:
        return text
    counts = unfinished.groupby(["stages_passed", "reached"]).size()
    places = [f"{count:,} ended at stage {passed + 1} ({levels})" for (passed, levels), count in counts.items()]
    return f"{text} Of the rest, {listed(places)}."
