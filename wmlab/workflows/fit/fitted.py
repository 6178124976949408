"""Finished fits as a report sees them: which models there are, and which people all of them could be fitted to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from wmlab.analysis.names import Names
from wmlab.core.errors import UserError
from wmlab.protocols.fitting import Fitting
from wmlab.store.identity import canonical, condition_labels, grouped
from wmlab.store.jobs import TARGET, JobConfig, JobResult, Labels
from wmlab.workflows.fit.comparison import AIC, BIC, HELD_OUT, FitCriterion, Ranking, rank

PERSON = ["group", "id"]  # the columns that name a person
_COLUMNS_OF_MODELS = ("model", "source", "simulated_from", "fitted")  # in the tables of a fit and of a recovery


@dataclass(frozen=True)
class FittedModels:
    """Jobs that fitted some models to the same people."""

    all_jobs: list[JobResult]
    names: Names

    @cached_property
    def jobs_by_model(self) -> dict[str, list[JobResult]]:
        """Each model's jobs, by its name. A name leaves out the fit's own settings, unless only they differ."""
        of_each_model = grouped(self.all_jobs, lambda job: canonical(model_labels(job)))
        labels = [model_labels(jobs[0]) for jobs in of_each_model]
        short_names = [self._name_of(_without_fit_settings(of_model, labels)) for of_model in labels]
        names = [
            name if short_names.count(name) == 1 else self._name_of(of_model)
            for name, of_model in zip(short_names, labels, strict=True)
        ]
        return dict(zip(names, of_each_model, strict=True))

    @cached_property
    def fits(self) -> pd.DataFrame:
        """Every row of `fits`, with the names of its `model` and its `group`."""
        return self._joined("fits", self.jobs_by_model)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The rows of `fits` that failed."""
        return self.fits[self.fits["failure"] != ""]

    @cached_property
    def models(self) -> list[str]:
        """The models that could be fitted to anybody."""
        return list(self.fits[self.fits["failure"] == ""]["model"].unique())

    @cached_property
    def is_counted(self) -> pd.Series:
        """Whether each person counts in the comparison, which they do if every one of `models` has a fit."""
        has_fit = (self.fits["failure"] == "").groupby([self.fits[name] for name in PERSON], sort=False).sum()
        return (has_fit == len(self.models)) & (has_fit > 0)

    @cached_property
    def counted_jobs(self) -> dict[str, list[JobResult]]:
        """Each model's jobs, with only the rows of the people who are counted."""
        jobs_by_model = {}
        for model in self.models:
            jobs = map(self._of_counted_people, self.jobs_by_model[model])
            if with_people := [job for job in jobs if len(job.tables["members"])]:
                jobs_by_model[model] = with_people
        return jobs_by_model

    @cached_property
    def groups(self) -> list[str]:
        """The names of the groups that have people who are counted. Without groups, the one name is empty."""
        return list(self.is_counted[self.is_counted].index.unique("group"))

    @cached_property
    def has_same_folds(self) -> bool:
        """Whether all models were cross-validated, on the same folds. In a report of several fits they may not be."""
        of_each_group = grouped(self.all_jobs, self.group_of)
        has_same_trials = all(len({job.code["data"] for job in jobs}) == 1 for jobs in of_each_group)
        return has_same_trials and all(protocol_of(job).folds for job in self.all_jobs)

    @property
    def criteria(self) -> list[FitCriterion]:
        """The criteria that all models have. The first decides."""
        return [HELD_OUT, AIC, BIC] if self.has_same_folds else [AIC, BIC]

    def table(self, name: str) -> pd.DataFrame:
        """Return the counted people's rows of a table, with the names of their `model` and `group`."""
        return self._joined(name, self.counted_jobs)

    def scores(self, column: str, group: str | None = None) -> pd.DataFrame:
        """Return a column of `fits`, with a row for each counted person (of one group) and a column for each model."""
        scores = self._counted_fits.pivot(index=PERSON, columns="model", values=column)
        in_order = scores.loc[self.is_counted.index[self.is_counted], self.models]
        return in_order if group is None else in_order[in_order.index.get_level_values("group") == group]

    def ranking(self, criterion: FitCriterion | None = None, group: str | None = None) -> Ranking:
        """Rank the models, by default on the criterion that decides and over all groups."""
        criterion = criterion or self.criteria[0]
        return rank(self.scores(criterion.column, group), criterion)

    def group_of(self, job: JobResult) -> str:
        """Return the name of a job's group."""
        return self.names.literal.describe(job.cohort.group if job.cohort else {})

    def with_literal_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table for a CSV file, in which the models are named by their settings and not as in sentences."""
        literal = FittedModels(self.all_jobs, self.names.literal)
        literal_names = dict(zip(self.jobs_by_model, literal.jobs_by_model, strict=True))
        return table.replace({column: literal_names for column in _COLUMNS_OF_MODELS if column in table})

    @cached_property
    def _counted_fits(self) -> pd.DataFrame:
        return self.table("fits")

    def _joined(self, name: str, jobs_by_model: dict[str, list[JobResult]]) -> pd.DataFrame:
        frames = [
            job.tables[name].assign(model=model, group=self.group_of(job))
            for model, jobs in jobs_by_model.items()
            for job in jobs
            if name in job.tables
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _of_counted_people(self, job: JobResult) -> JobResult:
        is_counted = self.is_counted[self.group_of(job)]
        ids = is_counted.index[is_counted]
        return replace(job, tables={name: table[table["id"].isin(ids)] for name, table in job.tables.items()})

    def _name_of(self, labels: Labels) -> str:
        """Return a name such as `TCC` or `the slot model (swaps=true, kappa by duration)`."""
        name = self.names.usual.get(f"model={labels['model']}")
        if not name or f"model={labels['model']}" in self.names.renamings:
            name = self.names.value("model", labels["model"])
        texts = [self.names.literal.describe({key: value}) for key, value in labels.items() if key != "model"]
        texts = [re.sub(r"^fit\.by\.(\w+)=null$", r"\1 shared", text) for text in texts]
        texts = [re.sub(r"^fit\.by\.(\w+)=", r"\1 by ", text).removeprefix("model.") for text in texts]
        details = [text for text in texts if text not in re.split(r"[( )]", name)]  # an object's name may have some
        return f"{name} ({', '.join(details)})" if details else name


def without_article(model: str) -> str:
    """Return a model's name as a legend or a table has it, such as "slot model" for "the slot model"."""
    return model.removeprefix("the ")


