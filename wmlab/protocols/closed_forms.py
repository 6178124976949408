"""Closed forms on a sequence task: they learn nothing, and are tested as networks are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wmlab.core.agents import python_cost
from wmlab.core.description import Description
from wmlab.core.errors import Misfit
from wmlab.core.networks import TEST, ClosedForm, NoiseAddress, Responder
from wmlab.core.objectives import Objective
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.result import OK, Result, with_added_columns
from wmlab.core.sequences import SequenceTask, Trials, verified_sample
from wmlab.protocols.outcome import score_columns
from wmlab.protocols.test_set import TestSet

_REHEARSED_TRIALS = 20
_TRIALS_PER_PYTHON_STEP = 10  # whole blocks are answered at once, so this many take as long as a step of an agent


class ClosedFormMembers(NamedTuple):
    """The `Answerers` of a closed form, each of which draws its answers from its own stream."""

    respond: Responder
    population: Population

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Draw each row's answers to its trials."""
        purpose, position = stream
        rngs = [self.population.rng(self.population.members[row], f"{purpose} answers", position) for row in rows]
        return [self.respond(row_trials, rng) for row_trials, rng in zip(trials, rngs, strict=True)]

    def test(self, test_set: TestSet) -> Result:
        """Return the table `members`, together with the tables that the test makes."""
        scores, tables = test_set.run(self)
        columns = {"status": OK, **score_columns(scores, test_set, self.population), "chance": test_set.scorer.chance}
        members = pd.DataFrame(
            {"member": self.population.members} | with_added_columns(columns, scores.by_task, "task")
        )
        return Result({"members": members} | tables)


def rehearse(model: ClosedForm, tasks: Sequence[SequenceTask], trial_count: int) -> Cost:
    """Refuse a model that cannot answer each of these tasks, and return the cost of answering that many trials."""
    respond = model.responder()
    rng = np.random.default_rng(0)
    for task in tasks:
        respond(verified_sample(task, rng, _REHEARSED_TRIALS), rng)
    return python_cost(trial_count // _TRIALS_PER_PYTHON_STEP)


def refuse_closed_form(model: Any) -> None:
    """Raise if the model is a closed form. This is for protocols whose members must learn."""
    if isinstance(model, ClosedForm):
        raise Misfit("model", f"{type(model).__name__} learns nothing, and this task has to be learned.")


def describe_test(objective: Objective) -> Description:
    """Describe the table `members` of a closed form. It has no criterion, as there is nothing to learn."""
    score = objective.score_measure()
    if score.meaning:
        score = replace(score, meaning=f"The {objective.error_words} of the answers.")
    return Description((score,), facts=("chance",), learns=False)
