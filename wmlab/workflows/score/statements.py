"""The sentences of a scorecard."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from wmlab.analysis.settling import LEAST_FALL
from wmlab.analysis.summary import listed, number
from wmlab.analysis.words import capitalised, counted
from wmlab.people import card
from wmlab.store.identity import grouped
from wmlab.workflows.score.entries import LEAST_SHARE_LEARNED, Entry
from wmlab.workflows.score.notes import ALL_DIVERGED, ALWAYS_BETTER, ALWAYS_WORSE, DIVERGED_WITH_MORE, MISSED_BY_SCORED
from wmlab.workflows.score.scorecard import Scorecard, Standing

_HOW_EFFECTS_ARE_JUDGED = (
    f"Models were scored on version {card.VERSION} of wmlab's scorecard. Each effect was computed within every member "
    "of a model, and within every person. A model matches people on an effect if the 95% interval of its mean minus "
    "people's mean lies inside the effect's margin. It differs if that interval lies wholly outside the margin. "
    "Otherwise the verdict is unclear."
)
_WHO_MAY_MATCH = (
    f"A model could neither match people nor be ranked in a task unless {LEAST_SHARE_LEARNED:.0%} of its members "
    "learned the task."
)
_HOW_NETWORKS_ARE_TREATED = (
    "In each task, a network's noise was fitted to people's overall error, and never to an effect. New networks were "
    "then trained at that noise and scored. A network was not ranked if it was still improving, which means that its "
    f"training loss fell by over {LEAST_FALL:.0%} between the last two quarters of training."
)
_HOW_MODELS_ARE_COMPARED = (
    "Models were compared with each other by Welch's test, with Holm's correction over all pairs of models and all "
    "effects."
)
_WHAT_A_MATCH_IS = (
    "A model matches if its effect is clearly within a margin of the effect in people. That margin is usually half "
    "of the effect in people."
)
_LIMIT_OF_A_MATCH = "A match does not show that a model remembers as people do."
_LIMITS_OF_NETWORKS = (
    "People use one memory for all tasks, whereas separate networks are trained for each task, with their noise "
    "fitted to people's overall error in that task. The intervals do not include the uncertainty of the fitted noise."
)
_QUICK = "This is a quick run, with fewer members than a full one."
_QUICK_NETWORKS = "It also tries fewer levels of noise, but trains its networks for just as long."
_PLAIN_REMARKS = {
    ALWAYS_WORSE: "the networks made more errors than people even at the lowest level of noise",
    ALWAYS_BETTER: "the networks made fewer errors than people even at the highest level of noise",
    DIVERGED_WITH_MORE: "the networks diverged at every level of noise that might have given people's error",
    ALL_DIVERGED: "the networks diverged at every level of noise",
    MISSED_BY_SCORED: "the networks that were scored are far from people's error, although their noise was fitted",
}
_MOST_PAIRS = 6  # with more, the answer counts the pairs that were told apart


def answer(scorecard: Scorecard) -> list[str]:
    """Return the count of each model's verdicts, remarks on models, a line for each effect, and then on pairs."""
    counts = map(_count_of_verdicts, scorecard.models.values())
    return [
        " ".join([*counts, _WHAT_A_MATCH_IS, *_caution_on_counts(scorecard)]),
        *about_models(scorecard),
        *(_about_effect(scorecard, effect) for effect in scorecard.standings),
        *_about_pairs(scorecard),
        _about_people(scorecard),
    ]


def method(scorecard: Scorecard) -> str:
    """Return a paragraph on how the verdicts were reached, without the rules that no model of this run came under."""
    sentences = [_HOW_EFFECTS_ARE_JUDGED]
    if any(entry.condition.was_trained for entry in scorecard.entries):
        sentences.append(_WHO_MAY_MATCH)
    if scorecard.has_networks:
        sentences.append(_HOW_NETWORKS_ARE_TREATED)
    if len(scorecard.differences):
        sentences.append(_HOW_MODELS_ARE_COMPARED)
    return " ".join(sentences)


def notices(scorecard: Scorecard) -> list[str]:
    """Return the notice of what a match does not show, after one that the run was quick if it was."""
    quick, limits = _QUICK, _LIMIT_OF_A_MATCH
    if scorecard.has_networks:
        quick, limits = f"{quick} {_QUICK_NETWORKS}", f"{limits} {_LIMITS_OF_NETWORKS}"
    is_quick = any(entry.notes.is_quick for entry in scorecard.entries)
    return [quick, limits] if is_quick else [limits]


def about_models(scorecard: Scorecard) -> list[str]:
    """Return a line of remarks for each model that needs any."""
    lines = (" ".join(_remarks_on_model(entries)) for entries in scorecard.models.values())
    return [line for line in lines if line]


