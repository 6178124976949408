"""The size of a main effect or an interaction in words, with its interval and p."""

from collections.abc import Sequence

import numpy as np

from wmlab.analysis.effects import FactorEffect
from wmlab.analysis.phrases import p_text
from wmlab.analysis.summary import number
from wmlab.analysis.words import listed, unit_sign

_Levels = tuple[str, str]  # in words, a level of a factor and the baseline that it is compared with


def evidence_text(effect: FactorEffect) -> str:
    """Give a contrast's size with its interval, or else the F ratio, and then the corrected p."""
    if effect.compared is None:
        return f"{effect.f_text}, {p_text(effect.p_holm)}"
    size, interval_and_p = _size_and_evidence(effect, is_reversed=False)
    return f"{'a factor of ' if effect.is_log else ''}{size}, {interval_and_p}"


def contrast_definition(effect: FactorEffect) -> str:
    """Say what a contrast's number is, as in "the mean at A=2 minus the mean at A=1"."""
    *earlier, last = _compared_levels(effect)
    if not earlier:
        return _between("the mean", last, effect)
    if len(earlier) > 1:
        return _between(_inner_interaction(effect), last, effect)
    noun = "ratio" if effect.is_log else "gap"
    return f"{_between(f'the {noun}', last, effect)}, where each {noun} is {_between('the mean', earlier[0], effect)}"


def contrast_clause(effect: FactorEffect) -> str:
    """State a contrast with its direction, as in "the mean was 3 higher at A=2 than at A=1 (95% interval …)"."""
    *earlier, (higher, lower) = _compared_levels(effect)
    is_reversed = effect.is_negative
    size, evidence = _size_and_evidence(effect, is_reversed)
    if earlier:
        amount = f"a factor of {size}" if effect.is_log else size
        return f"{_simple_effects_text(effect)}. The two differ by {amount} ({evidence})"
    if is_reversed:
        higher, lower = lower, higher
    comparison = f"times as high at {higher} as" if effect.is_log else f"higher at {higher} than"
    return f"the mean was {size} {comparison} at {lower} ({evidence})"


def group_lead_text(effect: FactorEffect) -> str:
    """Say which of two groups has the higher overall mean, as in "higher for A than for B (by 3, 95% interval …)"."""
    assert effect.pair
    is_reversed = effect.is_negative
    higher, lower = reversed(effect.pair.phrases) if is_reversed else effect.pair.phrases
    context = f" with {effect.names.phrase(effect.pair.context)}" if effect.pair.context else ""
    size, evidence = _size_and_evidence(effect, is_reversed)
    amount = f"a factor of {size}" if effect.is_log else size
    return f"higher for {higher} than for {lower}{context} (by {amount}, {evidence})"


def _simple_effects_text(effect: FactorEffect) -> str:
    """Give the two effects whose difference is an interaction. The stronger comes first, and is turned to be positive.

    Their difference alone is easily read the wrong way round, as when both effects are negative.
    """
    *earlier, last = _compared_levels(effect)
    sizes = np.log(effect.simple_effects()) if effect.is_log else np.array(effect.simple_effects())
    stronger = int(np.argmax(np.abs(sizes)))
    level, baseline = earlier[0]
    if sizes[stronger] < 0:
        sizes, level, baseline = -sizes, baseline, level
    if effect.is_log:
        sizes = np.exp(sizes)
    subject = _between("the mean", (level, baseline), effect) if len(earlier) == 1 else _inner_interaction(effect)
    values = (f"{number(sizes[side], _sign(effect))} at {last[side]}" for side in (stronger, 1 - stronger))
    return f"{subject} was {listed(values)}"


def _compared_levels(effect: FactorEffect) -> Sequence[_Levels]:
    """Return in words the two levels that a contrast compares of each factor."""
    return [
        (effect.names.phrase({factor: level}), effect.names.phrase({factor: baseline}))
        for factor, (level, baseline) in (effect.compared or {}).items()
    ]


def _between(quantity: str, levels: _Levels, effect: FactorEffect) -> str:
    """Compare a quantity between two levels, as in "the mean at A=2 minus the mean at A=1"."""
    operation = "divided by" if effect.is_log else "minus"
    return f"{quantity} at {levels[0]} {operation} {quantity} at {levels[1]}"


def _inner_interaction(effect: FactorEffect) -> str:
    """Name the interaction of all of a term's factors but the last."""
    return f"the interaction of {listed(map(effect.names.key, effect.term[:-1]))}"


def _size_and_evidence(effect: FactorEffect, is_reversed: bool) -> tuple[str, str]:
    """Write a contrast's size, and its interval with p. If `is_reversed`, its two levels change places."""
    mean, low, high, _, _ = effect.estimate
    if is_reversed:
        mean, low, high = (1 / mean, 1 / high, 1 / low) if effect.is_log else (-mean, -high, -low)
    sign = _sign(effect)
    interval = f"95% interval {number(low, sign)} to {number(high, sign)}, " if np.isfinite(low) else ""
    return number(mean, sign), interval + p_text(effect.p_holm)


def _sign(effect: FactorEffect) -> str:
    """Return the sign of a contrast's unit. A ratio has none."""
    return "" if effect.is_log else unit_sign(effect.design.measure)
