"""Which conditions share a panel and which colour each has, and what captions and axes say of them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import pandas as pd

from wmlab.analysis.bounds import is_positive_loss
from wmlab.analysis.conditions import LEARNED, Condition, keys_of, member_noun
from wmlab.analysis.experience import describe_experience, experience_note
from wmlab.analysis.figures.canvas import (
    COLOURS,
    FEWEST_FOR_BAND,
    MARKERS,
    MOST_MEMBER_LINES,
    axis_scale,
    colour,
    plain,
)
from wmlab.analysis.samples import Sample
from wmlab.analysis.summary import criteria_text, keys_first, listed, with_labels
from wmlab.analysis.words import capitalised
from wmlab.core.description import Measure
from wmlab.store.jobs import Labels

MOST_PANELS = 12
MOST_SERIES = 12  # in one panel

# The members that each value of a measure's `among` stands for, the widest group first.
_WHO_IS_AMONG = {"all": "all members", "finished": "those that finished", "learned": "those that learned"}

# One piece of a figure's data: a condition, and the rows that were drawn of it.
Piece = tuple[Condition, pd.DataFrame]


class Series(NamedTuple):
    """A condition as a figure draws it, with its colour and its name in the legend."""

    condition: Condition
    place: int  # the index of its colour
    colour_count: int  # how many colours the figure has
    name: str

    @property
    def colour(self) -> Any:
        """Its colour, in a form that Matplotlib takes."""
        return colour(self.place, self.colour_count)

    @property
    def marker(self) -> str:
        """The shape of its points, which tells it from other series without the help of colour."""
        return MARKERS[self.place % len(MARKERS)]

    def style(self, sample: Sample | None = None) -> dict[str, Any]:
        """Return its colour and its entry in the legend, which notes failures and any experience before the test."""
        notes = []
        judged = self.condition.judged_for(sample.measure) if sample else self.condition
        if sample and sample.note and not sample.mostly_diverged:
            notes.append(sample.note)
        elif judged.failure_note:
            notes.append(judged.failure_note)
        if diverged := self.condition.counts["diverged"]:
            notes.append(f"{diverged} diverged")
        label = f"{self.condition.name} ({'; '.join(notes)})" if notes else self.name
        if experience := experience_note(self.condition):
            label = f"{label or self.condition.name}, {experience}"
        return {"color": self.colour, "label": plain(label, 70)}


def colour_keys(conditions: Sequence[Condition]) -> list[str]:
    """Return the keys whose values get a colour each.

    These are the keys that choose the model, as models are what is compared, or else the first swept key. Where
    there are people, a few conditions get a colour each, or a model would be repeated in each of their panels.
    """
    keys = keys_of(conditions)
    if len(conditions) <= len(COLOURS) and any(condition.are_people for condition in conditions):
        return keys
    return [key for key in ("model", "gating", "model.file") if key in keys] or keys[:1]


def coloured(conditions: Sequence[Condition], keys: list[str]) -> list[Series]:
    """Return a series for each condition. Conditions with the same values of these keys share a colour and a name."""
    names = []
    for condition in conditions:
        labels = {key: condition.labels[key] for key in keys if key in condition.labels}
        names.append(condition.names.describe(labels))
    distinct_names = list(dict.fromkeys(names))
    return [
        Series(condition, distinct_names.index(name), len(distinct_names), name)
        for condition, name in zip(conditions, names, strict=True)
    ]


def arrange(conditions: Sequence[Condition], most_panels: int = MOST_PANELS) -> tuple[dict[str, list[Series]], str]:
    """Divide the conditions among panels, by the keys that have no colour.

    Return each panel's series by its title, and a note for the caption if some conditions are left out. A condition
    to which a panel's key does not apply stands in every panel that it agrees with.
    """
    keys = colour_keys(conditions)
    describe = conditions[0].names.describe

    def panel_labels(condition: Condition) -> Labels:
        return {key: value for key, value in condition.labels.items() if key not in keys}

    labelled_series = [(series, panel_labels(series.condition)) for series in coloured(conditions, keys)]
    candidates = list({describe(labels): labels for _, labels in labelled_series}.values())
    most_specific = (labels for labels in candidates if not any(labels.items() < rival.items() for rival in candidates))
    groups = {}
    for panel in islice(most_specific, most_panels):
        group = [series for series, labels in labelled_series if labels.items() <= panel.items()]
        stride = ceil(len(group) / MOST_SERIES)
        groups[describe(panel)] = group[::stride]
    drawn = {id(series.condition) for group in groups.values() for series in group}
    return groups, left_out(len(drawn), len(conditions))


def values_text(condition: Condition, keys: Sequence[str]) -> str:
    """Write the condition's values of these keys for a tick's label, leaving out the keys that it lacks."""
    return condition.names.values({key: condition.labels[key] for key in keys if key in condition.labels})


def keys_title(condition: Condition, keys: Sequence[str], width: int) -> str:
    """Write the title of an axis along which these keys vary. A model's name holds its gating."""
    shown_keys = [key for key in keys if key != "gating" or "model" not in keys]
    return plain(capitalised(", ".join(map(condition.names.key, shown_keys))), width)


def is_numeric(key: str, conditions: Sequence[Condition]) -> bool:
    """Say whether every condition has a number, and not a boolean, for this key."""
    return all(type(condition.labels.get(key)) in (int, float) for condition in conditions)


def left_out(drawn: int, conditions: int) -> str:
    """Return a note to append to a caption if fewer conditions are drawn than there are, and otherwise nothing."""
    return f" Only {drawn} of the {conditions} conditions are drawn." if drawn < conditions else ""


