"""The tables of docs/findings/open_problems.md."""

from cells import Table, interval, learned, mean_of
from runs import from_papers, headline, load, row_with, rows_with
from verdicts import verdict_list

import wmlab

LEARNERS = {"ntl": "n-task learning", "ntl_belief": "With a belief", "ideal": "Ideal observer"}
GATES = {False: "Blind gates", True: "Gates that see memory"}
PHASES = ("Two rules", "A third is added", "A fourth is added", "Two are removed")
SEEING = "model.gates_see_memory"


def unreliable() -> Table:
    """Return the proportion of late choices that follow the rule, at each validity of the feedback."""
    summary = rows_with(load("unreliable_feedback").summary(), metric="late_accuracy")
    return [
        {"True feedback": f"{validity:.0%}"}
        | {name: interval(row_with(rows, model=model), decimals=3) for model, name in LEARNERS.items()}
        for validity, rows in summary.groupby("task.validity", sort=False)
    ]


def changing() -> Table:
    """Return the accuracy on the old rules early in each phase, and on all rules at its end."""
    learners = {name: load("changing_rules").where(model=model) for model, name in LEARNERS.items()}
    learners["Dynamic n-task learning"] = load("growing_rules")
    table = []
    for phase, label in enumerate(PHASES, start=1):
        for column, when in (("kept", "old rules, early"), ("at_end", "all rules, late")):
            values = {
                name: rows_with(results.table("phases"), phase=phase)[column] for name, results in learners.items()
            }
            if values["Ideal observer"].notna().any():
                means = {name: mean_of(accuracies, "share", 2) for name, accuracies in values.items()}
                table.append({"Phase": label, "Accuracy on": when} | means)
    return table


def growth() -> Table:
    """Return how many ATRs dynamic n-task learning has at the end of the four phases."""
    return [{"ATRs at the end": mean_of(load("growing_rules").table("members")["atrs"], "count", 1)}]


def gate_rates() -> Table:
    """Return the proportion of errors in training on 1-2-AX, at each learning rate of the gates."""
    summary = rows_with(load("gate_rates").summary(), metric="training_errors")
    return [
        {"Learning rate": f"{rate:g}"}
        | {name: interval(row_with(rows, {SEEING: sees}), decimals=3) for sees, name in GATES.items()}
        for rate, rows in summary.groupby("model.gate_lr")
    ]


def gates() -> Table:
    """Return the proportion of errors in training on 1-2-AX, for the members on which the claim is judged."""
    summary = rows_with(from_papers("thesis_gates").summary(), metric="training_errors")
    return [
        {"": name}
        | {
            f"Learning rate {rate}": interval(row_with(summary, {SEEING: sees, "model.gate_lr": rate}), decimals=3)
            for rate in (0.001, 0.1)
        }
        for sees, name in GATES.items()
    ]


def conjecture() -> str:
    """Return the verdict on the thesis's conjecture about gates that see memory."""
    return verdict_list([from_papers("thesis_gates")])


def streams() -> Table:
    """Return the test accuracy of stripes and of an LSTM on AX-CPT and 1-2-AX, with the tasks' default settings."""
    models = {f"Stripes, {name.lower()}": {"model": "ig", SEEING: sees} for sees, name in GATES.items()}
    table = []
    for name, settings in (models | {"LSTM": {"model": "rnn"}}).items():
        ax_cpt, one_two_ax = (
            load("stripes_on_streams").where(settings, task=task) for task in ("ax_cpt", "one_two_ax")
        )
        longest = row_with(ax_cpt.summary(), metric="accuracy", at="distractors=96")
        table.append(
            {
                "Model": name,
                "AX-CPT": interval(headline(ax_cpt, "test_accuracy"), decimals=3),
                "AX-CPT with 96 distractors": interval(longest, decimals=2),
                "1-2-AX": interval(headline(one_two_ax, "test_accuracy"), decimals=3),
            }
        )
    return table


def grids() -> Table:
    """Return the reward per episode in the last tenth of the episodes, in two of Gymnasium's grids."""
    names = ("CliffWalking", "FrozenLake")
    return [{"Grid": name} | _late_reward(load("grid_worlds").where({"task.env": f"{name}-v1"})) for name in names]


def moving_goal() -> Table:
    """Return the reward per episode in the last tenth of the episodes, in the grid whose goal moves."""
    return [{"ATRs": str(atrs)} | _late_reward(load("moving_goal").where({"model.atrs": atrs})) for atrs in (1, 2, 3)]


def _late_reward(results: wmlab.Results) -> dict[str, str]:
    """Return how many agents learned, and the reward that they earned in a late episode."""
    return {
        "Learned": learned(results.table("members")),
        "Reward per episode": interval(headline(results, "late_reward"), decimals=2),
    }


TABLES = [unreliable, changing, growth, gate_rates, gates, conjecture, streams, grids, moving_goal]
