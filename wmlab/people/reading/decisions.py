"""Reads the tasks whose answer is yes or no: change detection, n-back and AX-CPT."""

from functools import partial

import numpy as np
import pandas as pd

from wmlab.behaviour import paradigms
from wmlab.people.reading.layout import ACCURACY_NAMES, MOST_ITEMS, TrialLayout, has_any
from wmlab.people.reading.options import ReadingOptions
from wmlab.people.reading.phrases import list_some
from wmlab.people.reading.sheet import Sheet

_NO, _YES, _WITHHOLD = range(3)  # the answers, as the tasks number them
_YES_OR_NO = dict.fromkeys(["1", "true", "yes", "y"], _YES) | dict.fromkeys(["0", "false", "no", "n"], _NO)
_RIGHT_OR_WRONG = _YES_OR_NO | {"correct": 1, "incorrect": 0, "wrong": 0, "error": 0}
# "Same" is no in change detection, and would be yes in n-back, so each task has words of its own.
_CHANGES = _YES_OR_NO | {"change": _YES, "different": _YES, "same": _NO, "nochange": _NO}
_MATCHES = _YES_OR_NO | {"match": _YES, "target": _YES, "nonmatch": _NO, "nomatch": _NO, "nontarget": _NO}
_AX_ANSWERS = _MATCHES | {"2": _WITHHOLD}
_TYPES = np.array(["AX", "AY", "BX", "BY", "no-go"])
_ANSWER_OF_TYPE = np.array([_YES, _NO, _NO, _NO, _WITHHOLD])
_PLACE_OF_TYPE = {"ax": 0, "ay": 1, "bx": 2, "by": 3} | dict.fromkeys(["nogo", "ang", "bng", "anogo", "bnogo"], 4)
_LEAST_EVIDENCE_OF_REVERSAL = 5  # standard errors
_FEWEST_WAITS = 10  # that show, if nobody ever pressed no, that there was no such button


def accuracy(sheet: Sheet) -> pd.Series:
    """Return the column `correct` as 1 for right, 0 for wrong and NaN for neither."""
    return sheet.codes("correct", _RIGHT_OR_WRONG, "1 for right or 0 for wrong")


def goes_by_responses(sheet: Sheet, options: ReadingOptions) -> bool:
    """Say whether the answers are to be taken from the responses, and not from their accuracy."""
    return "response" in sheet and not options.prefers("correct", "response")


def _accuracy_of_responses(sheet: Sheet, asks_for_response: pd.Series | bool = True) -> pd.Series:
    """Return the column `correct`, with NaN also where a trial is marked wrong because it had no response.

    An empty response, or else an empty response time, shows such a trial. It shows nothing where people could be right
    by waiting, or where every wrong answer has it.
    """
    is_right = accuracy(sheet)
    evidence = [role for role in ("response", "rt") if role in sheet]
    if not evidence:
        sheet.notes.append("There is only accuracy, so a missed response that is marked wrong counts as an error.")
        return is_right
    is_silent = sheet.is_missing(evidence[0]) & asks_for_response
    is_wrong = is_right == 0
    could_be_blanked = evidence[0] == "rt" and is_silent[is_wrong & asks_for_response].all()
    if could_be_blanked or (is_right[is_silent] == 1).any():
        return is_right
    return is_right.mask(is_silent)


def check_against_accuracy(sheet: Sheet, is_right: pd.Series, options: ReadingOptions) -> None:
    """Raise if the files also say which answers were right, and disagree. Their values then mean something else."""
    if "correct" not in sheet or options.prefers("response", "correct"):
        return
    remedy = (
        f"Say what the responses mean with --values. To go by one column alone, name it: "
        f"--response {sheet.headers['response']} or --correct COLUMN."
    )
    stated = sheet.codes("correct", _RIGHT_OR_WRONG | {"-1": 0}, "1 for right or 0 for wrong", remedy)
    disagrees = stated.notna() & is_right.notna() & (stated != is_right)
    sheet.refuse(disagrees, "correct", f"which does not agree with its {sheet.headers['response']}", remedy)


