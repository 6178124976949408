"""The answer of a fit: which model wins, by how much and how surely, and what the reader must know of the fits."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from wmlab.analysis.comparison import Comparison
from wmlab.analysis.phrases import p_text
from wmlab.analysis.summary import level_text, listed, number, with_interval
from wmlab.analysis.words import series
from wmlab.protocols.fit_tables import column_of
from wmlab.store.identity import grouped
from wmlab.workflows.fit.comparison import FitCriterion, Gap, Ranking
from wmlab.workflows.fit.fitted import PERSON, FittedModels, protocol_of
from wmlab.workflows.fit.tables import count_of_people, gap_to_guesser, leads_over_guesser

_MOST_NAMED = 10  # people, in one sentence
_MOST_CAUSES = 3
_MOST_PAIRS = 3  # of groups
_NOTABLE_SHARE = 0.1  # of people at a bound; the table has the smaller shares too


def about_the_ranking(fitted: FittedModels) -> Iterator[str]:
    """Say which model wins, whether the other criteria and the groups agree, and how random guessing does."""
    ranking = fitted.ranking()
    if len(ranking.models) > 1:
        yield f"{_verdict(ranking)} {_wins(ranking)}"
        yield from _further_gaps(ranking)
        yield from _other_criteria(fitted, ranking)
        yield from _groups(fitted, ranking)
    else:
        total = fitted.scores(ranking.criterion.column).sum().iloc[0]
        yield f"Summed over {_people(ranking)}, the {ranking.criterion.name} of {ranking.leader} is {total:,.1f}."
    yield from _guesser(fitted, ranking)


def about_the_parameters(model: str, parameters: pd.DataFrame) -> Iterator[str]:
    """Give a model's mean parameters if there is one group, and the bounds at which many people lie."""
    if parameters.empty or model not in set(parameters["model"]):
        return
    rows = parameters[parameters["model"] == model]
    rows = rows.assign(column=list(map(column_of, rows["parameter"], rows["level"])))
    if rows["group"].nunique() == 1:
        means = (f"{row.column} = {with_interval(row.mean, row.low, row.high)}" for row in rows.itertuples())
        intervals = ", with their 95% intervals," if rows["low"].notna().any() else ""
        text = f"The mean parameters of {model}{intervals} are {listed(means, most=12)}."
        if on_log_scale := list(rows[rows["average"] == "geometric"]["parameter"].unique()):
            text += f" For {listed(on_log_scale, most=12)}, the mean is geometric."
        yield text
    at_bounds = []
    for column, groups in rows.groupby("column", sort=False):
        for side in ("lower", "upper"):
            share = np.average(groups[f"at_{side}_bound"], weights=groups["n"])
            if share >= _NOTABLE_SHARE:
                bound = groups[f"{side}_bound"].iloc[0]
                at_bounds.append(f"{column} is at its {side} bound of {bound:g} for {share:.0%} of the people")
    if at_bounds:
        yield (
            f"In the fits of {model}, some values lie at a bound of the range that the fit allowed: "
            f"{listed(at_bounds)}. Those people are included in all results."
        )


def about_groups(compared: Sequence[Comparison]) -> Iterator[str]:
    """Say in which of one model's parameters each two groups differ."""
    of_each_pair = grouped(compared, lambda comparison: id(comparison.pair))
    for of_pair in of_each_pair[:_MOST_PAIRS]:
        groups = f"The two groups ({' and '.join(side.name for side in of_pair[0].pair.sides)})"
        tested = [comparison for comparison in of_pair if not comparison.reason_to_withhold()]
        clear = [f"{_parameter(test)} ({_means_and_p(test)})" for test in tested if test.is_clear]
        unclear = [_parameter(test) for test in tested if not test.is_clear]
        if clear:
            yield f"{groups} clearly differ in {listed(clear, most=12)}."
        if unclear:
            yield f"{'They' if clear else groups} do not clearly differ in {series(unclear, 'or')}."
        if not tested:
            yield f"{groups} have too few people to be compared."
    if len(of_each_pair) > _MOST_PAIRS:
        yield "The other pairs of groups are compared in contrasts.csv."


