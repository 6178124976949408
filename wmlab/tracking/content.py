"""What each run shows: parameters, and the report's own numbers and curves, under names that MLflow accepts."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures import report_figures
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.spreadsheet import csv_bytes
from wmlab.analysis.summary import estimate_as_columns, headline_levels, mean_text, summary_rows
from wmlab.core.description import Curve
from wmlab.reporting.page import FIGURES
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Point, workflow_named, workflows_of
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import Job, as_label, as_text, flattened, names_of, tags_of
from wmlab.tracking.local_store import HEADLINE

RESERVED_TAG_PREFIXES = ("mlflow.", "wmlab.")  # a tag with any other name is the user's
LONGEST_NAME = 240  # characters, of a run, parameter, metric or tag
_LONGEST_PARAMETER = 500  # characters
_MOST_STEPS = 100  # of a curve
_MOST_ROWS = 500  # of a table's preview
_MOST_DECIMALS = 9  # of a probe's level
_SUFFIXES = {"mean": "", "low": "_low", "high": "_high"}  # of a metric's name, by the summary's column
# A character that MLflow refuses in a name, or a dot or slash that would make the name an unsafe path.
_UNSAFE_IN_NAME = re.compile(r"[^\w./ -]|\.(?=\.)|^[./]|/(?=[./]|$)")


class Artifact(NamedTuple):
    """A file to upload to a run."""

    path: Path
    folder: str | None = None  # among the run's artifacts; None is the top


def parameters(jobs: Sequence[Job]) -> dict[str, str]:
    """Return the parameters of one condition's run. Where its jobs differ, as in their seeds, all values are listed."""
    texts_by_key: dict[str, list[str]] = {}
    for job in jobs:
        settings = flattened({key: node for key, node in job.config.items() if key not in ("about", "tags")})
        if job.was_added:  # a job that `extend` added stands for all members so far
            texts_by_key["seeds"] = []
            settings["first_member"] = jobs[0].first_member
        for key, value in (settings | job.choices).items():
            texts_by_key.setdefault(safe_name(key), []).append(as_text(as_label(value)))
    return {key: ",".join(dict.fromkeys(texts))[:_LONGEST_PARAMETER] for key, texts in texts_by_key.items()}


def tags(jobs: Sequence[Job]) -> dict[str, str]:
    """Return the tags and the name that the user gave to these jobs, but for tags with a reserved prefix."""
    job_tags = {safe_name(key): value for job in jobs for key, value in tags_of(job).items()}
    run_tags = {key: value for key, value in job_tags.items() if not key.startswith(RESERVED_TAG_PREFIXES)}
    if names := names_of(jobs):
        run_tags["name"] = names
    return run_tags


def means(condition: Condition) -> list[Point]:
    """Return a condition's counts of members, and each measure's mean with the bounds of its interval.

    The first headline measure is there a second time as `headline`, so that one column shows it for runs of any task.
    """
    points: list[Point] = [(name, count, 0) for name, count in condition.counts.items()]
    headline_names = [measure.name for measure in condition.headlines("members")[:1]]
    for row in _summary(condition).query("probe == ''").to_dict("records"):
        is_name_taken = row["metric"] in (*condition.counts, HEADLINE)
        name = f"own_{row['metric']}" if is_name_taken else row["metric"]
        points += [(name + suffix, row[column], 0) for column, suffix in _SUFFIXES.items()]
        if row["metric"] in headline_names:
            points.append((HEADLINE, row["mean"], 0))
    for metric in headline_levels([condition]):
        if metric.level is None:  # a cell with named levels has no place on a curve
            estimate = estimate_as_columns(condition.samples[metric].estimate())
            name = "/".join([metric.metric, *(as_text(level) for _, level in metric.cell)])
            points += [(name + suffix, estimate[column], 0) for column, suffix in _SUFFIXES.items()]
    return _loggable(points)


def description(condition: Condition) -> list[str]:
    """Return the lines at the top of a condition's run: its answer, with the report's warnings after the first line."""
    section = Section({}, condition.jobs, condition.names)
    warnings = [line for workflow in workflows_of(condition.jobs) for line in workflow.warnings(condition)]
    lines = [*section.answer[:1], *warnings, *section.notices, *section.answer[1:]]
    return [paragraph for line in lines for paragraph in line.splitlines()]


def headline_tag(condition: Condition) -> dict[str, str]:
    """Return a tag that states the headline measure. A run's first screen shows its tags, but not its metrics."""
    for measure in condition.headlines("members"):
        if sample := condition.samples.get(Metric(measure.name)):
            return {"wmlab.headline": f"{sample.measure.name} {mean_text(sample)}"}
    return {}