def model_labels(job: JobConfig) -> Labels:
    """Return the labels that say which model a job fitted, and not to whom."""
    group = job.cohort.group if job.cohort else {}
    labels = {key: value for key, value in condition_labels(job).items() if key not in group}
    return {"model": job.choices["model"]} | labels


def protocol_of(job: JobConfig) -> Fitting:
    """Return the settings with which a job was fitted."""
    return Fitting(**{key: value for key, value in job.config["protocol"].items() if key != TARGET})


def require_one_experiment(jobs: Sequence[JobResult], workflow: str) -> None:
    """Raise unless all of these jobs are that workflow's, and of people who were read together."""
    sources = {job.cohort.source if job.cohort and workflow in job.notes else None for job in jobs}
    if None in sources:
        raise UserError(
            f"A folder of `wmlab {workflow}` cannot be joined with people, a sweep or another kind of folder. "
            "Its own report already shows its people. Name each folder alone."
        )
    if len(sources) > 1:
        raise UserError(
            f"These folders of `wmlab {workflow}` are of different trials, so their models cannot be compared. "
            "Name each folder alone, or read the people together, with --between for their groups, and fit them."
        )


def _without_fit_settings(labels: Labels, all_labels: list[Labels]) -> Labels:
    """Drop the labels that a joint report gives to the protocol's keys.

    A label that says that a parameter is shared by all conditions stays only if a version of this model lets it differ.
    """
    versions = [of_model for of_model in all_labels if of_model["model"] == labels["model"]]

    def is_needless(key: str) -> bool:
        if key.startswith("fit.by."):
            return all(version.get(key) is None for version in versions)
        return key.startswith(("protocol.", "code"))

    return {key: value for key, value in labels.items() if not is_needless(key)}
