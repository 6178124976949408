"""The measures that the thesis's claims are about. Each gives one number to each member of a condition."""

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.samples import Metric, Sample
from wmlab.studies.measures import ClaimMeasure, column_measure, sample_of_all_members


def excess_errors(condition: Condition) -> Sample:
    """Return how many more errors than the optimum a member makes in a late round."""
    return sample_of_all_members(condition, condition.members["late_errors"] - condition.members["optimum"])


def one_role_per_stripe(condition: Condition) -> Sample:
    """Say of each member whether every one of its stripes stores exactly one role."""
    specificity = condition.samples[Metric("role_specificity")]
    return specificity._replace(values=specificity.values == 1)


def one_dimension_per_atr(condition: Condition) -> Sample:
    """Say of each member whether each of its ATRs (abstract task representations) stands for its own dimension.

    At the end of the run, each ATR must value one dimension over twice as much as any other, and no two ATRs may
    prefer the same dimension.
    """
    rows = condition.table("feature_values").query("moment == 'late'")
    # This has a row for each member and ATR, and a column for each dimension.
    mean_values = rows.groupby([rows.index, "atr", "dimension"])["value"].mean().unstack()
    ranked_values = np.sort(mean_values.to_numpy(), axis=1)
    is_clear = ranked_values[:, -1] > 2 * ranked_values[:, -2]
    atrs_by_member = pd.DataFrame({"best": mean_values.idxmax(axis=1), "clear": is_clear}).groupby(level=0)
    all_differ = atrs_by_member["best"].nunique() == atrs_by_member.size()
    return sample_of_all_members(condition, atrs_by_member["clear"].all() & all_differ)


def atrs_match_rules(condition: Condition) -> Sample:
    """Say of each member whether it ends with as many ATRs as the task has rules."""
    return sample_of_all_members(condition, condition.members["atrs"] == condition.jobs[0].setting("task.rules"))


MEASURES = {
    "test_accuracy": column_measure(
        "test_accuracy",
        "share",
        words="mean test accuracy",
        term="Test accuracy",
        meaning="The proportion of queries about test sentences that an agent answers correctly.",
    ),
    "perseveration": column_measure(
        "perseveration",
        "share",
        words="mean proportion of perseverative errors",
        term="Perseverative errors",
        meaning="The proportion of an agent's errors, after a change of rule, that follow the previous rule.",
    ),
    "lowest_atr_value": column_measure(
        "lowest_atr_value",
        "linear",
        words="mean of each agent's lowest ATR value",
        term="Lowest ATR value",
        meaning="An ATR's value is the reward that the agent expects while using it, and a correct sort earns 1. This "
        "is the lowest of an agent's values at the end of its run.",
    ),
    "log_late_errors": column_measure(
        "late_errors",
        "log",
        words="mean number of errors in a late round",
        term="Errors in a late round",
        meaning="An agent's errors per round over its last 10 rounds, where a round lasts until the rule changes. The "
        "mean over agents is geometric.",
    ),
    "training_errors": column_measure(
        "training_errors",
        "log",
        words="mean proportion of errors in training",
        term="Errors in training",
        meaning="The proportion of an agent's responses in training that are wrong. The mean over agents is geometric.",
    ),
    "excess_errors": ClaimMeasure(
        "linear",
        excess_errors,
        words="mean number of errors above the optimum",
        term="Errors above the optimum",
        meaning="An agent's errors per round over its last 10 rounds, minus those of the best possible strategy.",
    ),
    "one_role_per_stripe": ClaimMeasure(
        "binary",
        one_role_per_stripe,
        words="proportion of agents with one role per stripe",
        term="One role per stripe",
        meaning="Whether each of an agent's stripes stores the words of exactly one role, such as the verb.",
    ),
    "one_dimension_per_atr": ClaimMeasure(
        "binary",
        one_dimension_per_atr,
        words="proportion of agents with one dimension per ATR",
        term="One dimension per ATR",
        meaning="Whether, at the end, each of an agent's ATRs values one dimension of the cards over twice as much as "
        "any other, and no two ATRs prefer the same dimension.",
    ),
    "atrs_match_rules": ClaimMeasure(
        "binary",
        atrs_match_rules,
        words="proportion of agents with as many ATRs as rules",
        term="As many ATRs as rules",
        meaning="Whether an agent that starts with one ATR ends with exactly as many as the task has rules.",
    ),
}
