"""A condition's members, and the numbers that are taken over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from wmlab.analysis import sampling
from wmlab.analysis.names import Names
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.tuned_labels import without_tuned_values
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.result import DIVERGED, NOT_LEARNED, OK
from wmlab.store.identity import by_condition, canonical, condition_labels
from wmlab.store.jobs import PEOPLE, Cohort, JobConfig, JobResult, Labels, as_text

LEARNED = Measure("learned", "Proportion that learned", "binary", "higher")


@dataclass(frozen=True)
class Condition:
    """All members with the same settings and code. Shards and seeds are pooled, and no member counts twice."""

    labels: Labels  # the settings that tell it from the other conditions
    jobs: list[JobResult]
    names: Names = field(default_factory=Names)
    judged_on: str = ""  # of several tasks in one network, the one that decides who learned; by default all do

    @property
    def tuned(self) -> Labels:
        """The values that a search chose, by key."""
        return {key: self.jobs[0].configured(key) for key in self.jobs[0].tuned_keys}

    @property
    def are_people(self) -> bool:
        """Whether the members are human participants, and not models."""
        return self.jobs[0].choices.get("model") == PEOPLE

    @property
    def cohort(self) -> Cohort | None:
        """Who the members are, if they are people or fits to people."""
        return self.jobs[0].cohort

    @property
    def was_trained(self) -> bool:
        """Whether the members had a task to learn, so that it makes sense to count those that did."""
        return self.cohort is None and self.description.learns

    @property
    def name(self) -> str:
        """The condition's labels for a legend or a heading, or if it has no labels, its task or the word "people"."""
        return self.names.describe(self.labels) or self._name_without_labels

    @property
    def phrase(self) -> str:
        """The condition's name as running text has it, such as "the LSTM with 2 layers"."""
        return self.names.phrase(self.labels) or self.name

    @property
    def literal_name(self) -> str:
        """The condition's name for a CSV file, which keeps the settings as they were typed."""
        return self.names.literal.describe(self.labels) or self._name_without_labels

    @property
    def _name_without_labels(self) -> str:
        return PEOPLE if self.are_people else self.jobs[0].choices.get("task", "all")

    @property
    def description(self) -> Description:
        """The measures and figures that its jobs declare."""
        return self.jobs[0].description

    def has(self, table: str, *columns: str) -> bool:
        """Say whether any of its jobs has this table with all of these columns."""
        return any(table in job.tables and set(columns) <= set(job.tables[table]) for job in self.jobs)

    def has_numbers(self, table: str, column: str, *other_columns: str) -> bool:
        """Say whether the table has all of these columns, and the first of them holds at least one number."""
        if not self.has(table, column, *other_columns):
            return False
        values = self.table(table)[column]
        return values.dtype.kind in "biuf" and values.notna().any()

    def table(self, name: str) -> pd.DataFrame:
        """Return every member's rows of a table, indexed by the member's index within the condition."""
        frames = []
        for job, indices in zip(self.jobs, self.member_indices, strict=True):
            if name in job.tables:
                table = job.tables[name]
                rows = table[table["member"].isin(indices.index)]
                frames.append(rows.set_axis(indices[rows["member"]].to_numpy()))
        return pd.concat(frames).rename_axis("_member")

    @cached_property
    def member_indices(self) -> list[pd.Series]:
        """A map, for each job, from a member's number in that job to its index within the condition.

        A member that an earlier job already has, with the same seed and number, is left out.
        """
        index_of: dict[tuple[int, int], int] = {}
        maps = []
        for job in self.jobs:
            seed = job.config["seed"]
            members = job.tables["members"]["member"].tolist()
            new_members = [member for member in members if (seed, member) not in index_of]
            indices = [index_of.setdefault((seed, member), len(index_of)) for member in new_members]
            maps.append(pd.Series(indices, new_members, dtype=int))
        return maps

    @cached_property
    def members(self) -> pd.DataFrame:
        """The table `members`, which has one row for each member."""
        members = self.table("members")
        if not self.judged_on:
            return members
        has_learned = members[f"{self.judged_on}_learned"]
        return members.assign(status=members["status"].mask(has_learned, OK))

    @cached_property
    def by_task(self) -> dict[str, "Condition"]:
        """The same members as judged on each task alone, if one network learned several. The key is the task's name."""
        if self.judged_on or not (self.has("members", "tasks_learned") and self.has("tasks", "task", "metric")):
            return {}
        return {task: replace(self, judged_on=task) for task in self.table("tasks")["task"].unique()}

    def judged_for(self, measure: Measure) -> "Condition":
        """Return the condition as judged on the task that this measure is of, or as it is if there is no such task."""
        name = measure.name if measure.table in ("members", "probe", "learning") else measure.table
        tasks = [task for task in self.by_task if name.startswith(f"{task}_")]
        return self.by_task[max(tasks, key=len)] if tasks else self

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of `members`, and how many of them are `learned`, `not_learned` and `diverged`."""
        status = self.members["status"]
        return {
            "members": len(status),
            "learned": int((status == OK).sum()),
            "not_learned": int((status == NOT_LEARNED).sum()),
            "diverged": int((status == DIVERGED).sum()),
        }

    @cached_property
    def learned(self) -> pd.Index:
        """The members that learned."""
        return self.members.index[self.members["status"] == OK]

    @property
    def included(self) -> pd.Index:
        """The members that learned, or all members if none did."""
        return self.learned if len(self.learned) else self.members.index

    @property
    def any_failed(self) -> bool:
        """Whether any member diverged or did not learn."""
        return self.counts["learned"] < self.counts["members"]

    @property
    def mostly_failed(self) -> bool:
        """Whether fewer than half of the members learned."""
        return 2 * self.counts["learned"] < self.counts["members"]

    @property
    def failure_note(self) -> str:
        """A note such as "only 2 of 30 learned". It is empty unless most members failed."""
        if not self.mostly_failed:
            return ""
        learned, members = self.counts["learned"], self.counts["members"]
        count = f"only {learned}" if learned else "none"
        what = "every task" if self.by_task else self.judged_on
        return f"{count} of {members} learned {what}".strip()

    @cached_property
    def trained_ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest level of each probe in training. A lesion or noise that training lacked has none."""
        if not (self.was_trained and self.has("probe", "trained")):
            return {}
        rows = self.table("probe").dropna(subset="trained").drop_duplicates("probe").reset_index(drop=True)
        lowest_levels = rows.get("trained_from", rows["trained"]).fillna(rows["trained"])
        return {
            probe: (lowest, highest)
            for probe, lowest, highest in zip(rows["probe"], lowest_levels, rows["trained"], strict=True)
            if highest or self.jobs[0].configured(f"task.{probe}") is not None
        }

    @cached_property
    def samples(self) -> dict[Metric, Sample]:
        """A sample of every measured number in `members` and in `probe`, and of each measure that has `within`."""
        return sampling.all_samples(self)

    @cached_property
    def share_learned(self) -> Sample:
        """A sample of whether each member learned. A member that diverged did not learn, so here it has a value."""
        learned = (self.members["status"] == OK).astype(float)
        return Sample(LEARNED, learned, learned.index, bounds=(0, 1))

    def headlines(self, table: str) -> list[Measure]:
        """Return the headline measures that a table holds.

        For `members`, those of the task or the model come before those of the protocol, which are declared first.
        """
        declared = self.description.measures if table == "probe" else self.description.measures[::-1]
        headlines = [measure for measure in declared if measure.table == table and measure.headline]
        return [measure for measure in headlines if self.has(table, measure.name)]

    def sample(self, measure: Measure, values: Any, rows: pd.DataFrame | None = None) -> Sample:
        """Make a sample of values by member, deciding which members count in its mean.

        For values at one level of a probe or of a design, `rows` are the table's rows at that level.
        """
        return sampling.sample_of(self.judged_for(measure), measure, values, rows)

    def chance(self, measure: Measure, rows: pd.DataFrame | None = None) -> float | None:
        """Return the score of guessing on that measure, if it is known."""
        if not isinstance(measure.chance, str):
            return measure.chance
        table = self.members if rows is None else rows
        if measure.within and measure.chance not in table:
            table = self.members
        return float(table[measure.chance].iloc[0]) if measure.chance in table else None

    def by_member(self, table: str, x: str, y: str, **only: Any) -> pd.DataFrame:
        """Return the means of `y`, with a row for each member and a column for each value or bin of `x`.

        Each keyword keeps only the table's rows that have this value in the column of that name.
        """
        rows = self.table(table)
        for column, value in only.items():
            rows = rows[rows[column] == value]
        x_values = rows[x] if table == "probe" else sampling.binned(rows[x])
        means = rows[y].astype(float).groupby([rows.index, x_values]).mean()
        return means.unstack().reindex(self.members.index)

    def curve(self, figure: Curve, y: str, **only: Any) -> Sample:
        """Return the sample that a declared curve shows of the column `y`. The keywords are those of `by_member`.

        A curve over time ends where its first member ends, as a later mean would be over the slower members alone.
        """
        values = self.by_member(figure.table, figure.x, y, **only)
        if figure.hold:
            values = values.ffill(axis=1)
        sample = self.sample(self.description.measure(figure.table, y), values)
        is_over_time = not figure.levels and values.columns.dtype.kind in "iu"
        if not is_over_time:
            return sample
        counted_values = sample.values.loc[sample.counted].dropna(how="all")
        all_still_running = counted_values.bfill(axis=1).notna().all()
        return sample._replace(values=sample.values.loc[:, all_still_running])

    def panel_values(self, figure: Curve) -> list[Any]:
        """Return the sorted values of the column that splits a figure into panels."""
        return sorted(self.table(figure.table)[figure.by].dropna().unique().tolist())


