"""The functions that compare trained networks' representations with each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.pairs import free_keys, pairs_along
from wmlab.analysis.statistics import ALPHA, holm
from wmlab.analysis.summary import labels_as_columns
from wmlab.core import machine
from wmlab.core.errors import UserError, suggest
from wmlab.core.result import DIVERGED, OK
from wmlab.core.sequences import Trials
from wmlab.core.settings import checked
from wmlab.inspection import relabelling
from wmlab.inspection.looking import members_by_condition, recorder_of, small_matrices
from wmlab.inspection.recording import StateChoice
from wmlab.inspection.similarity import METHODS, similarity_matrix
from wmlab.inspection.watched_trials import points_up_to_answers, trials_of_members, trials_that_fit, watching_rng
from wmlab.reporting.results import Results
from wmlab.running.trained_networks import StoredNetwork

_COMPARED_TRIALS = 200
_MOST_MEMBERS = 2000  # these make two million pairs
_TEST_COLUMNS = [
    *("a", "b", "members_a", "members_b"),
    *("within", "within_low", "within_high", "between", "between_low", "between_high"),
    *("gap", "low", "high", "p", "p_holm", "closer_within"),
]


def similarity(
    results: Results,
    method: str = "cka",
    trials: Trials | np.ndarray | None = None,
    state: StateChoice = None,
    points: int | None = None,
) -> pd.DataFrame:
    """Measure how similar the representations of every two networks are.

    All networks see the same trials, without noise. No network is paired with itself, or with its twin. Twins are
    members with the same number and seed in two conditions: they start from the same random numbers and train on the
    same trials, so they are more alike than other pairs.

    Each network is in many pairs, so the rows are not independent. For a test or a confidence interval, use
    `resemblance`.

    Args:
        results: The `Results` of networks that can take the same trials. Their numbers of units may differ.
        method: `"cka"` for centred kernel alignment, `"procrustes"` for Procrustes analysis, or `"rsa"` for
            representational similarity analysis.
        trials: The trials to show, as for `activity`. By default 200 trials of the task are drawn.
        state: The activity to compare, as for `activity`.
        points: The largest number of time points at which activity is compared. They are drawn from all trials, up to
            each trial's last response. The default is 2,000, or 500 for `"rsa"`.

    Returns:
        A DataFrame with a row for each pair, and its `similarity`. The columns that end in `_a` and `_b` give each
        network's settings, `member` and `status`. The similarity is NaN if a network diverged or its activity is
        constant. For `"procrustes"` there is also a `distance` in radians.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=3", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.similarity(results)[["member_a", "member_b"]].values.tolist()
        [[0, 1], [0, 2], [1, 2]]
    """
    members = members_by_condition(results)
    return Similarities.measured(results.conditions, members, method, trials, state, points).pairs()


def resemblance(
    results: Results,
    method: str = "cka",
    trials: Trials | np.ndarray | None = None,
    state: StateChoice = None,
    points: int | None = None,
) -> pd.DataFrame:
    """Test whether networks are more similar within a condition than between two conditions.

    Two conditions are compared if they differ in one key. Only the members that learned the task are used, unless no
    member of a condition learned it.

    Args:
        results: The `Results` of two or more conditions.
        method: The measure of similarity, as for `similarity`.
        trials: The trials to show, as for `similarity`.
        state: The activity to compare, as for `similarity`.
        points: The largest number of time points, as for `similarity`.

    Returns:
        A DataFrame with a row for each condition `a` and each other condition `b`. `within` is the mean similarity
        among the members of `a`, and `between` is their mean similarity to the members of `b`. `gap` is the difference,
        with its 95% confidence interval, and `p` is from a permutation test. `closer_within` is true if `within` is
        clearly larger than `between`.

    Example:
        >>> import wmlab
        >>> small = "task=orient_recall", "seeds=3", "train.epochs=1", "protocol.test_size=10"
        >>> wmlab.resemblance(wmlab.run(*small, "gating=sub,mult"))[["a", "b"]].values.tolist()
        [['gating=sub', 'gating=mult'], ['gating=mult', 'gating=sub']]
    """
    members = members_by_condition(results)
    if len(members) < 2:
        raise UserError("resemblance compares conditions, and these results have only one. Use wmlab.similarity.")
    return Similarities.measured(results.conditions, members, method, trials, state, points).tests()


@dataclass(frozen=True)
class Similarities:
    """The similarity of every two members of some conditions.

    Attributes:
        conditions: The conditions.
        members: The members of each condition in turn.
        condition_indices: The place among `conditions` of each member's own.
        method: The name of the measure.
        matrix: The similarities. They are NaN for twins, and for a member that has no representation.
    """

    conditions: list[Condition]
    members: list[StoredNetwork]
    condition_indices: np.ndarray
    method: str
    matrix: np.ndarray

    @classmethod
    @small_matrices()
    def measured(
        cls,
        conditions: Sequence[Condition],
        members_of_each: Sequence[Sequence[StoredNetwork]],
        method: str,
        trials: Any = None,
        state: StateChoice = None,
        points: int | None = None,
    ) -> Self:
        """Run all members on the same trials, and compare them. The last four arguments are those of `similarity`."""
        if method not in METHODS:
            raise UserError(f"There is no method {method}. {suggest(str(method), METHODS)}")
        members = [member for group in members_of_each for member in group]
        if not 2 <= len(members) <= _MOST_MEMBERS:
            raise UserError(
                f"Similarity takes 2 to {_MOST_MEMBERS:,} members, but these results have {len(members):,}."
            )
        point_count = checked("points", points, Annotated[int, Field(ge=3)] | None) or METHODS[method].points
        watched = trials_of_members(members, _COMPARED_TRIALS) if trials is None else trials_that_fit(trials, members)
        point_trials, point_steps = points_up_to_answers(watched, point_count, watching_rng(members[0].parts))
        if method == "rsa":
            _require_room_for_distances(len(members), len(point_trials))

        activities = _activity_at_points(members, watched.inputs, point_trials, point_steps, state)
        matrix = relabelling.without_twins(similarity_matrix(activities, METHODS[method]), _families(members))
        condition_indices = np.repeat(np.arange(len(conditions)), [len(group) for group in members_of_each])
        return cls(list(conditions), members, condition_indices, method, matrix)

    def pairs(self) -> pd.DataFrame:
        """Return the table of `similarity`."""
        keys = keys_of(member.job for member in self.members)
        sides = pd.DataFrame(
            [
                labels_as_columns(member.job.labels) | {"member": member.number, "status": member.status}
                for member in self.members
            ],
            columns=[*keys, "member", "status"],
        )
        families = _families(self.members)
        first, second = np.nonzero(np.triu(families[:, None] != families))
        side_a = sides.iloc[first].add_suffix("_a").reset_index(drop=True)
        side_b = sides.iloc[second].add_suffix("_b").reset_index(drop=True)
        table = side_a.join(side_b).assign(similarity=self.matrix[first, second])
        if self.method == "procrustes":
            table["distance"] = np.arccos(table["similarity"])
        return table

    def tests(self) -> pd.DataFrame:
        """Return the table of `resemblance`. The tests along each key are corrected as one family."""
        keys = free_keys(self.conditions)
        rows = []
        for key in keys:
            pairs = pairs_along(key, self.conditions, keys)
            family = [self._test(a, b) for pair in pairs for a, b in (pair.sides, pair.sides[::-1])]
            tested = [row for row in family if "p" in row]
            for row, corrected_p in zip(tested, holm([row["p"] for row in tested]), strict=True):
                row["p_holm"] = corrected_p
                row["closer_within"] = bool(corrected_p < ALPHA and row["low"] > 0)
            rows += family
        return pd.DataFrame(rows, columns=_TEST_COLUMNS)

    def counted(self, condition: Condition) -> np.ndarray:
        """Return the places of the condition's members that count in its means, with no two of one family.

        They are those that have a representation and learned, or if none learned, all that have one.
        """
        index = next(index for index, candidate in enumerate(self.conditions) if candidate is condition)
        places = np.flatnonzero((self.condition_indices == index) & np.isfinite(self.matrix).any(axis=1))
        learned = [place for place in places if self.members[place].status == OK]
        if learned:
            places = np.array(learned)
        _, first_of_family = np.unique(_families(self.members)[places], return_index=True)
        return places[np.sort(first_of_family)]

    def _test(self, a: Condition, b: Condition) -> dict[str, Any]:
        """Return the row that compares a's likeness to itself and to b. With too few members it has no numbers."""
        places_a, places_b = self.counted(a), self.counted(b)
        row = {
            "a": a.literal_name,
            "b": b.literal_name,
            "members_a": len(places_a),
            "members_b": len(places_b),
            "closer_within": False,
        }
        if min(len(places_a), len(places_b)) < relabelling.FEWEST_MEMBERS:
            return row
        places = np.concatenate([places_a, places_b])
        within, between, gap, p = relabelling.compare_sides(
            self.matrix[np.ix_(places, places)],
            on_side=np.isin(places, places_a),
            families=_families(self.members)[places],
            rng=watching_rng(self.members[0].parts),
        )
        row |= {"within": within.mean, "within_low": within.low, "within_high": within.high}
        row |= {"between": between.mean, "between_low": between.low, "between_high": between.high}
        return row | {"gap": gap.mean, "low": gap.low, "high": gap.high, "p": p}


