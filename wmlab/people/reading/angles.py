"""Checks that a file's angles are in the unit that the user gave, and converts them to radians."""

import numpy as np
import pandas as pd

from wmlab.behaviour import circular_error
from wmlab.core.errors import UserError
from wmlab.people.reading.sheet import Sheet

FULL_TURN = {"degrees": 360, "radians": 2 * np.pi, "degrees_180": 180}  # by unit
_ROUNDING_MARGIN = 1.003  # lets 6.3 pass for 2π
_MOST_RADIANS = 6.3  # 2π, rounded up
_FEWEST_TO_TELL_UNIT = 12  # different values, which are enough to tell how much of the circle they cover
# With fewer trials or different targets, all angles could lie in half of the circle by chance.
FEWEST_TRIALS_TO_FILL_CIRCLE = 24
_FEWEST_TARGETS_TO_FILL_CIRCLE = 4
_FEWEST_ERRORS_AT_EDGE = 5  # from 75° to 90°
_FEWEST_ERRORS_DUE_PAST_EDGE = 10  # if so many are expected, the chance of none is below 1 in 20,000


def to_radians(sheet: Sheet, column: str, angles: pd.Series, unit: str) -> pd.Series:
    """Convert a column of angles to radians between -π and π, and raise if they do not fit their unit.

    The angles may run from 0 to a whole turn, or half a turn to each side, but a file must keep to one of these.
    """
    turn = FULL_TURN[unit]
    remedy = "Check --unit. If it stands for a missing value, add --values 'COLUMN:ENTRY=empty'."
    # A plain difference of two angles runs a whole turn to each side. With orientations, so would errors of colour.
    may_be_unwrapped = column == "error" and unit != "degrees_180"
    lowest = -turn if may_be_unwrapped else -turn / 2
    is_outside = (angles < lowest * _ROUNDING_MARGIN) | (angles > turn * _ROUNDING_MARGIN)
    sheet.refuse(is_outside, column, f"which is not an angle in {unit}", remedy)

    file_of_row = sheet.origins["file"]
    is_negative = angles < 0
    is_past_half_turn = angles > turn / 2 * _ROUNDING_MARGIN
    is_mixed = is_negative.groupby(file_of_row).transform("any") & is_past_half_turn.groupby(file_of_row).transform(
        "any"
    )
    if not may_be_unwrapped and is_mixed.any():
        is_of_rarer_kind = min(is_negative & is_mixed, is_past_half_turn & is_mixed, key=np.sum)
        problem = f"but others run {_span(angles[is_mixed])}, which is more than one convention of {unit}"
        sheet.refuse(is_of_rarer_kind, column, problem, remedy)

    if unit != "radians":
        _refuse_radians(sheet, column, angles, unit)
    return circular_error(angles * (2 * np.pi / turn), 0)


def _refuse_radians(sheet: Sheet, column: str, angles: pd.Series, unit: str) -> None:
    """Raise if the column as a whole, or any one person's part of it, stays within the range of radians."""
    is_too_large = angles.abs() > _MOST_RADIANS
    for people in _everybody_and_each(sheet):
        fitting_angles = angles[~is_too_large.groupby(people).transform("any")]
        is_telling = fitting_angles.groupby(people).transform("nunique") >= _FEWEST_TO_TELL_UNIT
        if is_telling.any():
            rows = _rows_of_first(is_telling, people)
            problem = f"{sheet.headers[column]} runs only {_span(angles[rows])}, which does not fit --unit {unit}"
            raise _unit_error(sheet, rows, problem, "It looks like radians.")


def require_whole_circle(sheet: Sheet, targets: pd.Series, responses: pd.Series, unit: str) -> None:
    """Raise if everybody's angles, or one person's, cover only half of the circle, as orientations do.

    Where targets vary, a few dozen responses to colours would not all stay in that half.
    """
    half_turn = FULL_TURN[unit] / 2 * _ROUNDING_MARGIN
    for people in _everybody_and_each(sheet):
        lowest = np.fmin(targets, responses).groupby(people).transform("min")
        highest = np.fmax(targets, responses).groupby(people).transform("max")
        is_in_half = ((lowest >= 0) & (highest <= half_turn)) | (np.fmax(-lowest, highest) <= half_turn / 2)
        suspect_targets = targets[is_in_half].groupby(people)
        is_telling = (suspect_targets.transform("size") >= FEWEST_TRIALS_TO_FILL_CIRCLE) & (
            suspect_targets.transform("nunique") >= _FEWEST_TARGETS_TO_FILL_CIRCLE
        )
        if is_telling.any():
            rows = _rows_of_first(is_telling, people)
            span = _span(pd.concat([targets[rows], responses[rows]]))
            raise _unit_error(
                sheet, rows, f"the angles run only {span}, half of --unit {unit}", _for_orientations(unit)
            )


def require_errors_past_a_quarter_turn(sheet: Sheet, errors: pd.Series, unit: str) -> None:
    """Raise if errors, in radians, are frequent up to 90° and then stop dead, as errors of orientation do.

    The fall in their number from 60–75° to 75–90° is carried on over the six such steps that remain.
    """
    degrees = np.degrees(errors.abs())
    if (degrees > 90 * _ROUNDING_MARGIN).any():
        return
    near_edge, at_edge = degrees.between(60, 75).sum(), (degrees > 75).sum()
    margin = np.sqrt(near_edge + at_edge)  # a standard error, as small counts can be level by chance
    fall = at_edge / (max(near_edge, at_edge, 1) + margin)
    due_past_edge = at_edge * sum(fall**step for step in range(1, 7))
    if at_edge >= _FEWEST_ERRORS_AT_EDGE and due_past_edge >= _FEWEST_ERRORS_DUE_PAST_EDGE:
        quarter_turn = f"{FULL_TURN[unit] / 4:.3g}"
        raise sheet.error(
            f"{at_edge:,} errors come close to {quarter_turn}, as in {sheet.place_of(degrees.idxmax())}, and none is "
            f"larger. That is half of what --unit {unit} allows. {_for_orientations(unit)}"
        )


def _everybody_and_each(sheet: Sheet) -> list[pd.Series]:
    """Return two ways to group the rows: all together, and by person."""
    members = sheet.entries["member"]
    return [pd.Series(0, members.index), members]


def _rows_of_first(is_telling: pd.Series, people: pd.Series) -> pd.Index:
    """Return all rows of the first group that has a telling row."""
    return people.index[people == people[is_telling.idxmax()]]


def _unit_error(sheet: Sheet, rows: pd.Index, problem: str, advice: str) -> UserError:
    """Return the error for angles in another unit, which names the person unless it is about everybody."""
    if len(rows) == len(sheet.entries):
        return sheet.error(f"In every row, {problem}. {advice}")
    first_row = rows.min()
    person = sheet.entries.at[first_row, "id"]
    return sheet.error(
        f"For participant {person}, from row {sheet.origins.at[first_row, 'row']} on, {problem}. "
        f"{advice} Give everybody's angles in one unit, or add --exclude 'id={person}'.",
        first_row,
    )


def _for_orientations(unit: str) -> str:
    if unit == "degrees":
        return "For orientations, use --unit degrees_180."
    return "If they are orientations, give them in degrees, with --unit degrees_180."


def _span(angles: pd.Series) -> str:
    return f"from {angles.min():g} to {angles.max():g}"
