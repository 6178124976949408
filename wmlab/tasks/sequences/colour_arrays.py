"""Continuous report and change detection: some places show a colour each, and after a delay one place is probed.

A colour is an angle on the colour wheel, in radians. As in the literature on these tasks, the probe is the display that
asks about one place.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab import behaviour
from wmlab.behaviour.paradigms import CHANGE_DETECTION, CONTINUOUS_REPORT
from wmlab.core.criteria import Criterion, RightOnEveryKind
from wmlab.core.description import Measure
from wmlab.core.errors import SettingError
from wmlab.core.objectives import ObjectiveName
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural, Settings

# Each place has three inputs: the cosine and the sine of its colour, and whether it is probed.
_INPUTS_PER_PLACE = 3
_COLOUR = slice(0, 2)
_IS_PROBED = 2

_KINDS_OF_CHANGE = 3
_UNCHANGED, _NEW, _MOVED = range(_KINDS_OF_CHANGE)

MEAN_ERROR = Measure("absolute_error", "Absolute error, degrees", "count", "lower", chance=90, bounds=(0, 180))
SIGNED_ERROR = Measure("error", "Signed error, radians", drawn=False)


@dataclass(frozen=True)
class ColourArray(Settings):
    """The base of the tasks whose trials show an array of colours, then a blank delay, and then a probe."""

    #: The number of colours, which are shown together as an *array*. By default, training and the main test mix the set
    #: sizes in `protocol.train_on.set_size`, so this key applies only when another key, such as the delay, is probed.
    set_size: Count = 4
    #: The number of locations at which a colour can appear.
    places: Annotated[int, Field(ge=1, le=64)] = 8
    #: The number of steps for which an array is shown.
    exposure: Count = 2
    #: The number of blank steps between the array and the probe.
    delay: Natural = 5
    #: The number of steps for which the probe is shown. The response is read at the last of them.
    probe_steps: Count = 2

    def check(self) -> None:
        """Refuse more colours than places."""
        if self.set_size > self.places:
            raise SettingError("set_size", f"must be at most task.places, {self.places}, but is {self.set_size}.")

    @property
    def steps(self) -> int:
        """The steps of the array, the delay and the probe together."""
        return self.exposure + self.delay + self.probe_steps

    @property
    def inputs(self) -> int:
        """Three inputs for each place: the cosine and the sine of its colour, and whether it is probed."""
        return _INPUTS_PER_PLACE * self.places

    @property
    def outputs(self) -> int:
        """Two outputs: a cosine and a sine in continuous report, or the classes no and yes in change detection."""
        return 2

    @property
    def chance(self) -> float:
        """One half, which is both the variance of a uniform angle's cosine and the accuracy of a guess."""
        return 0.5

    def easy_set_size(self, trained: Mapping[str, list[Any]]) -> int:
        """Return 2, the smallest set size at which the probed place matters, or 1 if no larger one was trained."""
        return min(2, max(trained.get("set_size", [self.set_size])))

    def display(self, rng: np.random.Generator, colours: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """Put each trial's colours at random places, and return the inputs of the trials.

        `colours` has shape (trials, set size). The place of each trial's first colour is probed. If `shown` is given,
        it holds the colour that each trial's probe shows at that place.
        """
        places = self.shuffled_places(rng, len(colours))
        inputs = np.zeros((len(colours), self.steps, self.inputs), np.float32)
        inputs[:, : self.exposure] = self.array_frame(colours, places)
        inputs[:, -self.probe_steps :] = self.probe_frame(places[:, 0], shown)
        return inputs

    def shuffled_places(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return all the places in a random order for each of `count` trials."""
        return rng.random((count, self.places)).argsort(axis=1)

    def array_frame(self, colours: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the places' inputs at a step that shows each trial's colours at the first of its `places`.

        The shape is (trials, 1, inputs of the places), so that the frame can fill several steps.
        """
        count = len(colours)
        frame = np.zeros((count, self.places, _INPUTS_PER_PLACE), np.float32)
        frame[np.arange(count)[:, None], places[:, : self.set_size], _COLOUR] = unit_vectors(colours)
        return frame.reshape(count, 1, _INPUTS_PER_PLACE * self.places)

    def probe_frame(self, probed_places: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """Return the places' inputs at a step that probes one place in each trial, and may show a colour there."""
        count = len(probed_places)
        frame = np.zeros((count, self.places, _INPUTS_PER_PLACE), np.float32)
        frame[np.arange(count), probed_places, _IS_PROBED] = 1
        if shown is not None:
            frame[np.arange(count), probed_places, _COLOUR] = unit_vectors(shown)
        return frame.reshape(count, 1, _INPUTS_PER_PLACE * self.places)


@dataclass(frozen=True)
class ColourReport(ColourArray):
    """The base of the tasks whose answer is a colour, as its cosine and sine."""

    @property
    def objective(self) -> ObjectiveName:
        """Mean squared error, as the answer is two values."""
        return "mse"

    @property
    def angle_labels(self) -> list[str]:
        """The names of the labels that are colours, and so are decoded as angles."""
        return [f"non_target_{item}" for item in range(1, self.places)]

    def random_colours(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw an array of uniform colours for each of `count` trials."""
        return rng.uniform(-np.pi, np.pi, (count, self.set_size))

    def array_labels(self, colours: np.ndarray) -> dict[str, np.ndarray]:
        """Label trials with the set size, and with the non-targets: all colours but the first, which is probed."""
        non_targets = colour_labels("non_target", colours[:, 1:], most_colours=self.places - 1)
        return {"set_size": np.full(len(colours), self.set_size)} | non_targets

    def score_answers(self, outputs: np.ndarray, targets: np.ndarray, labels: Mapping[str, Any]) -> dict[str, Any]:
        """Return each answer's target, response and error in radians, and its absolute error in degrees."""
        target, response = _angles(targets), _angles(outputs)
        error = behaviour.circular_error(response, target)
        return {"target": target, "response": response, "error": error, "absolute_error": np.degrees(np.abs(error))}


@dataclass(frozen=True)
class ContinuousReport(ColourReport):
    """The task of reporting the colour that was at the probed place (Wilken and Ma 2004)."""

    measures = (MEAN_ERROR, SIGNED_ERROR, *CONTINUOUS_REPORT.measures)
    figures = CONTINUOUS_REPORT.figures
    axis_labels = CONTINUOUS_REPORT.axis_labels

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials of uniform colours."""
        colours = self.random_colours(rng, count)
        return Trials(self.display(rng, colours), unit_vectors(colours[:, :1]), labels=self.array_labels(colours))

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for an error below 30° with two colours. People have about 20°, and ignoring the probe gives 45°."""
        set_size = self.easy_set_size(trained)
        wording = f"its mean error at set size {set_size} is below 30°"
        return ErrorBelowDegrees((ErrorLimit(30),), wording), {"set_size": set_size}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the tables of the mean error, the histograms of errors and the mixture model, by set size."""
        return CONTINUOUS_REPORT.tabulate(trials)


@dataclass(frozen=True)
class ChangeDetection(ColourArray):
    """The task of saying whether the probe shows another colour than its place had (Luck and Vogel 1997)."""

    #: The number of possible colours. They are evenly spaced on the colour wheel.
    colours: Annotated[int, Field(ge=2, le=360)] = 10

    measures = CHANGE_DETECTION.measures
    figures = CHANGE_DETECTION.figures

    @property
    def objective(self) -> ObjectiveName:
        """Cross-entropy, as the answer is no or yes."""
        return "cross_entropy"

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials in which, with a chance of one half, the probed colour changes to any of the others."""
        colours = rng.integers(self.colours, size=(count, self.set_size))
        has_changed = rng.random(count) < 0.5
        shifts = rng.integers(1, self.colours, size=count)
        shown = (colours[:, 0] + np.where(has_changed, shifts, 0)) % self.colours
        spacing = 2 * np.pi / self.colours
        inputs = self.display(rng, spacing * colours, spacing * shown)
        return Trials(inputs, has_changed, labels={"set_size": np.full(count, self.set_size)})

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for 80% right on each kind of change with two colours.

        Holding only one of the two gives 75%, and ignoring the places misses a colour that has moved.
        """
        set_size = self.easy_set_size(trained)
        wording = (
            f"it is at least 80% correct at set size {set_size} on each of three kinds of probe: unchanged colours, "
            "new colours, and colours that had been shown at another place"
        )
        criterion = RightOnEveryKind(_KINDS_OF_CHANGE, _kinds_of_change, least_accuracy=0.8, wording=wording)
        return criterion, {"set_size": set_size}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `capacity`, with Cowan's K at each set size."""
        return CHANGE_DETECTION.tabulate(trials)


@dataclass(frozen=True)
class ErrorLimit:
    """The most mean error, in degrees, that is allowed on the trials whose labels have these levels."""

    degrees: float
    levels: Mapping[str, str] = field(default_factory=dict)

    def applies_to(self, trials: Trials) -> np.ndarray:
        """Say of each answer whether its trial has the levels."""
        labels = trials.labels_of_answers()
        has_levels = np.ones(trials.mask.sum(), bool)
        for name, level in self.levels.items():
            has_levels &= labels[name] == level
        return has_levels


@dataclass(frozen=True)
class ErrorBelowDegrees(Criterion):
    """The criterion that the mean absolute error of the reported angle is below each of some limits."""

    limits: tuple[ErrorLimit, ...]
    wording: str

    @property
    def statement(self) -> str:
        """The end of the sentence "A member has learned if …"."""
        return self.wording

    def tally(self, trials: Trials, outputs: np.ndarray) -> np.ndarray:
        """Return the summed absolute error in degrees under each limit, and the number of answers under each."""
        errors = behaviour.circular_error(_angles(outputs), _angles(trials.targets[trials.mask]))
        is_under_limit = np.array([limit.applies_to(trials) for limit in self.limits])
        return np.stack([is_under_limit @ np.degrees(np.abs(errors)), is_under_limit.sum(axis=1)])

    def is_met(self, tally: np.ndarray, chance: float) -> bool:
        """Say whether the mean error is below every limit that had any answers."""
        summed_errors, answers = tally
        degrees = np.array([limit.degrees for limit in self.limits])
        return bool((summed_errors <= degrees * answers).all())


def colour_labels(name: str, colours: np.ndarray, most_colours: int) -> dict[str, np.ndarray]:
    """Return the labels `<name>_1`, `<name>_2` and so on, padded with NaN so that every set size has the same."""
    padded_colours = np.full((most_colours, len(colours)), np.nan)
    padded_colours[: colours.shape[1]] = colours.T
    return {f"{name}_{item}": values for item, values in enumerate(padded_colours, start=1)}


def _kinds_of_change(trials: Trials) -> np.ndarray:
    """Return, for each answer, whether the probe's colour is unchanged, is new, or has moved from another place."""
    trial, scored_step = np.nonzero(trials.mask)
    colours = trials.inputs.reshape(*trials.inputs.shape[:2], -1, _INPUTS_PER_PLACE)[..., _COLOUR]
    array_colours = colours[trial, 0]
    # Only the probed place has a colour at the answer, so the sum over the places is that colour.
    probe_colour = colours[trial, scored_step - trials.scored_steps].sum(axis=1, keepdims=True)
    was_in_array = np.isclose(array_colours, probe_colour, atol=1e-4).all(axis=2).any(axis=1)
    is_unchanged = trials.targets[trials.mask][:, 0] == 0
    return np.select([is_unchanged, ~was_in_array], [_UNCHANGED, _NEW], _MOVED)


def _angles(vectors: np.ndarray) -> np.ndarray:
    """Return the angle in radians of each row of (cosine, sine)."""
    return np.arctan2(vectors[:, 1], vectors[:, 0], dtype=float)


def unit_vectors(angles: np.ndarray) -> np.ndarray:
    """Return the cosine and the sine of each angle, along a new last axis."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)