def caveats(scorecard: Scorecard) -> Iterator[str]:
    """Yield the warnings on networks that were not trained as the card prescribes, or that miss people's error."""
    for entries in scorecard.models.values():
        name = entries[0].phrase
        prescribed = entries[0].notes.card_steps
        if other_steps := sorted({entry.steps for entry in entries if entry.steps and entry.steps != prescribed}):
            yield (
                f"Members of {name} were trained for {listed(f'{steps:,}' for steps in other_steps)} steps, but "
                f"the scorecard prescribes {prescribed:,}. Their verdicts cannot be compared with those of other runs."
            )
        remarked = [entry for entry in entries if entry.noise_remark]
        for group in grouped(remarked, lambda entry: entry.noise_remark):
            errors = [
                f"{number(entry.errors[0])} in {_task(entry.task)} (people: {number(entry.errors[1])})"
                for entry in group
            ]
            yield f"For {name}, {in_plain_words(group[0].noise_remark)}. Their overall error is {_all_of(errors)}."


def in_plain_words(remark: str) -> str:
    """Return a remark on a network's noise, as jobs and CSV files store it, in the words that a reader gets."""
    return _PLAIN_REMARKS.get(remark, remark)


def title_with_unit(effect: card.CardEffect) -> str:
    """Return an effect's title as it heads a row or a panel."""
    return f"{effect.title} ({effect.unit.strip()})" if effect.unit else effect.title


def size_text(value: float, effect: card.CardEffect, with_unit: bool = True) -> str:
    """Write a value of an effect with the effect's digits, or a dash if it is missing."""
    if not np.isfinite(value):
        return number(value)
    rounded = round(value, effect.digits) + 0  # adding 0 turns -0.0 into 0.0
    unit = effect.unit if with_unit else ""
    return f"{rounded:.{effect.digits}f}{unit}".replace("-", "−")


def _count_of_verdicts(entries: Sequence[Entry]) -> str:
    """Say on how many effects a model matches people, on how many it differs, and on how many that is unclear."""
    verdicts = [verdict for entry in entries for verdict in entry.verdicts["verdict"]]
    matches, differs, unclear = map(verdicts.count, (card.MATCHES, card.DIFFERS, card.UNCLEAR))
    text = capitalised(
        f"{entries[0].phrase} was tested on {counted(len(verdicts), 'effect')}: it matches people on "
        f"{matches or 'none'} and differs from them on {differs or 'none'}"
    )
    return f"{text}, while {unclear} {'is' if unclear == 1 else 'are'} unclear." if unclear else f"{text}."


def _caution_on_counts(scorecard: Scorecard) -> Iterator[str]:
    """Say in how many tasks a model's verdicts may only show that it was not trained well enough."""
    for entries in scorecard.models.values():
        if marked := sum(bool(entry.mark) for entry in entries):
            where = f"{marked} of {len(entries)} tasks" if len(entries) > 1 else _task(entries[0].task)
            yield (
                f"In {where}, {entries[0].phrase} missed the criterion of learning "
                "or was still improving when training ended."
            )


def _remarks_on_model(entries: Sequence[Entry]) -> Iterator[str]:
    """Say in which tasks a model failed, was still improving or could not take part, and who gave its parameters."""
    name = entries[0].phrase
    if failed := [f"{_task(entry.task)} ({entry.failure})" for entry in entries if not entry.has_learned]:
        yield (
            f"Too few members of {name} learned {_all_of(failed)}. A model can match people in a task only if at least "
            f"{LEAST_SHARE_LEARNED:.0%} of its members (its separately trained copies) learned that task."
        )
    if improving := [_task(entry.task) for entry in entries if entry.is_still_improving]:
        yield (
            f"When its training ended, {name} was still improving in {_all_of(improving)}, so it is left out there "
            "when the models are ranked by how near they are to people."
        )
    if entries[0].notes.reference:
        yield f"The parameters of {name} were fitted to {entries[0].notes.reference}."
    tasks_done = [entry.task for entry in entries]
    if cannot_do := [_task(task) for task in entries[0].notes.cannot_do if task not in tasks_done]:
        yield f"There is no score for {name} in {_any_of(cannot_do)}, which it cannot do."


def _about_effect(scorecard: Scorecard, name: str) -> str:
    """Say what an effect is, give every model's verdict on it, and say which model is nearest to people."""
    effect = card.EFFECTS[name]
    standings = scorecard.standings[name]
    first_row = standings[0].row
    definition = f"The effect “{effect.title}” is {effect.contrast}."
    if np.isnan(first_row["people_low"]):
        return f"{definition} It cannot be judged, because fewer than two of the people have all of those trials."
    sentences = [definition, f"In people it is {size_text(first_row['people'], effect)}."]
    by_verdict = {
        verdict: [standing for standing in standings if standing.row["verdict"] == verdict]
        for verdict in (card.MATCHES, card.DIFFERS, card.UNCLEAR)
    }
    if by_verdict[card.MATCHES]:
        sentences.append(f"That is matched by {_with_values(by_verdict[card.MATCHES])}.")
    for group in grouped(by_verdict[card.DIFFERS], lambda standing: standing.row["difference"] > 0):
        behaviour = effect.more if group[0].row["difference"] > 0 else effect.less
        sentences.append(f"Compared with people, {_with_values(group[:1])} {behaviour}.")
        if len(group) > 1:
            sentences.append(f"The same is true of {_with_values(group[1:])}.")
    for group in grouped(by_verdict[card.UNCLEAR], _why_unclear):
        sentences.append(f"The verdict on {_with_values(group)} is unclear, because {_why_unclear(group[0])}.")
    return " ".join([*sentences, *_who_is_nearest(scorecard, name)])


