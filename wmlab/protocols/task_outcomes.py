"""The tables that come of testing one network on each of several tasks, and their description.

A task's columns and tables have its name in front, so no number is ever a mixture of two tasks' scores.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmlab.core.description import Description, Measure
from wmlab.core.networks import Training
from wmlab.core.objectives import Objective
from wmlab.core.result import (
    DIVERGED,
    MEAN_TASK_LOSS,
    NOT_LEARNED,
    OK,
    PROBE_FACTS,
    Columns,
    Result,
    with_added_columns,
)
from wmlab.core.scoring import Scores
from wmlab.protocols.joint_task import JointTask
from wmlab.protocols.levels import Mixture
from wmlab.protocols.outcome import EPOCHS, LEARNING, has_sane_loss, loss_measures
from wmlab.protocols.test_set import Tables, TestSet
from wmlab.tasks.sequences.multi import summarised_columns


class TaskOutcome(NamedTuple):
    """How the members did in the test of one task."""

    name: str
    test_set: TestSet
    scores: Scores
    tables: Tables  # those that the task made, and `trials` if it is recorded
    has_learned: np.ndarray  # whether each member met this task's criterion

    @property
    def objective(self) -> Objective:
        """How the task's answers are scored."""
        return self.test_set.shape.objective

    def member_columns(self) -> dict[str, Any]:
        """Return the task's columns of the table `members`."""
        columns = self.scores.metrics | {"chance": np.full(len(self.has_learned), self.test_set.scorer.chance)}
        columns = with_added_columns(columns, self.scores.by_task, "task") | {"learned": self.has_learned}
        return {f"{self.name}_{column}": values for column, values in columns.items()}

    def named_tables(self) -> Tables:
        """Return the task's tables under the names that `MultiTask` declares them by."""
        summarised = summarised_columns(Description.of(self.test_set.task, f"task.{self.name}"))
        tables = {}
        for table_name, table in self.tables.items():
            new_names = {column: f"{self.name}_{column}" for column in table if (table_name, column) in summarised}
            tables[f"{self.name}_{table_name}"] = table.rename(columns=new_names)
        return tables

    def tidy_rows(self, members: range) -> pd.DataFrame:
        """Return the task's rows of the table `tasks`."""
        metric = self.objective.score_name
        columns = {"metric": metric, "score": self.scores.metrics[metric], "chance": self.test_set.scorer.chance}
        return pd.DataFrame({"member": members, "task": self.name, **columns, "learned": self.has_learned})


def joint_result(training: Training, outcomes: Sequence[TaskOutcome]) -> Result:
    """Join the tasks' outcomes. A member has learned if it has learned every task."""
    members = training.networks.population.members
    is_sane = np.all([has_sane_loss(outcome.scores, outcome.test_set) for outcome in outcomes], axis=0)
    diverged = training.diverged | ~is_sane
    outcomes = [outcome._replace(has_learned=outcome.has_learned & ~diverged) for outcome in outcomes]
    tasks_learned = np.sum([outcome.has_learned for outcome in outcomes], axis=0)
    columns: dict[str, Any] = {
        "status": np.select([diverged, tasks_learned == len(outcomes)], [DIVERGED, OK], NOT_LEARNED)
    }
    tables: Tables = {}
    for outcome in outcomes:
        columns = _without_clash(columns, outcome.member_columns())
        tables = _without_clash(tables, outcome.named_tables())
    of_all_tasks = {
        "tasks_learned": tasks_learned,
        MEAN_TASK_LOSS: np.mean([outcome.scores.loss for outcome in outcomes], axis=0),
        "epochs": [len(curve["epoch"]) for curve in training.curves],
        "parameters": [training.networks.parameter_count] * len(members),
    }
    columns = _without_clash(columns, of_all_tasks)

    records = [
        {"members": {name: values[row] for name, values in columns.items()}, "learning": curve}
        for row, curve in enumerate(training.curves)
    ]
    tidy_table = pd.concat([outcome.tidy_rows(members) for outcome in outcomes])
    tables["tasks"] = tidy_table.sort_values("member", kind="stable", ignore_index=True)
    return Result.of_members(members, records, training.networks.weights()).with_tables(tables)


