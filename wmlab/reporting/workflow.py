"""The interface of a command of several stages, and how general code finds the one that made some jobs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.names import Names
from wmlab.analysis.tables import Block
from wmlab.core.errors import UserError
from wmlab.store.jobs import Job, JobConfig, JobResult, parsed
from wmlab.store.plans import Outlook, Plan, StoredWorkflow

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure
    from wmlab.reporting.results import Results
    from wmlab.reporting.sections import Section
    from wmlab.running.stages import Stages

Point = tuple[str, float, int]  # one point of a metric in MLflow: the metric's name, the value and the step


class Opening(NamedTuple):
    """What a workflow puts at the head of the report and of the terminal's output. Each part is optional."""

    title: str = ""
    answer: Sequence[str] = ()  # lines to show in place of the sections' own answers
    html: str = ""  # goes on the page, below the answer
    table: Block | None = None  # goes to the terminal, in place of the sections' means
    footnote: str = ""  # goes to the terminal


@dataclass(frozen=True)
class Workflow:
    """A command of several stages. Its fields are its settings, which are stored in the sweep's plan.

    A subclass lives in `wmlab.workflows.NAME`, and overrides whichever methods it needs. What it must know of a job
    later, it keeps in that job's notes. The methods for the report are class methods, as a report may join several
    sweeps.
    """

    name: ClassVar[str]  # the name of its command, and of its module in `wmlab.workflows`
    table_names: ClassVar[tuple[str, ...]] = ()  # the tables that `tables` may return, each saved as NAME.csv
    stage_names: ClassVar[tuple[str, ...]] = ()  # the subfolders that its earlier stages run in

    def begin(self, plan: Plan, outlook: Outlook | None = None, subject: str = "") -> Plan:
        """Return the plan with these settings stored in it.

        With an `outlook`, the plan's jobs are left to `plan_jobs`. `subject` names the sweep's folder and its run.
        """
        files = [f"{table}.csv" for table in self.table_names]
        stored = StoredWorkflow(self.name, asdict(self), files, list(self.stage_names), subject, outlook)
        jobs = [] if outlook else self.marked(plan.jobs)
        return replace(plan, workflow=stored, jobs=jobs)

    def plan_jobs(self, stages: "Stages") -> list[Job]:
        """Run the earlier stages, and return the jobs of the result. A resumed sweep calls this again."""
        raise NotImplementedError

    @classmethod
    def marked(cls, jobs: Iterable[Job]) -> list[Job]:
        """Return the jobs with at least an empty note from this workflow, so that their report asks it for its part."""
        return [replace(job, notes=job.notes | {cls.name: job.notes.get(cls.name, {})}) for job in jobs]

    @classmethod
    def statements(cls, conditions: Sequence[Condition]) -> Iterator[str]:
        """Yield lines to add to the answer about these conditions."""
        yield from ()

    @classmethod
    def methods(cls, section: "Section") -> Iterator[str]:
        """Yield sentences to add to what `methods.txt` says about this section's jobs."""
        yield from ()

    @classmethod
    def figures(cls, conditions: Sequence[Condition]) -> Iterator["ReportFigure"]:
        """Yield figures to add to those of these conditions."""
        yield from ()

    @classmethod
    def tables(cls, results: "Results") -> dict[str, pd.DataFrame]:
        """Return the tables that this workflow adds to the results, by name."""
        return {}

    @classmethod
    def sole_section(cls, jobs: list[JobResult], names: Names) -> "Section | None":
        """Return a section to show in place of the usual ones, where those would not answer the question."""
        return None

    @classmethod
    def opening(cls, results: "Results", figure_names: list[list[str]]) -> Opening | None:
        """Return the head of the report. `figure_names` lists each section's figures, so that it can link to them."""
        return None

    @classmethod
    def curves(cls, condition: Condition) -> Iterator[Point]:
        """Yield points to add to a condition's run in MLflow."""
        yield from ()

    @classmethod
    def warnings(cls, condition: Condition) -> list[str]:
        """Return the report's warnings on a condition, for the description of its run in MLflow."""
        return []

    @classmethod
    def highlights(cls, folder: Path) -> tuple[list[Point], dict[str, str]]:
        """Return metrics and tags for the sweep's own run in MLflow, from the files of its report."""
        return [], {}


def workflow_named(name: str) -> type[Workflow]:
    """Import and return the workflow of that name. Only wmlab's own are found, so a folder can name no other code."""
    for candidate in _contents_of_workflow_module(name):
        is_workflow = isinstance(candidate, type) and issubclass(candidate, Workflow)
        if is_workflow and getattr(candidate, "name", "") == name:
            return candidate
    raise UserError(f"These results were made by `wmlab {name}`, which this version does not have. Upgrade wmlab.")


def _contents_of_workflow_module(name: str) -> list[Any]:
    """Return all that `wmlab.workflows.NAME` defines or imports, or nothing if there is no such module."""
    if not name.isidentifier():
        return []
    path = f"wmlab.workflows.{name}"
    try:
        return list(vars(import_module(path)).values())
    except ModuleNotFoundError as error:
        if error.name != path:  # the module exists, and something that it imports is missing
            raise
        return []


def workflows_of(jobs: Iterable[JobConfig]) -> list[type[Workflow]]:
    """Return the workflows that have had a hand in any of these jobs."""
    names = dict.fromkeys(name for job in jobs for name in job.notes)
    return [workflow_named(name) for name in names]


def restored(stored: StoredWorkflow) -> Workflow:
    """Return a workflow with the settings that a plan has stored."""
    return parsed(workflow_named(stored.name), stored.settings)
