"""Taking samples from a condition's tables, and deciding which members count in each mean."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wmlab.analysis.bounds import bounds_in
from wmlab.analysis.samples import Metric, Sample
from wmlab.core.description import Measure
from wmlab.core.result import DIVERGED, NOT_LEARNED, PROBE_FACTS, PROBE_SCORES

if TYPE_CHECKING:
    from wmlab.analysis.conditions import Condition

_MOST_LEVELS = 50  # a continuous variable with more values than this is binned
_BINS = 20
_RESIDUE = 1e-6  # a fit that runs towards a share of 0 or 1 stops within this distance of it


def all_samples(condition: "Condition") -> dict[Metric, Sample]:
    """Return a sample of every measured number in `members` and in `probe`, and of each measure that has `within`."""
    description, members = condition.description, condition.members
    samples = {
        Metric(name): condition.sample(description.measure("members", name), members[name])
        for name in _measured_columns(members, ("member", *description.facts))
    }
    for measure in description.measures:
        if measure.within and condition.has_numbers(measure.table, measure.name, *measure.within):
            samples |= _samples_by_cell(condition, measure)
    if condition.has("probe"):
        probe_table = condition.table("probe")
        rows_by_level = list(probe_table.groupby(["probe", "level"], sort=False))
        for name in _measured_columns(probe_table, PROBE_FACTS):
            measure = description.measure("probe", name)
            for (probe, level), rows in rows_by_level:
                samples[Metric.probed(name, probe, level)] = condition.sample(measure, rows[name], rows)
    return samples


def sample_of(condition: "Condition", measure: Measure, values: Any, rows: pd.DataFrame | None) -> Sample:
    """Make the sample for `Condition.sample`. The condition must be judged on the task that the measure is of."""
    has_diverged = _has_diverged(condition, rows if measure.table == "probe" else None)
    values = values.astype(float).reindex(condition.members.index).mask(has_diverged, axis=0)
    if measure.scale == "share":
        values = _without_residue(values)
    eligible, includes, note = _eligible_members(condition, measure, values)
    counted = eligible[~has_diverged[eligible].to_numpy()]
    if has_diverged.any() and includes == "all":
        includes = "not diverged"
    chance = condition.chance(measure, rows)
    bounds = bounds_in(condition, measure, rows)
    sample = Sample(measure, values, counted, includes, note, int(has_diverged.sum()), chance, bounds)
    if sample.mostly_diverged:
        return sample._replace(note=f"{sample.diverged} of {len(values)} diverged")
    return sample


def binned(values: pd.Series) -> pd.Series:
    """Replace continuous values by the centres of equally wide bins. Return any other values as they are."""
    if values.dtype.kind != "f" or values.nunique() <= _MOST_LEVELS:
        return values
    bin_numbers, edges = pd.cut(values, _BINS, labels=False, retbins=True)
    return edges[0] + (bin_numbers + 0.5) * (edges[-1] - edges[0]) / _BINS


def _without_residue(shares: Any) -> Any:
    """Round the shares that are practically 0 or 1, so that no test takes an optimiser's last steps for an effect."""
    nearest = shares.round()
    return shares.mask((shares - nearest).abs() < _RESIDUE, nearest)


def _measured_columns(table: pd.DataFrame, facts: Iterable[str]) -> list[str]:
    """Return the names of the numeric and boolean columns, apart from the `facts`, which measure nothing."""
    return [name for name in table.select_dtypes([np.number, bool]) if name not in facts]


def _samples_by_cell(condition: "Condition", measure: Measure) -> dict[Metric, Sample]:
    """Return a measure's sample at each combination of the levels in its columns `within`."""
    table = condition.table(measure.table)
    samples = {}
    for levels, rows in table.groupby([binned(table[factor]) for factor in measure.within], observed=True):
        values = rows[measure.name].astype(float).groupby(level=0).mean()
        if values.notna().any():
            plain_levels = [np.asarray(level).item() for level in levels]
            cell = tuple(zip(measure.within, plain_levels, strict=True))
            samples[Metric(measure.name, cell)] = condition.sample(measure, values, rows)
    return samples


def _has_diverged(condition: "Condition", probe_rows: pd.DataFrame | None) -> pd.Series:
    """Say of each member whether it diverged in training, or gave no finite score in these rows of `probe`."""
    in_training = condition.members["status"] == DIVERGED
    if probe_rows is None:
        return in_training
    prefix = f"{condition.judged_on}_" if condition.judged_on else ""
    score = next((prefix + name for name in PROBE_SCORES if prefix + name in probe_rows), None)
    if score is None:
        return in_training
    without_score = probe_rows.index[~np.isfinite(probe_rows[score])]
    return in_training | in_training.index.isin(without_score)


def _eligible_members(condition: "Condition", measure: Measure, values: Any) -> tuple[pd.Index, str, str]:
    """Return the members that a measure is about, a word for them, and a note if they are too few to compare.

    A measure that some member lacks for not having learned is over those that learned.
    """
    members = condition.members
    if measure.among == "finished":
        return _finished_members(members)
    has_value = pd.DataFrame(values).notna().any(axis=1)
    failures_lack_it = has_value.any() and not has_value[members["status"] == NOT_LEARNED].all()
    if not condition.was_trained or (measure.among == "all" and not failures_lack_it):
        return members.index, "all", ""
    includes = "learned" if len(condition.learned) else "all"
    return condition.included, includes, condition.failure_note


def _finished_members(members: pd.DataFrame) -> tuple[pd.Index, str, str]:
    """Return the members that were not capped, or all if each was, as `_eligible_members` does."""
    finished = members.index[members["capped"] != 1]
    if len(finished) == len(members):
        return finished, "all", ""
    are_too_few = 2 * len(finished) < len(members)
    note = f"{len(finished)} of {len(members)} finished" if are_too_few else ""
    if finished.empty:
        return members.index, "all", note
    return finished, "finished", note
