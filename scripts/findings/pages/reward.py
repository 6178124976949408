"""The tables of docs/findings/reward.md."""

from cells import Table, interval, mean_of, number
from runs import headline, load, row_with, rows_with

import wmlab
from wmlab.people.card.benchmarks import published_people
from wmlab.people.card.values import member_values

EARLY_TRIALS = 2000
AGENTS = {"n-task learning": {"model": "ntl"}, "n-task learning with a belief": {"model": "ntl_belief"}}


def known_rules() -> Table:
    """Return the proportion of choices that follow the rule, early and late in a test with the three trained rules."""
    players = {
        "Ideal observer": {"model": "ideal"},
        "LSTM": {"model": "actor_critic", "gating": "mult"},
        "subLSTM": {"model": "actor_critic", "gating": "sub"},
        **AGENTS,
    }
    return [
        {"True feedback": f"{validity:.0%}", "Player": name}
        | _early_and_late(load("reward_gating").where(settings | {"task.validity": validity}))
        for validity in (1, 0.8)
        for name, settings in players.items()
    ]


def new_rules() -> Table:
    """Return the proportion of choices that follow the rule, early and late in a test with two new rules."""
    players = {
        "Ideal observer": {"model": "ideal"},
        "LSTM, frozen": {"model": "actor_critic", "model.test_lr": 0},
        "LSTM, still learning": {"model": "actor_critic", "model.test_lr": 0.01},
        **AGENTS,
    }
    return [
        {"Player": name} | _early_and_late(load("reward_new_rules").where(settings))
        for name, settings in players.items()
    ]


def avoidance() -> Table:
    """Return the avoidance of earlier errors at each set size, as the scorecard measures it."""
    people = rows_with(published_people(), task="rlwm", kind="curve", name="avoidance")
    models = {"Working memory plus habit": "wm_habit", "LSTM": "actor_critic"}
    values = {
        name: member_values("rlwm", load("reward_errors").where(model=model).table("trials"))
        for name, model in models.items()
    }
    return [
        {"Pictures": size, "People": interval(row_with(people, level=size), decimals=2)}
        | {
            name: mean_of(rows_with(rows, kind="curve", name="avoidance", level=size)["value"], "linear", 2)
            for name, rows in values.items()
        }
        for size in people["level"]
    ]


def key_accuracy() -> Table:
    """Return the proportion of right keys of the LSTMs whose errors are examined, and of people."""
    networks = headline(load("reward_errors").where(model="actor_critic"), "correct")
    people = 1 - rows_with(published_people(), task="rlwm", kind="error")["mean"].mean()
    return [{"LSTM": interval(networks, decimals=3), "People": number(people, 3)}]


def _early_and_late(results: wmlab.Results) -> dict[str, str]:
    """Return one condition's accuracy in the first and in the last 2,000 trials of its test."""
    stretches = results.table("accuracy_by_trial")
    early = stretches[stretches["trial"] <= EARLY_TRIALS].groupby("member")["accuracy"].mean()
    return {
        "First 2,000 trials": mean_of(early, "share", 3),
        "Last 2,000 trials": interval(headline(results, "late_accuracy"), decimals=3),
    }


TABLES = [known_rules, new_rules, avoidance, key_accuracy]
