"""The sentences of a scorecard."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from wmlab.analysis.settling import LEAST_FALL
from wmlab.analysis.summary import listed, number
from wmlab.people import card
from wmlab.store.identity import grouped
from wmlab.workflows.score.entries import LEAST_SHARE_LEARNED, NOT_LEARNED, STILL_IMPROVING, Entry
from wmlab.workflows.score.scorecard import Scorecard, Standing

METHOD = (
    f"This is version {card.VERSION} of the card. An effect is a signed contrast within a member or a person. A model "
    "matches if the 95% interval of its mean minus people's lies inside the effect's margin, and differs if that lies "
    "wholly outside. A network's noise is fitted, on other members, to people's overall error in each task, and "
    f"never to an effect. A model earns no match and no rank in a task unless {LEAST_SHARE_LEARNED:.0%} of its members "
    f"learned it. A network is still improving, and is not ranked, if its training loss fell by over {LEAST_FALL:.0%} "
    "between the last two quarters of training. Models are told apart by Welch's test, with Holm's correction over "
    "all pairs and effects."
)
LIMITS = (
    "A match does not show that a model remembers as people do: each task has networks of its own, with noise of "
    "their own. The intervals leave out the doubt in the fitted noise."
)
QUICK = "This is a quick run. It trains for as long as a full one, with fewer members and fewer levels of noise."
_MOST_PAIRS = 6  # with more, the answer counts the pairs that were told apart


def answer(scorecard: Scorecard) -> list[str]:
    """Return a line for each model, then one for each effect, then on pairs of models, and one on the people."""
    return [
        *(_about_model(name, entries) for name, entries in scorecard.models.items()),
        *(_about_effect(scorecard, effect) for effect in scorecard.standings),
        *_about_pairs(scorecard),
        _about_people(scorecard),
    ]


def caveats(scorecard: Scorecard) -> Iterator[str]:
    """Yield the warnings on networks that were not trained as the card prescribes, or that miss people's error."""
    for name, entries in scorecard.models.items():
        prescribed = entries[0].notes.card_steps
        if other_steps := sorted({entry.steps for entry in entries if entry.steps and entry.steps != prescribed}):
            yield (
                f"{name} was trained for {listed(f'{steps:,}' for steps in other_steps)} steps, and the card "
                f"prescribes {prescribed:,}. Its verdicts cannot be set beside those of other runs."
            )
        remarked = [entry for entry in entries if entry.noise_remark]
        for group in grouped(remarked, lambda entry: entry.noise_remark):
            errors = [f"{entry.task} {number(entry.errors[0])} against {number(entry.errors[1])}" for entry in group]
            remark = group[0].noise_remark
            yield f"For {name}, {remark}. The scored members' error and people's: {'; '.join(errors)}."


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


def _about_model(name: str, entries: Sequence[Entry]) -> str:
    """Count a model's verdicts, and say in which tasks it failed, was still improving, or could not take part."""
    verdicts = [verdict for entry in entries for verdict in entry.verdicts["verdict"]]
    effects = "effect" if len(verdicts) == 1 else "effects"
    sentences = [
        f"{name} matches people on {verdicts.count(card.MATCHES)} of its {len(verdicts)} {effects}, differs on "
        f"{verdicts.count(card.DIFFERS)}, and is unclear on {verdicts.count(card.UNCLEAR)}."
    ]
    if failed := [f"{entry.task} ({entry.failure})" for entry in entries if not entry.has_learned]:
        sentences.append(f"It can earn no match ({NOT_LEARNED}) in {_all_of(failed)}.")
    if improving := [entry.task for entry in entries if entry.is_still_improving]:
        sentences.append(
            f"It was still improving ({STILL_IMPROVING}) in {_all_of(improving)}, so there it is never called nearest."
        )
    tasks_done = [entry.task for entry in entries]
    if cannot_do := [task for task in entries[0].notes.cannot_do if task not in tasks_done]:
        sentences.append(f"It cannot do {_any_of(cannot_do)}.")
    if entries[0].notes.reference:
        sentences.append(f"Its parameters were fitted to {entries[0].notes.reference}.")
    return " ".join(sentences)


