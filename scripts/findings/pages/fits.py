"""The tables of docs/findings/fits.md."""

from cells import Table, interval, number
from runs import load, row_with, rows_with

NAMES = {
    "variable_precision": "Variable precision",
    "tcc": "TCC",
    "slots_averaging": "Slots plus averaging",
    "slots": "Slots",
    "equal_precision": "Equal precision",
    "wm_habit": "Working memory plus habit",
    "rlwm": "RLWM",
    "q_learning": "Q-learning",
}
PARAMETERS = {
    "forget": "Fading of working memory",
    "rho": "Reliance on working memory",
    "K": "Capacity",
    "stick": "Tendency to repeat a key",
    "bias": "Learning from errors",
    "alpha": "Rate of slow learning",
    "epsilon": "Random responses",
}


def colours() -> Table:
    """Return the comparison of the models of colour recall."""
    return _comparison("colours")


def colours_check() -> Table:
    """Return the proportion of responses within 7.2° of the target at set size 1, for people and each fitted model."""
    checks = rows_with(load("fit_colours").table("checks"), set_size=1)
    means = checks[checks["error"].abs() < 1].groupby("model")[["observed", "simulated"]].mean()
    return [
        {"Model": NAMES[model], "People": number(row["observed"], 2), "Fitted model": number(row["simulated"], 2)}
        for model, row in means.iterrows()
    ]


def keys() -> Table:
    """Return the comparison of the models of learning."""
    return _comparison("cf12")


def keys_check() -> Table:
    """Return the proportion correct at a picture's third showing, for people and each fitted model."""
    checks = rows_with(load("fit_cf12").table("checks"), showing=3)
    means = checks.groupby(["model", "set_size"])[["observed", "simulated"]].mean()
    curves = {"People": means.loc["rlwm", "observed"]}
    curves |= {NAMES[model]: means.loc[model, "simulated"] for model in ("wm_habit", "rlwm", "q_learning")}
    return [
        {"": name} | {f"{size} pictures": number(curve[size], 2) for size in (2, 6)} for name, curve in curves.items()
    ]


def patients() -> Table:
    """Return the controls' and the patients' parameters. Differences that hold after Holm's correction are bold."""
    contrasts = rows_with(load("fit_sz").contrasts(), key="group")
    table = []
    for parameter, label in PARAMETERS.items():
        habit, rlwm = (row_with(contrasts, metric=parameter, given=f"model={model}") for model in ("wm_habit", "rlwm"))
        decimals = 2 if parameter in ("K", "bias") else 3
        table.append(
            {
                "Parameter": f"{label} (`{parameter}`)",
                "Controls": number(habit["mean_a"], decimals),
                "Patients": number(habit["mean_b"], decimals),
                "Difference": interval(habit, "effect", decimals, bold=habit["finding"] != "unclear"),
                "Difference under RLWM": interval(rlwm, "effect", decimals, bold=rlwm["finding"] != "unclear"),
            }
        )
    return table


def _comparison(study: str) -> Table:
    """Return a row for each model that was fitted to a study, from the best to the worst."""
    comparison = load(f"fit_{study}").workflow_table("comparison")
    confusion = load(f"recover_{study}").workflow_table("confusion")
    table = []
    for _, row in comparison[comparison["model"].isin(NAMES)].iterrows():
        recovered = row_with(confusion, simulated_from=row["model"], fitted=row["model"])["share"]
        table.append(
            {
                "Model": f"{NAMES[row['model']]} (`{row['model']}`)",
                "Parameters": number(row["free_parameters"], 0),
                "Held out": number(row["held_out"], 0),
                "AIC": number(row["aic"], 0),
                "Behind": interval(row, "behind", 1) if row["behind"] else "–",
                "Best for": number(row["wins"], 0),
                "Recovered": f"{recovered:.0%}",
            }
        )
    return table


TABLES = [colours, colours_check, keys, keys_check, patients]
