"""What `methods.txt` says of a scorecard, beside the method that its section states."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.conditions import Condition
from wmlab.reporting.methods.paragraph import sentences_on
from wmlab.reporting.methods.statements import Clause, Statement, value_text
from wmlab.workflows.score.entries import LEAST_SHARE_LEARNED
from wmlab.workflows.score.notes import is_on_this_card, notes_of
from wmlab.workflows.score.statements import in_plain_words


def describe_scoring(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say where the models' parameters came from, and how many people they were set against."""
    return sentences_on(_describe_entry, conditions, conditions)


def _describe_entry(condition: Condition) -> list[Statement]:
    job = condition.jobs[0]
    if not is_on_this_card(job):
        return []
    notes = notes_of(job)
    texts = []
    if notes.reference:
        texts.append(f"The parameters were the medians of fits to {notes.reference}")
    if notes.noise_note:
        texts.append(
            f"The search for the noise did not reach people's error: in it, {in_plain_words(notes.noise_note)}"
        )
    if sizes := sorted({int(figure["n"]) for figure in notes.people if figure.get("n")}):
        texts.append(f"The human data came from {value_text(sizes)} participants")
    if condition.was_trained and condition.any_failed:
        texts.append(
            f"The effects were measured on the members that learned if at least {LEAST_SHARE_LEARNED:.0%} did, "
            "and otherwise on all that did not diverge"
        )
    if notes.is_quick:
        texts.append("This was a quick run, with fewer members than a full one")
    if notes.is_quick and notes.is_network:
        texts.append("Fewer levels of noise were tried than in a full run")
    return [Statement(text, Clause(text)) for text in texts]
