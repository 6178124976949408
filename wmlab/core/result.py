"""What a protocol returns: tidy tables with rows for each member, and the members' weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from wmlab.core.errors import SettingError

# The values of the column `status` in the table `members`.
OK = "ok"
NOT_LEARNED = "not_learned"
DIVERGED = "diverged"

# The columns of the table `probe` that measure nothing.
PROBE_FACTS = ("member", "probe", "level", "trained", "trained_from", "chance")
# A member that has no finite value in any of these columns at some level of a probe has diverged there.
PROBE_SCORES = ("mse", "accuracy", "loss")

# The column of `members` by which a network of several tasks is tuned, as no task's score speaks for the others.
MEAN_TASK_LOSS = "mean_task_loss"
# The column of `members` that says how long a network trained. It also names the unit, and the limit in `train`.
TRAINING_TIME = "epochs"

Columns = Mapping[str, Any]  # equally long arrays by name; a scalar stands for a constant column
Record = Mapping[str, Columns]  # one member's rows, by table


@dataclass(frozen=True)
class Result:
    """The tables and weights of some members of one job.

    Attributes:
        tables: The tables by name. Each has a column `member`.
        weights: The arrays by name. Each has a row for each member.
    """

    tables: dict[str, pd.DataFrame]
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_members(
        cls, members: range, records: Sequence[Record], weights: dict[str, np.ndarray] | None = None
    ) -> Self:
        """Make a result from one record for each member. A member need not have rows in every table."""
        tables = {}
        for name in _all_keys(records):
            pieces = [
                {"member": member, **record[name]}
                for member, record in zip(members, records, strict=True)
                if name in record
            ]
            tables[name] = _joined_table(pieces)
        return cls(tables, weights or {})

    def with_tables(self, tables: dict[str, pd.DataFrame]) -> Self:
        """Return this result with further tables, which replace any of the same name."""
        return replace(self, tables=self.tables | tables)

    @classmethod
    def joined(cls, chunks: Sequence["Result"]) -> Self:
        """Join the results of successive chunks of members into one."""
        tables = {}
        for name in _all_keys(chunk.tables for chunk in chunks):
            pieces = [chunk.tables[name] for chunk in chunks if name in chunk.tables]
            tables[name] = pd.concat(pieces, ignore_index=True)
        example = next((chunk.weights for chunk in chunks if chunk.weights), {})
        weights = {name: np.concatenate([chunk._weights_like(name, example) for chunk in chunks]) for name in example}
        return cls(tables, weights)

    def _weights_like(self, name: str, example: dict[str, np.ndarray]) -> np.ndarray:
        """Return the weights of that name, or NaN in the example's shape if all members diverged before giving any."""
        if name in self.weights:
            return self.weights[name]
        return np.full((len(self.tables["members"]), *example[name].shape[1:]), np.nan, np.float32)


def with_added_columns(columns: Columns, added: Columns, owner: str) -> dict[str, Any]:
    """Return the columns together with those that their `owner`, "task" or "model", has added.

    An added column keeps its name unless that name is taken, in which case it gets the owner as a prefix.
    """
    taken = {*columns, "member", "learned"}
    renamed = {f"{owner}_{name}" if name in taken else name: values for name, values in added.items()}
    return {**columns, **renamed}


def row_count(columns: Columns) -> int | None:
    """Return the length of the first column that is not a scalar, or None if every column is a scalar."""
    return next((len(values) for values in columns.values() if np.ndim(values)), None)


def stacked(per_member: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Stack the members' named arrays into one array for each name, with a row for each member."""
    member_shapes = [{name: np.shape(array) for name, array in arrays.items()} for arrays in per_member]
    first_shapes = member_shapes[0]
    for shapes in member_shapes:
        if shapes != first_shapes:
            raise SettingError(
                "model", f"`weights` must give all members the same shapes, not {first_shapes} and {shapes}."
            )
    return {name: np.stack([arrays[name] for arrays in per_member]) for name in first_shapes}


def _all_keys(mappings: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return every key of the mappings once, in order of first appearance."""
    return list(dict.fromkeys(chain.from_iterable(mappings)))


def _joined_table(pieces: Sequence[Columns]) -> pd.DataFrame:
    """Join the members' pieces of a table. A column that a member lacks is NaN in that member's rows."""
    columns = {name: [np.asarray(piece.get(name, np.nan)) for piece in pieces] for name in _all_keys(pieces)}
    piece_lengths = [
        max((len(array) for array in piece_arrays if array.ndim), default=1)
        for piece_arrays in zip(*columns.values(), strict=True)
    ]
    return pd.DataFrame({name: _joined_column(arrays, piece_lengths) for name, arrays in columns.items()})


def _joined_column(arrays: list[np.ndarray], lengths: list[int]) -> np.ndarray:
    """Concatenate the members' pieces of a column, with each scalar repeated to the length of its piece."""
    return np.concatenate(
        [array if array.ndim else np.full(length, array) for array, length in zip(arrays, lengths, strict=True)]
    )