def about_the_fits(fitted: FittedModels) -> Iterator[str]:
    """Name the people who are left out, and the fits that may have missed their optimum."""
    for model in fitted.jobs_by_model:
        if model not in fitted.models:
            cause = fitted.failures[fitted.failures["model"] == model]["failure"].iloc[0]
            yield f"The fit of {model} failed for every person, so that model is left out. For example: {cause}"
    if fitted.models:
        yield from _left_out(fitted)
    if fitted.groups:
        yield from _disagreeing_starts(fitted)
    if not fitted.has_same_folds and any(protocol_of(job).folds for job in fitted.all_jobs):
        yield (
            "These models were not cross-validated on the same folds, so they are compared by AIC. To compare them on "
            "held-out trials, fit them all in one command."
        )


def gap_text(gap: Gap) -> str:
    """Write a gap for running text, with its interval if there are people enough for one."""
    return number(gap.mean) + interval_text(gap.low, gap.high)


def interval_text(low: float, high: float, remark: str = "") -> str:
    """Write an interval in brackets after a space, or nothing if there are too few people for one."""
    return "" if np.isnan(low) else f" (95% interval {number(low)} to {number(high)}{remark})"


def remark_on_tie(low: float, criterion: FitCriterion) -> str:
    """Say after a space why an unclear lead is so although its interval lies above 0. Say nothing if it does not."""
    return f" A lead of up to {criterion.tie:g} counts as a tie, as the fits are no more exact." if low > 0 else ""


def _verdict(ranking: Ranking) -> str:
    """Say whether there is a winner, and give the gap to the second model unless that ties with the first."""
    criterion = ranking.criterion
    responses = f"the responses of the {_people(ranking)}"
    no_winner = f"No model is clearly the best account of {responses}"
    if ranking.equals:
        text = (
            f"{no_winner}: {_fit_equally_well(ranking)}. For every person, their {criterion.name} differs by "
            f"{criterion.tie:g} or less."
        )
        others = [model for model in ranking.contenders if model not in ranking.equals]
        return f"{text} They are not clearly better than {listed(others)} either." if others else text
    runner_up = ranking.models[1]
    gap = ranking.gaps[runner_up]
    correction = f", corrected for {ranking.comparisons} comparisons" if ranking.comparisons > 1 else ""
    rival = f"the next best model, {runner_up}," if len(ranking.models) > 2 else runner_up
    lead = f"It leads {rival} by {number(gap.mean)} per person in {criterion.name}"
    lead += interval_text(gap.low, gap.high, correction)
    if not ranking.contenders:
        return f"Of the {len(ranking.models)} models, {ranking.leader} is the best account of {responses}. {lead}."
    if len(ranking.behind) == 1:
        return f"One person is too few to say which model is best. The best fit is that of {ranking.leader}. {lead}."
    caveat = "" if gap.is_clear else remark_on_tie(gap.low, criterion)
    return (
        f"{no_winner}. On average, {ranking.leader} fits best, but it is not clearly better than "
        f"{listed(ranking.contenders)}. {lead}.{caveat}"
    )


def _fit_equally_well(ranking: Ranking) -> str:
    return f"{listed([ranking.leader, *ranking.equals])} fit equally well"


def _further_gaps(ranking: Ranking) -> Iterator[str]:
    """Say how far the leader is ahead of the models that the verdict left out, if there are any."""
    in_verdict = ranking.equals or ranking.models[1:2]
    gaps = [f"{model} by {gap_text(gap)}" for model, gap in ranking.gaps.items() if model not in in_verdict]
    if gaps:
        yield f"In {ranking.criterion.name} per person, {ranking.leader} leads {listed(gaps, most=5)}."


def _wins(ranking: Ranking) -> str:
    """Say for how many people each model is the best, and for how many the best models tie."""
    wins = ranking.wins[ranking.wins > 0].sort_values(ascending=False, kind="stable")
    if wins.empty:
        return "For every person, two or more models tie for best."
    counts = [f"{model} for {count_of_people(count)}" for model, count in wins.items()]
    text = f"Taking each person separately, the best model is {listed(counts, most=8)}."
    if ties := len(ranking.behind) - wins.sum():
        text += f" For {count_of_people(ties)}, two or more models tie for best."
    return text


def _other_criteria(fitted: FittedModels, ranking: Ranking) -> Iterator[str]:
    """Say whether the criteria that do not decide put the same model first, and whether they are surer of it."""
    others = [fitted.ranking(criterion) for criterion in fitted.criteria[1:]]
    leader = ranking.leader
    dissenting = [other for other in others if other.behind[leader].mean() > other.criterion.tie]
    surer = [other for other in others if ranking.contenders and other.leader == leader and not other.contenders]
    cases = [
        f"By {other.criterion.name}, {other.leader} is better than {leader}, with a lead per person of "
        f"{gap_text(other.gaps[leader])}."
        for other in dissenting
    ]
    cases += [
        f"By {other.criterion.name}, {leader} is clearly the best, with a lead per person of "
        f"{gap_text(other.gaps[other.models[1]])}."
        for other in surer
    ]
    if dissenting:
        yield " ".join(["The criteria disagree about which model is best.", *cases])
    elif surer:
        yield " ".join(["The criteria disagree about whether any model is clearly the best.", *cases])
    else:
        yield f"No model is ahead of {leader} by {' or by '.join(other.criterion.name for other in others)} either."


