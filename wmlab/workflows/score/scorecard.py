"""The scorecard: every model's verdicts, who is nearest to people on each effect, and which models differ."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from wmlab.analysis import statistics
from wmlab.analysis.summary import keys_first, labels_as_columns
from wmlab.people import card
from wmlab.store.identity import canonical, grouped
from wmlab.workflows.score.entries import Entry

_DIFFERENCE_COLUMNS = ["effect", "a", "b", "difference", "low", "high", "p"]


class Standing(NamedTuple):
    """How one model does on one effect."""

    entry: Entry
    effect: card.CardEffect

    @property
    def row(self) -> Any:
        """The card's judgement, with the columns of `card.judge` and `ranked`."""
        return self.entry.verdicts.loc[self.effect.name]


@dataclass(frozen=True)
class Scorecard:
    """The entries of some models, set against people and against each other."""

    entries: list[Entry]

    @cached_property
    def models(self) -> dict[str, list[Entry]]:
        """Each model's entries, by its name."""
        return {group[0].name: group for group in grouped(self.entries, lambda entry: canonical(entry.model))}

    @cached_property
    def standings(self) -> dict[str, list[Standing]]:
        """The standing of each model that did the task, by effect. An effect that no model has is left out."""
        entries = [entry for of_model in self.models.values() for entry in of_model]
        by_effect = {
            name: [Standing(entry, effect) for entry in entries if entry.task == effect.task]
            for name, effect in card.EFFECTS.items()
        }
        return {name: standings for name, standings in by_effect.items() if standings}

    @property
    def has_networks(self) -> bool:
        """Whether any of the models is a network."""
        return any(entry.notes.is_network for entry in self.entries)

    def ranking(self, effect: str) -> list[Standing]:
        """Return the standings of the models that are ranked on an effect, from the nearest to people."""
        ranked = [standing for standing in self.standings[effect] if standing.row["ranked"]]
        return sorted(ranked, key=lambda standing: abs(standing.row["difference"]))

    def nearest(self, effect: str) -> list[Standing]:
        """Return the ranked model that is nearest to people, and then those that it is not clearly nearer than."""
        ranking = self.ranking(effect)
        return ranking[:1] + [rival for rival in ranking[1:] if not self._is_clearly_nearer(ranking[0], rival)]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Welch's test of each pair of ranked models on each effect, with Holm's correction over all of them."""
        rows = []
        for effect, standings in self.standings.items():
            ranked = [standing.entry for standing in standings if standing.row["ranked"]]
            for a, b in combinations(ranked, 2):
                gap = statistics.contrast(a.effect_values(effect), b.effect_values(effect), "linear")
                rows.append((effect, a.literal_name, b.literal_name, gap.mean, gap.low, gap.high, gap.p))
        table = pd.DataFrame(rows, columns=_DIFFERENCE_COLUMNS)
        p_holm = statistics.holm(table["p"].astype(float).tolist())
        return table.assign(p_holm=p_holm, told_apart=p_holm < statistics.ALPHA)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `scorecard.csv`, one for each model and each effect of a task that it did."""
        rows = []
        for effect, standings in self.standings.items():
            nearest = [standing.entry for standing in self.nearest(effect)]
            rows += [_row(standing, any(standing.entry is entry for entry in nearest)) for standing in standings]
        return keys_first(pd.DataFrame(rows), model_keys(self.entries))

    def _is_clearly_nearer(self, first: Standing, second: Standing) -> bool:
        """Say whether one model is clearly nearer than another.

        The two must be told apart, and people's interval must lie on one side of the point halfway between them.
        """
        names = [first.entry.literal_name, second.entry.literal_name]
        pairs = self.differences[self.differences["effect"] == first.effect.name]
        if not pairs.loc[pairs["a"].isin(names) & pairs["b"].isin(names), "told_apart"].any():
            return False
        midpoint = (first.row["value"] + second.row["value"]) / 2
        return not first.row["people_low"] <= midpoint <= first.row["people_high"]


def model_keys(entries: list[Entry]) -> list[str]:
    """Return the keys of the models' labels."""
    return list(dict.fromkeys(key for entry in entries for key in entry.model))


def _row(standing: Standing, is_nearest: bool) -> dict[str, Any]:
    entry, judged = standing.entry, standing.row
    counts = entry.condition.counts
    error, error_of_people = entry.errors
    return {
        **labels_as_columns(entry.model),
        "effect": standing.effect.name,
        **judged[["value", "low", "high", "people", "verdict", "reason", "n", "people_low", "people_high"]],
        **judged[["difference", "difference_low", "difference_high", "margin", "ranked"]],
        "nearest": is_nearest,
        "task": entry.task,
        **{name: counts[name] for name in ("members", "learned", "diverged")},
        "still_improving": entry.is_still_improving,
        "steps": entry.steps,
        "noise": entry.noise,
        "error": error,
        "people_error": error_of_people,
        "note": entry.noise_remark,
        "card": entry.notes.card,
    }
