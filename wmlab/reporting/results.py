"""`Results`, which `wmlab.run` and `wmlab.load` return, and how they are read from a sweep's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from wmlab.analysis import contrasts, effects, summary
from wmlab.analysis.conditions import Condition, conditions_of, keys_of
from wmlab.analysis.latex import latex
from wmlab.analysis.names import Names
from wmlab.core.command_text import command
from wmlab.core.errors import UserError, suggest
from wmlab.reporting.methods.paragraph import methods_text
from wmlab.reporting.sections import Section, sections_of
from wmlab.reporting.workflow import workflows_of
from wmlab.store.cohorts import with_files_as
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import identity
from wmlab.store.jobs import JobResult, describe
from wmlab.store.loading import read_jobs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LATEX_TABLES = ("summary", "contrasts", "effects")
_MOST_CONDITIONS_NAMED = 6  # in an error message


@dataclass(frozen=True, repr=False)
class Results:
    """A `Results` object holds a sweep's tables, and makes the statistics and figures from them.

    Attributes:
        jobs: The finished jobs, each with its settings and its tables.
        commands: The commands that made the results.
        unfinished: A dict that says why each unfinished job has no results. Its keys are the jobs' names.
        folder: The folder that holds the results, or None if they are in memory or come from several folders.
        import_dirs: The folders that hold your own tasks and models.
        names: The names that you gave to keys and values with `renamed`.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=wcst", "model.atrs=1,3", "seeds=5", "protocol.rounds=30")
        >>> results.contrasts()[["key", "a", "b", "metric", "finding"]].iloc[0].tolist()
        ['model.atrs', '1', '3', 'late_errors', 'a higher']
    """

    jobs: list[JobResult]
    commands: list[str] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)
    folder: Path | None = None
    import_dirs: list[str] = field(default_factory=list)
    names: Names = field(default_factory=Names)

    def __repr__(self) -> str:
        return f"<Results of {len(self.jobs)} jobs, with the tables {', '.join(self.table_names)}>"

    @property
    def keys(self) -> list[str]:
        """The keys that tell the conditions apart: those that were swept, and any other whose value differs."""
        return keys_of(self.jobs)

    @property
    def table_names(self) -> list[str]:
        """The names of the tables that the method `table` can return."""
        return list(dict.fromkeys(name for job in self.jobs for name in job.tables))

    @cached_property
    def shown_names(self) -> Names:
        """The user's names together with the usual ones, such as "subLSTM" for `gating=sub`."""
        return self.names.for_jobs(self.jobs)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The jobs, pooled by their settings."""
        if self._section_of_workflow and self._section_of_workflow.has_means:
            return self._section_of_workflow.conditions
        if len(self.sections) == 1 and keys_of(self.sections[0].jobs) == self.keys:
            return self.sections[0].conditions  # these are the same, and have found their samples only once
        return conditions_of(self.jobs, self.shown_names)

    def table(self, name: str) -> pd.DataFrame:
        """Return one table of raw results, for all jobs. Members that diverged or did not learn are included.

        Args:
            name: One of `table_names`, such as `"members"`, `"learning"` or `"probe"`.

        Returns:
            A DataFrame with a column for each of `keys`, then the column `member`, and then the measured values.
        """
        if name not in self.table_names:
            raise UserError(f"There is no table {name}. {suggest(name, self.table_names)}")
        jobs = [job for job in self.jobs if name in job.tables]
        frames = [summary.with_labels(_without_factors(job.tables[name], job), job.labels) for job in jobs]
        table = summary.keys_first(pd.concat(frames, ignore_index=True), self.keys)
        factors = dict.fromkeys(key for job in jobs if job.cohort for key in job.cohort.factors)
        if name == "trials" and factors:  # unlike `attrs`, a column outlasts a merge and a CSV file
            table["factors"] = ",".join(factors)
        # By these marks `wmlab.behaviour` keeps the conditions apart, wherever their columns are moved.
        table.attrs["keys"] = {key: [str(job.labels.get(key)) for job in jobs] for key in self.keys if key in table}
        table.attrs["first_rows"] = list(accumulate((len(frame) for frame in frames[:-1]), initial=0))
        return table

    def where(self, settings: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Select the jobs that have certain settings, as in `where(gating="sub")` or `where({"model.atrs": 3})`.

        Args:
            settings: The wanted value of each key. The keys need not have been swept.
            more: Further wanted values as keyword arguments, for keys without a dot.

        Returns:
            The `Results` of the jobs that have all of these values.
        """
        wanted = {**(settings or {}), **more}
        jobs = [job for job in self.jobs if job.matches(wanted)]
        if not jobs:
            present = dict.fromkeys(describe({key: job.setting(key) for key in wanted}) for job in self.jobs)
            raise UserError(f"No job has {describe(wanted)}. {suggest(describe(wanted), present)}")
        return replace(self, jobs=jobs)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Give keys and values other names, as in `renamed({"gating=sub": "Subtractive", "task.n": "Load"})`.

        Args:
            names: The new name of each `KEY=VALUE` or `KEY`.

        Returns:
            `Results` whose figures, answer, contrasts and LaTeX use the new names. The methods `table` and `where`
            still use the old names.
        """
        renamings = {**self.names.renamings, **names}
        return replace(self, names=Names.checked(renamings, (job.labels for job in self.jobs)))

    def answer(self) -> str:
        """Return the text that opens the report, and says what the sweep found."""
        sections = self.shown_sections
        if len(sections) == 1:
            return "\n".join(sections[0].answer)
        lines = ((section, line) for section in sections for part in section.answer for line in part.splitlines())
        return "\n".join(f"{section.title}: {line}" for section, line in lines)

    def methods(self) -> str:
        """Describe what ran, as a paragraph for a paper: the task, model, training, sample, tests and versions.

        Returns:
            The text of `methods.txt`. With several tasks or experiments, it has a paragraph for each.
        """
        return methods_text(self)

    def latex(self, table: str = "summary") -> str:
        """Return a table of the report as LaTeX. It needs the package booktabs, and graphicx to shrink a wide table.

        Args:
            table: `"summary"`, `"contrasts"`, `"effects"`, or a table that a command adds, such as `"scorecard"`.

        Returns:
            A `tabular` for each experiment and task, in which special characters are escaped.
        """
        shown_tables = [name for section in self.shown_sections for name in section.tables]
        names = list(dict.fromkeys([*_LATEX_TABLES, *shown_tables]))
        if table not in names:
            raise UserError(f"There is no LaTeX form of {table}. {suggest(str(table), names)}")
        sections = self.shown_sections if table in shown_tables else self.sections
        return "\n".join(latex(section.tables[table], section.title) for section in sections if table in section.tables)

    def search(self) -> pd.DataFrame:
        """Return the settings that `wmlab tune` tried, as in `search.csv`.

        Returns:
            A row for each setting, with its values, its `score` on validation data, and whether it is the `winner`.
        """
        return self.workflow_table("search")

    def summary(self) -> pd.DataFrame:
        """Return each condition's means with their 95% confidence intervals, as in `summary.csv`.

        Returns:
            A row for each condition, measure and probe level. The column `includes` says which members are averaged.
        """
        return summary.summarize(self.conditions)

    def contrasts(self) -> pd.DataFrame:
        """Compare the conditions that differ in one key, as in `contrasts.csv`.

        Returns:
            A row for each pair of conditions, measure and probe level. It has the `effect`, with an uncorrected 95%
            confidence interval and `p`. The `finding` is the verdict after Holm's correction over the rows of one
            `family`. If a comparison could not be made, `withheld` says why.
        """
        tables = [(section, contrasts.as_table(section.comparisons)) for section in self.sections]
        return _joined(tables, empty=contrasts.as_table([]))

    def effects(self) -> pd.DataFrame:
        """Test the factors that vary within each member, such as set size, as in `effects.csv`.

        Returns:
            A row for each test. The column `term` names the main effect or interaction, and `a` names the condition in
            which it is tested. If `b` names a second condition, the row tests whether the term differs between `a` and
            `b`. A row that compares two levels has an `effect` with a 95% confidence interval. A row that tests more
            levels at once has only the F statistic `f`. Where the values allow it, each term is tested twice: as a
            difference (`scale` is `linear`) and as a ratio (`scale` is `log`).
        """
        tables = [(section, effects.as_table(section.effects)) for section in self.sections]
        return _joined(tables, empty=effects.as_table([]))

    def contrast(self, a: Mapping[str, Any], b: Mapping[str, Any]) -> pd.DataFrame:
        """Compare any two conditions, as in `contrast(a={"gating": "sub", "train.lr": 0.03}, b={"gating": "mult"})`.

        Args:
            a: Settings that select one condition, as for `where`.
            b: Settings that select the other condition.

        Returns:
            Rows like those of `contrasts`. The correction for multiple comparisons covers only these rows.
        """
        first, second = self._pick_condition("a", a), self._pick_condition("b", b)
        if identity(replace(first.jobs[0], labels={})) == identity(replace(second.jobs[0], labels={})):
            raise UserError(f"a and b are the same condition, {first.literal_name}. Pick two that differ.")
        return contrasts.contrast(first, second)

    def scorecard(self) -> pd.DataFrame:
        """Return how each model compares with people, for the results of `wmlab score`.

        Returns:
            A row for each model and effect, as in `scorecard.csv`.
        """
        return self.workflow_table("scorecard")

    def workflow_table(self, name: str) -> pd.DataFrame:
        """Return a table that only some commands make, such as `search`, `scorecard`, `claims` or `recovery`.

        Args:
            name: The name of the table's CSV file, without `.csv`.

        Returns:
            The rows of that file.
        """
        if name not in self.workflow_tables:
            raise UserError(
                f"These results have no {name}, as the command that made them does not produce one. "
                "Load the results of a command that does."
            )
        return self.workflow_tables[name].copy()

    @cached_property
    def workflow_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that the workflows of these jobs add, by name."""
        return {name: table for workflow in workflows_of(self.jobs) for name, table in workflow.tables(self).items()}

    def figures(self) -> dict[str, "Figure"]:
        """Draw the report's figures.

        Returns:
            A dict of Matplotlib figures, whose keys are the names of the figures' files. A notebook can display them.
        """
        return {drawn.name: drawn.figure for section in self.shown_sections for drawn in section.figures()}

    @cached_property
    def shown_sections(self) -> list[Section]:
        """The sections of the report: one that a workflow supplies, or else the usual ones."""
        if self._section_of_workflow and not self._section_of_workflow.has_means:
            return [self._section_of_workflow]
        return self.sections

    @cached_property
    def sections(self) -> list[Section]:
        """The sections with means and contrasts: one for each experiment and task, unless a workflow has its own."""
        if self._section_of_workflow and self._section_of_workflow.has_means:
            return [self._section_of_workflow]
        return sections_of(self.jobs, self.names)

    @cached_property
    def _section_of_workflow(self) -> Section | None:
        """The section that a workflow shows in place of the usual ones, if any does."""
        offers = (workflow.sole_section(self.jobs, self.names) for workflow in workflows_of(self.jobs))
        return next(filter(None, offers), None)

    def _pick_condition(self, side: str, settings: Mapping[str, Any]) -> Condition:
        """Return the one condition that has these settings. `side` names the argument in an error message."""
        if not isinstance(settings, Mapping):
            raise UserError(f'{side} must be settings by key, such as {{"gating": "sub"}}, not {settings!r}.')
        matching = self.where(settings).conditions
        if len(matching) > 1:
            names = "; ".join(condition.literal_name for condition in matching[:_MOST_CONDITIONS_NAMED])
            raise UserError(
                f"{side} must pick one condition, but {len(matching)} have {describe(settings)}: {names}. "
                "Add a setting that tells them apart."
            )
        return matching[0]


