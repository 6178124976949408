"""Main effects and interactions within members, and how they differ between conditions or groups."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis import anova, statistics
from wmlab.analysis.conditions import Condition
from wmlab.analysis.designs import Design, designs_of, is_headline
from wmlab.analysis.groups import GroupsToTest, groups_to_test
from wmlab.analysis.names import Names
from wmlab.analysis.pairs import Pair
from wmlab.analysis.summary import estimate_as_columns, listed, number
from wmlab.analysis.words import is_number, value_text
from wmlab.core.description import Scale
from wmlab.store.identity import grouped

_HIGHEST_ORDER = 3  # interactions of more factors than this are not tested
_ALL_PAIRS_UP_TO = 4  # of a factor with more named levels than this, each level is compared with the first
_PRACTICALLY_ZERO = 1e-4  # as a share of the largest value
_NO_ESTIMATE = statistics.Effect(np.nan, np.nan, np.nan, 0, np.nan)
_COLUMNS = [
    *("metric", "term", "contrast", "a", "b", "scale", "effect", "low", "high", "n"),
    *("f", "df_effect", "df_error", "p", "p_holm", "finding", "family", "over", "lacking"),
]

Compared = dict[str, tuple[Any, Any]]  # by factor: a level, and the level that is taken from it


@dataclass(frozen=True, eq=False)
class FactorEffect:
    """The test of one main effect or interaction in one group, over several, or between two."""

    groups: GroupsToTest
    term: tuple[str, ...]  # its factors; with none, it compares the groups' means over all cells
    compared: Compared | None  # the levels that `estimate` compares, or None for a test of many levels at once
    is_follow_up: bool  # whether it picks one contrast out of a term that has several
    is_log: bool  # whether the values' logarithms were analysed, so that the estimate is a ratio
    estimate: statistics.Effect
    test: anova.FTest
    p_holm: float = np.nan
    tests_in_family: int = 0

    @property
    def designs(self) -> tuple[Design, ...]:
        """The crossed design of each of its groups."""
        return self.groups.designs

    @property
    def pair(self) -> Pair | None:
        """The two groups, if it is about their difference."""
        return self.groups.pair

    @property
    def family(self) -> str:
        """The name of the tests that are corrected together with it, on its scale."""
        kind = "contrasts" if self.is_follow_up else "terms"
        return f"{kind} in single groups" if self.groups.is_part else kind

    @property
    def design(self) -> Design:
        """The design of its group, or of the first of its groups."""
        return self.designs[0]

    @property
    def is_over_groups(self) -> bool:
        """Whether it is about the mean of several groups of people."""
        return len(self.designs) > 1 and not self.pair

    @property
    def names(self) -> Names:
        """What sentences and tables for reading call its keys and values."""
        return self.design.group.names

    def group_names(self, names: Names) -> list[str]:
        """Return the name of whom it is about, or the names of the two groups that it compares."""
        texts = [names.describe(design.group.labels) for design in self.designs]
        return [listed(texts, most=len(texts))] if self.is_over_groups else texts

    @property
    def p(self) -> float:
        """The p before any correction."""
        return self.test.p if self.compared is None else self.estimate.p

    @property
    def is_clear(self) -> bool:
        """Whether the corrected p is small enough."""
        return self.p_holm < statistics.ALPHA

    @property
    def is_lost_to_correction(self) -> bool:
        """Whether it would be clear on its own, and is not after the correction."""
        return self.p < statistics.ALPHA and not self.is_clear

    @property
    def is_negative(self) -> bool:
        """Whether its contrast is below 0, or as a ratio below 1. A test of many levels has no direction."""
        return self.estimate.mean < self._no_effect

    @property
    def is_exactly_zero(self) -> bool:
        """Whether its contrast shows no effect at all, and does not vary between members."""
        return self.estimate.low == self.estimate.high == self._no_effect

    @property
    def _no_effect(self) -> int:
        return 1 if self.is_log else 0

    @property
    def finding(self) -> str:
        """The word `clear` or `unclear`."""
        return "clear" if self.is_clear else "unclear"

    @property
    def label(self) -> str:
        """What sentences call the measure."""
        return self.design.measure.label or self.design.measure.name

    @property
    def f_text(self) -> str:
        """Its F ratio with the degrees of freedom, as a paper would give it."""
        return f"F({number(self.test.df_effect)}, {number(self.test.df_error)}) = {number(self.test.f)}"

    @property
    def is_on_own_scale(self) -> bool:
        """Whether it is on the scale that the measure declares, and no check on the other one."""
        return self.is_log == (self.design.measure.scale == "log")

    @property
    def scale_name(self) -> str:
        """The word `log` or `linear`."""
        return "log" if self.is_log else "linear"

    def simple_effects(self) -> tuple[float, float]:
        """Return the contrast of its other factors at each of the two levels that it compares of its last factor.

        For one group or the mean of several, `estimate` is the first minus the second, or on the log scale their ratio.
        """
        assert self.compared and not self.pair
        last_factor, last_levels = list(self.compared.items())[-1]
        scale: Scale = "log" if self.is_log else "linear"
        means = np.mean([statistics.transformed(design.matrix, scale).mean(axis=0) for design in self.designs], axis=0)
        weighted = _weights(self.design.levels, self.compared) * means
        place = self.design.factors.index(last_factor)
        sums = [weighted[[cell[place] == level for cell in self.design.samples]].sum() for level in last_levels]
        first, second = sums[0], -sums[1]
        return (np.exp(first), np.exp(second)) if self.is_log else (first, second)

    def contrast_in_each_group(self) -> list[float]:
        """Return the size of its contrast in each of its groups, which on the log scale is a ratio."""
        assert self.compared
        scale: Scale = "log" if self.is_log else "linear"
        weights = _weights(self.design.levels, self.compared)
        sizes = [(statistics.transformed(design.matrix, scale) @ weights).mean() for design in self.designs]
        return [float(np.exp(size) if self.is_log else size) for size in sizes]

    def term_text(self, names: Names) -> str:
        """Write its factors as in "A × B". For two groups, the keys in which they differ come first."""
        between = []
        if self.pair:
            between = [key for key in self.pair.a.labels if key not in self.pair.shared][:1] or ["group"]
        return " × ".join(map(names.key, [*between, *self.term]))

    @property
    def contrast_text(self) -> str:
        """The levels that it compares, as in "(a − b) × (c − d)", or nothing for a test of many levels."""
        sign = "/" if self.is_log else "−"
        parts = [
            f" {sign} ".join(self.names.literal.value(factor, value_text(level)) for level in levels)
            for factor, levels in (self.compared or {}).items()
        ]
        return " × ".join(f"({part})" for part in parts) if len(parts) > 1 else "".join(parts)


@dataclass(frozen=True)
class MeasureEffects:
    """All tests of one measure and its own factors."""

    designs: list[Design]  # as they were run, before any level was dropped
    effects: list[FactorEffect]

    @property
    def is_asked_for(self) -> bool:
        """Whether it belongs in the answer: it is a headline, and of people or of a task that is a factorial design."""
        is_factorial = any(design.measure.within or design.group.cohort for design in self.designs)
        return is_factorial and is_headline(self.designs)

    def on_other_scale(self, effect: FactorEffect) -> FactorEffect | None:
        """Return the same test on the other scale, if it could be made."""
        return self._by_test.get(_test_identity(effect, not effect.is_log))

    def is_reversed_on_other_scale(self, effect: FactorEffect) -> bool:
        """Say whether a contrast is clear on both scales, and points one way on one and the other way on the other."""
        twin = self.on_other_scale(effect)
        return bool(twin and effect.is_clear and twin.is_clear and effect.is_negative != twin.is_negative)

    @cached_property
    def _by_test(self) -> dict[Hashable, FactorEffect]:
        return {_test_identity(effect, effect.is_log): effect for effect in self.effects}


def _test_identity(effect: FactorEffect, is_log: bool) -> Hashable:
    """Return something that is equal for tests of the same term and levels, in the same groups, on that scale."""
    return id(effect.groups), effect.term, str(effect.compared), is_log


def effects_of(conditions: Sequence[Condition]) -> list[MeasureEffects]:
    """Test the factors that vary within members, for each headline measure and each that has `within`."""
    tested = (MeasureEffects(designs, _test_measure(designs)) for designs in designs_of(conditions))
    return [of_measure for of_measure in tested if of_measure.effects]


def as_table(tested: Sequence[MeasureEffects]) -> pd.DataFrame:
    """Return the table of `effects.csv`, which has a row for each test."""
    return pd.DataFrame([_row(effect) for of_measure in tested for effect in of_measure.effects], columns=_COLUMNS)


def cells_text(design: Design, names: Names) -> str:
    """List the levels of each factor, as in "A=1 and 2; B=x and y"."""
    return "; ".join(names.levels(factor, levels, most=12) for factor, levels in design.levels.items())


def _test_measure(designs: Sequence[Design]) -> list[FactorEffect]:
    """Test the groups alone, together and in pairs, on the measure's own scale and on the other one."""
    all_groups = list(groups_to_test(designs))
    is_log_declared = designs[0].measure.scale == "log"
    effects = [
        effect
        for is_log in (is_log_declared, not is_log_declared)
        for groups in all_groups
        for effect in _test_terms(groups, is_log)
        if np.isfinite(effect.p)
    ]
    corrected = {}
    for family in grouped(effects, lambda effect: (effect.is_log, effect.family)):
        for effect, p_holm in zip(family, statistics.holm([effect.p for effect in family]), strict=True):
            corrected[effect] = replace(effect, p_holm=float(p_holm), tests_in_family=len(family))
    return [corrected[effect] for effect in effects]


