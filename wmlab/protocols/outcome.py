"""The tables that come of training and testing a population of networks, and their description."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wmlab.core.description import Curve, Description, Measure
from wmlab.core.networks import NetworkModel, Training
from wmlab.core.objectives import Objective
from wmlab.core.population import Population
from wmlab.core.result import DIVERGED, NOT_LEARNED, OK, Result, with_added_columns
from wmlab.core.scoring import Scores
from wmlab.protocols.test_set import Tables, TestSet

EPOCHS = Measure("epochs", "Epochs trained", "count")
LEARNING = Curve("learning", "epoch", ("accuracy", "validation_loss", "loss"), "Learning curves", hold=True)


def member_records(training: Training, scores: Scores, test_set: TestSet, learned: np.ndarray) -> list[dict[str, Any]]:
    """Return each member's rows of `members` and `learning`. `learned` says which members met the criterion."""
    chance = test_set.scorer.chance
    diverged = training.diverged | ~has_sane_loss(scores, test_set)
    columns: dict[str, Any] = {
        "status": np.select([diverged, learned], [DIVERGED, OK], NOT_LEARNED),
        **score_columns(scores, test_set, training.networks.population),
        "epochs": [len(curve.get("epoch", ())) for curve in training.curves],
        "chance": [chance] * len(diverged),
        "parameters": [training.networks.parameter_count] * len(diverged),
    }
    columns = with_added_columns(columns, scores.by_task, "task")
    return [
        {"members": {name: values[row] for name, values in columns.items()}, "learning": curve}
        for row, curve in enumerate(training.curves)
    ]


def has_sane_loss(scores: Scores, test_set: TestSet) -> np.ndarray:
    """Say of each member whether its test loss is finite, and not so large that it counts as diverged."""
    objective = test_set.shape.objective
    limit = objective.sane_loss_limit(test_set.scorer.chance, test_set.shape.outputs)
    return scores.metrics[objective.loss_name] < limit  # false for NaN too


def score_columns(scores: Scores, test_set: TestSet, population: Population) -> dict[str, np.ndarray]:
    """Return the objective's metrics as columns of `members`, where an accuracy is named after its trials."""
    return {
        f"{population.evaluate_on}_accuracy" if name == "accuracy" else name: values
        for name, values in scores.metrics.items()
    }


def tables_by_epoch(training: Training, test_set: TestSet, model: NetworkModel) -> Tables:
    """Test the weights that were kept along training.

    Return `test_by_epoch`, which has the test's scores, and `<name>_by_epoch` for each of the task's tables.
    """
    if not training.kept:
        return {}
    population = training.networks.population
    objective = test_set.shape.objective
    unrecorded_test = test_set._replace(record_trials=False)
    results = []
    for epoch, weights in training.kept.items():
        population.progress(None, f"testing epoch {epoch}")
        scores, task_tables = unrecorded_test.run(model.restore(test_set.shape, weights, population))
        columns = {"member": population.members, objective.score_measure().name: scores.metrics[objective.score_name]}
        tables = {"test": pd.DataFrame(with_added_columns(columns, scores.by_task, "task"))} | task_tables
        results.append(Result({f"{name}_by_epoch": table.assign(epoch=epoch) for name, table in tables.items()}))
    joined = Result.joined(results).tables
    return {name: table.sort_values("member", kind="stable", ignore_index=True) for name, table in joined.items()}


def loss_measures(objective: Objective, outputs: int) -> tuple[Measure, ...]:
    """Return the measures of the training loss and the validation loss, in the table `learning`."""
    training_loss = objective.loss_measure(outputs)
    if objective.uses_task_loss:  # It may be negative, and the usual loss's chance says nothing of it.
        training_loss = replace(training_loss, scale="linear", chance=None, reference=None)
    return training_loss, replace(training_loss, name="validation_loss", label="Validation loss")


def describe_outcomes(objective: Objective, outputs: int) -> Description:
    """Describe the tables that `member_records` makes, for a task with that objective and that many outputs."""
    headline = objective.score_measure()
    training_loss, validation_loss = loss_measures(objective, outputs)
    measures = [headline, EPOCHS, training_loss, validation_loss]
    if objective.uses_task_loss and headline.name != "loss":
        measures.append(replace(training_loss, label="Test loss", table="members"))
    if objective.classifies:
        measures += [
            replace(objective.loss_measure(outputs), name="cross_entropy", label="Test cross-entropy", table="members"),
            replace(
                headline, name="validation_accuracy", label="Validation accuracy", headline=False, table="learning"
            ),
        ]
    curve = replace(LEARNING, y=("validation_loss", "loss", "validation_accuracy"))
    return Description(tuple(measures), (curve,), facts=("chance", "parameters"))
