"""`wmlab reproduce`: named experiments as one sweep, whose report judges the published claims."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.config.overrides import Axes, Axis
from wmlab.config.parts import Parts, assemble
from wmlab.config.planner import Planner, job_config, without_output
from wmlab.config.resolution import Draft
from wmlab.core.command_text import command
from wmlab.core.errors import UserError, suggest
from wmlab.core.sequences import ReadsFiles
from wmlab.reporting.results import Results
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Opening, Point, Workflow
from wmlab.store.jobs import PARTS, Job, JobConfig
from wmlab.store.plans import Plan
from wmlab.studies.claims import published_claims
from wmlab.studies.evidence import evidence_on
from wmlab.studies.verdict_table import judge
from wmlab.workflows.reproduce import verdicts
from wmlab.workflows.reproduce.methods import describe_reproduction
from wmlab.workflows.reproduce.verdicts import ReproductionNotes

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure


@dataclass(frozen=True)
class Reproduce(Workflow):
    """Runs its jobs in one stage, and then judges the claims that they bear on."""

    name = "reproduce"
    table_names = ("claims",)

    experiments: list[str]
    is_quick: bool

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Say how the claims were judged."""
        return describe_reproduction(section.jobs)

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Return a verdict on each claim, unless the results hold other sweeps too."""
        if not all(cls.name in job.notes for job in results.jobs):
            return {}
        return {"claims": judge(results.conditions, published_claims(), _changed_keys)}

    @classmethod
    def figures(cls, conditions: Sequence[Condition]) -> Iterator["ReportFigure"]:
        """Draw the measure of each claim that these conditions test."""
        from wmlab.studies.claim_figure import draw_claims

        tested = (evidence_on(claim, conditions, _changed_keys) for claim in published_claims())
        yield from draw_claims(list(filter(None, tested)))

    @classmethod
    def opening(cls, results: Results, figure_names: list[list[str]]) -> Opening | None:
        """Put the verdicts at the head of the report."""
        if "claims" not in results.workflow_tables:
            return None
        figures: dict[str, list[str]] = {}
        for section, names in zip(results.shown_sections, figure_names, strict=True):
            figures.setdefault(section.jobs[0].choices["experiment"], []).extend(names)
        return verdicts.opening(results.workflow_tables["claims"], results.jobs, figures)

    @classmethod
    def highlights(cls, folder: Path) -> tuple[list[Point], dict[str, str]]:
        """Return each claim's effect and interval as metrics, and its verdict as a tag."""
        if not (folder / "claims.csv").exists():
            return [], {}
        rows = pd.read_csv(folder / "claims.csv").to_dict("records")
        points = [(f"claims/{row['claim']}/{name}", row[name], 0) for row in rows for name in ("effect", "low", "high")]
        return points, {f"claim.{row['claim']}": str(row["verdict"]) for row in rows}


def plan_reproduction(
    planner: Planner, name: str | None, quick: bool, overrides: Sequence[str]
) -> tuple[Plan, Path | None]:
    """Plan an experiment, a family of them, or all. Return the output folder too, if one is named."""
    given = planner.axes(overrides)
    options = [*(["--quick"] if quick else []), *planner.options, *without_output(overrides)]
    experiments = _selected(planner, name, quick)
    as_stated: dict[str, Axes] = {
        experiment: {"experiment": Axis("experiment", [experiment], True)}
        | planner.axes(about["quick"] if quick else [])
        for experiment, about in experiments.items()
    }
    drafts = [draft for stated in as_stated.values() for draft in planner.drafts(stated | given)]
    plan, output = planner.plan_of(command("reproduce", *filter(None, [name]), *options), drafts, given)
    stated_science = {
        experiment: [_science_of_draft(draft) for draft in planner.drafts(stated)] if given else []
        for experiment, stated in as_stated.items()
    }

    def annotated(job: Job) -> Job:
        experiment = job.choices["experiment"]
        axes = as_stated[experiment] | given
        shown_overrides = [axis.text for key, axis in axes.items() if key.startswith((*PARTS, "seed"))]
        notes = ReproductionNotes(quick, shown_overrides, _differences(job, stated_science[experiment]))
        return replace(job.with_notes(notes), command=command("reproduce", experiment, *options))

    plan = replace(plan, jobs=[annotated(job) for job in plan.jobs])
    return Reproduce(list(experiments), quick).begin(plan, subject="reproduce"), output


def _changed_keys(condition: Condition) -> list[str]:
    notes = condition.jobs[0].notes_as(ReproductionNotes)
    return notes.changed if notes else []


def _differences(job: Job, stated: list[dict[str, Any]]) -> list[str]:
    """Return the keys in which a job differs from the nearest job of its experiment as stated."""
    if not stated:
        return []
    science = _science(job, assemble(job.config))
    return min(([key for key in science | other if science.get(key) != other.get(key)] for other in stated), key=len)


def _science_of_draft(draft: Draft) -> dict[str, Any]:
    parts = assemble(draft.config)
    return _science(job_config(draft, parts, with_data=False), parts)


def _science(job: JobConfig, parts: Parts) -> dict[str, Any]:
    """Return what a claim is about: not which members ran, nor what computed them, nor where their data lay."""
    data_places = [f"task.{key}" for key in parts.task.data_keys] if isinstance(parts.task, ReadsFiles) else []
    incidental = ("backend", "device", *data_places)
    return {key: value for key, value in job.settings.items() if key not in incidental} | parts.data()


def _selected(planner: Planner, name: str | None, quick: bool) -> dict[str, dict[str, Any]]:
    """Return the `about` section of each experiment to run. Only a file that has one takes part."""
    files = planner.loader.files
    sections = {option: files.content(f"experiment/{option}").get("about") for option in files.options("experiment")}
    about = {experiment: section for experiment, section in sections.items() if isinstance(section, dict)}
    if name and name in about:
        chosen = [name]
    else:
        family = [experiment for experiment in about if experiment.startswith(f"{name}_" if name else "")]
        chosen = [experiment for experiment in family if not about[experiment].get("only_when_named")]
    if not chosen:
        families = dict.fromkeys(experiment.partition("_")[0] for experiment in about)
        raise UserError(f"There is no experiment {name}. {suggest(str(name), [*families, *about])}")
    if quick:
        chosen = [experiment for experiment in chosen if "quick" in about[experiment]]
    if not chosen:
        raise UserError(f"{name} has no quick form. Leave out --quick.")
    chosen.sort(key=lambda experiment: about[experiment].get("order", 100))
    return {experiment: about[experiment] for experiment in chosen}
