"""The one section of a fit's report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import resources
from typing import TYPE_CHECKING, Self

import pandas as pd
import yaml

from wmlab.analysis.comparison import Comparison
from wmlab.analysis.conditions import Condition, conditions_of
from wmlab.analysis.contrast_table import contrasts_table
from wmlab.analysis.contrasts import comparisons
from wmlab.analysis.effect_table import effects_table
from wmlab.analysis.effect_wording import describe_effects
from wmlab.analysis.effects import MeasureEffects, effects_of
from wmlab.analysis.summary import listed
from wmlab.analysis.tables import Table
from wmlab.analysis.words import counted, series
from wmlab.core.description import Measure
from wmlab.reporting.sections import Section
from wmlab.store.identity import grouped
from wmlab.store.jobs import TARGET, JobResult
from wmlab.workflows.fit import statements, tables
from wmlab.workflows.fit.fitted import FittedModels, protocol_of

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure

_TERMS = {
    "Log-likelihood": (
        "The natural logarithm of the probability (or probability density) that the fitted model gives to a person's "
        "responses. Higher is better."
    ),
    "Held-out log-likelihood": (
        "The log-likelihood of trials that the model was not fitted to. Each person's trials are split into parts "
        "(folds), each fold is predicted by a fit to the other folds, and the results are added up. Higher is better."
    ),
    "AIC and BIC": (
        "The Akaike and Bayesian information criteria. Each is minus twice the log-likelihood, plus a penalty for "
        "every fitted parameter. Lower is better."
    ),
    "Random guessing": "A baseline without parameters, under which all responses are equally likely.",
    "95% interval": "The 95% confidence interval of a mean over people.",
}


@dataclass(frozen=True)
class FitSection(Section):
    """Ranks the models, and contrasts each model's parameters. Its jobs hold only the people who are counted."""

    has_means = True

    fitted: FittedModels

    @classmethod
    def of(cls, fitted: FittedModels) -> Self:
        """Return the section of these fits."""
        return cls({}, [job for jobs in fitted.counted_jobs.values() for job in jobs], fitted.names, fitted)

    @property
    def heading(self) -> str:
        """Its heading on the page."""
        return "Fits"

    @property
    def method(self) -> str:
        """A paragraph on how the models were fitted and compared."""
        return method_of(self.fitted)

    @cached_property
    def answer(self) -> list[str]:
        """Which model wins, what its parameters say, and what the reader must know of the fits."""
        leader = self.fitted.ranking().leader
        lines = [*statements.about_the_ranking(self.fitted), *statements.about_the_parameters(leader, self.parameters)]
        for model in self._conditions_by_model:
            if findings := self._findings_on_parameters(model, with_groups=model == leader):
                lines.append(f"The following tests compare the fitted parameters of {model}. {' '.join(findings)}")
        return [*lines, *statements.about_the_fits(self.fitted)]

    @cached_property
    def ranking_table(self) -> pd.DataFrame:
        """The rows of `comparison.csv`."""
        return tables.comparison_table(self.fitted)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The rows of `parameters.csv`."""
        return tables.parameters_table(self.fitted)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The contrasts of the deciding criterion between models, and of each model's parameters between groups."""
        criterion = self.fitted.criteria[0].column
        between_models = [
            comparison
            for jobs in grouped(self.jobs, self.fitted.group_of)
            for comparison in comparisons(self._conditions_on(jobs, lambda measure: measure.name == criterion))
        ]
        return between_models + self.shown_comparisons

    @cached_property
    def effects(self) -> list[MeasureEffects]:
        """The tests of the parameters that differ by condition."""
        return [tested for conditions in self._conditions_by_model.values() for tested in effects_of(conditions)]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Its tables for reading, by name."""
        by_name = {"comparison": tables.comparison_for_reading(self.ranking_table, self.fitted)}
        if len(self.parameters):
            by_name["summary"] = tables.parameters_for_reading(self.parameters)
        if self.shown_comparisons:
            by_name["contrasts"] = contrasts_table(self.shown_comparisons)
        if self.effects:
            by_name["effects"] = effects_table(self.effects)
        return by_name

    def draw(self) -> Iterator["ReportFigure"]:
        """Draw the ranking, the models over the people's data, and the parameters."""
        from wmlab.workflows.fit import drawing

        yield from drawing.draw_ranking(self.fitted)
        yield from drawing.draw_checks(self.fitted)
        yield from drawing.draw_parameters(self.fitted, self.parameters)

    def terms(self, in_full: bool) -> dict[str, str]:
        """Return the meanings of the models and of the criteria."""
        return terms_of(self.fitted)

    @cached_property
    def shown_comparisons(self) -> list[Comparison]:
        """The contrasts of each model's parameters between groups. The ranking stands for those between models."""
        return [compared for conditions in self._conditions_by_model.values() for compared in comparisons(conditions)]

    @cached_property
    def _conditions_by_model(self) -> dict[str, list[Condition]]:
        """The groups of people under each model, best model first, with that model's parameters as the headlines.

        Models are tested apart, as a parameter need not mean the same in two of them.
        """
        return {
            model: self._conditions_on(self.fitted.counted_jobs[model], lambda measure: not measure.better)
            for model in self.fitted.ranking().models
        }

    def _findings_on_parameters(self, model: str, with_groups: bool) -> list[str]:
        """Say how a model's parameters differ between conditions, and perhaps between groups."""
        groups = [
            replace(condition, labels=condition.cohort.group if condition.cohort else {})
            for condition in self._conditions_by_model[model]
        ]
        between_groups = statements.about_groups(comparisons(groups)) if with_groups else ()
        return [*between_groups, *describe_effects(effects_of(groups))]

    def _conditions_on(self, jobs: Sequence[JobResult], is_tested: Callable[[Measure], bool]) -> list[Condition]:
        """Pool some jobs into conditions whose headlines, which alone are contrasted, are just these measures."""

        def narrowed(job: JobResult) -> JobResult:
            measures = tuple(replace(measure, headline=True) for measure in filter(is_tested, job.description.measures))
            return replace(job, description=replace(job.description, measures=measures))

        return conditions_of(map(narrowed, jobs), self.names)


