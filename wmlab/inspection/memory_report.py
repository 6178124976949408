"""The part of `wmlab inspect` that asks which state holds a label, and whether its code stays the same over time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import labelled
from wmlab.analysis.figures.canvas import (
    REFERENCE_LINE,
    ReportFigure,
    colour,
    curve,
    legend,
    panels,
    plain,
    wrapped_panels,
)
from wmlab.core.description import Measure
from wmlab.core.result import Columns
from wmlab.core.sequences import Demonstrates
from wmlab.inspection.decoding import Decodable, Label, LabelKind, evenly_spaced_steps
from wmlab.inspection.figures import tick_whole_steps
from wmlab.inspection.labels import TARGET_LABEL, declared_kind, label_to_decode
from wmlab.inspection.looking import FOLDS, decoding_rows, recorder_of
from wmlab.inspection.watched_trials import (
    demonstration_for,
    followed_task_name,
    of_first_task,
    tasks_of,
    trials_of_members,
    watching_rng,
)
from wmlab.running.trained_networks import StoredNetwork

_DECODED_STEPS = 20
_MOST_STATES = 4
_TABLE = "cross_temporal"


@dataclass(frozen=True)
class RememberedLabel:
    """A label, with the trials on which it is decoded from the members of one condition."""

    name: str
    inputs: np.ndarray
    steps: np.ndarray
    decodable: Decodable

    @classmethod
    def of(cls, members: Sequence[StoredNetwork], name: str | None, kind: LabelKind | None, count: int) -> Self:
        """Draw `count` trials for the named label. By default it is the task's `remembered`, or else the target.

        Of several tasks, that default and the target are the first task's.
        """
        parts = members[0].parts
        tasks = tasks_of(parts)
        is_of_first_task = followed_task_name(parts) and name in (None, TARGET_LABEL)
        name = name or getattr(tasks[0], "remembered", None) or TARGET_LABEL
        if name == TARGET_LABEL and isinstance(parts.task, Demonstrates):
            demonstration = demonstration_for(members[0], count)
            inputs, label = demonstration.inputs, Label.of(demonstration.targets[:, None, None])
        else:
            watched = trials_of_members(members, count * len(tasks))
            watched = of_first_task(watched, parts) if is_of_first_task else watched
            inputs, label = watched.inputs, label_to_decode(name, watched, parts)
        steps = evenly_spaced_steps(inputs.shape[1], _DECODED_STEPS)
        decodable = Decodable.of(label.at(steps), kind or declared_kind(name, parts), FOLDS, watching_rng(parts))
        return cls(name, inputs, steps, decodable)

    def decoded_from(self, member: StoredNetwork) -> Columns:
        """Return the member's rows of cross-temporal decoding from each of its first few states, with its noise."""
        recorder = recorder_of(member, self.inputs, noise=True)
        states = sorted(recorder.state_names()[:_MOST_STATES], key=lambda name: name.rpartition(".")[0])  # by layer
        activity = recorder.record_each(states, self.steps)
        tables = [
            pd.DataFrame(decoding_rows(activity[state], self.steps, self.decodable)).assign(state=state)
            for state in states
        ]
        return dict(pd.concat(tables).assign(label=self.name).items())


def memory_figures(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw how well each state holds the label at each step, and how well a decoder carries over to other steps."""
    if decoded := [condition for condition in conditions if condition.has(_TABLE)]:
        yield _states_figure(decoded)
        yield _cross_temporal_figure(decoded)


def _states_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw each state's score at the step of fitting, with a panel for each condition."""
    figure, all_axes = wrapped_panels(len(conditions), width=4.4, height=3.2)
    states = list(dict.fromkeys(state for condition in conditions for state in condition.table(_TABLE)["state"]))
    drawn_rows = []
    for axes, condition in zip(all_axes, conditions, strict=True):
        table = condition.table(_TABLE)
        at_same_step = table[table["train_step"] == table["test_step"]].rename(columns={"test_step": "step"})
        for state, rows in at_same_step.groupby("state", sort=False):
            scores = rows.set_index("step", append=True)["score"].unstack()
            sample = condition.sample(Measure("score", bounds=(None, 1)), scores)
            drawn = curve(axes, sample, color=colour(states.index(state), len(states)), label=plain(str(state)))
            drawn_rows.append((condition, drawn.assign(state=state)))
        axes.plot(at_same_step.groupby("step")["chance"].mean(), label="chance", **REFERENCE_LINE)
        tick_whole_steps(axes.xaxis)
        axes.set(xlabel="Step", ylabel=plain(_score_title(table)), ylim=(-0.1, 1.05))
        axes.set_title(plain(condition.name), fontsize=10)
    legend(figure)
    caption = (
        "A separate decoder was fitted to each of the network's states at each step. The networks ran with any noise "
        "that they were trained with. Thick lines are the decoders' mean scores, bands are 95% intervals, and thin "
        "lines are single members."
    )
    return ReportFigure("states", "Which state holds the memory", caption, figure, labelled(drawn_rows))


def _cross_temporal_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw the members' mean score at each step of fitting and of testing, for each condition and state."""
    most_states = max(condition.table(_TABLE)["state"].nunique() for condition in conditions)
    figure, grid = panels(len(conditions), most_states, width=3.2, height=2.7)
    drawn_rows = []
    for panel_row, condition in zip(grid, conditions, strict=True):
        table = condition.table(_TABLE)
        places = ["label", "measure", "state", "train_step", "test_step"]
        means = table.groupby(places, sort=False, as_index=False)[["score", "chance"]].mean()
        for axes, (state, rows) in zip(panel_row, means.groupby("state", sort=False), strict=False):
            mesh = _draw_scores(axes, rows)
            axes.set_title(plain(str(state)), fontsize=10)
        for spare_axes in panel_row[means["state"].nunique() :]:
            spare_axes.set_axis_off()
        panel_row[0].set_ylabel(f"{plain(condition.name, 24)}\nStep of fitting")
        figure.colorbar(mesh, ax=list(panel_row), label=plain(_score_title(table), 24))
        drawn_rows.append((condition, means))
    caption = (
        "A decoder was fitted at one step, and tested at every step on other trials. A bright square shows that the "
        "memory is coded in the same way over time. A bright diagonal alone shows that its code changes. "
        "Colours are means over members, and the darkest colour is chance or below."
    )
    return ReportFigure(_TABLE, "Decoding across time", caption, figure, labelled(drawn_rows))


def _draw_scores(axes: Axes, rows: pd.DataFrame) -> QuadMesh:
    """Draw one state's scores as a heat map, from chance to 1."""
    scores = rows.pivot(index="train_step", columns="test_step", values="score")
    axes.set(xlabel="Step of testing")
    tick_whole_steps(axes.xaxis, axes.yaxis)
    return axes.pcolormesh(scores.columns, scores.index, scores, vmin=rows["chance"].min(), vmax=1, rasterized=True)


def _score_title(table: pd.DataFrame) -> str:
    """Name the score, as in "Decoding of sample (balanced accuracy)"."""
    return f"Decoding of {table['label'].iloc[0]} ({table['measure'].iloc[0]})"
