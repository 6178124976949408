"""What `methods.txt` says of a reproduction."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.words import series
from wmlab.store.jobs import JobResult
from wmlab.workflows.reproduce.verdicts import ReproductionNotes


def describe_reproduction(jobs: Sequence[JobResult]) -> Iterator[str]:
    """Say how one experiment differed from its statement, and how its claims are judged."""
    all_notes = [notes for job in jobs if (notes := job.notes_as(ReproductionNotes))]
    if any(notes.is_quick for notes in all_notes):
        yield "This was a quick run, which is smaller than the published experiment."
    if changed := dict.fromkeys(key for notes in all_notes for key in notes.changed):
        yield f"The experiment was not run as stated, as {series(changed)} had been changed."
    yield (
        "A published claim counted as replicated if the 95% confidence interval of its effect lay wholly inside the "
        "claimed region, as contradicted if it lay wholly outside, and otherwise as inconclusive. A claim about "
        "several levels had to hold at each (with Bonferroni's correction), and claims were not corrected for "
        "each other."
    )
