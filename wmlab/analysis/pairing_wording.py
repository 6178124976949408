"""Who was paired and who was left out, in words."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.summary import listed
from wmlab.store.identity import grouped

_MOST_REMARKS = 4


def describe_pairing(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Say how many people were paired, and who was left out of some contrast for lack of a value."""
    paired = [comparison for comparison in comparisons if comparison.pair.is_paired and comparison.finding != WITHHELD]
    if not paired:
        return
    counts = [comparison.difference.effect.n for comparison in paired]
    count = str(max(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
    sentences = [f"Conditions within participants were compared by paired t tests ({count} people)."]
    absences = grouped(dict.fromkeys(_absences(paired)), lambda absence: absence[1])
    for of_one_kind in absences[:_MOST_REMARKS]:
        people = [person for person, _ in of_one_kind]
        subject = f"Person {people[0]} has" if len(people) == 1 else f"People {listed(people)} have"
        sentences.append(f"{subject} no value {of_one_kind[0][1]}.")
    if absences:
        sentences.append("The file contrasts.csv lists who is left out of each test.")
    yield " ".join(sentences)


def _absences(paired: Sequence[Comparison]) -> Iterator[tuple[str, str]]:
    """Yield the id of each person who is left out of a comparison, with where they lack a value."""
    for comparison in paired:
        if comparison.lacking:
            ids_by_side = {f"for {side.phrase}": set(map(str, side.members["id"])) for side in comparison.pair.sides}
            for person in comparison.lacking:
                absent_from = (name for name, ids in ids_by_side.items() if person not in ids)
                yield person, next(absent_from, "at some level")
