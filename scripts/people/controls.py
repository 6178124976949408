"""Tests the card both ways, and prints the tables of docs/reference/scorecard_details.md.

python scripts/people/controls.py --folder DIR  # without --folder, the studies' files are downloaded
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import players
from numpy.random import Generator
from studies import parser_with_sources, read_study

from wmlab.people import card
from wmlab.people.card.benchmarks import people_values

MEMBERS = 5
# A member's trials at each level, and about as many as a person had at the rarest level of an effect.
TRIALS = dict(zip(card.TASKS, (1000, 1000, 2000, 2500, 1000, 200, 100), strict=True))
TRIALS_OF_A_PERSON = dict(zip(card.TASKS, (100, 40, 60, 25, 12, 36, 3), strict=True))
WRONG_PLAYERS = {
    "guesser": players.guesser,
    "perfect": players.perfect,
    "ignores the probe": players.probe_ignorer,
    "weighted mean": players.weighted_mean,
}
REVERSIBLE = [name for name, effect in card.EFFECTS.items() if effect.margin is None]  # the others are about zero


def play(
    player: players.Player,
    rng: Generator,
    tasks: Iterable[str] = card.TASKS,
    members: int = MEMBERS,
    trials: dict[str, int] = TRIALS,
) -> pd.DataFrame:
    """Return the values of a player's members, in those of the tasks that it does."""
    tables = {task: player(task, members, trials[task], rng) for task in tasks}
    return pd.concat(card.member_values(task, table) for task, table in tables.items() if table is not None)


def score(values: pd.DataFrame) -> pd.DataFrame:
    """Return the verdicts against the published figures, by effect, for the tasks that the values have."""
    rows = card.judge(values, card.published_people()).set_index("effect")
    return rows[rows["n"] > 0]


def score_reversed(name: str, rng: Generator) -> pd.Series:
    """Return the row of one effect, for members who are like people but have it reversed."""
    player = players.follower(players.reversed_curves(name))
    return score(play(player, rng, [card.EFFECTS[name].task])).loc[name]


def score_halves(values: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Score a random half of each task's people against the other half."""
    people = values[["task", "member"]].drop_duplicates().sample(frac=1, random_state=rng)
    people["is_scored"] = people.groupby("task").cumcount() % 2 == 0
    values = values.merge(people)
    return card.judge(values[values["is_scored"]], card.group_figures(values[~values["is_scored"]]))


def shift_with_few_trials(rng: Generator, members: int, tasks: Iterable[str] = card.TASKS) -> pd.Series:
    """Return how far each effect's mean moves, in margins, if the same number of trials is spread over many people."""
    player = players.follower(players.people_curves())
    many_trials = {task: trials * members // MEMBERS for task, trials in TRIALS_OF_A_PERSON.items()}
    few = score(play(player, rng, tasks, members, TRIALS_OF_A_PERSON))
    many = score(play(player, rng, tasks, MEMBERS, many_trials))
    return (few["value"] - many["value"]) / few["margin"]


def _counted(verdicts: pd.Series) -> str:
    return ", ".join(f"{verdict} {count}" for verdict, count in verdicts.value_counts().items())


def main() -> None:
    """Print the verdicts of each control over some seeds, and those of people's halves."""
    parser = parser_with_sources(__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--splits", type=int, default=1000)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    people = pd.concat(people_values(read_study(task.data, options)) for task in card.TASKS.values())
    halves = pd.concat(score_halves(people.query("kind == 'effect'"), rng) for _ in range(options.splits))
    columns = {"halves": halves.groupby("effect")["verdict"].agg(_counted)}
    for name, player in {"people's mean": players.follower(players.people_curves()), **WRONG_PLAYERS}.items():
        rows = pd.concat(score(play(player, rng)) for _ in range(options.seeds))
        columns[name] = rows.groupby("effect")["verdict"].agg(_counted)
    columns["reversed"] = {
        name: _counted(pd.Series(score_reversed(name, rng)["verdict"] for _ in range(options.seeds)))
        for name in REVERSIBLE
    }
    columns["shift with few trials"] = shift_with_few_trials(rng, members=2000).round(2)
    print(pd.DataFrame(columns, index=list(card.EFFECTS)).fillna("").to_string())
    print("All halves:", _counted(halves["verdict"]))


if __name__ == "__main__":
    main()