def _groups(fitted: FittedModels, ranking: Ranking) -> Iterator[str]:
    """Say which model leads in each group."""
    if len(fitted.groups) < 2:
        return
    outcomes = []
    for group in fitted.groups:
        of_group = fitted.ranking(group=group)
        standing = "fits best, but not clearly so" if of_group.contenders else "is clearly the best"
        outcome = _fit_equally_well(of_group) if of_group.equals else f"{of_group.leader} {standing}"
        outcomes.append(f"Among the people with {group}, {outcome}.")
    yield " ".join(outcomes[:_MOST_NAMED])


def _guesser(fitted: FittedModels, ranking: Ranking) -> Iterator[str]:
    """Say how far the leader is ahead of random guessing, and name the people for whom it is not."""
    gap = gap_to_guesser(fitted, ranking)
    if np.isnan(gap.mean):
        return
    opening = f"Compared with random guessing, {ranking.leader} is"
    criterion = ranking.criterion.name
    if gap.is_clear or (len(ranking.behind) == 1 and gap.mean > ranking.criterion.tie):
        text = f"{opening} better by {number(gap.mean)} per person in {criterion}."
        leads = leads_over_guesser(fitted, ranking)
        if len(guessers := leads.index[leads <= 0]):
            text += f" It is no better than guessing for {_named(guessers)}."
        yield text
    else:
        yield f"{opening} not clearly better: its lead per person in {criterion} is {gap_text(gap)}."


def _left_out(fitted: FittedModels) -> Iterator[str]:
    """Name the people whom some model has no fit for, with the causes."""
    left_out = fitted.is_counted.index[~fitted.is_counted]
    if left_out.empty:
        return
    verb = "is" if len(left_out) == 1 else "are"
    text = (
        f"{count_of_people(len(left_out))} {verb} left out of all results, because not every model could be fitted to "
        f"their responses: {_named(left_out, most=len(left_out))}."
    )
    failures = fitted.failures[fitted.failures["model"].isin(fitted.models)]
    for cause, rows in list(failures.groupby("failure", sort=False))[:_MOST_CAUSES]:
        people = pd.MultiIndex.from_frame(rows[PERSON].drop_duplicates())
        text += f" The fit of {listed(rows['model'].unique())} failed for {_named(people)}: {str(cause).rstrip('.')}."
    yield text


def _disagreeing_starts(fitted: FittedModels) -> Iterator[str]:
    """Name the fits whose best optimum only one start reached."""
    disagrees = fitted.scores("starts_disagree").astype(bool)
    cases = [f"{model} for {_named(flags.index[flags])}" for model, flags in disagrees.items() if flags.any()]
    if cases:
        yield (
            f"In {disagrees.sum(axis=None)} of the {disagrees.size} fits, the optimiser reached its best result from "
            f"no more than one starting point, so it may have missed a better one: {'; '.join(cases)}. To check, fit "
            "again with a larger fit.starts."
        )


def _parameter(comparison: Comparison) -> str:
    """Name the parameter of a comparison, with its level if it differs by condition."""
    return column_of(comparison.label, level_text(comparison.metric, comparison.pair.a).replace(" ", ","))


def _means_and_p(comparison: Comparison) -> str:
    first, second = comparison.samples
    return f"{number(first.mean)} against {number(second.mean)}; {p_text(comparison.p_holm)}"


def _people(ranking: Ranking) -> str:
    return count_of_people(len(ranking.behind))


def _named(people: pd.Index, most: int = _MOST_NAMED) -> str:
    """Name some people, as in "ids 3 and 7 with group=patient", from pairs of a group and an id."""
    texts = []
    for of_group in grouped(people, lambda person: person[0]):
        group, ids = of_group[0][0], [str(person[1]) for person in of_group]
        text = f"{'id' if len(ids) == 1 else 'ids'} {listed(ids, most)}"
        texts.append(f"{text} with {group}" if group else text)
    return ", and ".join(texts)
