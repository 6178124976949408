"""What `wmlab score` notes on each of its jobs, and which model a job belongs to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from wmlab.people import card
from wmlab.store.identity import condition_labels
from wmlab.store.jobs import JobConfig, Labels, parsed

NOISE = "model.noise"
MODEL_GROUPS = ("model", "gating")  # the config groups whose options name a model
CALIBRATION, SCORING = "calibration", "scoring"  # the two stages
_NOT_REACHED = "no level of noise reached people's error in calibration"
ALWAYS_WORSE = f"{_NOT_REACHED}, as it erred more even with the least"
ALWAYS_BETTER = f"{_NOT_REACHED}, as it erred less even with the most"
DIVERGED_WITH_MORE = f"{_NOT_REACHED}, as more made it diverge"
ALL_DIVERGED = f"{_NOT_REACHED}, as all members diverged"
MISSED_BY_SCORED = "fresh members miss people's error at the fitted noise"


@dataclass(frozen=True)
class ScoreNotes:
    """A job's place in `wmlab score`, with all that its report needs beside its tables."""

    workflow: ClassVar[str] = "score"

    stage: str
    card: int  # the card's version
    command: str  # tells the runs of a joint report apart
    is_quick: bool
    people: list[dict[str, Any]]  # their figures in the job's task, as `as_records` gives them
    card_steps: int = 0  # the steps of training that the card prescribes, or 0 if the model is no network
    cannot_do: list[str] = field(default_factory=list)  # the tasks of the run that the model could not take
    reference: str = ""  # says to whom the model's parameters were fitted, if they are the reference ones
    noise_note: str = ""  # says why a network's noise was not fitted to people's error, if it was not

    @property
    def is_network(self) -> bool:
        """Whether the model is a network, and not a closed form or an agent."""
        return self.card_steps > 0

    @property
    def figures_of_people(self) -> pd.DataFrame:
        """People's figures, in the form that the card's functions take."""
        return pd.DataFrame(self.people).astype(dict.fromkeys(("mean", "sd", "low", "high"), float))


def as_records(figures: pd.DataFrame) -> list[dict[str, Any]]:
    """Return people's figures as plain data, in which a missing number is None."""
    return json.loads(figures.to_json(orient="records"))


def is_on_this_card(job: JobConfig) -> bool:
    """Say whether `wmlab score` ran the job for the present version of the card."""
    return job.notes.get(ScoreNotes.workflow, {}).get("card") == card.VERSION


def notes_of(job: JobConfig) -> ScoreNotes:
    """Return the notes of a job that is on this card."""
    return parsed(ScoreNotes, job.notes[ScoreNotes.workflow])


def model_labels(jobs: Sequence[JobConfig]) -> list[Labels]:
    """Return, for each job, the labels that tell its model from the others. They are the same in every task."""
    # Jobs are labelled task by task, so they lack a model's name if only other tasks had other models.
    varied_groups = [group for group in MODEL_GROUPS if len(_options_of(group, jobs)) > 1]
    all_labels = []
    for job in jobs:
        groups = [group for group in MODEL_GROUPS if group in varied_groups or group in job.labels]
        labels = {group: job.choices[group] for group in groups if group in job.choices} | condition_labels(job)
        labels.pop("task", None)
        if notes_of(job).is_network:
            labels.pop(NOISE, None)
        if notes_of(job).reference:  # its reference parameters follow from its option and from `model.swaps`
            labels = {
                key: value for key, value in labels.items() if key in job.explicit or not key.startswith("model.")
            }
        all_labels.append(labels)
    return all_labels


def _options_of(group: str, jobs: Sequence[JobConfig]) -> set[str]:
    return {job.choices[group] for job in jobs if group in job.choices}
