"""Figures of stripe gating: what the gates have learned, and how one episode passes through them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import labelled, left_out, membership_caption
from wmlab.analysis.figures.canvas import COLOURS, ReportFigure, panels, plain
from wmlab.core.description import Measure

_OPEN = Measure("open", among="learned", table="policy")
_MOST_CONDITIONS = 4
_MOST_STRIPES = 8
_GATES_AND_OPERATIONS = (("input", "store"), ("input", "query"), ("output", "store"), ("output", "query"))
_ROLE_NAMES = ("agent", "verb", "patient")
_NO_WORD = -1


def draw_policy(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw the share of members that open each stripe's gates for each role, when storing and when queried."""
    shown = _first_of_each_model(conditions)
    figure, grid = panels(len(shown), len(_GATES_AND_OPERATIONS), width=2.5, height=2.1)
    drawn_rows = [(condition, _shares_open(condition)) for condition in shown]
    for panel_row, (condition, shares) in zip(grid, drawn_rows, strict=True):
        for axes, (gate, operation) in zip(panel_row, _GATES_AND_OPERATIONS, strict=True):
            rows = shares[(shares["gate"] == gate) & (shares["op"] == operation)]
            if rows.empty:
                axes.set_axis_off()
                continue
            image = _draw_policy_map(axes, rows, names_roles=axes is panel_row[0])
            axes.set_title(f"{gate} gate,\non a {operation}", fontsize=9)
        panel_row[0].set_ylabel(plain(condition.name, 24), fontsize=9)
    figure.colorbar(image, ax=grid, label="Proportion of members that open it", fraction=0.03)
    caption = (
        "Stripes are interchangeable, so each member's are first put in the order that best matches the roles. "
        f"{membership_caption(shown, [_OPEN])}{left_out(len(shown), len(conditions))}"
    )
    yield ReportFigure("policy", "The learned gating policy", caption, figure, labelled(drawn_rows))


def draw_episode(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw one member's first test episode, with a diagram of its stripes and gates for each step."""
    shown = _first_of_each_model(conditions)
    drawn_rows = [
        (condition, condition.table("episode").loc[[condition.included[0]]].query(f"stripe < {_MOST_STRIPES}"))
        for condition in shown
    ]
    steps = max(rows["step"].max() for _, rows in drawn_rows) + 1
    stripes = max(rows["stripe"].max() for _, rows in drawn_rows) + 1
    figure, grid = panels(len(shown), steps, width=0.75 * stripes + 0.4, height=2.3)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], xlim=(-0.6, stripes - 0.4), ylim=(-0.9, 2.6), frame_on=False)
    for panel_row, (condition, rows) in zip(grid, drawn_rows, strict=True):
        for step, step_rows in rows.groupby("step"):
            _draw_step(panel_row[step], step_rows, is_query=step == rows["step"].max())
        panel_row[0].set_ylabel(plain(condition.name, 24), fontsize=9)
    caption = (
        "Each row shows the first test episode of one member. An arrow is an open gate, and a dotted line a closed "
        "one. Words pass from the input (top) to the maintenance stripes, then to the output stripes, if any."
    )
    yield ReportFigure("episode", "One episode, step by step", caption, figure, labelled(drawn_rows))


def _draw_policy_map(axes: Axes, rows: pd.DataFrame, names_roles: bool) -> AxesImage:
    """Draw one gate's shares as a heat map, with a row for each role and a column for each stripe."""
    shares = rows.pivot(index="role", columns="stripe", values="open")
    image = axes.imshow(shares, cmap="cividis", vmin=0, vmax=1, aspect="auto")
    numbered_stripes = shares.columns[:_MOST_STRIPES]
    axes.set_xticks(numbered_stripes, numbered_stripes + 1)
    axes.set_yticks(shares.index, [_role_name(role) if names_roles else "" for role in shares.index])
    axes.set_xlabel("Stripe", fontsize=9)
    return image


