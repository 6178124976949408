"""The results of one experiment and task, which are drawn and compared apart from the others."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from wmlab.analysis.answer import answer
from wmlab.analysis.comparison import Comparison
from wmlab.analysis.conditions import Condition, conditions_of, keys_of
from wmlab.analysis.contrast_table import contrasts_table
from wmlab.analysis.contrasts import comparisons
from wmlab.analysis.effect_table import effects_table
from wmlab.analysis.effects import MeasureEffects, effects_of
from wmlab.analysis.names import Names
from wmlab.analysis.summary import criteria_text
from wmlab.analysis.tables import Table, means_table
from wmlab.reporting.measure_terms import meanings_of_axes, meanings_of_measures
from wmlab.reporting.workflow import workflows_of
from wmlab.store.identity import grouped
from wmlab.store.jobs import PEOPLE, JobResult, Labels, describe

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure

_KEYS_OF_A_SECTION = ("experiment", "task")
_LONGEST_IN_FILE_NAME = 100  # characters of one value
_MOST_OPTIONS = 12  # further options, such as models, are not explained

# The meanings of the terms that every report uses.
_TERMS = {
    "Member": "One network or agent that was trained from its own random seed, or one person.",
    "Condition": "A set of members with the same settings. For people, it is one group in one experimental condition.",
    "95% interval": "The 95% confidence interval of a mean, difference or ratio, based on how much the members vary.",
    "Chance": "The score that can be reached without skill, for example by guessing or by one constant response.",
}
_CORRECTED = (
    "The p value after Holm's correction for multiple comparisons. A difference is called clear if its corrected p "
    "is below 0.05."
)
_PROBE = (
    "A test of the same trained members at another level of the task, such as a longer delay or more items, without "
    "further training."
)


@dataclass(frozen=True)
class Section:
    """One part of a report. A workflow may subclass it, to show something other than means and contrasts."""

    has_means: ClassVar[bool] = False  # whether a workflow's section stands for the usual ones in all tables too

    labels: Labels  # the labels that tell it from other sections, which are removed from its jobs
    jobs: list[JobResult]
    names: Names

    @property
    def title(self) -> str:
        """The section's labels as text. A lone section has no title."""
        return self.names.describe(self.labels)

    @property
    def heading(self) -> str:
        """Its heading on the page: the sweep's name, the experiment's title and its own title, or else its task."""
        sweep_names = [job.config.get("name") for job in self.jobs]
        experiment_title = self.jobs[0].config.get("about", {}).get("title")
        parts = dict.fromkeys(filter(None, [*sweep_names, experiment_title, self.title]))
        return " · ".join(map(str, parts)) or self.jobs[0].choices.get("task", "")

    @property
    def method(self) -> str:
        """A paragraph on how its numbers were made, if the tables' legends do not say."""
        return ""

    @property
    def notices(self) -> list[str]:
        """The warnings that a reader should see before trusting its numbers."""
        return list(dict.fromkeys(note for job in self.jobs for note in job.description.notes))

    @cached_property
    def conditions(self) -> list[Condition]:
        """Its jobs, pooled by their settings."""
        return conditions_of(self.jobs, self.names)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The contrasts between its conditions."""
        return comparisons(self.conditions)

    @cached_property
    def shown_comparisons(self) -> list[Comparison]:
        """The contrasts that the report shows, and so describes in its methods."""
        return self.comparisons

    @cached_property
    def effects(self) -> list[MeasureEffects]:
        """The tests of the factors that vary within its members."""
        return effects_of(self.conditions)

    @cached_property
    def answer(self) -> list[str]:
        """What was found, with a line for each statement."""
        return answer(self.conditions, self.comparisons, self.effects) + self.statements_of_workflows()

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Its tables for reading, by name."""
        tables = {"summary": means_table(self.conditions)}
        if self.comparisons:
            tables["contrasts"] = contrasts_table(self.comparisons)
        if self.effects:
            tables["effects"] = effects_table(self.effects)
        return tables

    def statements_of_workflows(self) -> list[str]:
        """Return what the workflows that made its jobs add to the answer."""
        return [line for workflow in workflows_of(self.jobs) for line in workflow.statements(self.conditions)]

    def figures(self) -> Iterator["ReportFigure"]:
        """Draw its figures, each under a file name that no other figure of the report has."""
        prefix = "".join(f"{fit_for_file_name(value)}-" for value in self.labels.values())
        uses_of_name = Counter[str]()
        for figure in self.draw():
            uses_of_name[figure.name] += 1
            uses = uses_of_name[figure.name]
            suffix = f"_{uses}" if uses > 1 else ""
            yield replace(figure, name=prefix + figure.name + suffix)

    def draw(self) -> Iterator["ReportFigure"]:
        """Draw the figures that any result gets, and then those of its workflows and studies."""
        from wmlab.analysis.figures import report_figures
        from wmlab.studies.figures import study_figures

        yield from report_figures(self.conditions)
        for workflow in workflows_of(self.jobs):
            yield from workflow.figures(self.conditions)
        yield from study_figures(self.conditions)

    def terms(self, in_full: bool) -> dict[str, str]:
        """Return the meanings of its options and measures, by term. `in_full` adds the terms of every section."""
        terms = self._meanings_of_options()
        terms |= meanings_of_measures(self.conditions) | meanings_of_axes(self.conditions)
        if criteria := criteria_text(self.conditions):
            terms["Learned"] = criteria
        if self.comparisons or self.effects:
            terms["Corrected p"] = _CORRECTED
        if any(condition.has("probe") and condition.was_trained for condition in self.conditions):
            terms["Probe"] = _PROBE
        return terms | _TERMS if in_full else terms

    def _meanings_of_options(self) -> dict[str, str]:
        """Return what its task, its model and any swept option such as `gating=sub` mean, by their shown names."""
        shown_groups = {"task", "model", *keys_of(self.jobs)}
        meanings = {}
        for job in self.jobs:
            for option, meaning in job.meanings.items():
                group = option.partition("=")[0]
                if meaning and group in shown_groups:
                    meanings[option] = meaning
        first_options = list(meanings)[:_MOST_OPTIONS]
        return {self.names.with_setting(*option.split("=", 1)): meanings[option] for option in first_options}


def sections_of(jobs: Iterable[JobResult], names: Names) -> list[Section]:
    """Divide jobs into sections by their experiment and task."""

    def section_labels(job: JobResult) -> Labels:
        return {key: job.labels[key] for key in _KEYS_OF_A_SECTION if key in job.labels}

    def without_section_labels(group: list[JobResult]) -> list[JobResult]:
        hidden = set(_KEYS_OF_A_SECTION)
        if all(job.labels.get("model") == PEOPLE for job in group):  # it tells people from models, and here are none
            hidden.add("model")
        return [
            replace(job, labels={key: value for key, value in job.labels.items() if key not in hidden}) for job in group
        ]

    groups = grouped(jobs, lambda job: describe(section_labels(job)))
    return [Section(section_labels(group[0]), without_section_labels(group), names.for_jobs(group)) for group in groups]


def fit_for_file_name(value: object) -> str:
    """Write a value with an underscore for each run of characters that a file's name should not have."""
    return re.sub(r"[^\w.-]+", "_", str(value))[:_LONGEST_IN_FILE_NAME]
