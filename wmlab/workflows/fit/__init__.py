"""`wmlab fit`: fit some models to each person's trials, and say which accounts best for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wmlab.analysis.names import Names
from wmlab.analysis.summary import listed
from wmlab.config.planner import Planner, object_axes, without_output
from wmlab.core.command_text import command
from wmlab.reporting.results import Results
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Opening, Point, Workflow
from wmlab.store.jobs import JobResult, names_of
from wmlab.workflows.fit.fitted import FittedModels, require_one_experiment
from wmlab.workflows.fit.groups import Participation
from wmlab.workflows.fit.methods import describe_fits
from wmlab.workflows.fit.planning import PlannedFit, plan_models
from wmlab.workflows.fit.section import FailedSection, FitSection
from wmlab.workflows.fit.tables import EVERYONE, count_of_people


@dataclass(frozen=True)
class Fit(Workflow):
    """Runs a job for each model and group of people. It has no earlier stage."""

    name = "fit"
    table_names = ("fits", "comparison", "parameters")

    strata: list[str]  # the columns over which the folds are balanced

    @classmethod
    def sole_section(cls, jobs: list[JobResult], names: Names) -> Section | None:
        """Rank the models, and raise unless they were all fitted to people who were read together."""
        require_one_experiment(jobs, cls.name)
        names = names.for_jobs(jobs)
        fitted = FittedModels(jobs, names)
        return FitSection.of(fitted) if fitted.groups else FailedSection({}, jobs, names, fitted)

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Describe the people and the models."""
        if isinstance(section, FitSection | FailedSection):
            yield from describe_fits(FittedModels(section.fitted.all_jobs, section.names.literal))

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Return each person's fits, the ranking and the parameters' means."""
        tables = {"fits": results.table("fits")}
        section = results.shown_sections[0]
        if isinstance(section, FitSection):
            ranking, parameters = map(section.fitted.with_literal_names, (section.ranking_table, section.parameters))
            tables |= {"comparison": ranking, "parameters": parameters}
        return tables

    @classmethod
    def opening(cls, results: Results, figure_names: list[list[str]]) -> Opening | None:
        """Return the page's title, and the ranking for the terminal."""
        section = results.shown_sections[0]
        if not isinstance(section, FitSection):
            return None
        people = count_of_people(section.fitted.is_counted.sum())
        subject = f"Fits of {listed(section.fitted.models, most=5)} to {people}"
        ranking = section.tables["comparison"]
        title = ": ".join(filter(None, [names_of(results.jobs), subject]))
        return Opening(title=title, table=ranking.blocks[0], footnote=ranking.legend)

    @classmethod
    def highlights(cls, folder: Path) -> tuple[list[Point], dict[str, str]]:
        """Return each model's gap to the leader and its wins, and the winner if there is a clear one."""
        if not (folder / "comparison.csv").exists():
            return [], {}
        rows = pd.read_csv(folder / "comparison.csv", dtype={"model": str, "group": str})
        rows = rows[rows["group"] == EVERYONE].set_index("model")
        values = rows[["behind", "low", "high", "wins"]].stack()
        points = [(f"comparison/{model}/{column}", value, 0) for (model, column), value in values.items()]
        is_clear = (rows["verdict"] != "unclear").all()
        return points, {"wmlab.winner": rows.index[0] if is_clear else "none is clear"}


def plan_fit(
    planner: Planner, people: Results, texts: Sequence[str], objects: dict[str, Any] | None = None
) -> PlannedFit:
    """Plan the fits to the people of these results, and check every model on their trials."""
    objects = objects or {}
    object_names = [
        f"{group}={','.join(value if isinstance(value, str) else value['name'] for value in axis.values)}"
        for group, axis in object_axes(objects).items()
    ]
    shown = command("fit", people.folder or "PEOPLE", *planner.options, *without_output(texts), *object_names)
    planned, strata = plan_models(planner, Participation.of(people), texts, objects, shown)
    subject = str(planned.plan.jobs[0].config["name"] or "fit")
    return planned._replace(plan=Fit(strata).begin(planned.plan, subject=subject))