def _test_terms(groups: GroupsToTest, is_log: bool) -> Iterator[FactorEffect]:
    """Test each main effect and interaction. A term with several contrasts gets an F test, and then each of those."""
    designs, pair, _ = groups
    matrices = [design.matrix for design in designs]
    if is_log and designs[0].measure.scale != "log" and any(map(_has_zeros, matrices)):
        return
    matrices = [statistics.transformed(matrix, "log" if is_log else "linear") for matrix in matrices]
    shares = [1, -1] if pair else [1 / len(designs)] * len(designs)
    matrices = [share * matrix for share, matrix in zip(shares, matrices, strict=True)]
    levels = designs[0].levels
    level_counts = [len(of_factor) for of_factor in levels.values()]
    count = min(map(len, matrices)) if pair else sum(map(len, matrices))
    for term in _terms(designs, pair):
        weights = anova.weights_of_term(level_counts, [list(levels).index(factor) for factor in term])
        has_several_contrasts = len(weights) > 1
        if has_several_contrasts:
            test = anova.f_test(*(matrix @ weights.T for matrix in matrices))
            members = _NO_ESTIMATE._replace(n=count)
            yield FactorEffect(groups, term, None, False, is_log, members, test)
        for choice in product(*(_levels_to_compare(factor, designs) for factor in term)):
            compared = dict(zip(term, choice, strict=True))
            scores = [matrix @ _weights(levels, compared) for matrix in matrices]
            test = anova.f_test(*(of_group[:, None] for of_group in scores))
            estimate = _estimate(scores, test, is_log)._replace(n=count)
            yield FactorEffect(groups, term, compared, has_several_contrasts, is_log, estimate, test)


