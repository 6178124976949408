"""AX-CPT, the continuous-performance test: say yes to an X only if the cue before it was an A.

As in the literature on this task, the symbol that follows a cue and is answered is called its probe.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab.behaviour.paradigms import AX_CPT
from wmlab.core.criteria import Criterion, RightOnEveryKind
from wmlab.core.description import Measure
from wmlab.core.errors import SettingError
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural, Share
from wmlab.tasks.sequences.decisions import DecisionTask

# Places in the alphabet. The distractors lie between Y and the digit.
_A, _B, _X, _Y, _FIRST_DISTRACTOR = range(5)
_DIGIT = 8
_NO, _YES, _WITHHOLD = range(3)  # the answers

# The types of pair, with the cue, the probe and the right answer of each. A no-go pair may have either cue.
TYPES = np.array(["AX", "AY", "BX", "BY", "no-go", "no-go"])
_CUES = np.array([_A, _A, _B, _B, _A, _B])
_PROBES = np.array([_X, _Y, _X, _Y, _DIGIT, _DIGIT])
_ANSWERS = np.array([_YES, _NO, _NO, _NO, _WITHHOLD, _WITHHOLD])
_FIRST_NO_GO = 4  # its place in `TYPES`
_GO_TYPES = TYPES[:_FIRST_NO_GO]

_ROUNDING_ERROR = 1e-9  # how far below 0 a rate may come out that is computed as the rest
_SUM_TOLERANCE = 1e-3  # how far from 1 the rates may add up


@dataclass(frozen=True)
class AxCpt(DecisionTask):
    """The AX-CPT. A trial is a run of pairs, each a cue (A or B), some distractors, and a probe (X, Y or a digit)."""

    #: The number of cue–probe pairs in a trial.
    pairs: Count = 4
    #: The number of steps between each cue and its probe.
    distractors: Natural = 3
    #: The proportion of pairs that are AX, the target pair. The other cue is B, and the other probe is Y.
    ax_rate: Annotated[Share, Field(gt=0, lt=1)] = 0.7
    #: The proportion of AY pairs. The pairs that remain are divided equally among the types that are set to `null`.
    ay_rate: Share | None = None
    #: The proportion of BX pairs, or `null` for an equal part of the remainder.
    bx_rate: Share | None = None
    #: The proportion of BY pairs, or `null` for an equal part of the remainder.
    by_rate: Share | None = None
    #: The proportion of no-go pairs. Their probe is a digit, which calls for a third response.
    no_go_rate: Share = 0.0

    measures = (
        *(Measure(f"errors_{name.lower()}", f"{name} errors", "share", "lower", drawn=False) for name in _GO_TYPES),
        *AX_CPT.measures,
    )
    figures = AX_CPT.figures
    axis_labels = AX_CPT.axis_labels

    def check(self) -> None:
        """Refuse rates that cannot add up to 1."""
        if min(self.rates) < -_ROUNDING_ERROR or not np.isclose(sum(self.rates), 1, atol=_SUM_TOLERANCE):
            total = sum(rate for rate in self._go_rates if rate is not None) + self.no_go_rate
            raise SettingError("ax_rate", f"and the other rates add up to {total:g}, where all types must make 1.")

    @property
    def rates(self) -> list[float]:
        """The share of pairs of each of `TYPES`. The types whose rate is None share the rest equally."""
        rest = 1 - self.no_go_rate - sum(rate or 0 for rate in self._go_rates)
        unset_types = self._go_rates.count(None)
        go_rates = [rest / unset_types if rate is None else rate for rate in self._go_rates]
        return [*go_rates, self.no_go_rate / 2, self.no_go_rate / 2]

    @property
    def alphabet(self) -> str:
        """The two cues, the two probes, four distractors, and a digit if there are no-go pairs."""
        return "ABXYefgh9" if self.no_go_rate else "ABXYefgh"

    @property
    def outputs(self) -> int:
        """The number of answers: no, yes, and a third if there are no-go pairs."""
        return 3 if self.no_go_rate else 2

    @property
    def steps(self) -> int:
        """The steps of all pairs, each with its cue, its distractors and its probe."""
        return self.pairs * (self.distractors + 2)

    @property
    def chance(self) -> float:
        """The accuracy of always giving the commonest answer."""
        return float(np.bincount(_ANSWERS, self.rates).max())

    def draw_symbols(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw the symbols and the right answers of `count` trials, with a decision due at each probe."""
        rates = np.maximum(self.rates, 0)
        types = rng.choice(len(TYPES), size=(count, self.pairs), p=rates / rates.sum())
        symbols = rng.integers(_FIRST_DISTRACTOR, _DIGIT, size=(count, self.pairs, self.distractors + 2))
        symbols[..., 0] = _CUES[types]
        symbols[..., -1] = _PROBES[types]
        answers = np.zeros(symbols.shape, int)
        answers[..., -1] = _ANSWERS[types]
        due = np.zeros(symbols.shape, bool)
        due[..., -1] = True
        return symbols.reshape(count, -1), answers.reshape(count, -1), due.reshape(count, -1)

    def labels(self, symbols: np.ndarray) -> dict[str, np.ndarray]:
        """Label each probe with the `type` of its pair. The labels of the other steps mean nothing."""
        cues = np.roll(symbols, self.distractors + 1, axis=1)  # at each probe, its own cue
        go_types = (2 * cues + symbols - _X) % len(_GO_TYPES)
        return {"type": TYPES[np.where(symbols > _Y, _FIRST_NO_GO, go_types)]}

    def score_answers(self, outputs: np.ndarray, targets: np.ndarray, labels: Mapping[str, Any]) -> dict[str, Any]:
        """Return a column of errors for each of AX, AY, BX and BY, which is NaN at the pairs of other types."""
        is_wrong = outputs.argmax(axis=1) != targets[:, 0]
        return {f"errors_{name.lower()}": np.where(labels["type"] == name, is_wrong, np.nan) for name in _GO_TYPES}

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for two thirds right on every type of pair.

        Going by the probe alone fails on BX, and going by the cue alone fails on AY.
        """
        wording = "it is correct on at least two thirds of the trials of each type of cue-probe pair"
        return RightOnEveryKind(len(TYPES), _types_of_pair, least_accuracy=2 / 3, wording=wording), {}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `trial_types`, with the share of errors on each type of pair."""
        return AX_CPT.tabulate(trials)

    @property
    def _go_rates(self) -> list[float | None]:
        """The rates of AX, AY, BX and BY as they were set."""
        return [self.ax_rate, self.ay_rate, self.bx_rate, self.by_rate]


def _types_of_pair(trials: Trials) -> np.ndarray:
    """Return, for each decision, the place of its type in `TYPES`."""
    return (trials.labels_of_answers()["type"][:, None] == TYPES).argmax(axis=1)
