"""What the commands print."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wmlab.analysis.conditions import Condition, keys_of, samples_of
from wmlab.analysis.pairing import population_of
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import (
    chance_text,
    headline_levels,
    how_to_read_means,
    leading_measures,
    level_text,
    mean_text,
    member_counts,
    with_interval,
)
from wmlab.analysis.words import counted, measure_in_sentence
from wmlab.cli.printing import console, say, show_table
from wmlab.cli.times import estimate, time_here
from wmlab.core.command_text import command
from wmlab.reporting.report import Report
from wmlab.reporting.results import Results
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import grouped
from wmlab.store.jobs import Config, Job, runs_in_process
from wmlab.store.listing import SweepRow
from wmlab.store.plans import Plan
from wmlab.tracking.follower import MirrorOutcome

_MOST_CONDITIONS = 60
_MOST_PROBE_COLUMNS = 4
_MOST_CONDITIONS_OF_PEOPLE = 16  # whose means at each level are printed


def _show_answer(lines: Sequence[str]) -> None:
    """Print the main finding in bold, and then the details and cautions."""
    for place, line in enumerate(lines):
        console.print(line, style=None if place else "bold", soft_wrap=not console.is_terminal)


def show_plan(plan: Plan) -> None:
    """Print a plan's jobs, and how long they should take."""
    rows = [(number, job.name, len(job.members)) for number, job in enumerate(plan.jobs_or_examples)]
    show_table(["job", "", f"{_member_noun(plan.jobs_or_examples)}s"], rows)
    say(_work_ahead(plan.jobs, plan, plan.launcher))


def show_sweeps(sweeps: Sequence[SweepRow]) -> None:
    """Print each sweep's date, state, name and folder, and below them its command."""
    if not sweeps:
        say(f"There is no sweep here. To look elsewhere: {command('runs', 'DIR')}")
    here = Path.cwd()
    for sweep in sweeps:
        path = sweep.path.relative_to(here) if sweep.path.is_relative_to(here) else sweep.path
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(sweep.created))
        say("  ".join(filter(None, [date, sweep.state, sweep.name, str(path)])))
        say(f"    {sweep.command}")


def show_experiments(plan: Plan) -> None:
    """Print the size of each named experiment in a plan, and how long it should take."""
    experiments: dict[str, list[Job]] = {}
    for job in plan.jobs:
        experiments.setdefault(job.choices["experiment"], []).append(job)
    rows: list[list[object]] = []
    for name, jobs in experiments.items():
        title = jobs[0].config["about"].get("title", "")
        rows.append([name, title, len(jobs), _count_members(jobs), time_here(jobs)])
    rows.append(["all", "", len(plan.jobs), "", time_here(plan.jobs)])
    show_table(["experiment", "", "jobs", "members", "time on this machine"], rows)


def show_start(folder: SweepFolder, launcher: Config | None) -> None:
    """Print where a sweep's results go, and what is left to run. `launcher` replaces the planned launcher."""
    say(f"Folder: {folder.path}")
    say(_work_ahead(folder.unfinished(), folder.plan, launcher or folder.plan.launcher))


def show_results(results: Results, report: Report) -> None:
    """Print the answer and the means, or a workflow's table in their place, and then the report's path."""
    console.print()
    if report.opening.table:
        _show_answer(report.answer)
        show_table(*report.opening.table)
    else:
        _show_sections(results)
    if report.opening.footnote:
        say(report.opening.footnote)
    say(f"Report: {report.page}")


def _show_sections(results: Results) -> None:
    """Print the answer and the means of each section, and then the jobs' notes."""
    shown: list[Sample] = []
    for section in results.sections:
        if section.title:
            say(section.title)
        _show_answer(section.answer)
        conditions = section.conditions[:_MOST_CONDITIONS]
        measures = [Metric(measure.name) for measure in leading_measures(conditions)]
        levels = headline_levels(conditions) if _are_few(conditions) else []
        if measures or not levels or not _are_the_same_people(conditions):  # else it would only repeat their number
            _show_conditions(conditions)
        for start in range(0, len(conditions) if levels else 0, _MOST_PROBE_COLUMNS):
            _show_probes(conditions[start : start + _MOST_PROBE_COLUMNS])
        shown += samples_of(conditions, [*measures, *levels])
        if len(conditions) < len(section.conditions):
            say(f"summary.csv has all {len(section.conditions)} conditions.")
    if results.jobs:
        say(how_to_read_means(shown))
    for note in dict.fromkeys(note for job in results.jobs for note in job.description.notes):
        say(note)


