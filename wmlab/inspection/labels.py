"""The labels of trials as they are decoded: which value holds at each step, and what kind of value it is."""

from typing import Any

import numpy as np

from wmlab.config.parts import Parts
from wmlab.core.errors import UserError, suggest
from wmlab.core.objectives import SeveralObjectives
from wmlab.core.sequences import Trials
from wmlab.inspection.decoding import Label, LabelKind
from wmlab.inspection.watched_trials import as_one_task, last_answer_steps, tasks_of
from wmlab.running.trained_networks import network_shape

TARGET_LABEL = "target"  # stands for the right answer wherever a label is named


def label_to_decode(label: Any, watched: Trials, parts: Parts) -> Label:
    """Return the named label of these trials, or the caller's own. Of several tasks, the targets must be of one."""
    if not isinstance(label, str):
        return _callers_label(np.asarray(label), watched)
    objective = network_shape(parts).objective
    if label == TARGET_LABEL and isinstance(objective, SeveralObjectives):
        watched = as_one_task(watched, objective)
    return named_label(watched, label)


def named_label(watched: Trials, name: str) -> Label:
    """Return a label or the target. At each step it has the value of the answer that is due then, or else is next.

    One that changes within a trial is unknown after that trial's last answer.
    """
    columns = {TARGET_LABEL: watched.targets, **watched.labels}
    if name not in columns:
        raise UserError(f"These trials have no label {name}. {suggest(name, columns)}")
    values = np.atleast_3d(columns[name])
    if values.shape[1] == 1:
        return Label.of(values)
    step_count = watched.inputs.shape[1]
    unscored_steps = step_count - watched.scored_steps
    is_due = np.pad(watched.mask, ((0, 0), (unscored_steps, 0)))
    by_step = np.take_along_axis(values, next_answer_steps(is_due)[..., None] - unscored_steps, axis=1)
    is_missing = ~Label.of(by_step).is_known
    if ((by_step == by_step[:, :1]).all(axis=2) | is_missing.all(axis=1, keepdims=True)).all():
        return Label.of(by_step[:, :1], is_due.any(axis=1, keepdims=True))
    is_in_trial = np.arange(step_count) <= last_answer_steps(watched)[:, None]
    return Label.of(by_step, is_in_trial & is_due.any(axis=1, keepdims=True))


def next_answer_steps(is_due: np.ndarray) -> np.ndarray:
    """Return, for each trial and step, the first step from there on at which an answer is due, or else the last one."""
    steps = np.arange(is_due.shape[1])
    last_answers = steps[-1] - is_due[:, ::-1].argmax(axis=1, keepdims=True)
    return np.minimum.accumulate(np.where(is_due, steps, last_answers)[:, ::-1], axis=1)[:, ::-1]


def declared_kind(label: Any, parts: Parts) -> LabelKind | None:
    """Return "angles" if a task names this label in its attribute `angle_labels`, and otherwise None."""
    for task in tasks_of(parts):
        names = getattr(task, "angle_labels", ())
        if isinstance(label, str) and label in ([names] if isinstance(names, str) else names):
            return "angles"
    return None


def _callers_label(values: np.ndarray, watched: Trials) -> Label:
    """Return an array as a label. Its second axis is taken for the steps if it is as long as the trials."""
    trial_count, step_count = watched.inputs.shape[:2]
    if values.shape[:1] != (trial_count,):
        raise UserError(f"label must have a value for each of the {trial_count} trials, not the shape {values.shape}.")
    steps_of_label = step_count if values.shape[1:2] == (step_count,) else 1
    return Label.of(values.reshape(trial_count, steps_of_label, -1))
