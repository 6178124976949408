"""Answers and figures of several tasks, a task's own loss, a curriculum and training by reward."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wmlab.analysis.answer import answer
from wmlab.analysis.conditions import Condition
from wmlab.analysis.contrasts import comparisons
from wmlab.analysis.figures import curves, headline
from wmlab.analysis.samples import Metric
from wmlab.config.planner import Planner
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import UserError
from wmlab.store.jobs import JobResult

MEMBERS = [0, 1, 2]


def condition_of(description, side=0, **tables):
    """Make a condition of three members from a description and the columns of its tables."""
    tables["members"] = {"member": MEMBERS, "status": "ok"} | tables.get("members", {})
    frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    labels = {"gating": ("sub", "mult")[side]}
    config = {"seed": 0, "model": labels}
    return Condition(
        labels, [JobResult(labels=labels, choices={}, config=config, tables=frames, description=description)]
    )


def by_epoch(**columns):
    """Return the columns of a table in which every member has these values at its epochs."""
    epochs = len(next(iter(columns.values())))
    columns["epoch"] = np.arange(epochs) + 1
    return {"member": np.repeat(MEMBERS, epochs)} | {name: np.tile(values, 3) for name, values in columns.items()}


def test_a_failed_task_does_not_count_against_another():
    names = "go", "go_late"  # one name starts with the other
    scores = [Measure(f"{name}_mse", f"{name}: MSE", "log", "lower", headline=True) for name in names]
    description = Description((*scores, *(replace(score, table="probe", among="learned") for score in scores)))
    errors = {"go_mse": [0.1, 0.2, 0.3], "go_late_mse": [1, 2, 3]}
    tables = {
        "members": errors | {"status": "not_learned", "tasks_learned": 1, "go_learned": True, "go_late_learned": False},
        "tasks": {"member": MEMBERS * 2, "task": np.repeat(names, 3), "metric": "mse"},
        "probe": errors | {"member": MEMBERS, "probe": "lesions", "level": 0.5},
    }
    conditions = [condition_of(description, side, **tables) for side in (0, 1)]
    compared = comparisons(conditions)
    reasons = {each.metric.metric: each.reason_to_withhold() for each in compared if each.metric.probe}
    assert reasons["go_mse"] == ""
    assert reasons["go_late_mse"].startswith("for a, none of 3 learned go_late;")
    text = " ".join(answer(conditions, compared))
    assert "{" not in text
    assert "error on go was" not in text  # its own sentence has said so

    panels = {axes.get_ylabel().replace("\n", " "): axes for axes in next(headline.draw(conditions)).figure.axes}
    assert panels["Proportion that learned every task"].get_ylim()[1] > 1
    assert not any("learn" in label for label in panels["go: MSE"].get_legend_handles_labels()[1])
    assert "did not learn" in panels["go_late: MSE"].get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    ("returns", "remark"),
    [
        ([0.1, 0.5], "Training was too short to show that the reward had settled"),
        ([0.1, 0.3, 0.5, 0.7], "The reward was still rising"),
        ([-90, -70, -50, -30], "The reward was still rising"),
        ([0.1, 0.8, 0.9, 0.91], None),
        ([-90, -30, -30, -30], None),
    ],
)
def test_the_answer_says_when_training_by_reward_had_not_settled(returns, remark):
    description = Description(figures=(Curve("training", "epoch", "episode_return"),))
    training = by_epoch(episode_return=returns, step_reward=np.ones(len(returns)))
    text = " ".join(answer([condition_of(description, training=training)], []))
    assert remark in text if remark else "train them for longer" not in text


@pytest.mark.parametrize(("last_loss", "scale"), [(0.001, "log"), (-0.001, "linear")])
def test_a_tasks_own_loss_is_drawn_as_positive_only_if_it_always_was(last_loss, scale):
    loss = Measure("loss", better="lower")
    condition = condition_of(
        Description((loss, replace(loss, table="learning"))),
        members={"loss": [0.001, 0.002, 0.05]},
        learning=by_epoch(loss=[1, 0.01, last_loss]),
    )
    assert next(curves.draw(Curve("learning", "epoch", "loss"), [condition])).figure.axes[0].get_yscale() == scale
    assert (condition.samples[Metric("loss")].estimate().low >= 0) == (scale == "log")


def test_a_curriculum_is_drawn_in_steps_beside_its_levels():
    condition = condition_of(
        Description(),
        members={"stages": 2, "stages_passed": 2, "reached": "delay=9"},
        learning=by_epoch(stage=[1, 1, 2], delay=[4, 4, 9], passed=[False, True, True]),
    )
    (axes,) = next(curves.draw(Curve("learning", "epoch", "stage"), [condition])).figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["1: delay=4", "2: delay=9"]
    assert axes.lines[0].get_xydata().tolist() == [[0.5, 1], [1.5, 1], [1.5, 1], [2.5, 1], [2.5, 2], [3.5, 2]]
    assert not axes.texts


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("model.lr=0.1", "learning rate is train.lr"),
        ("task=multi task.tasks=[ax_cpt,n_back] task.n=3", "as task.n_back.n"),
        ("task=multi protocol.curriculum.n=[1,2]", "is for a single task"),
        ("task=gym task.env=CartPole-v1 model=ntl", "model=ntl"),
    ],
)
def test_a_likely_mistake_gets_its_remedy(keys, advice):
    with pytest.raises(UserError, match=advice):
        Planner().plan(keys.split())