def conditions_of(jobs: Iterable[JobResult], names: Names | None = None) -> list[Condition]:
    """Pool the jobs into conditions. Tuned values are not among their labels, unless nothing else tells them apart."""
    jobs = list(jobs)
    names = names or Names().for_jobs(jobs)
    conditions = [Condition(condition_labels(group[0]), group, names) for group in by_condition(jobs)]
    new_labels = without_tuned_values([(condition.labels, list(condition.tuned)) for condition in conditions])
    if len(set(map(canonical, new_labels))) < len(conditions):
        return conditions
    return [replace(condition, labels=labels) for condition, labels in zip(conditions, new_labels, strict=True)]


def keys_of(labelled: Iterable[JobConfig | Condition]) -> list[str]:
    """Return the keys of these jobs' or conditions' labels, in the order in which they first appear."""
    return list(dict.fromkeys(key for item in labelled for key in item.labels))


def values_of(key: str, conditions: Iterable[Condition]) -> list[Any]:
    """Return the distinct values of a key among the conditions' labels, in the order in which they first appear."""
    values = (condition.labels[key] for condition in conditions if key in condition.labels)
    return list({as_text(value): value for value in values}.values())


def declared_measures(conditions: Iterable[Condition], table: str) -> dict[str, Measure]:
    """Return the measures that any of the conditions declares for a table, by name."""
    measures = (measure for condition in conditions for measure in condition.description.measures)
    return {measure.name: measure for measure in measures if measure.table == table}


def headline_measures(conditions: Iterable[Condition]) -> dict[str, Measure]:
    """Return the headline measures that any of the conditions has in `members`, by name."""
    return {measure.name: measure for condition in conditions for measure in condition.headlines("members")}


def member_noun(conditions: Sequence[Condition]) -> str:
    """Return the word for one member of these conditions: "network", "agent", or if neither fits all, "member"."""
    configs = [condition.jobs[0].config for condition in conditions]
    if not all(condition.was_trained for condition in conditions):
        return "member"
    if all("train" in config for config in configs):
        return "network"
    return "agent" if all("protocol" in config and "train" not in config for config in configs) else "member"


def samples_of(conditions: Iterable[Condition], metrics: Sequence[Metric]) -> list[Sample]:
    """Return the conditions' samples of these metrics, where they have them."""
    return [condition.samples[metric] for condition in conditions for metric in metrics if metric in condition.samples]