def joint_probe_rows(rows_by_task: Mapping[str, Sequence[Columns]]) -> list[Columns]:
    """Join each member's rows of `probe`, which are at the same levels for every task, side by side."""
    joint_rows: list[Columns] = []
    for rows_of_member in zip(*rows_by_task.values(), strict=True):
        columns = {name: values for name, values in rows_of_member[0].items() if name in PROBE_FACTS}
        del columns["chance"]  # Each task's measure states its own.
        for task_name, rows in zip(rows_by_task, rows_of_member, strict=True):
            columns |= {f"{task_name}_{name}": values for name, values in rows.items() if name not in PROBE_FACTS}
        joint_rows.append(columns)
    return joint_rows


def describe_tasks(joint: JointTask, criteria: Mapping[str, str]) -> Description:
    """Describe the tables of `joint_result` and `joint_probe_rows`. `criteria` has each task's statement."""
    by_task = [_measures_of_task(name, mixture) for name, mixture in joint.tasks.items()]
    # Of a table's headlines, the one that is declared last is shown first.
    headlines = [measures[0] for measures in reversed(by_task)]
    further_measures = [measure for measures in by_task for measure in measures[1:]]

    scale: Any = "linear" if joint.objective.uses_task_loss else "log"
    mean_loss = Measure(MEAN_TASK_LOSS, "Mean of the tasks' losses", scale, "lower", drawn=False)
    of_all_tasks = [
        Measure("tasks_learned", "Tasks learned", "count", "higher", bounds=(0, len(joint.tasks))),
        EPOCHS,
        mean_loss,
        replace(mean_loss, name="loss", label="Mean training loss of the tasks", table="learning"),
        replace(mean_loss, name="validation_loss", label="Mean validation loss of the tasks", table="learning"),
    ]
    task_curves = [measure.name for measure in further_measures if measure.table == "learning"]
    return Description(
        (*headlines, *of_all_tasks, *further_measures),
        (replace(LEARNING, y=("validation_loss", "loss", *task_curves)),),
        facts=("parameters", *(f"{name}_chance" for name in joint.tasks)),
        criterion=_joint_criterion(criteria),
    )


def _measures_of_task(name: str, task: Mixture) -> list[Measure]:
    """Return one task's measures, of which the first is its headline."""
    objective = task.objective
    metric = objective.score_name
    label = f"{name}: {'MSE' if metric == 'mse' else metric}"
    chance: Any = {"chance": f"{name}_chance", "reference": f"{name}_chance"}
    headline = replace(objective.score_measure(), name=f"{name}_{metric}", label=label, meaning="", **chance)

    _, loss = loss_measures(objective, task.outputs)
    loss = replace(loss, name=f"{name}_validation_loss", label=f"{name}: validation loss")
    if loss.chance == "chance":
        loss = replace(loss, **chance)
    measures = [
        headline,
        replace(headline, table="probe", among="learned", chance=float(task.chance), reference=None),
        Measure(f"{name}_learned", f"{name}: proportion that learned", "binary", "higher", drawn=False),
        loss,
    ]
    if objective.classifies:
        accuracy_names: Any = {"name": f"{name}_validation_accuracy", "label": f"{name}: validation accuracy"}
        measures.append(replace(headline, table="learning", headline=False, **accuracy_names))
        measures.append(Measure(f"{name}_cross_entropy", f"{name}: cross-entropy", "log", "lower", drawn=False))
    return measures


def _joint_criterion(criteria: Mapping[str, str]) -> str:
    """Return the end of the sentence "A member has learned if …", given that of each task."""
    if len(set(criteria.values())) == 1:
        return f"on every task {next(iter(criteria.values()))}"
    by_task = "; ".join(f"on {name}, {statement}" for name, statement in criteria.items())
    return f"it meets every task's criterion: {by_task}"


def _without_clash(named: dict[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    """Return both sets of columns or tables. An added one whose name is taken gets an underscore at its end."""
    return named | {f"{name}_" if name in named else name: values for name, values in added.items()}
