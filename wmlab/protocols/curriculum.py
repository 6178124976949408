"""Curricula: the stages through which each member is led to its task, and the record of how far it got."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import SettingError
from wmlab.core.networks import Training
from wmlab.core.result import Columns, with_added_columns
from wmlab.core.sequences import SequenceTask
from wmlab.protocols.idle_keys import find_indistinguishable
from wmlab.protocols.levels import Mixture, task_at_levels
from wmlab.protocols.loss_checks import require_sound_loss
from wmlab.protocols.probe_levels import TRAIN_ON_KEY, MixedLevels
from wmlab.protocols.repeatability import sample_size
from wmlab.protocols.task_checks import require_testable

CURRICULUM_KEY = "protocol.curriculum"
MOST_STAGES = 100


@dataclass(frozen=True)
class Curriculum:
    """The stages of training, of which the last is the task that the members are tested on.

    Attributes:
        levels: The level of each field that changes, for each stage.
        stages: The trials of each stage. Without a curriculum there is one stage.
    """

    levels: list[dict[str, Any]]
    stages: list[Mixture]

    @classmethod
    def of(cls, task: SequenceTask, levels_by_field: Mapping[str, Sequence[Any]], train_on: MixedLevels) -> Self:
        """Make the stages from each field's levels, which are in the order of training. The fields move together."""
        stage_count = _stage_count(levels_by_field)
        levels = [{name: values[stage] for name, values in levels_by_field.items()} for stage in range(stage_count)]
        stages = [_mixture_at(task, stage_levels, train_on) for stage_levels in levels]
        _require_to_end_at_task(task, levels[-1], train_on)
        return cls(levels, stages)

    @property
    def has_stages(self) -> bool:
        """Whether anything comes before the task itself."""
        return len(self.stages) > 1

    def require_passable(self, task: SequenceTask, model: Any) -> None:
        """Refuse stages that the model's networks cannot take, cannot tell apart, or could never pass."""
        for stage in self.stages[:-1]:
            for stage_task in stage.tasks:
                require_testable(stage_task, task, CURRICULUM_KEY)
        stage_tasks = [stage.tasks[0] for stage in reversed(self.stages)]
        require_sound_loss(stage_tasks, self.stages[-1].sample(np.random.default_rng(0), sample_size(task)))
        if alike := find_indistinguishable(range(len(self.stages)), lambda index: self.stages[index].tasks):
            first, second = (self._name_of(index) for index in alike[:2])
            raise SettingError(
                CURRICULUM_KEY, f"the stages {first} and {second} give the same trials. Leave one of them out."
            )
        if model.train.stop_below is None:
            raise SettingError(
                CURRICULUM_KEY,
                "needs a criterion for moving on. Set train.stop_below to the validation loss that passes a stage.",
            )

    def reached_last_stage(self, training: Training) -> np.ndarray:
        """Say of each member whether it has trained on the task itself."""
        if not self.has_stages:
            return np.ones(len(training.curves), bool)
        return np.array([curve["stage"][-1] == len(self.stages) for curve in training.curves])

    def with_progress(self, record: Mapping[str, Columns]) -> dict[str, Columns]:
        """Return a member's rows with the levels of each epoch in `learning`, and how far it got in `members`."""
        if not self.has_stages:
            return dict(record)
        curve = record["learning"]
        stage_indices = curve["stage"] - 1
        levels_by_epoch = {
            name: np.array([levels[name] for levels in self.levels])[stage_indices] for name in self.levels[0]
        }
        stages_passed = int(curve["passed"].sum())
        progress = {
            "stages_passed": stages_passed,
            "stages": len(self.stages),
            "reached": self._name_of(stage_indices[-1]),
            "finished_curriculum": stages_passed == len(self.stages),
        }
        return {
            "members": with_added_columns(record["members"], progress, "curriculum"),
            "learning": with_added_columns(curve, levels_by_epoch, "task"),
        }

    def describe(self, description: Description) -> Description:
        """Return a protocol's description with the columns of `with_progress`, and with the stricter criterion."""
        if not self.has_stages:
            return description
        stage_count = len(self.stages)
        measures = (
            Measure("stages_passed", "Stages passed", "count", "higher", bounds=(0, stage_count)),
            Measure("finished_curriculum", "Proportion that passed every stage", "binary", "higher", drawn=False),
            Measure("stage", "Stage of the curriculum", "linear", "higher", table="learning", bounds=(1, stage_count)),
        )
        figure = Curve("learning", "epoch", "stage", "Progress through the curriculum", name="curriculum", hold=True)
        criterion = f"it reached the last stage of the curriculum, and {description.criterion}"
        return Description(criterion=criterion) | description | Description(measures, (figure,), facts=("stages",))

    def _name_of(self, stage_index: int) -> str:
        """Return a stage's levels as text, such as `distractors=9`."""
        return " ".join(f"{name}={level}" for name, level in self.levels[stage_index].items())


def _stage_count(levels_by_field: Mapping[str, Sequence[Any]]) -> int:
    """Return the number of stages, and refuse fields that do not agree on it."""
    counts = {name: len(levels) for name, levels in levels_by_field.items()}
    if len(set(counts.values())) > 1:
        listing = " and ".join(f"{count} of {name}" for name, count in counts.items())
        raise SettingError(CURRICULUM_KEY, f"has {listing}. The fields move together, so give each as many levels.")
    stage_count = max(counts.values(), default=1)
    if stage_count > MOST_STAGES:
        raise SettingError(CURRICULUM_KEY, f"has {stage_count:,} stages, and the limit is {MOST_STAGES}.")
    return stage_count


def _mixture_at(task: SequenceTask, levels: Mapping[str, Any], train_on: MixedLevels) -> Mixture:
    """Return the trials of one stage. Of a field that is mixed in training, it has the levels up to the stage's own."""
    mixed_levels = dict(train_on)
    for name in levels.keys() & train_on.keys():
        if levels[name] not in train_on[name]:
            raise SettingError(
                f"{CURRICULUM_KEY}.{name}",
                f"has the level {levels[name]}, which is not among those that protocol.train_on.{name} mixes: "
                f"{list(train_on[name])}.",
            )
        mixed_levels[name] = train_on[name][: train_on[name].index(levels[name]) + 1]
    fixed_levels = {name: level for name, level in levels.items() if name not in train_on}
    if fixed_levels:
        task = task_at_levels(task, CURRICULUM_KEY, fixed_levels)
    return Mixture.of(task, CURRICULUM_KEY if levels else TRAIN_ON_KEY, mixed_levels)


def _require_to_end_at_task(task: SequenceTask, last_levels: Mapping[str, Any], train_on: MixedLevels) -> None:
    """Refuse a curriculum whose last stage is not what the members are tested on."""
    for name, level in last_levels.items():
        tested_level = train_on[name][-1] if name in train_on else getattr(task, name)
        if level != tested_level:
            tested_key = f"protocol.train_on.{name}" if name in train_on else f"task.{name}"
            raise SettingError(
                f"{CURRICULUM_KEY}.{name}",
                f"ends at {level}, but the members are tested at {tested_level}. End it there, or change {tested_key}.",
            )
