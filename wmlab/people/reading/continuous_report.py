"""Reads continuous report: targets and responses as in the R package mixtur, or errors as in bmm."""

import numpy as np
import pandas as pd

from wmlab.behaviour import circular_error
from wmlab.behaviour.paradigms import Paradigm, continuous_report_paradigm
from wmlab.people.reading import angles
from wmlab.people.reading.layout import MOST_ITEMS, NON_TARGET, TrialLayout, has_any
from wmlab.people.reading.options import ReadingOptions
from wmlab.people.reading.sheet import Sheet

# Zeros stand for absent items if there are this many, and they are this share of a column and this many times as
# frequent as among the targets.
_FEWEST_FILLERS = 5
_LEAST_SHARE_OF_FILLERS = 0.1
_LEAST_EXCESS_OF_FILLERS = 3


def _holds_trial(sheet: Sheet) -> pd.Series:
    """Say which rows have a target or an error, or a response to some items. With errors only, items are enough."""
    has_items = has_any(sheet, "set_size", f"{NON_TARGET}_1")
    if "target" not in sheet:
        return has_items | has_any(sheet, "error")
    return has_any(sheet, "target") | (has_items & has_any(sheet, "response", "error"))


def _read(sheet: Sheet, options: ReadingOptions) -> pd.DataFrame:
    """Return the trials with their angles in radians, on the full circle whatever the unit."""
    unit = str(options.unit)
    target, response = _targets_and_responses(sheet, options)
    set_sizes, non_targets = _set_sizes_and_non_targets(sheet, unit)
    for name in non_targets:
        if len(target) > 1 and non_targets[name].equals(target):
            raise sheet.error(f"{sheet.headers[name]} repeats the target, so it cannot be a non-target. Rename it.")
    error = circular_error(response, target)
    angles.require_errors_past_a_quarter_turn(sheet, error, unit)
    if non_targets.empty:
        sheet.notes.append("No columns hold the other items, so reports of a wrong item count as guesses.")
    trials = pd.DataFrame(
        {"set_size": set_sizes, "target": target, "response": response, **non_targets, "error": error}
    )
    if unit == "degrees_180":
        trials["period"] = 180
    return trials.assign(missed=response.isna())


def _targets_and_responses(sheet: Sheet, options: ReadingOptions) -> tuple[pd.Series, pd.Series]:
    """Return both in radians, from any two of target, response and error. With errors alone, every target is 0."""
    unit = str(options.unit)
    roles = [role for role in ("target", "response", "error") if role in sheet]
    if len(roles) == 3:
        roles.remove("response" if options.prefers("error", "response") else "error")
    if "target" in roles:
        sheet.require("target")
    numbers = {role: sheet.numbers(role) for role in roles}
    if numbers[roles[-1]].isna().all():
        raise sheet.error(f"No trial has a {sheet.headers[roles[-1]]}.")
    radians = {role: angles.to_radians(sheet, role, numbers[role], unit) for role in roles}
    if "error" not in roles:
        angles.require_whole_circle(sheet, numbers["target"], numbers["response"], unit)
        return radians["target"], radians["response"]

    error = radians["error"]
    _check_signs(sheet, error)
    if "target" in roles:
        return radians["target"], circular_error(radians["target"] + error, 0)
    if "response" in roles:
        return circular_error(radians["response"], error).fillna(0), radians["response"].where(error.notna())
    if f"{NON_TARGET}_1" in sheet:
        sheet.notes.append("There are errors and no targets, so each non-target is taken as relative to the target.")
    return pd.Series(0.0, error.index), error