def _responses(sheet: Sheet, meanings: dict[str, int]) -> pd.Series:
    """Return the column `response` as the task's answers, with NaN where there is none."""
    remedy = f"Or go by accuracy, with --correct {sheet.headers['correct']}." if "correct" in sheet else ""
    return sheet.codes("response", meanings, "1 for yes or 0 for no", remedy)


def _holds_decision(level: str, sheet: Sheet) -> pd.Series:
    """Say which rows have a target, or else both a level and an answer, so that their lack of a target is refused."""
    return has_any(sheet, "target") | (has_any(sheet, level) & has_any(sheet, "response", "correct"))


def _read_decisions(
    level: str, lowest: int, meanings: dict[str, int], sheet: Sheet, options: ReadingOptions
) -> pd.DataFrame:
    """Return trials whose `target` and `response` are 1 for yes. `level` is the column of the load."""
    levels = sheet.whole_numbers(level, lowest, MOST_ITEMS)
    sheet.require("target")
    target = sheet.codes("target", meanings, "1 for yes or 0 for no").astype(int)
    if goes_by_responses(sheet, options):
        response = _responses(sheet, meanings)
        _refuse_silence_as_an_answer(sheet, response)
        check_against_accuracy(sheet, (response == target).astype(float).where(response.notna()), options)
        _refuse_reversed_answers(sheet, target, response, options)
    else:
        is_right = _accuracy_of_responses(sheet)
        response = (is_right == target).astype(float).where(is_right.notna())
    if response.isna().all():
        raise sheet.error("No trial has a response.")
    correct = (response == target).astype("boolean").mask(response.isna())
    columns = {level: levels, "target": target, "response": response, "correct": correct}
    return pd.DataFrame(columns).assign(missed=response.isna())


def _refuse_silence_as_an_answer(sheet: Sheet, response: pd.Series) -> None:
    """Raise if only one answer was ever given, and other trials have none. People then gave the other by waiting."""
    given = response.dropna().unique()
    if len(given) == 1:
        remedy = f"If not responding was the other answer, add --values 'COLUMN:empty={1 - given[0]:g}'."
        problem = f"and every response that was given means {'yes' if given[0] else 'no'}"
        sheet.refuse(response.isna(), "response", problem, remedy)


def _refuse_reversed_answers(sheet: Sheet, target: pd.Series, response: pd.Series, options: ReadingOptions) -> None:
    """Raise if everybody, or one person, is so far below chance that yes and no must have changed places.

    Keys are often assigned in one way for half of the people, and in the other way for the rest.
    """
    answers = pd.DataFrame({"target": target, "response": response, "both": target * response}).dropna()
    column = sheet.headers["response"]
    if _evidence_of_reversal(answers, pd.Series(0, answers.index)).max() > _LEAST_EVIDENCE_OF_REVERSAL:
        raise sheet.error(
            f"Only {(answers['response'] == answers['target']).mean():.0%} of the responses are right, which is far "
            f"below chance. If the values of {column} are the other way round, "
            f"use --values '{column}:{_swapped_values(sheet, response, options)}'."
        )
    members = sheet.entries["member"]
    evidence = _evidence_of_reversal(answers, members)
    is_reversed = members.isin(evidence.index[evidence > _LEAST_EVIDENCE_OF_REVERSAL])
    if is_reversed.any():
        ids = sheet.entries["id"][is_reversed].unique()
        raise sheet.error(
            f"From row {sheet.origins.at[is_reversed.idxmax(), 'row']} on, the responses of {list_some(ids)} are far "
            "below chance, as if their keys were the other way round. Name a column of accuracy with --correct, "
            f"or leave them out with --exclude 'id={','.join(ids)}'.",
            is_reversed.idxmax(),
        )


def _swapped_values(sheet: Sheet, response: pd.Series, options: ReadingOptions) -> str:
    """Return the pairs OLD=NEW that make yes and no change places. They replace any that the user gave."""
    answer_of_entry = response.dropna().groupby(sheet.entries["response"]).first()
    opposites = {entry: f"{1 - answer:g}" for entry, answer in answer_of_entry.items()}
    given = options.new_values_of("response", sheet.headers["response"])
    pairs = {old: opposites.get(new, new) for old, new in given.items()}
    pairs |= {entry: opposite for entry, opposite in opposites.items() if entry not in given.values()}
    return ",".join(f"{old}={new}" for old, new in pairs.items())