def _about_effect(scorecard: Scorecard, name: str) -> str:
    """Say who is nearest to people on an effect, and how the models that differ from them do so."""
    effect = card.EFFECTS[name]
    standings = scorecard.standings[name]
    first_row = standings[0].row
    if np.isnan(first_row["people_low"]):
        return (
            f"{effect.title}: this cannot be judged. It is {effect.contrast}, and the people lack some of those levels."
        )
    sentences = [
        f"{effect.title} (people {size_text(first_row['people'], effect)}): {_who_is_nearest(scorecard, name)}"
    ]
    named = [standing.entry.name for standing in scorecard.nearest(name)[:1]]
    matching = [each for each in standings if each.row["verdict"] == card.MATCHES and each.entry.name not in named]
    if matching:
        verb = "matches" if len(matching) == 1 else "match"
        sentences.append(f"{_with_values(matching)} {verb} people.")
    differing = [standing for standing in standings if standing.row["verdict"] == card.DIFFERS]
    for group in grouped(differing, lambda standing: standing.row["difference"] > 0):
        behaviour = effect.more if group[0].row["difference"] > 0 else effect.less
        subject = _with_values(group) if len(group) == 1 else f"each of {_with_values(group)}"
        sentences.append(f"Compared with people, {subject} {behaviour}.")
    return " ".join(sentences)


def _who_is_nearest(scorecard: Scorecard, effect: str) -> str:
    nearest = scorecard.nearest(effect)
    if not nearest:
        are_all_marked = all(standing.entry.mark for standing in scorecard.standings[effect])
        reason = "all are marked" if are_all_marked else "each is marked, or lacks a value or a related effect"
        return f"no model is called nearest, as {reason}."
    first, *rivals = nearest
    verdict = first.row["verdict"]
    outcome = {card.MATCHES: "and matches", card.DIFFERS: "but differs", card.UNCLEAR: "and its verdict is unclear"}
    place = "is nearest" if len(scorecard.ranking(effect)) > 1 else "is the only model that can be ranked"
    sentence = f"{_with_values([first])} {place}, {outcome[verdict]}."
    return f"{sentence} It is not clearly nearer than {_with_values(rivals)}." if rivals else sentence


def _about_pairs(scorecard: Scorecard) -> Iterator[str]:
    """Say of each pair of models that did a task together on which effects they can be told apart."""
    differences = scorecard.differences
    tasks = {name: {entry.task for entry in entries} for name, entries in scorecard.models.items()}
    pairs = [(a, b) for a, b in combinations(scorecard.models, 2) if tasks[a] & tasks[b]]
    if len(pairs) > _MOST_PAIRS:
        told_apart = differences.groupby(["a", "b"])["told_apart"].any()
        yield (
            f"Of the {len(told_apart)} pairs of models that are ranked on an effect together, {told_apart.sum()} can "
            "be told apart. differences.csv says on which effects."
        )
        return
    uncompared = []
    for a, b in pairs:
        rows = differences[(differences["a"] == a) & (differences["b"] == b)]
        titles = [f"“{card.EFFECTS[effect].title}”" for effect in rows.loc[rows["told_apart"], "effect"]]
        shared = "one effect" if len(rows) == 1 else f"{len(rows)} effects"
        if rows.empty:
            uncompared.append(f"{a} and {b}")
        elif titles:
            yield f"{a} and {b} can be told apart on {_all_of(titles)}. They were compared on {shared}."
        else:
            yield f"{a} and {b} cannot be told apart. They were compared on {shared}."
    if uncompared:
        yield f"No effect ranks both models of these pairs, so they are not compared: {'; '.join(uncompared)}."


def _about_people(scorecard: Scorecard) -> str:
    """Say whose figures the models were judged against in each task."""
    figures_by_task = {entry.task: entry.notes.people for entry in scorecard.entries}
    sources = [
        f"in {task}, {max(figure['n'] for figure in figures)} from {figures[0]['source']}"
        for task, figures in figures_by_task.items()
    ]
    return f"The people are: {'; '.join(sources)}."


def _with_values(standings: Iterable[Standing]) -> str:
    return listed(
        f"{standing.entry.name}{standing.entry.mark} ({size_text(standing.row['value'], standing.effect)})"
        for standing in standings
    )


def _any_of(items: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _all_of(items: list[str]) -> str:
    return listed(items, most=len(items))