def _check_signs(sheet: Sheet, errors: pd.Series) -> None:
    """Raise if errors have lost their signs and there are non-targets, as swaps would then be found in error."""
    off_target = errors[~np.isclose(np.sin(errors), 0, atol=0.01)].dropna()
    if len(off_target) < angles.FEWEST_TRIALS_TO_FILL_CIRCLE or (off_target < 0).any():
        return
    problem = f"No {sheet.headers['error']} is negative, so these are absolute errors"
    if f"{NON_TARGET}_1" in sheet:
        raise sheet.error(f"{problem}, which cannot show swaps. Give signed errors, or add --non-target none.")
    sheet.notes.append(f"{problem}, and their histogram has only one side.")


def _set_sizes_and_non_targets(sheet: Sheet, unit: str) -> tuple[pd.Series, pd.DataFrame]:
    """Return each trial's set size, and the non-targets that were shown, in radians and in the first columns."""
    names = [name for name in sheet.entries if name.startswith(NON_TARGET)]
    numbers = pd.DataFrame({name: sheet.numbers(name) for name in names}, sheet.entries.index)
    if "set_size" in sheet:
        set_sizes = sheet.whole_numbers("set_size", 1, MOST_ITEMS)
        if names:
            numbers = _without_unshown_items(sheet, numbers, set_sizes)
    else:
        _refuse_fillers(sheet, numbers)
        set_sizes = 1 + numbers.notna().sum(axis=1)
    if not names:
        return set_sizes, numbers
    radians = np.column_stack([angles.to_radians(sheet, name, numbers[name], unit) for name in names])
    shown_first = np.argsort(np.isnan(radians), axis=1, kind="stable")
    return set_sizes, pd.DataFrame(np.take_along_axis(radians, shown_first, axis=1), numbers.index, names)


def _without_unshown_items(sheet: Sheet, non_targets: pd.DataFrame, set_sizes: pd.Series) -> pd.DataFrame:
    """Blank the non-targets past the set size, where a program fills every column whatever it shows.

    Raise if a trial has any other number of non-targets than its set size calls for.
    """
    counts = non_targets.notna().sum(axis=1)
    is_full = counts == counts.groupby(sheet.origins["file"]).transform("max")
    has_unshown = is_full & (counts >= set_sizes)
    is_unshown = has_unshown.to_numpy()[:, None] & (
        np.arange(1, non_targets.shape[1] + 1) >= set_sizes.to_numpy()[:, None]
    )
    shown = non_targets.mask(is_unshown)
    remedy = "Correct the row, or read no non-targets with --non-target none."
    is_wrong = shown.notna().sum(axis=1) != set_sizes - 1
    sheet.refuse(is_wrong, "set_size", "which does not agree with its number of non-targets", remedy)
    if has_unshown.any():
        sheet.notes.append(
            f"{has_unshown.sum():,} trials have more non-targets than their set size allows. "
            "The first ones were taken as shown, and the rest were not read."
        )
    return shown


def _refuse_fillers(sheet: Sheet, non_targets: pd.DataFrame) -> None:
    """Raise if zeros stand for absent items, which would otherwise be counted into the set size."""
    usual_share = (sheet.numbers("target") == 0).mean() if "target" in sheet else 0
    least_share = max(_LEAST_SHARE_OF_FILLERS, _LEAST_EXCESS_OF_FILLERS * (usual_share % 1))
    for name in non_targets:
        is_zero = non_targets[name] == 0
        if is_zero.sum() >= _FEWEST_FILLERS and is_zero.mean() >= least_share:
            remedy = f"If 0 stands for no item, add --values {NON_TARGET}:0=empty. If not, add a column set_size."
            sheet.refuse(is_zero, name, "which is too frequent there to be an angle", remedy)


def _paradigm(options: ReadingOptions) -> Paradigm:
    return continuous_report_paradigm(180 if options.unit == "degrees_180" else 360)


LAYOUT = TrialLayout(
    roles={"set_size": (), "target": (), "response": (), "error": ("response_error",), NON_TARGET: ()},
    required=(("target", "error"), ("response", "error"), ("set_size", NON_TARGET)),
    holds_trial=_holds_trial,
    read=_read,
    paradigm=_paradigm,
    levels=("set_size",),
)
