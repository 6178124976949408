"""What the searches of `wmlab tune` tried and found, as a table and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pandas as pd

from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.summary import keys_first, labels_as_columns, listed
from wmlab.analysis.words import counted
from wmlab.workflows.tune.records import SearchNotes, searches_of

_NUMBERS = ["score", "low", "high", "members", "learned", "diverged"]
_MOST_BUDGETS = 6  # that are spelled out
Searches = Sequence[tuple[Condition, SearchNotes]]


def trials_of(search: SearchNotes) -> pd.DataFrame:
    """Return a row for each trial of one search."""
    rows = pd.DataFrame([asdict(trial) | trial.values for trial in search.trials])
    rows = rows.assign(metric=search.measure.name, winner=rows["trial"] == search.winner)
    rows[_NUMBERS] = rows[_NUMBERS].apply(pd.to_numeric)
    return rows[["trial", *search.intervals, "metric", *_NUMBERS, "winner", "failure"]]


def table_of_trials(conditions: Sequence[Condition]) -> pd.DataFrame:
    """Return a row for each trial of each tuned condition, after the keys that tell the conditions apart."""
    searches = searches_of(conditions)
    frames = []
    for condition, search in searches:
        labels = {key: value for key, value in condition.labels.items() if key not in search.intervals}
        frames.append(trials_of(search).assign(**labels_as_columns(labels)))
    return keys_first(pd.concat(frames, ignore_index=True), keys_of(condition for condition, _ in searches))


def about_searches(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say what the searches chose, whether they were fair, and where they may have missed the best value."""
    searches = searches_of(conditions)
    if not searches:
        return
    is_named = len(conditions) > 1
    yield _about_the_winners(searches, is_named)
    if not _are_equal(searches):
        budgets = "; ".join(_budget(condition, search) for condition, search in searches[:_MOST_BUDGETS])
        yield f"The searches were not equal, so this is no fair comparison: {budgets}."
    if untuned := [condition.phrase for condition in conditions if not condition.tuned]:
        yield f"Nothing was tuned for {listed(untuned)}."
    if edges := list(_edges(searches, is_named)):
        yield f"A better value may lie outside the range that was searched, as {listed(edges)}."
    if unexplored := list(_unexplored_sides(searches, is_named)):
        yield f"More trials may find a better value, as no trial lay {listed(unexplored)}."
    yield from _about_failures(searches, is_named)
    if exhausted := [condition for condition, search in searches if len(search.trials) < search.budget[0]]:
        yield f"The search{_whose(exhausted, is_named)} ended early, as it had tried every valid setting."


def _whose(conditions: Sequence[Condition], is_named: bool) -> str:
    return f" for {listed(condition.phrase for condition in conditions)}" if is_named else ""


def _about_the_winners(searches: Searches, is_named: bool) -> str:
    """Say how many settings were tried, which were chosen, and on which members the results were then measured."""
    sizes = {len(search.trials) for _, search in searches}
    tried = counted(min(sizes), "setting") if len(sizes) == 1 else f"{min(sizes)} to {max(sizes)} settings"
    if len(searches) > 1:
        tried += " for each condition"
    winners = [condition.names.phrase(condition.tuned) + _whose([condition], is_named) for condition, _ in searches]
    if any(condition.jobs[0].origin for condition, _ in searches):
        freshness = "The results are from another seed, but trials and results start from the same trained networks."
    else:
        freshness = "The results are from fresh members, which took no part in the search."
    return f"A search tried {tried} on validation data, and chose {listed(winners)}. {freshness}"


def _about_failures(searches: Searches, is_named: bool) -> Iterator[str]:
    trials = [trial for _, search in searches for trial in search.trials]
    if failed := [trial for trial in trials if trial.failure]:
        yield (
            f"In the search, {len(failed)} of the trials failed, and count as the worst. "
            f"The first failed with this error: {failed[0].failure}"
        )
    if partly_failed := [trial for trial in trials if trial.without_score and not trial.failure]:
        yield (
            f"In {len(partly_failed)} of the trials some members gave no score. "
            "Such a trial ranks below every trial in which fewer members failed."
        )
    if fruitless := [condition for condition, search in searches if not any(trial.learned for trial in search.trials)]:
        yield (
            f"Nothing learned in any trial{_whose(fruitless, is_named)}, so the winner means little. "
            "Try another range, or train longer."
        )


def _are_equal(searches: Searches) -> bool:
    """Say whether all had the same budget, and the same interval for any key that they share."""
    ranges = {(key, interval) for _, search in searches for key, interval in search.intervals.items()}
    return len(dict(ranges)) == len(ranges) and len({search.budget for _, search in searches}) == 1


def _budget(condition: Condition, search: SearchNotes) -> str:
    trials, members = search.budget
    ranges = listed(f"{key} from {span.low:g} to {span.high:g}" for key, span in search.intervals.items())
    return f"{condition.phrase} had {trials} trials of {members} members, over {ranges}"


def _edges(searches: Searches, is_named: bool) -> Iterator[str]:
    """Name each winning value that lies at an end of its interval."""
    for condition, search in searches:
        for key, interval in search.intervals.items():
            if end := interval.edge(condition.tuned[key]):
                span = f"the {end} end of {interval.low:g} to {interval.high:g}"
                yield f"the best {condition.names.key(key)}{_whose([condition], is_named)} is at {span}"


def _unexplored_sides(searches: Searches, is_named: bool) -> Iterator[str]:
    """Name each winning value that is the highest or lowest tried, though its interval goes on."""
    for condition, search in searches:
        for key, interval in search.intervals.items():
            winner = condition.tuned[key]
            tried = [trial.values[key] for trial in search.trials]
            if not interval.edge(winner) and winner in (min(tried), max(tried)):
                side = "above" if winner == max(tried) else "below"
                yield f"{side} {condition.names.levels(key, [winner])}{_whose([condition], is_named)}"
