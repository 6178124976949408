"""`wmlab extend`: further members for each condition of a sweep."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import listed
from wmlab.config import overrides
from wmlab.config.planner import Planner
from wmlab.config.sharding import replanned_with
from wmlab.core.command_text import command
from wmlab.core.errors import SettingError, UserError
from wmlab.core.settings import Count, checked
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Workflow
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import canonical, condition_labels, grouped
from wmlab.store.jobs import Config, Job
from wmlab.store.plans import Plan

_SIZES = ("seeds", "shards")


@dataclass(frozen=True)
class Extend(Workflow):
    """Adds jobs to a sweep that has run, which may belong to another workflow. Its settings go into those jobs."""

    name = "extend"

    seeds: int  # members that each condition is to have in all
    shards: int | None = None  # jobs for each condition's new members; by default as large as the earlier ones
    launcher: Config | None = None  # in place of the sweep's own

    @classmethod
    def from_overrides(cls, texts: Sequence[str]) -> Self:
        """Read the command's overrides, and refuse any that would make the new members unlike the others."""
        planner = Planner()
        axes = planner.axes(texts)
        if "seeds" not in axes:
            example = command("extend", "DIR", "seeds=30")
            raise UserError(f"Say how many members each condition is to have in all: {example}")
        for key, axis in axes.items():
            if key not in _SIZES and "launcher" not in key:
                raise SettingError(key, "cannot change, as new members must be like the others. Start a new sweep.")
            if len(axis.values) > 1:
                raise SettingError(key, "takes one value here.")
        sizes = {key: checked(key, axes[key].values[0], Count) for key in _SIZES if key in axes}
        about_the_launcher = [axis.text for key, axis in axes.items() if key not in _SIZES]
        return cls(**sizes, launcher=planner.launcher(about_the_launcher) if about_the_launcher else None)

    def extended_plan(self, folder: SweepFolder, command_text: str) -> Plan:
        """Return the folder's plan with the missing members. If none is missing, the same command thus resumes."""
        last_jobs = _last_job_of_each_population(folder)
        fewest = min(job.last_member + 1 for job in last_jobs)
        if self.seeds < fewest:
            raise SettingError(
                "seeds", f"counts all members, and each condition has {fewest} or more. None is removed."
            )
        folder.require_same_code(last_jobs)
        added = [job for last in last_jobs if last.last_member + 1 < self.seeds for job in self._jobs_after(last)]
        overrides.require_few_enough(len(folder.plan.jobs) + len(added))
        plan = replace(folder.plan.with_jobs(self.marked(added)), launcher=self.launcher or folder.plan.launcher)
        return replace(plan, later_commands=[*plan.later_commands, command_text]) if added else plan

    @classmethod
    def statements(cls, conditions: Sequence[Condition]) -> Iterator[str]:
        """Warn that members were added after a first look."""
        if sizes := _sizes_at_a_look(conditions):
            yield (
                f"Members were added after a first look at {sizes} in each "
                "condition. The intervals and p values are not corrected for that, and adding members until an "
                "effect is clear raises the risk of a false positive."
            )

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Disclose that the sample size was not fixed in advance."""
        if sizes := _sizes_at_a_look(section.conditions):
            yield (
                f"The sample size was not fixed in advance: members were added after the results of {sizes} in each "
                "condition had been seen, and no interval or p value is corrected for that."
            )

    def _jobs_after(self, last: Job) -> list[Job]:
        """Return the jobs for one population's missing members."""
        first_member = last.last_member + 1
        missing = self.seeds - first_member
        if self.shards:
            shards = min(self.shards, missing)
        elif last.config["shards"] > 1:
            shards = math.ceil(missing / len(last.members))
        else:
            shards = 1
        values = {"seeds": self.seeds, "first_member": first_member, "shards": shards, "shard": None}
        jobs = replanned_with(replace(last, was_added=True), values)
        if jobs[0].code != last.code:
            raise UserError("The run that these members start from has changed since. Start a new sweep.")
        return jobs


def add_members(folder: SweepFolder, texts: Sequence[str]) -> SweepFolder:
    """Add the members that these overrides ask for to the folder's plan, in one write. `drive` then runs them."""
    with folder.driving():
        plan = Extend.from_overrides(texts).extended_plan(folder, command("extend", "DIR", *texts))
        if plan != folder.plan:
            folder.replan(plan)
    return folder


def _sizes_at_a_look(conditions: Sequence[Condition]) -> str:
    """List how many members the conditions had each time that more were added."""
    sizes = {
        sum(len(job.tables["members"]) for job in condition.jobs if job.config["seeds"] < seeds)
        for condition in conditions
        for seeds in {job.config["seeds"] for job in condition.jobs if job.was_added}
    }
    return listed(map(str, sorted(sizes)))


def _last_job_of_each_population(folder: SweepFolder) -> list[Job]:
    """Return the job with the last members of each condition and seed, or refuse a sweep that cannot grow."""
    plan = folder.plan
    if plan.outlook:
        raise UserError(f"This sweep is still {plan.outlook.activity}. First run: {command('resume', folder.path)}")
    if plan.jobs[0].cohort:
        raise UserError("These members are people. Add their trials to the file, and read it again.")
    populations = grouped(plan.jobs, lambda job: canonical([condition_labels(job), job.config["seed"]]))
    for jobs in populations:
        if min(job.first_member for job in jobs) > 0:
            raise UserError(f"This folder has only {jobs[0].name}, so it is no whole population to extend.")
    return [max(jobs, key=lambda job: job.last_member) for jobs in populations]