@dataclass(frozen=True)
class FailedSection(Section):
    """Stands for the section of a fit in which no person has a fit from every model."""

    fitted: FittedModels

    @cached_property
    def answer(self) -> list[str]:
        """Why there is no comparison."""
        return [
            "No person has a fit from every model, so none can be compared.",
            *statements.about_the_fits(self.fitted),
        ]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """No tables."""
        return {}

    def draw(self) -> Iterator["ReportFigure"]:
        """Draw nothing."""
        yield from ()

    def terms(self, in_full: bool) -> dict[str, str]:
        """Return no terms."""
        return {}


def terms_of(fitted: FittedModels) -> dict[str, str]:
    """Return the meanings of the models, of their free parameters, and of the criteria that compare them."""
    terms = {}
    for model, (job, *_) in fitted.jobs_by_model.items():
        if meaning := job.meanings.get(f"model={job.choices['model']}"):
            terms[fitted.names.with_setting("model", job.choices["model"])] = meaning
        meanings = _meanings_of_parameters(job)
        free_names = [free.name for free in protocol_of(job).free_settings]
        terms |= {f"{name} (in {model})": meanings[name] for name in free_names if name in meanings}
    terms |= _TERMS
    if not fitted.has_same_folds:
        del terms["Held-out log-likelihood"]
    return terms


def _meanings_of_parameters(job: JobResult) -> dict[str, str]:
    """Return the meanings of the parameters of a job's model by their names, or none if it is a user's model."""
    path = str(job.config["model"].get(TARGET, ""))
    by_class = yaml.safe_load(resources.files(__package__).joinpath("parameters.yaml").read_bytes())
    return by_class.get(path.rpartition(".")[2], {}) if path.startswith("wmlab.") else {}


def method_of(fitted: FittedModels) -> str:
    """Write how the models were fitted and compared."""
    protocols = [protocol_of(job) for job in fitted.all_jobs]
    sentences = [
        f"Each model was fitted to each person by maximum likelihood within bounds, from {_starts_text(fitted)}."
    ]
    priors = [f"{free.name} ~ {free.prior}" for protocol in protocols for free in protocol.free_settings if free.prior]
    if priors:
        sentences.append(
            f"The fits maximised the posterior under the priors {listed(dict.fromkeys(priors), most=20)}. The "
            "log-likelihoods, AIC and BIC do not include the priors."
        )
    if fitted.has_same_folds:
        unit = protocols[0].fitted_task.unit or "trial"
        sentences.append(
            f"For cross-validation, each person's {unit}s were split into {protocols[0].folds} folds, which were "
            "balanced over set sizes and conditions and were the same for all models. Each fold was predicted by a fit "
            "to the other folds."
        )
    if len(fitted.models) > 1:
        criterion = fitted.criteria[0]
        sentences.append(
            f"Two models were compared by the mean, over people, of their difference in {criterion.name}. That mean "
            "has a 95% t interval, which was widened for skew and corrected for all pairs of models by Bonferroni's "
            "method. A model was called the best if, against every other model, the whole interval showed a lead of "
            f"more than {criterion.tie:g} in {criterion.name} (the tolerance of the optimiser)."
        )
    return " ".join(sentences)


def _starts_text(fitted: FittedModels) -> str:
    """Write the number of starting points, and if the models differ in it, which model had which."""
    starts_of = {model: protocol_of(jobs[0]).starts for model, jobs in fitted.jobs_by_model.items()}
    groups = grouped(starts_of, starts_of.get)
    if len(groups) == 1:
        return counted(starts_of[groups[0][0]], "starting point")
    return series(f"{counted(starts_of[models[0]], 'starting point')} for {series(models)}" for models in groups)
