"""Continuous report with a retro-cue, which comes during the delay and points to a place that is likely to be probed.

The default shares of cues are those of Oberauer and Lin (2017, experiment 3): of nine trials, four have a valid cue,
three a neutral one, and two an invalid one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wmlab import behaviour
from wmlab.core.criteria import Criterion
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural, Share
from wmlab.tasks.sequences.colour_arrays import (
    MEAN_ERROR,
    SIGNED_ERROR,
    ColourReport,
    ErrorBelowDegrees,
    ErrorLimit,
    unit_vectors,
)

_FACTORS = ("cue", "set_size")


@dataclass(frozen=True)
class RetroCue(ColourReport):
    """The task of reporting the colour at the probed place, after a cue that is valid, neutral or invalid."""

    #: The number of blank steps between the array and the cue.
    delay: Natural = 2
    #: The number of steps for which the cue is shown.
    cue_steps: Count = 1
    #: The number of blank steps between the cue and the probe.
    cue_delay: Natural = 2
    #: The proportion of cues that are neutral, and point to no location.
    neutral_rate: Share = 1 / 3
    #: Among the cues that are not neutral, the proportion that point to the location that will be probed.
    validity: Share = 2 / 3

    measures = (
        MEAN_ERROR,
        SIGNED_ERROR,
        replace(MEAN_ERROR, headline=True, among="learned", table="recall", within=_FACTORS),
    )

    @property
    def steps(self) -> int:
        """The steps of the array, the cue, the delay after each, and the probe."""
        return super().steps + self.cue_steps + self.cue_delay

    @property
    def inputs(self) -> int:
        """The inputs of the places, then one for a cue to each place, and last one for the neutral cue."""
        return super().inputs + self.places + 1

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials, labelled with the `cue`, the set size and the colours that are not probed.

        An invalid cue points to the place of `non_target_1`. With a single colour, no cue is invalid.
        """
        colours = self.random_colours(rng, count)
        places = self.shuffled_places(rng, count)
        is_neutral = rng.random(count) < self.neutral_rate
        is_valid = (rng.random(count) < self.validity) | (self.set_size == 1)
        trials = np.arange(count)
        cued_places = places[trials, np.where(is_valid, 0, 1)]

        place_inputs = super().inputs
        cue_inputs = place_inputs + np.where(is_neutral, self.places, cued_places)
        onset = self.exposure + self.delay
        inputs = np.zeros((count, self.steps, self.inputs), np.float32)
        inputs[:, : self.exposure, :place_inputs] = self.array_frame(colours, places)
        inputs[trials, onset : onset + self.cue_steps, cue_inputs] = 1
        inputs[:, -self.probe_steps :, :place_inputs] = self.probe_frame(places[:, 0])

        cues = np.select([is_neutral, is_valid], ["neutral", "valid"], "invalid")
        return Trials(inputs, unit_vectors(colours[:, :1]), labels={"cue": cues} | self.array_labels(colours))

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for an error below 30° with two colours, or below 40° after an invalid cue.

        People have 17° after a valid cue, 19° after a neutral one and 28° after an invalid one. Ignoring the probe
        gives 45° at best, and reporting the cued colour gives 90° after an invalid cue.
        """
        set_size = self.easy_set_size(trained)
        limits = (
            ErrorLimit(30, {"cue": "valid"}),
            ErrorLimit(30, {"cue": "neutral"}),
            ErrorLimit(40, {"cue": "invalid"}),
        )
        wording = (
            f"its mean error at set size {set_size} is below 30° after valid and after neutral cues, and below 40° "
            "after invalid ones"
        )
        return ErrorBelowDegrees(limits, wording), {"set_size": set_size}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `recall`, with the mean error for each cue and set size."""
        return {"recall": behaviour.recall_error(trials, by=_FACTORS)}
