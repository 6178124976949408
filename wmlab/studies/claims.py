"""Published claims as data, and the rule for the verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module, resources
from typing import Any, Literal

import numpy as np
import yaml

from wmlab.analysis import statistics
from wmlab.analysis.samples import Sample, difference
from wmlab.studies.measures import ClaimMeasure

STUDIES = ("montero", "jovanovich")  # each has claims.yaml, paper.yaml, and `MEASURES` in measures.py
REPLICATED = "replicated"
CONTRADICTED = "contradicted"
INCONCLUSIVE = "inconclusive"
NOT_RUN = "not run"
FIGURE_NAME = "claims"  # of the figure that shows the measures of an experiment's claims
FEWEST_MEMBERS = 3  # with fewer, every claim is inconclusive
_WORST_VERDICT_FIRST = (CONTRADICTED, INCONCLUSIVE, REPLICATED)

MeanOrEffect = statistics.Estimate | statistics.Effect  # the estimate for a claim with one side, or with two
Region = tuple[float, float]  # the lower and upper bound of what is claimed, of which one may be infinite
Expectation = Literal["below", "above", "within"]


@dataclass(frozen=True)
class Claim:
    """A published claim: the effect of `a` against `b`, or the mean of `a` alone, lies below, above or within `margin`.

    The claim must hold at every one of its levels, which are the entries of `at`.
    """

    claim: str  # a short name
    source: str  # where the study makes the claim
    statement: str  # the claim in words
    experiment: str  # the experiment that tests it
    measure: str  # a name in the study's `MEASURES`
    expect: Expectation
    margin: Any  # a bound, or [low, high] for `within`
    a: dict[str, Any] = field(default_factory=dict)  # the settings that pick one side's condition
    b: dict[str, Any] | None = None  # the same for the side that it is compared with, if there is one
    at: list[dict[str, Any]] = field(default_factory=lambda: [{}])  # further settings, or the measure's arguments
    published: str = ""  # what the study itself reported
    figure: str = ""  # the name of the experiment's figure that shows the claim
    called: Sequence[str] = ()  # what a verdict calls the two sides, where their settings would not tell a reader
    is_conjecture: bool = False  # the study proposed it, and did not test it
    study: str = STUDIES[0]

    @property
    def definition(self) -> ClaimMeasure:
        """The measure that the claim names, as its study defines it."""
        return import_module(f"wmlab.studies.{self.study}.measures").MEASURES[self.measure]

    @property
    def sides(self) -> list[dict[str, Any]]:
        """The settings of `a`, and those of `b` if the claim is a comparison."""
        return [self.a] if self.b is None else [self.a, self.b]

    @property
    def region(self) -> Region:
        """The range in which the mean or the effect is claimed to lie."""
        if self.expect == "within":
            return self.margin[0], self.margin[1]
        return (-np.inf, self.margin) if self.expect == "below" else (self.margin, np.inf)


def published_claims() -> list[Claim]:
    """Read the claims of every study from its claims.yaml."""
    claims = []
    for study in STUDIES:
        file = resources.files(f"wmlab.studies.{study}") / "claims.yaml"
        claims += [Claim(**entry, study=study) for entry in yaml.safe_load(file.read_bytes())]
    return claims


def verdict(estimate: MeanOrEffect, region: Region) -> str:
    """Return "replicated" if the estimate's whole interval lies in the region, and "contradicted" if none of it does.

    Anything else is inconclusive. For a region with two finite bounds, this is an equivalence test.
    """
    low, high = region
    if estimate.n < FEWEST_MEMBERS:
        return INCONCLUSIVE
    if low < estimate.low and estimate.high < high:
        return REPLICATED
    if estimate.high <= low or high <= estimate.low:
        return CONTRADICTED
    return INCONCLUSIVE


def verdict_over_levels(samples: Sequence[Sequence[Sample]], region: Region) -> tuple[str, int, MeanOrEffect]:
    """Return the verdict over all levels, the index of the level least favourable to the claim, and its estimate.

    `samples` has, for each level, a sample for each side. The intervals get Bonferroni's correction for the levels.
    """
    alpha = statistics.ALPHA / len(samples)
    estimates = [_estimate(sides, alpha) for sides in samples]
    verdicts = [
        INCONCLUSIVE if _may_be_due_to_failures(sides, estimate, region, alpha) else verdict(estimate, region)
        for sides, estimate in zip(samples, estimates, strict=True)
    ]
    low, high = region

    def support_at(level: int) -> tuple[int, float]:
        mean = estimates[level].mean
        depth_in_region = min(mean - low, high - mean)
        return _WORST_VERDICT_FIRST.index(verdicts[level]), float(depth_in_region)

    worst_level = min(range(len(samples)), key=support_at)
    return verdicts[worst_level], worst_level, estimates[worst_level]


def _estimate(sides: Sequence[Sample], alpha: float) -> MeanOrEffect:
    """Return the mean of a single side, or the effect of the first side against the second."""
    if len(sides) == 1:
        return sides[0].estimate(alpha)
    return difference(sides[0], sides[1], alpha).effect


def _may_be_due_to_failures(sides: Sequence[Sample], estimate: MeanOrEffect, region: Region, alpha: float) -> bool:
    """Say whether leaving out the members that failed may have made the verdict.

    If members were left out, a claim that one side leads must hold in the rank test too. Any other claim stands unless
    over a tenth of a side diverged.
    """
    if isinstance(estimate, statistics.Effect) and np.isinf(region).any() and any(side.left_out for side in sides):
        return not estimate.p < alpha
    return any(10 * side.diverged > len(side.values) for side in sides)