def how_to_read_curves(conditions: Sequence[Condition], measures: Iterable[Measure], shows_members: bool = True) -> str:
    """Say for a caption what the lines and the bands of these conditions' curves are."""
    whom = "people" if all(condition.cohort for condition in conditions) else f"{member_noun(conditions)}s"
    sizes = [condition.counts["members"] for condition in conditions]
    are_geometric = [measure.scale == "log" for measure in measures]
    means = "geometric means" if all(are_geometric) else "means"
    sentences = [f"Thick lines are {means} over {whom}."]
    if any(are_geometric) and not all(are_geometric):
        sentences.append("The mean of a loss is geometric.")
    if max(sizes) >= FEWEST_FOR_BAND:
        sentences.append("Bands are their 95% confidence intervals.")
    if min(sizes) < FEWEST_FOR_BAND:
        sentences.append(f"A mean over fewer than {FEWEST_FOR_BAND} {whom} has no confidence band.")
    if shows_members or min(sizes) < FEWEST_FOR_BAND:
        limit = f" (the first {MOST_MEMBER_LINES})" if max(sizes) > MOST_MEMBER_LINES else ""
        sentences.append(f"Thin lines are single {whom}{limit}.")
        if any(condition.was_trained and condition.any_failed for condition in conditions):
            sentences.append("If a mean leaves out a member, that member's line is dotted.")
    return " ".join(sentences)


def membership_caption(conditions: Sequence[Condition], measures: Iterable[Measure]) -> str:
    """Say for a caption who learned, who is in the means, and what experience the members had before the test."""
    return " ".join([_learning_caption(conditions, list(measures)), *describe_experience(conditions)])


def _learning_caption(conditions: Sequence[Condition], measures: Sequence[Measure]) -> str:
    """Say who learned, by which criterion, and who is in the means."""
    models = [condition for condition in conditions if condition.was_trained]
    if not models:
        return ""
    tasks = {condition.judged_for(measure).judged_on for condition in models for measure in measures}
    if len(tasks) == 1 and (task := min(tasks)):
        models = [condition.by_task[task] for condition in models]
        what, criteria = f" {task}", ""
    else:
        what, criteria = "", criteria_text(models)
    members = sum(condition.counts["members"] for condition in models)
    learned = sum(condition.counts["learned"] for condition in models)
    if learned == members:
        return f"All {members:,} {member_noun(models)}s learned{what}. {criteria}".strip()
    among = {measure.among for measure in measures}
    exception = ", except where an axis says otherwise" if len(among) > 1 else ""
    widest_scope = next(who for name, who in _WHO_IS_AMONG.items() if name in among)
    sentences = [
        f"{learned:,} of {members:,} {member_noun(models)}s learned{what}.",
        criteria,
        f"Means are over {widest_scope}{exception}.",
    ]
    if len(tasks) > 1:
        sentences.append("In the panel of one task, a member counts as having learned if it learned that task.")
    if diverged := sum(condition.counts["diverged"] for condition in models):
        sentences.append(f"The means leave out {diverged:,} that diverged.")
    if wholly_failed := [condition.phrase for condition in models if not condition.counts["learned"]]:
        task_words = " every task" if any(model.by_task for model in models) else what
        sentences.append(f"For {listed(wholly_failed)}, no member learned{task_words}.")
    if "learned" in among and any(condition.mostly_failed for condition in models):
        sentences.append(
            "If most members of a condition failed to learn, its mean is drawn hollow or dashed, without an interval. "
            "Where no member learned, the mean is over all members."
        )
    return " ".join(filter(None, sentences))


def axis_title(measure: Measure, conditions: Sequence[Condition]) -> str:
    """Return the title of a measure's axis, which says so if any mean is only over the members that learned."""
    title = measure.label or measure.name
    if measure is LEARNED and any(condition.by_task for condition in conditions):
        title += " every task"
    judged = [condition.judged_for(measure) for condition in conditions]
    some_partly_learned = any(condition.any_failed and condition.counts["learned"] for condition in judged)
    if measure.among == "learned" and some_partly_learned:
        all_have_learners = all(condition.counts["learned"] for condition in judged)
        title += " (of those that learned)" if all_have_learners else " (of those that learned, if any did)"
    return plain(title, 26)


def curve_scale(measure: Measure, conditions: Sequence[Condition]) -> str:
    """Return the scale of a curve's axis. A task's own loss gets a logarithmic one if it is positive throughout."""
    return "log" if all(is_positive_loss(condition, measure) for condition in conditions) else axis_scale(measure)


def references(condition: Condition, measure: Measure) -> dict[str, Any]:
    """Return chance, and the level that is drawn as a dashed line, as columns for a figure's data."""
    columns = {}
    chance = condition.chance(measure)
    if chance is not None:
        columns["chance"] = chance
    if measure.reference and measure.reference in condition.members:
        columns[measure.reference] = condition.members[measure.reference].iloc[0]
    return columns


def labelled(pieces: Sequence[Piece]) -> pd.DataFrame:
    """Join the pieces of a figure's data into one table, with the conditions' labels first and the members last."""
    frames = [with_labels(_with_ids(rows, condition), condition.labels) for condition, rows in pieces]
    keys = keys_of(condition for condition, _ in pieces)
    table = keys_first(pd.concat(frames, ignore_index=True), keys)
    return table[sorted(table, key=lambda name: str(name).startswith(("member_", "id_")))]


def _with_ids(rows: pd.DataFrame, condition: Condition) -> pd.DataFrame:
    """Name each person's column after their id. Members that are not people keep their numbers."""
    if not condition.cohort:
        return rows
    ids = condition.members["id"]
    return rows.rename(columns={f"member_{member}": f"id_{person}" for member, person in ids.items()})