def _families(members: Sequence[StoredNetwork]) -> np.ndarray:
    """Give twins the same number.

    A member's initial weights and trials follow from its seed and its number. Under `train.init_from`, member k starts
    from member k of another run whatever the seeds, so there the number alone decides.
    """
    if any(member.job.origin for member in members):
        return np.array([member.number for member in members])
    family_of: dict[tuple[int, int], int] = {}
    identities = [(member.parts.run.seed, member.number) for member in members]
    return np.array([family_of.setdefault(identity, len(family_of)) for identity in identities])


def _activity_at_points(
    members: Sequence[StoredNetwork], inputs: np.ndarray, trials: np.ndarray, steps: np.ndarray, state: StateChoice
) -> Iterator[np.ndarray | None]:
    """Yield each member's activity at these pairs of a trial and a step, or None for a member that diverged."""
    needed_trials, rows = np.unique(trials, return_inverse=True)
    for member in members:
        if member.status == DIVERGED:
            yield None
        else:
            yield recorder_of(member, inputs[needed_trials], noise=False).record(state)[rows, steps]


def _require_room_for_distances(members: int, points: int) -> None:
    """Refuse RSA at so many points that all members' distances would take more than half of the machine's memory."""
    size = (4 * members + 48) * points**2 / 2  # float32 for each member, and the work of ranking one
    if size > machine.memory_bytes() / 2:
        raise UserError(f"RSA at {points:,} points would take {size / 1e9:,.1f} GB for these members. Lower `points`.")