def read_sweeps(folders: Sequence[SweepFolder], by: str | None = None, between: str | None = None) -> Results:
    """Read the results of one or several sweeps. With several, each unfinished job is named with its folder."""
    jobs = with_files_as(read_jobs(folders), by, between)
    are_several = len(folders) > 1
    unfinished: dict[str, str] = {}
    for folder in folders:
        prefix = f"{folder.path}: " if are_several else ""
        unfinished |= {prefix + name: cause for name, cause in _unfinished_jobs(folder).items()}
    results = Results(
        jobs=jobs,
        commands=[text for folder in folders for text in folder.plan.commands],
        unfinished=unfinished,
        folder=None if are_several else folders[0].path,
        import_dirs=[path for folder in folders for path in folder.import_dirs],
    )
    if are_several:
        _ = results.sections  # a workflow refuses here if its folders cannot be joined with the others
    return results


def _unfinished_jobs(folder: SweepFolder) -> dict[str, str]:
    """Say why each job of a sweep has no results, by its name. Jobs that are not yet planned share one entry."""
    if outlook := folder.plan.outlook:
        advice = f"Unless it is running, go on with: {command('resume', folder.path)}"
        return {"all jobs": f"the sweep is still {outlook.activity}. {advice}"}
    return {job.name: folder.files(job).cause for job in folder.unfinished()}


def _without_factors(table: pd.DataFrame, job: JobResult) -> pd.DataFrame:
    """Drop the columns of a table of people that repeat its job's labels, as a set size between groups does."""
    factors = job.cohort.factors if job.cohort else {}
    return table.drop(columns=[name for name in factors if name in table and name in job.labels])


def _joined(tables: Sequence[tuple[Section, pd.DataFrame]], empty: pd.DataFrame) -> pd.DataFrame:
    """Join the sections' tables, with a first column that names the section if it has labels."""
    frames = [
        table.assign(section=describe(section.labels)) if section.labels else table
        for section, table in tables
        if len(table)
    ]
    return summary.keys_first(pd.concat(frames or [empty], ignore_index=True), ["section"])
