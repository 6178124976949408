"""What a claim can be about: a function that gives one number to each member of a condition."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.samples import Metric, Sample
from wmlab.core.description import Measure, Scale


class ClaimMeasure(NamedTuple):
    """A measure that a claim can name, with the scale on which it is averaged and compared, and the words for it."""

    scale: Scale
    function: Callable[..., Sample]  # takes a condition, and then a value for each of the `arguments`
    words: str  # names its mean in a verdict, and may hold an argument in braces
    term: str  # the heading of its definition on the page, and the title of its axis
    meaning: str
    arguments: tuple[str, ...] = ()  # the names under which a claim gives those values
    scores: Callable[..., list[Metric]] = lambda *_: []  # from the arguments: the scores that it is computed from
    is_score: bool = False  # whether it is itself such a score, and so can be set beside chance

    def arguments_in(self, settings: Mapping[str, Any]) -> list[Any]:
        """Return the values of its arguments among a claim's settings."""
        return [settings[name] for name in self.arguments]

    def settings_in(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a claim's settings that pick a condition, which are all but its arguments."""
        return {key: value for key, value in settings.items() if key not in self.arguments}


def column_measure(name: str, scale: Scale, words: str, term: str, meaning: str) -> ClaimMeasure:
    """Return the measure that is simply this column of the table `members`."""
    metric = Metric(name)
    return ClaimMeasure(
        scale, lambda condition: condition.samples[metric], words, term, meaning, scores=lambda: [metric], is_score=True
    )


def sample_of_all_members(
    condition: Condition, values: pd.Series, better: Literal["higher", "lower"] | None = None
) -> Sample:
    """Make a sample in which a member's value counts whether or not the member learned."""
    return condition.sample(Measure("value", better=better), values)
