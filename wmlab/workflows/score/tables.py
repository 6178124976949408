"""The scorecard's tables for reading, and the table of a calibration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wmlab.analysis.summary import keys_first, labels_as_columns, number
from wmlab.analysis.tables import Block, Table
from wmlab.people import card
from wmlab.store.identity import canonical, grouped
from wmlab.workflows.score.entries import NOT_LEARNED, STILL_IMPROVING, Entry
from wmlab.workflows.score.noise import FittedNoise, fitted_noise
from wmlab.workflows.score.scorecard import Scorecard, Standing, model_keys
from wmlab.workflows.score.statements import in_plain_words, size_text, title_with_unit

_MOST_MODELS_AS_COLUMNS = 4
_HOW_TO_READ_ENTRIES = (
    "Each entry gives the mean effect, its 95% interval in [ ], and the verdict: whether the model matches people, "
    "differs from them, or the result is unclear. A match means that the model is within a margin of people's effect, "
    "which is usually half of that effect. A dash stands for a task or a level that was not done."
)
_MEANINGS_OF_MARKS = {
    STILL_IMPROVING: "a network that was still improving when its training ended",
    NOT_LEARNED: "a model that diverged or did not learn the task",
}
_MEANING_OF_LEARNED = (
    "For a model that has to learn, “Learned” counts the members that met the task's criterion of learning, which the "
    "methods give. A member can have people's overall error, and still miss that criterion."
)
_MEANING_OF_NOISE = (
    "“Noise” is the standard deviation of the noise in a network's units, which was fitted so that the networks "
    "would have people's overall error."
)


def verdicts_legend(scorecard: Scorecard) -> str:
    """Say how to read the table of verdicts, with the meaning of each mark that it has."""
    marks = {entry.mark for entry in scorecard.entries}
    meanings = [f"{mark} marks {meaning}." for mark, meaning in _MEANINGS_OF_MARKS.items() if mark in marks]
    return " ".join([_HOW_TO_READ_ENTRIES, *meanings, f"This is version {card.VERSION} of the scorecard."])


def verdicts_table(scorecard: Scorecard) -> Table:
    """Tabulate the verdicts. A few models get a column each, and many get a row each under every effect."""
    has_columns = len(scorecard.models) <= _MOST_MODELS_AS_COLUMNS
    rows = []
    for name, standings in scorecard.standings.items():
        effect, judged = card.EFFECTS[name], standings[0].row
        title = title_with_unit(effect)
        people = _estimate_text(effect, judged["people"], judged["people_low"], judged["people_high"])
        texts = {standing.entry.name: _standing_text(standing) for standing in standings}
        if has_columns:
            rows.append([title, people, *(texts.get(model, "–") for model in scorecard.models)])
        else:
            rows += [[title, people, model, text] for model, text in texts.items()]
    headings = list(scorecard.models) if has_columns else ["Model", "Result"]
    return Table("Verdicts", verdicts_legend(scorecard), [Block(["Effect", "People", *headings], rows)])


def members_table(scorecard: Scorecard) -> Table:
    """Tabulate, for each model and task, how many members learned, the noise, and the overall error."""
    rows = []
    for entries in scorecard.models.values():
        for entry in entries:
            counts = entry.condition.counts
            learned = f"{counts['learned']}/{counts['members']}" if entry.condition.was_trained else ""
            noise = "" if entry.noise is None else str(entry.noise)
            improving = "still improving" if entry.is_still_improving else ""
            remarks = "; ".join(filter(None, [entry.failure, improving, in_plain_words(entry.noise_remark)]))
            task = card.TASKS[entry.task].title
            rows.append([entry.name, task, learned, noise, *map(number, entry.errors), remarks])
    block = Block(["Model", "Task", "Learned", "Noise", "Overall error", "People's error", "Remarks"], rows)
    errors = _meaning_of_errors(scorecard.entries)
    if scorecard.has_networks:
        return Table("Learning and noise in each task", f"{_MEANING_OF_LEARNED} {_MEANING_OF_NOISE} {errors}", [block])
    other_columns = [index for index, heading in enumerate(block.columns) if heading != "Noise"]
    legend = f"{_MEANING_OF_LEARNED} {errors}"
    return Table("Learning and error in each task", legend, [block.with_columns(other_columns)])


def searches_of(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group the entries of a calibration by model and task, with each group in the order of its noise."""
    groups = grouped(entries, lambda entry: canonical([entry.model, entry.task]))
    return [sorted(group, key=lambda entry: entry.noise or 0) for group in groups]


def outcome_of(search: Sequence[Entry]) -> FittedNoise:
    """Return the noise that was fitted from the levels that one search tried."""
    return fitted_noise({entry.noise or 0: entry.excess_error for entry in search})


def calibration_rows(entries: list[Entry]) -> pd.DataFrame:
    """Return the rows of `calibration.csv`, one for each model, task and level of noise that was tried."""
    rows = []
    for search in searches_of(entries):
        outcome = outcome_of(search)
        for entry in search:
            error, error_of_people = entry.errors
            tried = {"task": entry.task, "noise": entry.noise, "error": error, "people_error": error_of_people}
            fitted = {"fitted_noise": outcome.level, "note": outcome.note}
            rows.append(labels_as_columns(entry.model) | tried | entry.condition.counts | fitted)
    return keys_first(pd.DataFrame(rows), model_keys(entries))


def calibration_table(entries: list[Entry]) -> Table:
    """Tabulate each search: the errors at the levels that it tried, people's error, and the noise that was fitted."""
    rows = []
    for search in searches_of(entries):
        outcome = outcome_of(search)
        tried = ", ".join(f"{number(entry.errors[0])} at {entry.noise:g}" for entry in search)
        first = search[0]
        fitted = [f"{outcome.level:g}", in_plain_words(outcome.note)]
        rows.append([first.name, card.TASKS[first.task].title, tried, number(first.errors[1]), *fitted])
    columns = ["Model", "Task", "Overall error at each level of noise", "People's error", "Fitted noise", "Remarks"]
    return Table("Levels of noise that were tried", _meaning_of_errors(entries), [Block(columns, rows)])


def _meaning_of_errors(entries: Sequence[Entry]) -> str:
    tasks = [card.TASKS[name] for name in dict.fromkeys(entry.task for entry in entries)]
    return " ".join(f"In {task.phrase}, the overall error is {task.error_label}." for task in tasks)


def _standing_text(standing: Standing) -> str:
    judged = standing.row
    verdict = judged["verdict"] + standing.entry.mark
    if np.isnan(judged["value"]):
        return verdict
    return f"{_estimate_text(standing.effect, judged['value'], judged['low'], judged['high'])} {verdict}"


def _estimate_text(effect: card.CardEffect, *mean_and_interval: float) -> str:
    mean, low, high = (size_text(value, effect, with_unit=False) for value in mean_and_interval)
    return f"{mean} [{low}, {high}]" if np.isfinite(mean_and_interval).all() else mean
