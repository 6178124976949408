"""The card's tasks and effects, as `card.yaml` declares them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

Levels = Mapping[str, list[int | str]]  # some levels of each of some curves


@dataclass(frozen=True)
class CardCurve:
    """A measure at each level of one column of the trials, such as the recall error at each set size."""

    name: str
    title: str
    measure: str  # the name of a function in `measures.py`
    by: str
    levels: tuple[str, ...]
    x_label: str
    y_label: str
    where: Mapping[str, Any] = field(default_factory=dict)  # the value that each of these columns must have


@dataclass(frozen=True)
class CardTask:
    """A task of the card, with what is measured in it."""

    name: str
    title: str
    phrase: str  # what a sentence calls the task
    meaning: str  # what a person does in it, for a reader of the report
    data: str  # the public data set that people's figures come from
    error_label: str
    curves: Mapping[str, CardCurve]
    errors: Mapping[str, CardCurve]  # the overall error is the mean over these curves' points


@dataclass(frozen=True)
class CardEffect:
    """A signed contrast within a member: the mean over the points `plus`, minus the mean over the points `minus`."""

    name: str
    title: str
    task: str
    contrast: str  # the same in words
    meaning: str  # what the effect shows, and the terms that the contrast uses
    more: str  # what a model does that lies above people
    less: str  # and one that lies below
    plus: Levels
    minus: Levels = field(default_factory=dict)
    unit: str = ""
    digits: int = 2  # after the decimal point
    margin: float | None = None  # stated only where people's mean is about zero
    negligible: float = 0  # clearly above zero means above this, as one guesser in 40 is above zero itself
    needs_above_zero: str = ""  # a match counts only if the model clearly has this effect
    needs_alike: str = ""  # and only if it does not differ from people on this one

    @property
    def curves(self) -> list[str]:
        """The names of the curves that the effect is computed from."""
        return list({**self.plus, **self.minus})

    @property
    def weights(self) -> dict[tuple[str, str], float]:
        """The weight of each point in the contrast, by its curve and level."""
        weights: dict[tuple[str, str], float] = {}
        for sign, side in ((1, self.plus), (-1, self.minus)):
            points = [(curve, str(level)) for curve, levels in side.items() for level in levels]
            weights |= {point: sign / len(points) for point in points}
        return weights

    def margin_about(self, people_mean: float) -> float:
        """Return how far a model may lie from people and still match."""
        return abs(people_mean) / 2 if self.margin is None else float(self.margin)


def _task(name: str, entry: dict[str, Any]) -> CardTask:
    curves: dict[str, Any] = {key: _curves(entry[key]) for key in ("curves", "errors")}
    return CardTask(name, **entry | curves)


def _curves(entries: dict[str, Any]) -> dict[str, CardCurve]:
    return {
        name: CardCurve(name, **entry | {"levels": tuple(map(str, entry["levels"]))}) for name, entry in entries.items()
    }


_CARD = yaml.safe_load(Path(__file__).with_name("card.yaml").read_bytes())
VERSION: int = _CARD["version"]
TASKS = {name: _task(name, entry) for name, entry in _CARD["tasks"].items()}
EFFECTS = {name: CardEffect(name, **entry) for name, entry in _CARD["effects"].items()}
