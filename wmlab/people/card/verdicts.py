"""Sets a model's effects against people's, and gives each a verdict."""

from typing import Any

import numpy as np
import pandas as pd

from wmlab.people.card.definition import EFFECTS, CardEffect
from wmlab.people.card.values import ADDRESS, EFFECT, ERROR, group_figures, half_width

MATCHES, DIFFERS, UNCLEAR = "matches", "differs", "unclear"
_FEWEST = 2  # members or people, for an interval


def judge(values: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Say of each of the card's effects whether a model `matches` people or `differs`, or that it is `unclear`.

    It matches if the 95% interval of the model less people lies inside the margin, and differs if that lies wholly
    outside. The interval is Welch's, so it has the doubt in both means.

    Args:
        values: What `member_values` gave for the model's members, in any number of tasks.
        people: People's figures, from `published_people` or `own_people`.

    Returns:
        A row for each `effect`. The model's mean is `value`, from `low` to `high`, over `n` members. `people` and
        `difference` have their intervals too. Then come the `margin`, the `verdict`, and the `reason` if it is unclear.
    """
    model, group = _effect_figures(group_figures(values)), _effect_figures(people)
    difference = model["mean"] - group["mean"]
    reach = _welch_half_width(model, group)
    columns = {
        "value": model["mean"],
        "low": model["low"],
        "high": model["high"],
        "n": model["n"],
        "people": group["mean"],
        "people_low": group["low"],
        "people_high": group["high"],
        "difference": difference,
        "difference_low": difference - reach,
        "difference_high": difference + reach,
        "margin": [effect.margin_about(group.loc[name, "mean"]) for name, effect in EFFECTS.items()],
    }
    rows = pd.DataFrame(columns)
    rows["verdict"] = _verdicts_by_interval(rows)
    tasks_done = set(values["task"]), set(people["task"])
    rows["reason"] = [
        _lack(effect, rows.loc[name, "n"], group.loc[name, "n"], *tasks_done) or _doubt(effect, rows)
        for name, effect in EFFECTS.items()
    ]
    rows.loc[rows["reason"] != "", "verdict"] = UNCLEAR
    return rows.reset_index()


def overall_error(task: str, values: pd.DataFrame, people: pd.DataFrame) -> tuple[float, float]:
    """Return a model's overall error in a task, and people's. Each is the mean over the levels that both have.

    Args:
        task: One of the card's `TASKS`.
        values: What `member_values` gave for the model's members.
        people: People's figures, from `published_people` or `own_people`.
    """
    errors = group_figures(values[(values["task"] == task) & (values["kind"] == ERROR)])
    shared = errors.merge(people, on=ADDRESS, suffixes=("", "_of_people"))
    return float(shared["mean"].mean()), float(shared["mean_of_people"].mean())


def _effect_figures(figures: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of the card's effects. One that the figures lack has an `n` of 0."""
    effects = figures[figures["kind"] == EFFECT].set_index("name")[["n", "mean", "sd", "low", "high"]]
    effects = effects.astype(float).reindex(pd.Index(EFFECTS, name="effect"))
    return effects.assign(n=effects["n"].fillna(0).astype(int))


def _welch_half_width(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Return half the width of the 95% interval of the difference of two means (Welch 1947)."""
    first_variance, second_variance = first["sd"] ** 2 / first["n"], second["sd"] ** 2 / second["n"]
    variance = first_variance + second_variance
    degrees_of_freedom = variance**2 / (first_variance**2 / (first["n"] - 1) + second_variance**2 / (second["n"] - 1))
    return half_width(variance, degrees_of_freedom).mask(variance == 0, 0)


def _verdicts_by_interval(rows: pd.DataFrame) -> Any:
    low, high, margin = rows["difference_low"], rows["difference_high"], rows["margin"]
    is_inside = (low > -margin) & (high < margin)
    is_outside = (low > margin) | (high < -margin)
    return np.select([is_inside, is_outside], [MATCHES, DIFFERS], UNCLEAR)


def _lack(effect: CardEffect, members: int, people: int, model_tasks: set[str], people_tasks: set[str]) -> str:
    """Say why an effect cannot be computed, or nothing if it can."""
    if effect.task not in people_tasks:
        return "the participants have no results in this task"
    if people < _FEWEST:
        return f"fewer than two participants have the trials for {effect.contrast}"
    if effect.task not in model_tasks:
        return "the model has no results in this task"
    if members < _FEWEST:
        return f"fewer than two members have the trials for {effect.contrast}"
    return ""


def _doubt(effect: CardEffect, rows: pd.DataFrame) -> str:
    """Say why an effect that was computed is unclear, or nothing if its verdict stands."""
    verdict = rows.loc[effect.name, "verdict"]
    if verdict == UNCLEAR:
        return "the interval of the difference crosses the margin"
    if verdict == DIFFERS:
        return ""
    if effect.needs_alike and rows.loc[effect.needs_alike, "verdict"] == DIFFERS:
        return f"it counts only if “{EFFECTS[effect.needs_alike].title}” does not differ"
    needed = EFFECTS.get(effect.needs_above_zero)
    if needed and not rows.loc[needed.name, "low"] > needed.negligible:
        return f"it counts only if “{needed.title}” is clearly above {needed.negligible:g}{needed.unit}"
    return ""