def show_inspection(summary: pd.DataFrame) -> None:
    """Print a row for each measure of `wmlab inspect`, with a column for each condition."""
    texts = [with_interval(row.mean, row.low, row.high) for row in summary.itertuples()]
    wide = summary.assign(text=texts).pivot_table("text", "label", "condition", aggfunc="first", sort=False)
    show_table(["mean [95% interval]", *wide.columns], wide.fillna("").itertuples())
    say("The report says what each of these measures means.")


def show_mirror(mirrored: MirrorOutcome, folder: SweepFolder) -> None:
    """Print where a sweep's runs are in MLflow, and anything that went wrong on the way there."""
    for line in filter(None, [*mirrored.notes, mirrored.problem]):
        say(line)
    if not mirrored.page:
        return
    if mirrored.page.startswith("http"):
        say(f"MLflow: {mirrored.page}")
    elif mirrored.kind == "local":
        store_option = [] if folder.store == Path("multirun").resolve() else ["--store", folder.store]
        say(f"MLflow: http://127.0.0.1:5000{mirrored.page} (serve it with: {command('ui', *store_option)})")
        if os.environ.get("MLFLOW_TRACKING_URI"):
            say(
                "These runs are in the local store, and not at MLFLOW_TRACKING_URI. For that, add tracking=server, "
                f"or now run: {command('sync', folder.path, '--to', 'server')}"
            )


def _show_conditions(conditions: Sequence[Condition]) -> None:
    """Print a row for each condition, with its leading measures and chance on each."""
    columns: list[tuple[str, list[str]]] = []
    for key in keys_of(conditions):
        columns.append((key, [_value_text(condition, key) for condition in conditions]))
    heading, counts = member_counts(conditions)
    columns.append((heading.lower(), counts))
    for measure in leading_measures(conditions):
        samples = [condition.samples.get(Metric(measure.name)) for condition in conditions]
        columns.append((measure_in_sentence(measure, names_degrees=True), list(map(mean_text, samples))))
        if chance_text(samples):
            columns.append(("chance", [chance_text([sample]) for sample in samples]))
    headings, entries = zip(*columns, strict=True)
    show_table(headings, zip(*entries, strict=True))


def _value_text(condition: Condition, key: str) -> str:
    return condition.names.value(key, condition.labels[key]) if key in condition.labels else ""


def _are_few(conditions: Sequence[Condition]) -> bool:
    """Say whether the means at each level can be printed. People have no other means, and so may be more."""
    has_people = any(condition.are_people for condition in conditions)
    return len(conditions) <= (_MOST_CONDITIONS_OF_PEOPLE if has_people else _MOST_PROBE_COLUMNS)


def _are_the_same_people(conditions: Sequence[Condition]) -> bool:
    """Say whether all conditions hold one group of people, and the same number of them."""
    if not all(condition.are_people for condition in conditions):
        return False
    return len(grouped(conditions, lambda condition: (population_of(condition), condition.counts["members"]))) == 1


def _show_probes(conditions: Sequence[Condition]) -> None:
    """Print a row for each level of a probe or a design, with a column for each condition and one for chance."""
    rows = []
    for metric in headline_levels(conditions):
        samples = [condition.samples.get(metric) for condition in conditions]
        measure = next(sample.measure for sample in samples if sample is not None)
        title = f"{measure_in_sentence(measure, names_degrees=True)} at {level_text(metric, conditions[0])}"
        rows.append([title, *map(mean_text, samples), chance_text(samples)])
    if rows:
        chance_heading = "chance" if any(row[-1] for row in rows) else ""
        show_table(["", *(condition.name for condition in conditions), chance_heading], rows)


def _work_ahead(jobs: Sequence[Job], plan: Plan, launcher: Config) -> str:
    """Say how much is to run, and how long that should take. A workflow's outlook counts its earlier stages too."""
    amount = f"{len(jobs)} of {len(plan.jobs)} jobs"
    if plan.outlook:
        amount = plan.outlook.summary
        jobs = [job for count, job in plan.outlook.workload for _ in range(count)]
    members = counted(_count_members(jobs), _member_noun(plan.jobs_or_examples))
    return f"To run: {amount}, {members}. {estimate(jobs, runs_in_process(launcher))}"


def _member_noun(jobs: Sequence[Job]) -> str:
    """Return what to call a member of these jobs. In a job on people's data, it is a model's fit to one person."""
    return "fit" if all(job.cohort for job in jobs) else "member"


def _count_members(jobs: Sequence[Job]) -> int:
    return sum(len(job.members) for job in jobs)
