"""Reads serial recall, with a row for each item or a row for each list."""

import pandas as pd

from wmlab.behaviour.paradigms import SERIAL_RECALL
from wmlab.people.reading.decisions import accuracy, check_against_accuracy, goes_by_responses
from wmlab.people.reading.layout import ACCURACY_NAMES, MOST_ITEMS, TrialLayout, has_any
from wmlab.people.reading.options import ReadingOptions
from wmlab.people.reading.sheet import Sheet, as_numbers

_BETWEEN_ITEMS = r"\s*[,;|]\s*|\s+"
_FEWEST_ZEROS_DUE_FIRST = 7  # if so many lists are expected to start with 0, the chance of none is 1 in 1,000


def _read(sheet: Sheet, options: ReadingOptions) -> pd.DataFrame:
    """Return a row for each item. An item that was not recalled is wrong, and `starts_trial` marks each list."""
    trials = _read_items(sheet, options) if "position" in sheet else _read_lists(sheet)
    if trials["missed"].all():
        raise sheet.error("No trial has a response.")
    if "target" in trials and as_numbers(pd.Series(trials["target"].unique())).notna().all():
        trials["target"] = as_numbers(trials["target"])
        trials["response"] = as_numbers(trials["response"])
    return trials


def _read_items(sheet: Sheet, options: ReadingOptions) -> pd.DataFrame:
    """Read files that have a row for each position of each list."""
    if "length" not in sheet:
        raise sheet.error("It has a row for each position, and no column length. Name yours with --length.")
    lengths = sheet.whole_numbers("length", 1, MOST_ITEMS)
    positions = sheet.whole_numbers("position", 0, MOST_ITEMS)
    positions += (positions == 0).groupby(sheet.origins["file"]).transform("any")  # a file may count from 0
    sheet.refuse(positions > lengths, "position", "which is past the end of its list")
    trials = pd.DataFrame({"length": lengths, "position": positions})
    if "target" in sheet and goes_by_responses(sheet, options):
        sheet.require("target")
        trials["target"] = _as_items(sheet.entries["target"])
        trials["response"] = _as_items(sheet.entries["response"]).mask(sheet.is_missing("response"))
        trials["correct"] = trials["target"] == trials["response"]
        check_against_accuracy(sheet, trials["correct"].astype(float), options)
        missed = trials["response"].isna()
    elif "correct" in sheet:
        is_right = accuracy(sheet)
        trials["correct"] = is_right == 1
        missed = is_right.isna()
    else:
        raise sheet.error("It has responses, and no column target. Name yours with --target.")
    return trials.assign(missed=missed, starts_trial=~(positions.diff() > 0))


def _read_lists(sheet: Sheet) -> pd.DataFrame:
    """Read files that have a row for each list, such as `7610` or `cat dog pen`."""
    if "target" not in sheet or "response" not in sheet:
        raise sheet.error(
            "It has no column position. Name yours with --position, or if each row holds a whole list, "
            "name the list with --target and what was recalled with --response."
        )
    sheet.require("target")
    shown = _without_brackets(sheet.entries["target"])
    recalled = _without_brackets(sheet.entries["response"]).mask(sheet.is_missing("response"), "")
    has_separators = shown.str.contains(_BETWEEN_ITEMS).any()
    has_single_characters = not has_separators or not shown.str.contains(r"[^\s,;|]{2}").any()
    targets = _split(shown, has_single_characters)
    responses = _split(recalled, has_single_characters).reindex(targets.index)

    lengths = targets.groupby(level=0, sort=False).size().reindex(shown.index, fill_value=0)
    sheet.refuse(~lengths.between(1, MOST_ITEMS), "target", f"which is not a list of 1 to {MOST_ITEMS} items")
    if (lengths == 1).all():
        raise sheet.error("Each row holds one item, and it has no column position. Name yours with --position.")
    _refuse_lost_zeros(sheet, shown, lengths)

    rows, places = (targets.index.get_level_values(level) for level in (0, 1))
    columns = {
        "length": lengths[rows].to_numpy(),
        "position": places + 1,
        "target": targets,
        "response": responses,
        "correct": targets == responses,
        "missed": responses.isna(),
        "starts_trial": places == 0,
    }
    return pd.DataFrame(columns).set_axis(rows)


def _refuse_lost_zeros(sheet: Sheet, lists: pd.Series, lengths: pd.Series) -> None:
    """Raise if lists of digits were once read as numbers, which drops a first 0 and shifts every position."""
    remedy = "Excel, R and pandas drop the zero that starts a number, so keep the lists as text."
    if "length" in sheet:
        is_wrong = sheet.whole_numbers("length", 1, MOST_ITEMS) != lengths
        sheet.refuse(is_wrong, "target", f"which does not have its {sheet.headers['length']} of items", remedy)
    elif lists.str.fullmatch(r"[1-9][0-9]*").all():
        zeros_due_first = (lists.str.count("0") / lengths).sum()
        if zeros_due_first >= _FEWEST_ZEROS_DUE_FIRST:
            raise sheet.error(
                f"Many lists in {sheet.headers['target']} have a 0, and none starts with it. {remedy} "
                "If no list did start with 0, add a column length."
            )


def _without_brackets(lists: pd.Series) -> pd.Series:
    """Remove the brackets and quotes with which Python writes a list, and the `.0` with which it ends a number."""
    return lists.str.replace(r"""[\[\]"']""", "", regex=True).str.strip().str.removesuffix(".0")


def _split(lists: pd.Series, has_single_characters: bool) -> pd.Series:
    """Return the items of the lists, indexed by the list's row and the item's place in it."""
    if has_single_characters:  # these may be typed with or without separators
        lists = lists.str.replace(r"(^|[,;|])\s*([,;|])", r"\1_\2", regex=True)  # keeps the place of a blank
        items = lists.str.replace(_BETWEEN_ITEMS, "", regex=True).map(list).explode()
    else:
        items = lists.str.split(_BETWEEN_ITEMS, regex=True).explode()
    places = items.groupby(level=0).cumcount()
    items = _as_items(items.astype("str")).set_axis(pd.MultiIndex.from_arrays([items.index, places]))
    return items[items.notna() & ~items.isin(["", "_", "-", "?"])]


def _as_items(text: pd.Series) -> pd.Series:
    """Return items in one spelling, so that `k` equals `K` and `7.0` equals `7`."""
    return text.str.upper().str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


LAYOUT = TrialLayout(
    roles={"length": (), "position": (), "target": ("sequence",), "response": (), "correct": ACCURACY_NAMES},
    required=(("position", "target"), ("response", "correct")),
    holds_trial=lambda sheet: has_any(sheet, "target", "position"),
    read=_read,
    paradigm=lambda options: SERIAL_RECALL,
    levels=("length", "position"),
    about_missed="An item without a response counts as wrong.",
)