def _draw_step(axes: Axes, rows: pd.DataFrame, is_query: bool) -> None:
    """Draw one step from its rows, one for each stripe: the input on top, then the stripes, then their outputs."""
    step = rows.iloc[0]  # the role, the word and the answer are the same in every row
    middle = (len(rows) - 1) / 2
    operation = "query" if is_query else "store"
    axes.set_title(f"{operation} {_role_name(step['role'])}", fontsize=10)
    _draw_word(axes, middle, 2.2, _NO_WORD if is_query else step["word"])
    for row in rows.itertuples():
        _draw_gate(axes, (middle, 2.0), (row.stripe, 1.35), row.input_open)
        _draw_word(axes, row.stripe, 1.1, row.holds)
        has_output_gate = not np.isnan(row.output_open)
        if has_output_gate:
            _draw_gate(axes, (row.stripe, 0.9), (row.stripe, 0.25), row.output_open)
            _draw_word(axes, row.stripe, 0, row.holds if row.output_open else _NO_WORD)
    if is_query:
        answer = "no answer" if step["answer"] < 0 else f"answers w{step['answer']}"
        verdict = "right" if step["answer"] == step["word"] else f"should be w{step['word']}"
        axes.text(middle, -0.7, f"{answer}: {verdict}", ha="center", fontsize=9)


def _draw_word(axes: Axes, x: float, y: float, word: int) -> None:
    """Draw a box that holds a word, or an empty box if `word` is negative."""
    is_empty = word < 0
    text = "" if is_empty else f"w{word}"
    box = {"boxstyle": "square,pad=0.35", "facecolor": "white" if is_empty else "#d4e8f5", "edgecolor": "#444444"}
    axes.text(x, y, f"{text:^4}", ha="center", va="center", family="monospace", bbox=box)


def _draw_gate(axes: Axes, start: tuple[float, float], end: tuple[float, float], is_open: bool) -> None:
    """Draw an open gate as an arrow, and a closed gate as a dotted line."""
    style: dict[str, Any]
    if is_open:
        style = {"arrowstyle": "-|>", "color": COLOURS[1], "linewidth": 1.6}
    else:
        style = {"arrowstyle": "-", "linestyle": ":", "color": "#999999"}
    axes.annotate("", end, start, arrowprops=style)


def _shares_open(condition: Condition) -> pd.DataFrame:
    """Return the share of counted members that open each gate, by operation, role and stripe.

    Stripes are interchangeable, so each member's are first renumbered to match the roles that they store.
    """
    rows = condition.table("policy").loc[condition.included]
    rows = rows.assign(open=rows["advantage"] > 0)
    stripes = rows["stripe"].max() + 1
    roles = rows["role"].max() + 1
    storing_rows = rows[(rows["gate"] == "input") & (rows["op"] == "store")]
    stores_by_member = storing_rows["open"].to_numpy().reshape(-1, stripes, roles)
    new_numbers = np.array([_number_stripes_by_role(stores) for stores in stores_by_member])
    renumbered = rows.assign(stripe=new_numbers[condition.included.get_indexer(rows.index), rows["stripe"]])
    return renumbered.groupby(["gate", "op", "role", "stripe"], as_index=False)["open"].mean()


def _number_stripes_by_role(stores: np.ndarray) -> np.ndarray:
    """Return a new number for each of a member's stripes, so that as far as possible stripe k stores role k.

    `stores` has the shape (stripes, roles), and says whether the stripe's input gate opens for the role. A stripe that
    opens for fewer roles is the better match. Stripes that are matched to no role come last.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and every report imports this module

    stripes = len(stores)
    specificity = stores.T / np.maximum(stores.sum(axis=1), 1)
    _, matched_stripes = linear_sum_assignment(specificity, maximize=True)
    spare_stripes = np.setdiff1d(range(stripes), matched_stripes)
    new_numbers = np.empty(stripes, int)
    new_numbers[[*matched_stripes, *spare_stripes]] = range(stripes)
    return new_numbers


def _first_of_each_model(conditions: Sequence[Condition]) -> list[Condition]:
    """Return the conditions to draw. Of those that differ only in protocol, which hardly matters, keep the first."""
    by_other_labels: dict[str, Condition] = {}
    for condition in conditions:
        other_labels = {key: value for key, value in condition.labels.items() if key != "protocol"}
        by_other_labels.setdefault(str(other_labels), condition)
    return list(by_other_labels.values())[:_MOST_CONDITIONS]


def _role_name(role: int) -> str:
    """Return the name of one of the first three roles, or else the role's number."""
    return _ROLE_NAMES[role] if role < len(_ROLE_NAMES) else f"role {role + 1}"
