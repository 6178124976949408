"""What came back from simulated people: which model was chosen for them, and how near its values are to the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wmlab.analysis.names import Names
from wmlab.analysis.statistics import ALPHA
from wmlab.store.identity import grouped
from wmlab.store.jobs import JobResult
from wmlab.workflows.fit.comparison import paired_gap
from wmlab.workflows.fit.fitted import FittedModels, protocol_of
from wmlab.workflows.recover.planning import SOURCE, RecoverNotes

LEAST_CORRELATION = 0.7  # below it, the true ranks explain under half of the variance of the recovered ones
FEWEST_PEOPLE = 5  # for a correlation
_TRADE_OFF = 0.8  # errors that correlate this strongly are those of two parameters that stand in for each other
_TRADE_OFF_IS_HARMLESS = 0.9  # if both parameters come back this well
_SPREAD_OF_RANKS = 1.06  # the variance of Fisher's z of a rank correlation is this over n − 3


@dataclass(frozen=True)
class Recovery:
    """The fits of some models to the people that each of them made."""

    jobs: list[JobResult]
    names: Names

    @cached_property
    def fits_by_source(self) -> dict[str, FittedModels]:
        """The fits to each model's people, by that model's name. A model that was not fitted to them is left out."""
        by_source = {}
        for jobs in grouped(self.jobs, lambda job: job.setting(SOURCE)):
            fitted = FittedModels(jobs, self.names)
            for model, of_model in fitted.counted_jobs.items():
                if _notes(of_model[0]).is_source:
                    by_source[model] = fitted
        return by_source

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The table of `confusion.csv`, with a row for each model that made people and each that was fitted to them.

        `share` is that of the people for whom the fitted model is the best. `behind` is its mean gap to the true one.
        """
        rows = []
        for source, fitted in self.fits_by_source.items():
            ranking = fitted.ranking()
            for model in fitted.models:
                differences = ranking.behind[model] - ranking.behind[source]
                gap = paired_gap(differences, ranking.criterion, max(ranking.comparisons, 1))
                verdict = "worse" if gap.is_clear else "better" if gap.high < -ranking.criterion.tie else "unclear"
                rows.append(
                    {
                        SOURCE: source,
                        "fitted": model,
                        "people": len(differences),
                        "share": ranking.credit[model].mean(),
                        "criterion": ranking.criterion.column,
                        "behind": gap.mean,
                        "low": gap.low,
                        "high": gap.high,
                        "verdict": "source" if model == source else verdict,
                    }
                )
        return pd.DataFrame(rows)

    @property
    def shares(self) -> pd.DataFrame:
        """The confusion matrix, with a row for each model that made people and a column for each that was fitted."""
        shares = self.confusion.pivot(index=SOURCE, columns="fitted", values="share").fillna(0)
        return shares.loc[list(self.fits_by_source), self.confusion["fitted"].unique()]

    @cached_property
    def values(self) -> pd.DataFrame:
        """The table of `recovered.csv`: the `true` and the `recovered` value of each simulated person's parameters."""
        rows = [
            (model, self._real_group(job), fit["id"], column, true_value, fit[column])
            for model, fitted in self.fits_by_source.items()
            for job in fitted.counted_jobs[model]
            for fit, truth in _fits_with_truth(job)
            for column, true_value in truth.items()
        ]
        return pd.DataFrame(rows, columns=["model", "group", "id", "parameter", "true", "recovered"]).dropna()

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The table of `recovery.csv`, with each parameter's rank correlation between true and recovered values."""
        by_parameter = self.values.groupby(["model", "parameter"], sort=False)
        rows = [{"model": model, "parameter": name, **_judged(people)} for (model, name), people in by_parameter]
        return pd.DataFrame(rows)

    def trade_offs(self, model: str) -> Iterator[tuple[str, str, float]]:
        """Yield the pairs of a model's parameters that stand in for each other, with their errors' rank correlation."""
        people = self.values[self.values["model"] == model].pivot(index=["group", "id"], columns="parameter")
        recovery = self.correlations[self.correlations["model"] == model].set_index("parameter")["correlation"]
        errors = {}
        for name in recovery.index:
            true, recovered = people["true"][name], people["recovered"][name]
            errors[name] = recovered / true if self.is_on_log_scale(model, name) else recovered - true
        of_errors = pd.DataFrame(errors).corr("spearman", min_periods=2 * FEWEST_PEOPLE)
        for first, second in combinations(recovery.index, 2):
            are_both_precise = (recovery[[first, second]] >= _TRADE_OFF_IS_HARMLESS).all()
            if abs(of_errors[first][second]) >= _TRADE_OFF and not are_both_precise:
                yield first, second, of_errors[first][second]

    def is_on_log_scale(self, model: str, column: str) -> bool:
        """Say whether the parameter of a column such as `kappa[duration=100]` was fitted on a log scale."""
        protocol = protocol_of(self.fits_by_source[model].jobs_by_model[model][0])
        return any(free.log and free.name == column.partition("[")[0] for free in protocol.free_settings)

    def with_literal_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table for a CSV file, in which the models are named by their settings and not as in sentences."""
        return next(iter(self.fits_by_source.values())).with_literal_names(table)

    def _real_group(self, job: JobResult) -> str:
        """Return the name of the group whose trials a job's people were simulated on."""
        factors = job.cohort.group if job.cohort else {}
        return self.names.literal.describe({key: value for key, value in factors.items() if key != SOURCE})


def _judged(people: pd.DataFrame) -> dict[str, Any]:
    """Return the rank correlation of one parameter's values with its 95% interval, the median error, and a verdict."""
    count = len(people)
    row = {"people": count, "median_error": (people["recovered"] - people["true"]).median()}
    if count < FEWEST_PEOPLE or people["true"].nunique() == 1:
        verdict = "too few people" if count < FEWEST_PEOPLE else "the same in everyone"
        return row | {"correlation": np.nan, "low": np.nan, "high": np.nan, "verdict": verdict}
    correlation = float(np.nan_to_num(people[["true", "recovered"]].corr("spearman").iloc[0, 1]))
    margin = special.ndtri(1 - ALPHA / 2) * np.sqrt(_SPREAD_OF_RANKS / (count - 3))
    with np.errstate(divide="ignore"):  # a perfect correlation has an infinite z
        low, high = np.tanh(np.arctanh(correlation) + np.array([-margin, margin]))
    verdict = "recovered" if correlation >= LEAST_CORRELATION else "poor"
    return row | {"correlation": correlation, "low": low, "high": high, "verdict": verdict}


def _fits_with_truth(job: JobResult) -> list[tuple[dict[str, Any], dict[str, float]]]:
    truth = _notes(job).truth
    return [(fit, truth[fit["id"]]) for fit in job.tables["fits"].to_dict("records")]


def _notes(job: JobResult) -> RecoverNotes:
    return job.notes_as(RecoverNotes) or RecoverNotes(is_source=False)
