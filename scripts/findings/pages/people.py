"""The tables of docs/findings/people.md."""

import pandas as pd
from cells import Table, contrast_of, interval, learned, mean_of, number
from runs import CELLS, load, row_with, rows_with

import wmlab
from wmlab.people.card.benchmarks import published_people

EFFECTS = {  # each effect's label, and its decimals
    "load": ("Error rises with load (°)", 1),
    "guesses": ("Guesses rise with load", 2),
    "swaps": ("Swaps", 3),
    "no_blending": ("No blending (°)", 1),
    "retro_cue": ("Retro-cue effect (°)", 1),
    "capacity_rises": ("Capacity rises (items)", 2),
    "capacity_levels_off": ("Capacity levels off (items)", 2),
    "n_back_load": ("n-back load", 2),
    "bx_errors": ("BX errors", 3),
    "primacy": ("Primacy", 2),
    "list_length": ("List length", 2),
    "learning_load": ("Set size slows learning", 2),
    "error_avoidance": ("Error avoidance fades with load", 2),
}
CUES = ("valid", "neutral", "invalid")
CUE_TRAININGS = {"retro_cue_matched": "stopped at people's error", "retro_cue_trained": "after the default training"}


def scorecard() -> Table:
    """Return each model's effects and verdicts, beside people's effects."""
    card = load("score").scorecard()
    table = []
    for effect, (label, decimals) in EFFECTS.items():
        people = row_with(published_people(), name=effect, level="")
        cells = {"Effect": label, "People": interval(people, "mean", decimals)}
        cells |= dict.fromkeys([*CELLS.values(), "Standard model"], "–")
        for _, row in rows_with(card, effect=effect).iterrows():
            verdict = "**matches**" if row["verdict"] == "matches" else row["verdict"]
            mark = " ‡" if row["learned"] < 0.8 * row["members"] else ""
            cells[CELLS.get(row["gating"], "Standard model")] = f"{interval(row, 'value', decimals)} {verdict}{mark}"
        table.append(cells)
    return table


def scorecard_training() -> Table:
    """Return how the scorecard's networks trained: their overall error, who learned, and whether they had settled."""
    rows = rows_with(load("score").scorecard(), model="rnn").drop_duplicates(["task", "gating"])
    return [
        {
            "Task": row["task"],
            "Cell": CELLS[row["gating"]],
            "Overall error, over people's": number(row["error"] / row["people_error"], 2),
            "Learned": f"{row['learned']} of {row['members']}",
            "Still improving": str(row["still_improving"]),
        }
        for _, row in rows.iterrows()
    ]


def blending() -> Table:
    """Return how far responses are pulled towards a second colour, and how many the mixture model reads as swaps."""
    sources = {name: load("blending").where(gating=gating) for gating, name in (CELLS | {"gru": "GRU"}).items()}
    table = []
    for name, results in {"People": load("oberauer_lin"), **sources}.items():
        blends = wmlab.behaviour.blending(results.table("trials"))
        swaps = rows_with(results.table("mixture"), set_size=6)["p_swap"]
        table.append(
            {
                "": name,
                "Pull towards the other colour (°)": mean_of(blends["pull"], "linear", 0),
                "Responses in the middle third": mean_of(blends["between"], "share", 2),
                "Swaps with six colours": mean_of(swaps, "share", 2),
            }
        )
    return table


def retro_cues() -> Table:
    """Return the absolute error after each kind of cue, averaged over set sizes 2 to 8."""
    people = rows_with(published_people(), task="retro_cue")
    curves = people[(people["kind"] == "curve") & (people["level"] != "1")]
    table = [
        {"": "People"}
        | {f"{cue.capitalize()} cue": number(rows_with(curves, name=cue)["mean"].mean(), 1) for cue in CUES}
        | {"Invalid minus valid": interval(row_with(people, name="retro_cue"), "mean", 1)}
    ]
    for folder, training in CUE_TRAININGS.items():
        for gating, name in CELLS.items():
            recall = rows_with(load(folder).table("recall"), gating=gating)
            errors = recall.pivot_table("absolute_error", "member", "cue")
            decimals = 1 if folder == "retro_cue_matched" else 2
            table.append(
                {"": f"{name}, {training}"}
                | {f"{cue.capitalize()} cue": number(errors[cue].mean(), decimals) for cue in CUES}
                | {"Invalid minus valid": mean_of(errors["invalid"] - errors["valid"], "linear", decimals)}
            )
    return table


def ignoring() -> Table:
    """Return the costs of ignoring and of updating, in degrees of error, at both stopping errors."""
    table = []
    for limit in (0.1, 0.02):
        sub, mult = (_costs(limit, gating) for gating in CELLS)
        for measure in sub:
            table.append(
                {
                    "Stopped at an MSE of": str(limit),
                    "Measure (°)": measure,
                    "subLSTM": mean_of(sub[measure], "linear", 1),
                    "LSTM": mean_of(mult[measure], "linear", 1),
                    "Difference": contrast_of(sub[measure], mult[measure], "linear", 1),
                }
            )
    return table


def ignoring_checks() -> Table:
    """Return whether the two cells' errors were matched, and whether the interaction holds on a log scale."""
    table = []
    for limit in (0.1, 0.02):
        results = load("ignore_update_matched").where({"train.stop_below": limit})
        sub, mult = (rows_with(results.table("members"), gating=gating) for gating in CELLS)
        ratios = [_interaction_as_ratio(limit, gating) for gating in CELLS]
        table.append(
            {
                "Stopped at an MSE of": str(limit),
                "Learned": learned(results.table("members")),
                "Ratio of overall errors": contrast_of(sub["absolute_error"], mult["absolute_error"], "log", 2),
                "Ratio of epochs": contrast_of(sub["epochs"], mult["epochs"], "log", 1),
                "Ratio of (ignoring factor ÷ updating factor)": contrast_of(*ratios, "log", 2),
            }
        )
    return table


def _errors_by_kind(limit: float, gating: str) -> pd.DataFrame:
    """Return each member's absolute error, with a column for each `second_array` and `demand`."""
    recall = rows_with(load("ignore_update_matched").table("recall"), {"train.stop_below": limit}, gating=gating)
    return recall.pivot(index="member", columns=["second_array", "demand"], values="absolute_error")


def _costs(limit: float, gating: str) -> dict[str, pd.Series]:
    """Return each member's overall error, its two costs, and their difference."""
    errors = _errors_by_kind(limit, gating)
    costs = errors["shown"] - errors["withheld"]
    return {
        "Overall error": errors.mean(axis=1),
        "Cost of ignoring": costs["ignore"],
        "Cost of updating": costs["update"],
        "Ignoring minus updating": costs["ignore"] - costs["update"],
    }


def _interaction_as_ratio(limit: float, gating: str) -> pd.Series:
    """Return the factor by which ignoring raises each member's error, over the factor by which updating does."""
    errors = _errors_by_kind(limit, gating)
    factors = errors["shown"] / errors["withheld"]
    return factors["ignore"] / factors["update"]


TABLES = [scorecard, scorecard_training, blending, retro_cues, ignoring, ignoring_checks]
