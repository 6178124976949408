"""Delayed match to sample with directions of motion, and its rotated form (after Masse et al. 2019)."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wmlab.core.criteria import BelowShareOfChance, Criterion
from wmlab.core.errors import SettingError
from wmlab.core.objectives import CLASSES
from wmlab.core.sequences import Demonstration, Trials
from wmlab.core.settings import Count, Natural, NonNegative, Settings

_PEAK_INPUT = 4  # of an input whose preferred direction is shown
_CONCENTRATION = 2  # of each input's von Mises tuning curve


@dataclass(frozen=True)
class DelayedMatch(Settings):
    """The task of saying whether a test direction matches a sample that was shown before a delay."""

    #: The number of possible directions of motion. They are evenly spaced around the circle.
    directions: Annotated[int, Field(ge=2, le=360)] = 8
    #: The number of input units. Each is tuned to one direction.
    tuned_inputs: Annotated[int, Field(ge=3)] = 24
    #: The number of steps for which the sample is shown. With this task's default model, a step lasts 25 ms.
    sample_steps: Count = 20
    #: The number of blank steps between the sample and the test. By default, training works up to this delay through
    #: shorter ones.
    delay: Natural = 40
    #: The number of steps for which the test is shown. Responses are scored in the second half of these steps.
    test_steps: Count = 8
    #: A test counts as a match if its direction is the sample's direction, turned by this many degrees.
    rotation: int = 0
    #: The standard deviation of the noise that is added to every input at every step.
    noise: NonNegative = 0.3

    outputs = 2  # 0 for a non-match, and 1 for a match
    objective = "cross_entropy"
    chance = 0.5
    remembered = "sample"  # the label that `wmlab inspect` decodes

    def check(self) -> None:
        """Raise unless the rotation leads from one of the directions to another."""
        if self.rotation * self.directions % 360:
            spacing = 360 / self.directions
            raise SettingError("rotation", f"must be a multiple of {spacing:g}, the angle between two directions.")

    @property
    def steps(self) -> int:
        """The steps of the sample, the delay and the test together."""
        return self.sample_steps + self.delay + self.test_steps

    @property
    def inputs(self) -> int:
        """The number of tuned inputs."""
        return self.tuned_inputs

    def learning_criterion(self, trained: Any) -> tuple[Criterion, dict[str, Any]]:
        """Ask for 90% right. Of eight directions, remembering only the half of the circle gives 79%."""
        return BelowShareOfChance(CLASSES, 0.2, "over 90% of its answers are right"), {}

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials of which half match, labelled with the number of the `sample` direction and of the `test` one."""
        samples = rng.integers(self.directions, size=count)
        matches = rng.random(count) < 0.5
        lure_offsets = rng.integers(1, self.directions, size=count)
        turn = self.rotation * self.directions // 360
        tests = (samples + turn + np.where(matches, 0, lure_offsets)) % self.directions

        inputs = rng.standard_normal((count, self.steps, self.inputs), np.float32)
        inputs *= self.noise
        tuning = self._tuning()
        inputs[:, : self.sample_steps] += tuning[samples, None]
        inputs[:, -self.test_steps :] += tuning[tests, None]
        scored_steps = self.test_steps - self.test_steps // 2
        targets = np.repeat(matches[:, None], scored_steps, axis=1)
        return Trials(inputs, targets, labels={"sample": samples, "test": tests})

    def demonstration(self, rng: np.random.Generator, count: int) -> Demonstration:
        """Draw ordinary trials. The resting input is the blank of the delay."""
        trials = self.sample(rng, count)
        return Demonstration(
            inputs=trials.inputs,
            targets=trials.targets[:, -1, 0],
            classifies=True,
            answer_steps=np.full(count, self.steps - 1),
            rest=np.zeros(self.inputs),
            events={self.sample_steps: "delay", self.steps - self.test_steps: "test"},
        )

    def _tuning(self) -> np.ndarray:
        """Return each input's response to each direction, as an array (directions, inputs)."""
        shown = np.arange(self.directions) / self.directions
        preferred = np.arange(self.inputs) / self.inputs
        cosines = np.cos(2 * np.pi * (shown[:, None] - preferred))
        return (_PEAK_INPUT * np.exp(_CONCENTRATION * (cosines - 1))).astype(np.float32)
