"""Which conditions are compared with which, and what the two sides of a pair are called."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.pairing import may_share_people, population_of
from wmlab.store.identity import grouped, identity_of_training
from wmlab.store.jobs import Labels, as_text

_ALL_PAIRS_UP_TO = 5  # if a key has more values than this, each value is compared with just one of them


@dataclass(frozen=True, eq=False)
class Pair:
    """Two conditions that are compared. Side 0 is `a`, and side 1 is `b`.

    The pairs that differ in the same key form a family.
    """

    a: Condition
    b: Condition
    context: Labels  # the labels that both sides share, and that tell this pair from others of its family

    @property
    def sides(self) -> tuple[Condition, Condition]:
        """The two conditions, `a` first."""
        return self.a, self.b

    @cached_property
    def shared(self) -> Labels:
        """The labels that have the same value on both sides."""
        return _shared_labels(self.a, self.b)

    @property
    def family_labels(self) -> Labels:
        """The labels that all pairs of its family share."""
        return _without(self.shared, self.context)

    @cached_property
    def names(self) -> list[str]:
        """Each side's name, made of the labels that it does not share with the other side."""
        return [side.names.describe(self.unshared_labels(side)) for side in self.sides]

    @cached_property
    def phrases(self) -> list[str]:
        """Each side's name as running text has it."""
        return [side.names.phrase(self.unshared_labels(side)) for side in self.sides]

    @cached_property
    def is_paired(self) -> bool:
        """Whether both sides hold the same people, each of whom is then compared with themselves."""
        return population_of(self.a) == population_of(self.b)

    @property
    def has_people(self) -> bool:
        """Whether either side holds people's own responses."""
        return self.a.are_people or self.b.are_people

    @cached_property
    def obstacle(self) -> str:
        """The reason, if there is one, why the two sides cannot be compared on any measure."""
        if may_share_people(self.a, self.b):
            return (
                "they were read apart and share ids. Give `wmlab report` either `--by file`, if an id is one person "
                "in both, or `--between file`, if they are different people"
            )
        if self._has_same_members():
            return "these are the same members, tested or computed in another way"
        return ""

    @cached_property
    def row_heading(self) -> dict[str, str]:
        """The entries `key`, `a`, `b` and `given` that start each of its rows in `contrasts.csv`.

        Every key that differs is named, so that no effect is put down to one key alone.
        """
        names = self.a.names.literal
        differing_keys = [key for key in self.a.labels if key in self.b.labels and key not in self.shared]

        def describe_side(side: Condition) -> str:
            values = ", ".join(names.value(key, side.labels[key]) for key in differing_keys)
            one_sided_labels = _without(self.unshared_labels(side), differing_keys)
            return f"{values} {names.describe(one_sided_labels)}".strip()

        return {
            "key": ", ".join(differing_keys),
            "a": describe_side(self.a),
            "b": describe_side(self.b),
            "given": names.describe(self.shared | dict.fromkeys(self._unlabelled_tuned_keys(), "tuned")),
        }

    def unshared_labels(self, side: Condition) -> Labels:
        """Return those labels of one side that the other side lacks, or has another value for."""
        return _without(side.labels, self.shared)

    def _has_same_members(self) -> bool:
        """Say whether both sides hold the same members, tested or computed in different ways."""
        seeds_of_a, seeds_of_b = ({job.config["seed"] for job in side.jobs} for side in self.sides)
        have_same_training = identity_of_training(self.a.jobs[0]) == identity_of_training(self.b.jobs[0])
        return bool(seeds_of_a & seeds_of_b) and have_same_training

    def _unlabelled_tuned_keys(self) -> Iterator[str]:
        """Yield the keys that were tuned on a side whose labels do not show it."""
        for side in self.sides:
            if "tuned" not in side.labels:
                yield from _without(side.tuned, side.labels)


def free_keys(conditions: Sequence[Condition]) -> list[str]:
    """Return the swept keys, without those that follow from the others, like a key that interpolates another."""

    def count_combinations(keys: Sequence[str]) -> int:
        return len({_values_of(condition, keys) for condition in conditions})

    def is_missing_somewhere(key: str) -> bool:
        return any(key not in condition.labels for condition in conditions)

    free: list[str] = []
    for key in sorted(keys_of(conditions), key=is_missing_somewhere):
        if count_combinations([*free, key]) > count_combinations(free):
            free.append(key)
    return free


def pairs_along(key: str, conditions: Sequence[Condition], keys: Sequence[str]) -> list[Pair]:
    """Return the family of pairs that differ in `key`, and in no other of the `keys` that both sides have.

    A key that only one side has, like a network's gating beside an agent, is part of which model that side is.
    """
    having_key = [condition for condition in conditions if key in condition.labels]
    other_keys = [name for name in keys if name != key]
    keys_of_all = [name for name in other_keys if all(name in condition.labels for condition in having_key)]
    sides = []
    for group in grouped(having_key, lambda condition: _values_of(condition, keys_of_all)):
        for a, b in _candidate_pairs(key, group):
            keys_of_both = [name for name in other_keys if name in a.labels and name in b.labels]
            differ_in_key = _values_of(a, [key]) != _values_of(b, [key])
            if differ_in_key and _values_of(a, keys_of_both) == _values_of(b, keys_of_both):
                sides.append((a, b))
    return _pairs_in_context(sides)


def _candidate_pairs(key: str, group: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
    """Yield all pairs for a few values of the key. For many, pair each with the first value at which most learned."""
    levels = grouped(group, lambda condition: _values_of(condition, [key]))
    if len(levels) <= _ALL_PAIRS_UP_TO:
        return combinations(group, 2)
    learned_levels = [level for level in levels if not any(condition.mostly_failed for condition in level)]
    baseline = (learned_levels or levels)[0]
    return product(baseline, group)


def _pairs_in_context(sides: Sequence[tuple[Condition, Condition]]) -> list[Pair]:
    """Make the pairs of a family, each with the shared labels that tell it from the other pairs."""
    shared_by_pair = [_shared_labels(a, b) for a, b in sides]
    pairs_with_label = Counter((key, as_text(value)) for shared in shared_by_pair for key, value in shared.items())
    pairs = []
    for (a, b), shared in zip(sides, shared_by_pair, strict=True):
        context = {key: value for key, value in shared.items() if pairs_with_label[key, as_text(value)] < len(sides)}
        pairs.append(Pair(a, b, context))
    return pairs


def _shared_labels(a: Condition, b: Condition) -> Labels:
    return {
        key: value for key, value in a.labels.items() if key in b.labels and as_text(b.labels[key]) == as_text(value)
    }


def _without(labels: Labels, keys: Container[str]) -> Labels:
    return {key: value for key, value in labels.items() if key not in keys}


def _values_of(condition: Condition, keys: Sequence[str]) -> tuple[str | None, ...]:
    """Return the condition's value of each key as text, or None where it has no such key."""
    return tuple(as_text(condition.labels[key]) if key in condition.labels else None for key in keys)