def _why_unclear(standing: Standing) -> str:
    """Return the reason for an unclear verdict, as a clause."""
    row, effect = standing.row, standing.effect
    if not standing.entry.has_learned:
        return "too few members learned the task"
    if np.isnan(row["difference_low"]):
        return "fewer than two members have all of those trials"
    is_inside_margin = -row["margin"] < row["difference_low"] and row["difference_high"] < row["margin"]
    if not is_inside_margin:
        margin = size_text(row["margin"], effect)
        return f"the difference from people could be either smaller or larger than the margin of {margin}"
    if effect.needs_alike:
        return f"a model cannot match here if it differs from people on “{card.EFFECTS[effect.needs_alike].title}”"
    return f"a model can match here only if it clearly shows the effect “{card.EFFECTS[effect.needs_above_zero].title}”"


def _who_is_nearest(scorecard: Scorecard, effect: str) -> Iterator[str]:
    """Say which ranked model is nearest to people, unless only one model did the task."""
    standings = scorecard.standings[effect]
    ranking = scorecard.ranking(effect)
    if len(standings) == 1:
        return
    if not ranking:
        yield "No model qualifies for the ranking by nearness to people."
        return
    first, *rivals = (standing.entry.phrase for standing in scorecard.nearest(effect))
    if len(ranking) == 1:
        yield f"Only {first} qualifies for the ranking by nearness to people."
        return
    among = "Of the models that can be ranked, the" if len(ranking) < len(standings) else "The"
    doubt = f", but it is not clearly nearer than {listed(rivals)}" if rivals else ""
    yield f"{among} nearest to people is {first}{doubt}."


def _about_pairs(scorecard: Scorecard) -> Iterator[str]:
    """Say of each pair of models that did a task together on which effects they can be told apart."""
    differences = scorecard.differences
    tasks = {name: {entry.task for entry in entries} for name, entries in scorecard.models.items()}
    pairs = [(a, b) for a, b in combinations(scorecard.models, 2) if tasks[a] & tasks[b]]
    if len(pairs) > _MOST_PAIRS:
        told_apart = differences.groupby(["a", "b"])["told_apart"].any()
        yield (
            f"Of the {len(told_apart)} pairs of models that could be compared, {told_apart.sum()} clearly differ from "
            "each other on at least one effect. The effects are listed in differences.csv."
        )
        return
    uncompared = []
    for first, second in ((scorecard.models[a][0], scorecard.models[b][0]) for a, b in pairs):
        a, b = first.phrase, second.phrase
        rows = differences[(differences["a"] == first.literal_name) & (differences["b"] == second.literal_name)]
        titles = [f"“{card.EFFECTS[effect].title}”" for effect in rows.loc[rows["told_apart"], "effect"]]
        compared = f"Compared on {'one effect' if len(rows) == 1 else f'{len(rows)} effects'}, {a} and {b}"
        if rows.empty:
            uncompared.append(f"{a} and {b}")
        elif titles:
            yield f"{compared} clearly differ from each other on {_all_of(titles)}."
        else:
            yield f"{compared} do not clearly differ from each other."
    if uncompared:
        yield (
            "These pairs of models are not compared, because there is no effect on which both can be ranked: "
            f"{'; '.join(uncompared)}."
        )


def _about_people(scorecard: Scorecard) -> str:
    """Say whose figures the models were judged against in each task."""
    figures_by_task = {entry.task: entry.notes.people for entry in scorecard.entries}
    sources = [
        f"{max(figure['n'] for figure in figures)} people in {_task(task)} ({figures[0]['source']})"
        for task, figures in figures_by_task.items()
    ]
    return f"The models were compared with {_all_of(sources)}."


def _task(name: str) -> str:
    return card.TASKS[name].phrase


def _with_values(standings: Iterable[Standing]) -> str:
    """List some models, each with its value, and with a remark if it lacks the effect or was still improving."""
    texts = []
    for standing in standings:
        value = standing.row["value"]
        remarks = [size_text(value, standing.effect) if np.isfinite(value) else "no value"]
        if _lacks_effect(standing):
            remarks.append("no clear effect")
        if standing.entry.has_learned and standing.entry.is_still_improving:
            remarks.append("still improving")
        texts.append(f"{standing.entry.phrase} ({', '.join(remarks)})")
    return listed(texts)


def _lacks_effect(standing: Standing) -> bool:
    """Say whether people clearly show the effect, and the model's interval includes zero."""
    row = standing.row
    do_people_show_it = row["people_low"] > 0 or row["people_high"] < 0
    return bool(do_people_show_it and row["low"] <= 0 <= row["high"])


def _any_of(items: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _all_of(items: list[str]) -> str:
    return listed(items, most=len(items))