def _evidence_of_reversal(answers: pd.DataFrame, people: pd.Series) -> pd.Series:
    """Return for each of `people` by how many standard errors the correlation of target and response is below 0."""
    groups = answers.groupby(people)
    means = groups.mean()
    covariance = means["both"] - means["target"] * means["response"]
    variances = means["target"] * (1 - means["target"]) * means["response"] * (1 - means["response"])
    return -covariance * np.sqrt(groups.size() / variances.where(variances > 0))


def _read_ax_cpt(sheet: Sheet, options: ReadingOptions) -> pd.DataFrame:
    """Return the trials of AX-CPT. Not responding is an answer: the right one to a no-go pair, and wrong otherwise.

    Where a file gives only accuracy, the `response` of a wrong answer is unknown.
    """
    sheet.require("type")
    expected = f"one of {', '.join(_TYPES)}"
    remedy = "Or add --exclude 'COLUMN=ENTRY', or name another column with --type."
    types = sheet.codes("type", _PLACE_OF_TYPE, expected, remedy).astype(int)
    target = pd.Series(_ANSWER_OF_TYPE[types], types.index)
    is_go = target != _WITHHOLD
    if goes_by_responses(sheet, options):
        given = _responses(sheet, _AX_ANSWERS)
        _require_the_answer_no(sheet, given, target)
        response = given.fillna(_WITHHOLD)
        check_against_accuracy(sheet, (response == target).astype(float), options)
        _refuse_reversed_answers(sheet, target[is_go], given[is_go].where(given != _WITHHOLD), options)
    else:
        is_right = _accuracy_of_responses(sheet, is_go)
        response = target.where(is_right == 1).mask(is_right.isna(), _WITHHOLD).astype(float)
    columns = {"type": _TYPES[types], "target": target, "response": response, "correct": response == target}
    return pd.DataFrame(columns).assign(missed=is_go & (response == _WITHHOLD))


def _require_the_answer_no(sheet: Sheet, given: pd.Series, target: pd.Series) -> None:
    """Raise if nobody ever said no, as then 1 and 2 are buttons, or people said no by waiting."""
    if (given == _NO).any():
        return
    problem = "and none is 0 for no"
    remedy = "Say which button is yes, as in --values 'COLUMN:1=0,2=1'."
    sheet.refuse((target != _WITHHOLD) & (given == _WITHHOLD), "response", problem, remedy)
    waited = (target == _NO) & given.isna()
    if waited.sum() >= _FEWEST_WAITS:
        sheet.refuse(waited, "response", problem, "If not responding was the answer no, add --values 'COLUMN:empty=0'.")


def _decision_layout(level: str, lowest: int, meanings: dict[str, int], paradigm: paradigms.Paradigm) -> TrialLayout:
    return TrialLayout(
        roles={level: (), "target": (), "response": (), "correct": ACCURACY_NAMES},
        required=((level,), ("target",), ("response", "correct")),
        holds_trial=partial(_holds_decision, level),
        read=partial(_read_decisions, level, lowest, meanings),
        paradigm=lambda options: paradigm,
        levels=(level,),
    )


CHANGE_DETECTION = _decision_layout("set_size", 1, _CHANGES, paradigms.CHANGE_DETECTION)
N_BACK = _decision_layout("n", 0, _MATCHES, paradigms.N_BACK)
AX_CPT = TrialLayout(
    roles={"type": ("trial_type",), "response": (), "correct": ACCURACY_NAMES},
    required=(("type",), ("response", "correct")),
    holds_trial=lambda sheet: has_any(sheet, "type", "correct"),
    read=_read_ax_cpt,
    paradigm=lambda options: paradigms.AX_CPT,
    levels=("type",),
    about_missed="A trial without a response counts as an error, unless it is a no-go trial.",
)
