"""The verdict on a claim in words, with what was measured and what the claim needs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wmlab.analysis.phrases import as_sentence, mean_number
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import levels_text, number
from wmlab.analysis.words import listed
from wmlab.studies.claims import FEWEST_MEMBERS, INCONCLUSIVE, verdict
from wmlab.studies.evidence import Evidence


def describe_verdict(statement: str, outcome: str) -> str:
    """Quote a claim, and give its verdict."""
    return f"The claim “{statement.removesuffix('.')}” is {outcome}."


def describe_evidence(evidence: Evidence) -> str:
    """Say what was measured at the least favourable level, what the claim needs, and what else the reader must know."""
    sentences = [_describe_values(evidence), _describe_requirement(evidence), *_describe_doubts(evidence)]
    return " ".join([*sentences, *_describe_chance(evidence)])


def measure_text(evidence: Evidence, level: dict[str, Any]) -> str:
    """Name the claim's measure, with any of its arguments that are part of that name."""
    return evidence.claim.definition.words.format(**level)


def side_names(evidence: Evidence) -> list[str]:
    """Name the sides of a claim for running text."""
    return list(evidence.claim.called) or [evidence.names.phrase(side) for side in evidence.claim.sides]


def whom_text(evidence: Evidence, level: dict[str, Any]) -> str:
    """Name the condition that a claim with a single side is about at one level."""
    claim = evidence.claim
    return evidence.names.phrase(claim.definition.settings_in(level | claim.a))


def _probe_text(evidence: Evidence, level: dict[str, Any]) -> str:
    """Name the level of a probe that a claim's level is at, or return nothing if it is at none."""
    return evidence.names.levels(level["probe"], [level["level"]]) if "level" in level else ""


def _describe_values(evidence: Evidence) -> str:
    """Give each side's mean at the least favourable level, and the effect with its interval."""
    claim = evidence.claim
    mean, low, high = map(float, evidence.estimate[:3])
    level, samples = claim.at[evidence.worst_level], evidence.samples[evidence.worst_level]
    place = f"at {probe}" if (probe := _probe_text(evidence, level)) else ""
    if len(claim.at) > 1:
        place = f"in the least favourable of the claim's {len(claim.at)} cases{', ' if place else ''}{place}"
    interval = ""
    if np.isfinite(low):
        widened = f", corrected for the {len(claim.at)} cases" if len(claim.at) > 1 else ""
        interval = f" (95% interval {number(low)} to {number(high)}{widened})"
    if claim.b is None:
        whom = whom_text(evidence, level)
        values = mean_number(samples[0]) + (f" for {whom}" if whom else "")
    else:
        means = (
            f"{mean_number(sample)} for {name}" for sample, name in zip(samples, side_names(evidence), strict=True)
        )
        remark = " (geometric means)" if samples[0].measure.scale == "log" else ""
        values = f"{listed(means)}{remark}, a {_kind_of_effect(evidence)} of {number(mean)}"
    return as_sentence(f"{place}," if place else "", f"the {measure_text(evidence, level)} was {values}{interval}")


def _kind_of_effect(evidence: Evidence) -> str:
    if evidence.claim.b is None:
        return "value"
    return "ratio" if evidence.claim.definition.scale == "log" else "difference"


def _describe_requirement(evidence: Evidence) -> str:
    """Say where the value or the effect has to lie for the claim to hold."""
    claim = evidence.claim
    region = f"between {claim.margin[0]:g} and {claim.margin[1]:g}" if claim.expect == "within" else ""
    text = f"The claim needs a {_kind_of_effect(evidence)} {region or f'{claim.expect} {claim.margin:g}'}"
    if _has_undecided_interval(evidence):
        return f"{text}, and the interval neither shows that nor rules it out."
    return f"{text}."


def _has_undecided_interval(evidence: Evidence) -> bool:
    estimate = evidence.estimate
    return int(estimate.n) >= FEWEST_MEMBERS and verdict(estimate, evidence.claim.region) == INCONCLUSIVE


def _describe_doubts(evidence: Evidence) -> Iterator[str]:
    """Say why a claim is inconclusive, where its interval alone would decide it."""
    if evidence.failure_note:
        yield f"No verdict is possible, because in one condition {evidence.failure_note}."
    elif evidence.estimate.n < FEWEST_MEMBERS:
        yield f"A verdict needs at least {FEWEST_MEMBERS} members in each condition."
    elif evidence.verdict == INCONCLUSIVE and not _has_undecided_interval(evidence):
        yield "The interval leaves out the members that failed, and the result may be due to leaving them out."
    if evidence.most_diverged and not evidence.failure_note:
        yield f"The means leave out members that diverged, {evidence.most_diverged} at most."


def _describe_chance(evidence: Evidence) -> Iterator[str]:
    """Say where the scores behind the least favourable level are worse than chance, or else what chance is."""
    claim, level = evidence.claim, evidence.claim.at[evidence.worst_level]
    metrics = claim.definition.scores(*claim.definition.arguments_in(level))
    sentences = []
    for condition, name in zip(evidence.conditions_by_level[evidence.worst_level], side_names(evidence), strict=True):
        failed = {metric: condition.samples[metric] for metric in metrics}
        failed = {metric: sample for metric, sample in failed.items() if sample.is_worse_than_chance}
        if failed:
            place = (
                f" at {levels_text(list(failed), replace(condition, names=evidence.names))}"
                if next(iter(failed)).probe
                else ""
            )
            subject = name if claim.b else whom_text(evidence, level) or "the mean"
            sentences.append(as_sentence(f"{subject} was worse than chance{place}, {_beside_chance(failed)}"))
    yield from sentences
    chance = evidence.samples[evidence.worst_level][0].chance
    if not sentences and chance is not None and claim.definition.is_score:
        yield f"Chance is {number(chance)}."


def _beside_chance(scores: dict[Metric, Sample]) -> str:
    """Set scores beside chance: errors on a log scale as its multiples, and other scores as they are."""
    first = next(iter(scores.values()))
    chances = listed(dict.fromkeys(number(sample.chance or 0) for sample in scores.values()))
    if first.measure.scale != "log":
        return f"which is {chances}"
    multiples = listed(number(sample.mean / (sample.chance or np.nan)) for sample in scores.values())
    return f"with {multiples} times the error at chance ({chances})"