def curves(condition: Condition) -> list[Point]:
    """Return the points of a condition's probes, of its workflows' curves, and of the curves that it declares."""
    points = list(_probe_points(condition))
    for workflow in workflows_of(condition.jobs):
        points += workflow.curves(condition)
    plain_curves = [figure for figure in condition.description.figures if isinstance(figure, Curve) and not figure.by]
    for curve in plain_curves:
        for y in curve.y:
            if condition.has_numbers(curve.table, y, curve.x):
                points += _curve_points(f"{curve.name}/{y}", condition.curve(curve, y))
    return _loggable(points)


def write_previews(condition: Condition, scratch: Path) -> list[Artifact]:
    """Write a condition's figures with their data, and the first rows of its tables, and return those files.

    The tables are written as CSV, as MLflow does not show Parquet.
    """
    artifacts = []
    for folder, contents in ((FIGURES, _figure_files(condition)), ("tables", _table_files(condition))):
        (scratch / folder).mkdir(exist_ok=True)
        for name, data in contents.items():
            path = scratch / folder / name
            path.write_bytes(data)
            artifacts.append(Artifact(path, folder))
    return artifacts


def highlights(folder: SweepFolder) -> tuple[list[Point], dict[str, str]]:
    """Return the metrics and tags that the sweep's workflow adds to the sweep's own run."""
    if not folder.plan.workflow:
        return [], {}
    points, workflow_tags = workflow_named(folder.plan.workflow.name).highlights(folder.path)
    return _loggable(points), workflow_tags


def safe_name(name: str) -> str:
    """Return the name as MLflow accepts it: shortened, and with an underscore for each character that it refuses."""
    return _UNSAFE_IN_NAME.sub("_", name)[:LONGEST_NAME]


def _figure_files(condition: Condition) -> dict[str, bytes]:
    """Return a PNG of each of the condition's figures and a CSV of its data, by file name."""
    workflow_figures = (figure for workflow in workflows_of(condition.jobs) for figure in workflow.figures([condition]))
    files = {}
    for figure in chain(report_figures([condition], with_headline=False), workflow_figures):
        files[f"{figure.name}.png"] = figure.rendered("png", dpi=100)
        files[f"{figure.name}.csv"] = csv_bytes(figure.data)
    return files


def _table_files(condition: Condition) -> dict[str, bytes]:
    """Return a CSV of the first rows of each of the condition's tables, by a file name that says if rows were cut."""
    files = {}
    for name in dict.fromkeys(name for job in condition.jobs for name in job.tables):
        table = pd.concat(job.tables[name].head(_MOST_ROWS + 1) for job in condition.jobs if name in job.tables)
        file_name = f"{name}_first_{_MOST_ROWS}_rows.csv" if len(table) > _MOST_ROWS else f"{name}.csv"
        files[file_name] = csv_bytes(table.head(_MOST_ROWS))
    return files


def _summary(condition: Condition) -> pd.DataFrame:
    """Return the summary table of one condition, without columns for its labels."""
    return pd.DataFrame(summary_rows(condition))


def _probe_points(condition: Condition) -> Iterator[Point]:
    """Yield each probe's means and bounds, with the level as the step.

    A step is a whole number, so fractional levels are scaled up, and the metric's name says by how much.
    """
    probe_rows = _summary(condition).dropna(subset="level")
    for (probe, metric), rows in probe_rows.groupby(["probe", "metric"], sort=False):
        factor = _factor_to_whole_numbers(rows["level"])
        name = f"probe/{probe}_x{factor}/{metric}" if factor > 1 else f"probe/{probe}/{metric}"
        for row in rows.to_dict("records"):
            step = round(row["level"] * factor)
            for column, suffix in _SUFFIXES.items():
                yield name + suffix, row[column], step
            if row["diverged"]:
                yield f"{name}_diverged", row["diverged"], step


def _factor_to_whole_numbers(levels: pd.Series) -> int:
    """Return the least power of ten that makes all levels whole numbers, or the largest that is allowed."""
    for decimals in range(_MOST_DECIMALS):
        scaled = levels * 10**decimals
        if np.allclose(scaled, scaled.round(), rtol=1e-9, atol=0):
            return 10**decimals
    return 10**_MOST_DECIMALS


def _curve_points(name: str, sample: Sample) -> list[Point]:
    """Return evenly spaced points of a mean curve, ending with its last.

    A step is a whole number, so where the curve's x is not, the points are counted instead.
    """
    mean_curve = sample.estimate().mean
    x = sample.values.columns
    steps = x if x.dtype.kind in "iu" else range(len(x))
    stride = max(1, math.ceil(len(steps) / _MOST_STEPS))
    indices = reversed(range(len(steps) - 1, -1, -stride))
    return [(name, mean_curve[index], int(steps[index])) for index in indices]


def _loggable(points: list[Point]) -> list[Point]:
    """Return the finite points, under safe names. MLflow would store infinity as the largest float."""
    return [(safe_name(name), float(value), step) for name, value, step in points if np.isfinite(value)]
