"""Ignoring and updating (Fallon et al. 2018): a second array must be kept out of memory, or must replace the first.

To ignore an array, a memory must last longer than to update. So each demand has a control, in which the array that is
probed is held for just as long, and no other is shown:

    demand   second_array
    ignore   shown         marked array, delay, unmarked array, delay, probe
    ignore   withheld      marked array, delay, blank,          delay, probe
    update   shown         marked array, delay, marked array,   delay, probe
    update   withheld      marked array, delay, probe

The rule is to report from the last marked array. All four trials begin alike, so none tells what is to come.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab import behaviour
from wmlab.core.criteria import Criterion
from wmlab.core.errors import SettingError
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural
from wmlab.tasks.sequences.colour_arrays import (
    MEAN_ERROR,
    SIGNED_ERROR,
    ColourReport,
    ErrorBelowDegrees,
    ErrorLimit,
    colour_labels,
    unit_vectors,
)

_FACTORS = ("demand", "second_array")
_PLACES = slice(0, -1)  # the inputs of the places
_MARK = -1  # the input that marks an array as one to remember


@dataclass(frozen=True)
class IgnoreUpdate(ColourReport):
    """The task of reporting a colour from the last marked array, in four kinds of trial that are equally likely."""

    #: The number of colours in each of the two arrays.
    set_size: Count = 2
    places: Annotated[int, Field(ge=1, le=64)] = 4
    #: The number of blank steps after each array.
    delay: Natural = 3
    #: Whether the second array appears at the same locations as the first. If `false`, the two have no location in
    #: common.
    same_places: bool = True

    measures = (
        MEAN_ERROR,
        SIGNED_ERROR,
        replace(
            MEAN_ERROR,
            headline=True,
            among="learned",
            table="recall",
            within=_FACTORS,
            meaning="A demand's cost is its error with the second array shown, less that with the array withheld. The "
            "interaction is the cost of ignoring less the cost of updating.",
        ),
    )

    def check(self) -> None:
        """Refuse arrays that the places have no room for."""
        super().check()
        if not self.same_places and 2 * self.set_size > self.places:
            raise SettingError(
                "places", f"must be at least {2 * self.set_size} for two arrays that share no place, not {self.places}."
            )

    @property
    def steps(self) -> int:
        """The steps of two arrays, each with its delay, and of the probe. A trial that is shorter ends in blanks."""
        return 2 * (self.exposure + self.delay) + self.probe_steps

    @property
    def inputs(self) -> int:
        """The inputs of the places, and one that marks an array as one to remember."""
        return super().inputs + 1

    @property
    def angle_labels(self) -> list[str]:
        """The names of the labels that are colours, of the probed array and of the other."""
        return [*super().angle_labels, *(f"irrelevant_{item}" for item in range(1, self.places + 1))]

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials, labelled with `demand`, `second_array`, and the colours that are not the answer.

        The non-targets are the others of the probed array. `irrelevant_1`, `irrelevant_2` and so on are those of the
        array that was ignored or replaced, and the first of them was at the probed place if the arrays share places.
        """
        is_update, is_shown = rng.random((2, count)) < 0.5
        is_replaced = is_update & is_shown
        is_short = is_update & ~is_shown
        first_colours = self.random_colours(rng, count)
        second_colours = self.random_colours(rng, count)
        first_places = self.shuffled_places(rng, count)
        second_places = first_places if self.same_places else first_places[:, self.set_size :]
        probe = self.probe_frame(np.where(is_replaced, second_places[:, 0], first_places[:, 0]))

        onset = self.exposure + self.delay  # of the second array, or of a short trial's probe
        second_steps = slice(onset, onset + self.exposure)
        inputs = np.zeros((count, self.steps, self.inputs), np.float32)
        inputs[:, : self.exposure, _PLACES] = self.array_frame(first_colours, first_places)
        inputs[:, : self.exposure, _MARK] = 1
        inputs[is_shown, second_steps, _PLACES] = self.array_frame(second_colours, second_places)[is_shown]
        inputs[is_replaced, second_steps, _MARK] = 1
        inputs[is_short, onset : onset + self.probe_steps, _PLACES] = probe[is_short]
        inputs[~is_short, -self.probe_steps :, _PLACES] = probe[~is_short]

        # The scored steps run from the end of a short trial to the end of a long one.
        is_due = np.zeros((count, onset + 1), bool)
        is_due[:, 0] = is_short
        is_due[:, -1] = ~is_short
        probed_colours = np.where(is_replaced[:, None], second_colours, first_colours)
        targets = unit_vectors(probed_colours[:, :1]) * is_due[:, :, None]

        irrelevant_colours = np.where(is_replaced[:, None], first_colours, second_colours)
        irrelevant_colours[~is_shown] = np.nan
        labels = {
            "demand": np.where(is_update, "update", "ignore"),
            "second_array": np.where(is_shown, "shown", "withheld"),
            **self.array_labels(probed_colours),
            **colour_labels("irrelevant", irrelevant_colours, most_colours=self.places),
        }
        return Trials(inputs, targets, is_due, labels)

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for an error below 30° in each kind of trial, with two colours.

        People have about 20° with one such array. Ignoring the probe gives 45°, and the wrong array gives 90°.
        """
        set_size = self.easy_set_size(trained)
        limits = tuple(
            ErrorLimit(30, {"demand": demand, "second_array": second_array})
            for demand in ("ignore", "update")
            for second_array in ("shown", "withheld")
        )
        wording = f"its mean error at set size {set_size} is below 30° in each of the four kinds of trial"
        return ErrorBelowDegrees(limits, wording), {"set_size": set_size}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `recall`, with the mean error in each kind of trial."""
        return {"recall": behaviour.recall_error(trials, by=_FACTORS)}
