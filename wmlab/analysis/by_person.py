"""Each participant's value of each measure, as one long table for other statistics programs."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import labels_as_columns

_COLUMNS = ["id", "metric", "value"]


def values_by_person(conditions: Sequence[Condition]) -> pd.DataFrame:
    """Return the table of `summary_by_person.csv`: a column for each factor, and then `id`, `metric` and `value`.

    It holds the values behind the means of the summary, and is empty if no condition is of people.
    """
    table = pd.DataFrame(row for condition in conditions if condition.are_people for row in _rows_of(condition))
    factors = [name for name in table if name not in _COLUMNS]
    return table.reindex(columns=[*factors, *_COLUMNS])


def _rows_of(condition: Condition) -> Iterator[dict[str, Any]]:
    """Yield a row for each person, measure and level. A factor with the name of a fixed column becomes `own_NAME`."""
    ids = condition.members["id"].to_dict()
    for metric, sample in condition.samples.items():
        levels = labels_as_columns(condition.labels) | dict(metric.cell)
        factors = {f"own_{name}" if name in _COLUMNS else name: level for name, level in levels.items()}
        for member, value in sample.by_member().items():
            yield factors | {"id": ids[member], "metric": metric.metric, "value": value}
