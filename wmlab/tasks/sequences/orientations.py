"""Orientation recall and addition (Montero et al., figures 2a and 3a)."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from wmlab.core.criteria import BelowShareOfChance, Criterion
from wmlab.core.objectives import SQUARED_ERROR, ObjectiveName
from wmlab.core.sequences import Demonstration, Trials
from wmlab.core.settings import Count, Natural, NonNegative, Settings

_VALUE, _CUE = range(2)  # places among the inputs
_DEMONSTRATION_LENGTHS = 4  # a demonstration is this many times as long as a trial


@dataclass(frozen=True)
class Orientations(Settings):
    """The task of adding up the cued values in a sequence. Each step shows a value in [0, 1] and whether it is cued.

    With one cued value this is recall, and with more it is addition.
    """

    #: The number of cued values in a trial. The correct response is their sum.
    updates: Count = 1
    #: The number of uncued values in a trial, which must be ignored.
    distractors: Natural = 19
    #: The factor by which the distractors' values are multiplied.
    strength: NonNegative = 1.0
    #: Where the cued values come: at random steps (`anywhere`), or at the start of the trial (`first`).
    cue: Literal["anywhere", "first"] = "anywhere"

    axis_labels = MappingProxyType({"strength": "Distractor strength"})

    @property
    def steps(self) -> int:
        """The number of cued and uncued steps together."""
        return self.updates + self.distractors

    @property
    def inputs(self) -> int:
        """Two inputs: the value and the cue."""
        return 2

    @property
    def outputs(self) -> int:
        """One output: the sum."""
        return 1

    @property
    def objective(self) -> ObjectiveName:
        """Mean squared error, as the answer is a value."""
        return "mse"

    @property
    def chance(self) -> float:
        """The MSE of always answering with the mean, which is the variance of a sum of uniform values."""
        return self.updates / 12

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for a quarter of chance's error. Ignoring the cue, or one of two cued values, leaves half or more."""
        return BelowShareOfChance(SQUARED_ERROR, share=0.25), {}

    def fields_without_effect(self) -> dict[str, str]:
        """Return the fields that there is no point in probing, each with the reason."""
        return {} if self.distractors else {"strength": "there are no distractors"}

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials of uniform values, in which the sum of the cued ones is due at the last step."""
        values = rng.random((count, self.steps), dtype=np.float32)
        trials = np.arange(count)[:, None]
        cued_steps = self._cued_steps(rng, count)
        cued_values = values[trials, cued_steps]
        inputs = np.zeros((count, self.steps, 2), np.float32)
        inputs[..., _VALUE] = values * np.float32(self.strength)
        inputs[trials, cued_steps, _VALUE] = cued_values
        inputs[trials, cued_steps, _CUE] = 1
        return Trials(inputs, cued_values.sum(axis=1))

    def demonstration(self, rng: np.random.Generator, count: int) -> Demonstration:
        """Draw trials with cues at fixed, early steps, and with distractors on to four times the trained length.

        In the first trial, the distractor halfway between the last cue and the answer has the largest possible value.
        """
        steps = _DEMONSTRATION_LENGTHS * self.steps
        values = rng.random((count, steps))
        spacing = max(1, self.steps // (2 * self.updates + 1)) if self.cue == "anywhere" else 1
        cued_steps = spacing * np.arange(1, self.updates + 1) - 1
        cues = np.zeros(steps)
        cues[cued_steps] = 1
        events = dict.fromkeys(cued_steps.tolist(), "cue")
        if self.distractors:
            marked_step = (cued_steps[-1] + self.steps) // 2
            values[0, marked_step] = 1
            events[marked_step] = "largest distractor"
        shown_values = values * np.where(cues, 1, self.strength)
        return Demonstration(
            inputs=np.stack(np.broadcast_arrays(shown_values, cues), axis=2),
            targets=values[:, cued_steps].sum(axis=1),
            classifies=False,
            answer_steps=np.full(count, self.steps - 1),
            rest=np.array([self.strength / 2, 0]),
            events=events,
        )

    def _cued_steps(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw each trial's cued steps in rising order, as an array that broadcasts to (count, updates)."""
        if self.cue == "first":
            return np.arange(self.updates)[None, :]
        if self.updates == 1:
            return rng.integers(self.steps, size=(count, 1))
        lots = rng.random((count, self.steps))
        steps_with_lowest_lots = lots.argpartition(self.updates - 1, axis=1)[:, : self.updates]
        return np.sort(steps_with_lowest_lots, axis=1)
