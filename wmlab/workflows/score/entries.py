"""One model's members in one task: whether they learned, what they show, and the verdicts that this earns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.names import Names
from wmlab.analysis.settling import is_still_falling
from wmlab.core.errors import UserError
from wmlab.core.result import DIVERGED
from wmlab.people import card
from wmlab.store.identity import canonical, grouped
from wmlab.store.jobs import JobResult, Labels
from wmlab.workflows.score.notes import (
    ALWAYS_BETTER,
    ALWAYS_WORSE,
    CALIBRATION,
    MISSED_BY_SCORED,
    MODEL_GROUPS,
    NOISE,
    ScoreNotes,
    model_labels,
    notes_of,
)

LEAST_SHARE_LEARNED = 0.8  # of the members, for a model to earn anything in a task
_FAR_ERROR = 0.25  # an overall error that is off by more than this share of people's gets a remark
STILL_IMPROVING, NOT_LEARNED = "†", "‡"  # the marks on the results of a model that is not ranked in a task
_REWARD_IF_RIGHT = {"rlwm": 1}  # in the other tasks a right answer earns 0, and a wrong one less
_VALUE_COLUMNS = ["member", "task", "kind", "name", "level", "value"]


@dataclass(frozen=True)
class Entry:
    """One model's members in one task. The labels of its `condition` are those of the model."""

    condition: Condition

    @property
    def model(self) -> Labels:
        """The labels that tell the model from the others."""
        return self.condition.labels

    @property
    def name(self) -> str:
        """The model's name for a legend or a table, such as "subLSTM"."""
        return self.condition.names.describe(self._labels) if self._has_usual_name else self.literal_name

    @property
    def phrase(self) -> str:
        """The model's name for a sentence, such as "the subLSTM"."""
        return self.condition.names.phrase(self._labels) if self._has_usual_name else self.literal_name

    @property
    def literal_name(self) -> str:
        """The model's name for a CSV file, such as "rnn sub"."""
        names = self.condition.names.literal
        options = [names.value(key, value) for key, value in self._labels.items() if key in MODEL_GROUPS]
        settings = {key: value for key, value in self._labels.items() if key not in MODEL_GROUPS}
        return " ".join([*options, names.describe(settings)]).strip()

    @property
    def task(self) -> str:
        """The task's name on the card."""
        return self._job.choices["task"]

    @cached_property
    def notes(self) -> ScoreNotes:
        """What was noted on its jobs."""
        return notes_of(self._job)

    @property
    def noise(self) -> float | None:
        """A network's level of noise, if it has one."""
        return self._job.configured(NOISE) if self.notes.is_network else None

    @property
    def steps_per_epoch(self) -> int:
        """The steps of the optimiser in one of a network's epochs."""
        training = self._job.config["train"]
        return -(-training["epoch_size"] // training["batch_size"])

    @property
    def steps(self) -> int | None:
        """The steps for which a network's measured members were trained, on average."""
        if not self.notes.is_network or self.measured.empty:
            return None
        if self._learns_from_reward:  # such a network never stops early
            return self._job.config["train"]["epochs"] * self.steps_per_epoch
        return round(self.condition.members.loc[self.measured, "epochs"].mean() * self.steps_per_epoch)

    @property
    def has_learned(self) -> bool:
        """Whether enough members learned for them to stand for the model."""
        counts = self.condition.counts
        return counts["learned"] >= LEAST_SHARE_LEARNED * counts["members"]

    @cached_property
    def measured(self) -> pd.Index:
        """The members that learned. If those are too few to stand for the model, all that gave answers."""
        if self.has_learned:
            return self.condition.learned
        members = self.condition.members
        return members.index[members["status"] != DIVERGED]

    @cached_property
    def losses(self) -> pd.Series:
        """A network's training loss in each epoch, as the mean over the measured members.

        The loss of a network that learns from reward is the reward that it misses at a step.
        """
        if self._learns_from_reward:
            best_reward = _REWARD_IF_RIGHT.get(self.task, 0)
            by_member = best_reward - self.condition.by_member("training", "epoch", "step_reward")
        else:
            by_member = self.condition.by_member("learning", "epoch", "loss")
        return by_member.loc[self.measured].dropna(axis=1, how="all").ffill(axis=1).mean()

    @cached_property
    def is_still_improving(self) -> bool:
        """Whether the model is a network whose training ended before its loss had settled."""
        return self.notes.is_network and not self.measured.empty and is_still_falling(self.losses.to_numpy())

    @property
    def mark(self) -> str:
        """The sign that says why the model is not ranked in this task, or nothing if it is."""
        if not self.has_learned:
            return NOT_LEARNED
        return STILL_IMPROVING if self.is_still_improving else ""

    @cached_property
    def values(self) -> pd.DataFrame:
        """The measured members' effects, curves and errors."""
        if self.measured.empty:
            return pd.DataFrame(columns=_VALUE_COLUMNS).astype({"value": float})
        trials = self.condition.table("trials")
        trials = trials[trials.index.isin(self.measured)]
        return card.member_values(self.task, trials.assign(member=trials.index).reset_index(drop=True))

    def effect_values(self, effect: str) -> np.ndarray:
        """Return each measured member's value of an effect."""
        is_of_effect = (self.values["kind"] == "effect") & (self.values["name"] == effect)
        return self.values.loc[is_of_effect, "value"].to_numpy(float)

    @cached_property
    def errors(self) -> tuple[float, float]:
        """The members' overall error, and people's."""
        return card.overall_error(self.task, self.values, self.notes.figures_of_people)

    @property
    def excess_error(self) -> float:
        """How far the members' overall error lies above people's."""
        error, of_people = self.errors
        return error - of_people

    @property
    def failure(self) -> str:
        """A clause on the members that failed, if any did."""
        counts = self.condition.counts
        failures = {"diverged": counts["diverged"], "did not learn": counts["not_learned"]}
        clauses = [f"{count} of {counts['members']} members {verb}" for verb, count in failures.items() if count]
        return ", and ".join(clauses)

    @property
    def noise_remark(self) -> str:
        """A clause on why a network does not have people's overall error, if it does not."""
        note = self.notes.noise_note
        # The few members of a calibration may have missed people's error on the other side than the scored ones.
        if (note == ALWAYS_WORSE and self.excess_error <= 0) or (note == ALWAYS_BETTER and self.excess_error >= 0):
            note = ""
        is_far = abs(self.excess_error) > _FAR_ERROR * self.errors[1]
        if self.notes.is_network and is_far and not note:
            return MISSED_BY_SCORED
        return note

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The card's judgement of each of the task's effects, by name, and whether the model is `ranked` on it."""
        rows = card.judge(self.values, self.notes.figures_of_people).set_index("effect")
        rows = rows.loc[[name for name, effect in card.EFFECTS.items() if effect.task == self.task]]
        if not self.has_learned:  # it can be shown to differ, but it earns no match
            rows.loc[rows["verdict"] != card.DIFFERS, ["verdict", "reason"]] = [card.UNCLEAR, self.failure]
        counts = np.array([_counts(card.EFFECTS[name], rows) for name in rows.index])
        return rows.assign(ranked=rows["difference_low"].notna() & counts & (not self.mark))

    @property
    def _labels(self) -> Labels:
        """The labels that name the model. They start with its options, even if all models of the run share them."""
        options = self.model if any(group in self.model for group in MODEL_GROUPS) else self._job.choices
        return {group: options[group] for group in MODEL_GROUPS if group in options} | self.model

    @property
    def _has_usual_name(self) -> bool:
        return f"model={self._job.choices['model']}" in self.condition.names.usual

    @property
    def _learns_from_reward(self) -> bool:
        return self.condition.has("training", "step_reward")

    @property
    def _job(self) -> JobResult:
        return self.condition.jobs[0]


def _counts(effect: card.CardEffect, verdicts: pd.DataFrame) -> bool:
    """Say whether the model has the other effect that this one depends on, without which nearness means nothing."""
    if effect.needs_alike and verdicts.loc[effect.needs_alike, "verdict"] == card.DIFFERS:
        return False
    needed = card.EFFECTS.get(effect.needs_above_zero)
    return needed is None or bool(verdicts.loc[needed.name, "low"] > needed.negligible)


def entries_of(jobs: Sequence[JobResult], names: Names | None = None) -> list[Entry]:
    """Pool the jobs into an entry for each model and task, and in a calibration for each level of noise."""
    _require_the_same_people(jobs)

    def key(pair: tuple[Labels, JobResult]) -> str:
        model, job = pair
        noise = job.configured(NOISE) if notes_of(job).stage == CALIBRATION else None
        return canonical([model, job.choices["task"], noise])

    groups = grouped(zip(_labels_by_run(jobs), jobs, strict=True), key)
    return [Entry(Condition(group[0][0], [job for _, job in group], names or Names())) for group in groups]


def _labels_by_run(jobs: Sequence[JobResult]) -> list[Labels]:
    """Return each job's model labels. If several runs scored one model in one task, number the runs."""
    all_labels = model_labels(jobs)
    commands = [notes_of(job).command for job in jobs]
    entries = [canonical([labels, job.choices["task"]]) for labels, job in zip(all_labels, jobs, strict=True)]
    if len(set(zip(entries, commands, strict=True))) == len(set(entries)):
        return all_labels
    runs = list(dict.fromkeys(commands))
    return [labels | {"run": runs.index(command) + 1} for labels, command in zip(all_labels, commands, strict=True)]


def _require_the_same_people(jobs: Sequence[JobResult]) -> None:
    for of_task in grouped(jobs, lambda job: job.choices["task"]):
        if len({canonical(notes_of(job).people) for job in of_task}) > 1:
            task = of_task[0].choices["task"]
            raise UserError(f"These runs were scored against different people in {task}. Report each by itself.")