def _has_zeros(matrix: np.ndarray) -> bool:
    """Say whether any value is negative or practically zero, like a fitted proportion at its bound.

    The logarithm of such a value would be decided by rounding, and would outweigh all others.
    """
    return bool((matrix <= _PRACTICALLY_ZERO * matrix.max(initial=0)).any())


def _terms(designs: tuple[Design, ...], pair: Pair | None) -> list[tuple[str, ...]]:
    """Return the factors of each main effect, and then of each interaction.

    Two groups also get the term without factors, which compares their overall means. Where members failed, those
    means would flatter a side, so the groups are then left to the contrasts, which rank the failures too.
    """
    compares_means = pair and not any(side.any_failed for side in pair.sides)
    orders = range(0 if compares_means else 1, _HIGHEST_ORDER + 1)
    return [term for order in orders for term in combinations(designs[0].varying_factors, order)]


def _levels_to_compare(factor: str, designs: Sequence[Design]) -> list[tuple[Any, Any]]:
    """Return the pairs of a factor's levels that get an interval, each as a level and the one taken from it.

    A model may also fail below the level of its training, so that level is the baseline wherever it can be.
    """
    levels = designs[0].levels[factor]
    if all(map(is_number, levels)):
        trained = (level for level in levels[:-1] if all(design.was_trained_at(factor, level) for design in designs))
        return [(levels[-1], next(trained, levels[0]))]
    if len(levels) <= _ALL_PAIRS_UP_TO:
        return list(combinations(levels, 2))
    return [(levels[0], level) for level in levels[1:]]


def _weights(levels: dict[str, list[Any]], compared: Compared) -> np.ndarray:
    """Return the weight of each cell in the contrast of these levels."""
    indices = {
        list(levels).index(factor): (levels[factor].index(level), levels[factor].index(baseline))
        for factor, (level, baseline) in compared.items()
    }
    return anova.weights_of_contrast([len(of_factor) for of_factor in levels.values()], indices)


def _estimate(scores: Sequence[np.ndarray], test: anova.FTest, is_log: bool) -> statistics.Effect:
    """Return the sum of the groups' mean scores, which hold their weights. Scores on the log scale give a ratio."""
    if len(scores) == 1:
        estimate = statistics.paired_contrast(scores[0], np.zeros_like(scores[0]), "linear")
    elif len(scores) == 2:
        estimate = statistics.contrast(scores[0], -scores[1], "linear")
    elif np.isfinite(test.p):
        estimate = statistics.Effect(*anova.interval_of_sum(scores, test, statistics.ALPHA), n=0, p=test.p)
    else:
        estimate = _NO_ESTIMATE
    return statistics.as_ratio(estimate) if is_log else estimate


def _row(effect: FactorEffect) -> dict[str, Any]:
    """Return a test's row of `effects.csv`."""
    names = effect.names.literal
    return {
        "metric": effect.design.measure.name,
        "term": effect.term_text(names),
        "contrast": effect.contrast_text,
        "a": effect.group_names(names)[0],
        "b": effect.group_names(names)[1] if effect.pair else "",
        "scale": effect.scale_name,
        **estimate_as_columns(effect.estimate, mean="effect"),
        **effect.test._asdict(),
        "p": effect.p,
        "p_holm": effect.p_holm,
        "finding": effect.finding,
        "family": f"{effect.family} ({effect.tests_in_family})",
        "over": cells_text(effect.design, names),
        "lacking": "; ".join(filter(None, (", ".join(design.lacking) for design in effect.designs))),
    }
