"""The tables that a fit adds to its report: the models' ranking, and their parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.analysis.summary import estimate_as_columns, with_interval
from wmlab.analysis.tables import Block, Table, table_of_estimates
from wmlab.protocols.fit_tables import column_of
from wmlab.workflows.fit.comparison import Gap, Ranking, paired_gap
from wmlab.workflows.fit.fitted import FittedModels, protocol_of, without_article

GUESSER = "a guesser"
EVERYONE = "all"  # the group of the rows that are about the people of all groups
_SUMMED = ("log_likelihood", "held_out", "aic", "bic")
_HOW_TO_READ_PARAMETERS = (
    "Each row gives a parameter's mean over people, with its 95% interval in [ ]. A parameter that was fitted on a log "
    "scale has a geometric mean. The bounds are the lowest and highest values that the fit allowed. The last two "
    "columns give the percentage of people whose fitted value lies at a bound. Those people are included in the mean."
)


def count_of_people(count: int) -> str:
    """Write a number of people, as in "1 person" or "19 people"."""
    return "1 person" if count == 1 else f"{count} people"


def comparison_table(fitted: FittedModels) -> pd.DataFrame:
    """Return the table of `comparison.csv`: the models in their order and a guesser, for everyone and each group."""
    groups: list[str | None] = [None, *fitted.groups] if len(fitted.groups) > 1 else [None]
    return pd.DataFrame([row for group in groups for row in _comparison_rows(fitted, group)])


def gap_to_guesser(fitted: FittedModels, ranking: Ranking, group: str | None = None) -> Gap:
    """Return how far the leader is ahead of a guesser. The gap is NaN in a task that has no guesser."""
    return paired_gap(leads_over_guesser(fitted, ranking, group), ranking.criterion, len(ranking.models))


def leads_over_guesser(fitted: FittedModels, ranking: Ranking, group: str | None = None) -> pd.Series:
    """Return how far the leader is ahead of a guesser, for each person. A guesser has no free parameter."""
    criterion = ranking.criterion
    of_guesser = criterion.per_log_likelihood * fitted.scores("guessing", group)[ranking.leader]
    return criterion.merits(fitted.scores(criterion.column, group)[ranking.leader] - of_guesser)


def parameters_table(fitted: FittedModels) -> pd.DataFrame:
    """Return the table of `parameters.csv`, which has a row for each model, fitted value and group."""
    estimates = fitted.table("estimates")
    rows = []
    for model in fitted.ranking().models:
        for setting in protocol_of(fitted.jobs_by_model[model][0]).free_settings:
            is_of_parameter = (estimates["model"] == model) & (estimates["parameter"] == setting.name)
            of_parameter = estimates[is_of_parameter].dropna(subset="value")
            for (level, group), people in of_parameter.groupby(["level", "group"], sort=False):
                mean = statistics.estimate(people["value"].to_numpy(), "log" if setting.log else "linear")
                within_bounds = mean._replace(
                    low=np.maximum(mean.low, setting.low), high=np.minimum(mean.high, setting.high)
                )
                rows.append(
                    {
                        "model": model,
                        "parameter": setting.name,
                        "level": level,
                        "group": group,
                        **estimate_as_columns(within_bounds),
                        "average": "geometric" if setting.log else "arithmetic",
                        "median": people["value"].median(),
                        "lower_bound": setting.low,
                        "upper_bound": setting.high,
                        "at_lower_bound": (people["bound"] == "low").mean(),
                        "at_upper_bound": (people["bound"] == "high").mean(),
                    }
                )
    return pd.DataFrame(rows)


def comparison_for_reading(comparison: pd.DataFrame, fitted: FittedModels) -> Table:
    """Return the ranking as text, with a block for everyone and one for each group."""
    criterion = fitted.criteria[0]
    summed = {"Log-likelihood": "log_likelihood", "Held-out": "held_out", "AIC": "aic", "BIC": "bic"}
    if not fitted.has_same_folds:
        del summed["Held-out"]
    blocks = []
    for group, of_group in comparison.groupby("group", sort=False):
        people = count_of_people(of_group["people"].iloc[0])
        heading = f"Model ({people})" if group == EVERYONE else f"Model ({people} with {group})"
        rows = [
            [
                "random guessing" if row["model"] == GUESSER else without_article(row["model"]),
                f"{row['free_parameters']:.3g}",
                *(f"{row[column]:,.0f}" for column in summed.values()),
                with_interval(row["behind"], row["low"], row["high"]) if row["verdict"] != "leads" else "",
                "" if row["model"] == GUESSER else f"{row['wins']:.0f}",
            ]
            for row in of_group.to_dict("records")
        ]
        blocks.append(Block([heading, "Parameters", *summed, "Gap to the best", "People fitted best"], rows))
    held_out = "“Held-out” is the log-likelihood of held-out trials. " if fitted.has_same_folds else ""
    legend = (
        f"The best model comes first. “Parameters” counts those that were fitted to each person. {held_out}The "
        "log-likelihoods (higher is better) and AIC and BIC (lower is better) are summed over people. “Gap to the "
        f"best” is the mean difference per person in {criterion.name}, with a 95% interval that is corrected for all "
        "pairs of models. “People fitted best” does not count ties."
    )
    return Table("Comparison of the models", legend, blocks)


def parameters_for_reading(parameters: pd.DataFrame) -> Table:
    """Return the parameters' means, and the shares of people at their bounds, as text."""
    columns = {
        "Model": parameters["model"].map(without_article),
        "Parameter": list(map(column_of, parameters["parameter"], parameters["level"])),
        "Group": parameters["group"],
        "Mean": parameters["mean"],
        "low": parameters["low"],
        "high": parameters["high"],
        "Bounds": [f"{row.lower_bound:g} to {row.upper_bound:g}" for row in parameters.itertuples()],
        "At lower bound": parameters["at_lower_bound"].map("{:.0%}".format),
        "At upper bound": parameters["at_upper_bound"].map("{:.0%}".format),
    }
    return table_of_estimates("Fitted parameters", pd.DataFrame(columns), "Mean", _HOW_TO_READ_PARAMETERS)


def _comparison_rows(fitted: FittedModels, group: str | None) -> Iterator[dict[str, Any]]:
    """Yield a row for each model from the best to the worst, and one for a guesser."""
    ranking = fitted.ranking(group=group)
    sums = {column: fitted.scores(column, group).sum(skipna=False) for column in (*_SUMMED, "guessing")}
    sizes = fitted.scores("free_parameters", group).mean()

    def row(model: str, size: float, summed: dict[str, float], gap: Gap | None, wins: float) -> dict[str, Any]:
        verdict = "leads" if gap is None else "worse" if gap.is_clear else "unclear"
        behind, low, high, _ = gap or (0, np.nan, np.nan, False)
        who = {"group": group or EVERYONE, "model": model, "people": len(ranking.behind), "free_parameters": size}
        standing = {"behind": behind, "low": low, "high": high, "wins": wins, "verdict": verdict}
        return who | summed | {"criterion": ranking.criterion.column} | standing

    for model in ranking.models:
        summed = {column: sums[column][model] for column in _SUMMED}
        yield row(model, sizes[model], summed, ranking.gaps.get(model), ranking.wins[model])
    guessing = sums["guessing"].iloc[0]
    if np.isfinite(guessing):
        held_out = guessing if fitted.has_same_folds else np.nan
        summed = {"log_likelihood": guessing, "held_out": held_out, "aic": -2 * guessing, "bic": -2 * guessing}
        yield row(GUESSER, 0, summed, gap_to_guesser(fitted, ranking, group), np.nan)
