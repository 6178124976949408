"""`wmlab recover`: simulate people from a fit, fit them again, and say what such data can tell apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from wmlab.analysis.names import Names
from wmlab.analysis.summary import listed
from wmlab.analysis.tables import Block, Table, table_of_estimates
from wmlab.config.planner import Planner
from wmlab.reporting.results import Results
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Opening, Point, Workflow
from wmlab.store.jobs import JobResult, names_of
from wmlab.workflows.fit.fitted import FittedModels, require_one_experiment, without_article
from wmlab.workflows.fit.planning import PlannedFit
from wmlab.workflows.fit.section import method_of, terms_of
from wmlab.workflows.recover import statements
from wmlab.workflows.recover.methods import describe_recovery
from wmlab.workflows.recover.planning import SOURCE, plan_refits
from wmlab.workflows.recover.recovery import LEAST_CORRELATION, Recovery

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure

_HOW_TO_READ_CORRELATIONS = (
    "“Correlation” is Spearman's rank correlation between the true and the fitted values, with its 95% interval in "
    f"[ ]. A parameter counts as recovered if that correlation is at least {LEAST_CORRELATION}. “Median error” is "
    "the median of the fitted value minus the true value."
)
_TERMS = {
    "Simulated person": (
        "The responses that a model gives to one real person's trials, with the parameters that were fitted to that "
        "person. The true model and the true parameters of a simulated person are therefore known."
    ),
    "Recovery": "Whether fitting the models to simulated people finds their true model and their true parameters.",
}


@dataclass(frozen=True)
class Recover(Workflow):
    """Runs a job for each model, and each group of people that a model made. It has no earlier stage."""

    name = "recover"
    table_names = ("confusion", "recovery", "recovered", "fits")

    @classmethod
    def sole_section(cls, jobs: list[JobResult], names: Names) -> Section | None:
        """Show what came back, if any model was fitted to its own people."""
        require_one_experiment(jobs, cls.name)
        names = names.for_jobs(jobs)
        recovery = Recovery(jobs, names)
        return _RecoverySection({}, jobs, names, recovery) if recovery.fits_by_source else None

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Describe the simulated people and the models."""
        return describe_recovery(Recovery(section.jobs, section.names.literal))

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Return the confusion matrix, the correlations, each person's values, and all fits."""
        section = results.shown_sections[0]
        if not isinstance(section, _RecoverySection):
            return {}
        recovery = section.recovery
        outcomes = (recovery.confusion, recovery.correlations, recovery.values)
        tables = (*map(recovery.with_literal_names, outcomes), results.table("fits"))
        return dict(zip(cls.table_names, tables, strict=True))

    @classmethod
    def opening(cls, results: Results, figure_names: list[list[str]]) -> Opening | None:
        """Return the page's title, and the first table for the terminal."""
        section = results.shown_sections[0]
        if not isinstance(section, _RecoverySection):
            return None
        subject = f"Model and parameter recovery for {listed(section.recovery.fits_by_source, most=5)}"
        table = next(iter(section.tables.values()))
        title = ": ".join(filter(None, [names_of(results.jobs), subject]))
        return Opening(title=title, table=table.blocks[0], footnote=table.legend)

    @classmethod
    def highlights(cls, folder: Path) -> tuple[list[Point], dict[str, str]]:
        """Return the confusion matrix, and each parameter's correlation."""
        shares = _points(folder / "confusion.csv", [SOURCE, "fitted"], "share")
        return shares + _points(folder / "recovery.csv", ["model", "parameter"], "correlation"), {}


@dataclass(frozen=True)
class _RecoverySection(Section):
    """The one section of a recovery's report."""

    recovery: Recovery

    @property
    def heading(self) -> str:
        return "Recovery"

    @property
    def method(self) -> str:
        return (
            "Each model was simulated on every person's trials, with the parameters that had been fitted to that "
            f"person. The simulated people were then analysed like real ones. {method_of(self._fits)}"
        )

    @property
    def _fits(self) -> FittedModels:
        """The fits to the people of the first model. Those to the other models' people were made in the same way."""
        return next(iter(self.recovery.fits_by_source.values()))

    @cached_property
    def answer(self) -> list[str]:
        parts = statements.about_models, statements.about_parameters, statements.about_failures
        return [line for about in parts for line in about(self.recovery)]

    @cached_property
    def tables(self) -> dict[str, Table]:
        shares, correlations = self.recovery.shares, self.recovery.correlations
        tables = {}
        if shares.size > 1 or correlations.empty:
            rows = [[without_article(str(source)), *map("{:.0%}".format, row)] for source, row in shares.iterrows()]
            block = Block(["Simulated from", *map(without_article, shares)], rows)
            tables["confusion"] = Table("Which model fits best", statements.HOW_TO_READ_CONFUSION, [block])
        if len(correlations):
            rounded = correlations.assign(
                model=correlations["model"].map(without_article),
                median_error=correlations["median_error"].map("{:.2g}".format),
            )
            titles = {name: name.replace("_", " ").capitalize() for name in rounded if name not in ("low", "high")}
            tables["recovery"] = table_of_estimates(
                "Recovery of the parameters", rounded.rename(columns=titles), "Correlation", _HOW_TO_READ_CORRELATIONS
            )
        return tables

    def draw(self) -> Iterator["ReportFigure"]:
        from wmlab.workflows.recover.drawing import draw_confusion, draw_recovered

        yield from draw_confusion(self.recovery)
        yield from draw_recovered(self.recovery)

    def terms(self, in_full: bool) -> dict[str, str]:
        return _TERMS | terms_of(self._fits)


def plan_recovery(planner: Planner, fits: Results, texts: Sequence[str]) -> PlannedFit:
    """Simulate people from the results of a fit, and plan the fits to them."""
    planned = plan_refits(planner, fits, texts)
    subject = str(planned.plan.jobs[0].config["name"] or "recover")
    return planned._replace(plan=Recover().begin(planned.plan, subject=subject))


def _points(path: Path, keys: list[str], column: str) -> list[Point]:
    """Return a metric for each row of a report's table, which is named by the file and by the row's two keys."""
    if not path.exists():
        return []
    values = pd.read_csv(path, index_col=keys)[column]
    return [(f"{path.stem}/{first}/{second}", value, 0) for (first, second), value in values.items()]
