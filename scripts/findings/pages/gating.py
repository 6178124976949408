"""The tables of docs/findings/gating.md."""

from cells import Table, interval, learned, number
from runs import CELLS, from_papers, headline, load, row_with, rows_with
from verdicts import verdict_list

from wmlab.studies.montero.specifications import gating_effects, gating_pairs

LENGTHS = "protocol.train_on.distractors"
TRAININGS = {  # the experiment, the distractors in its training, and the task's number of cued values
    "Recall, one length": ("montero_lengths_recall", "[19]", 1),
    "Recall, mixed lengths": ("montero_lengths_recall", "[3,7,11,15,19]", 1),
    "Addition, one length": ("montero_lengths_addition", "[48]", 2),
    "Addition, mixed lengths": ("montero_lengths_addition", "[8,16,24,32,40,48]", 2),
}
ONE_LENGTH = "[19]"
PROBES = {"distractors": "100 steps", "strength": "Distractors 5 times as strong"}


def claims() -> str:
    """Return the verdicts on Montero et al.'s claims about recall and addition."""
    return verdict_list([from_papers("montero_fig2"), from_papers("montero_fig3")])


def errors() -> Table:
    """Return each cell's MSE under the paper's protocol, as trained and on longer sequences."""
    table = []
    for task, experiment, cued in (("Recall", "montero_fig2", 1), ("Addition", "montero_fig3", 2)):
        for gating, name in CELLS.items():
            results = from_papers(experiment).where(gating=gating)
            trained = headline(results, "mse")
            cells = {"Task": task, "Cell": name, "As trained": interval(trained)}
            for steps in (100, 1000):
                cells[f"{steps:,} steps"] = interval(row_with(results.summary(), at=f"distractors={steps - cued}"))
            table.append(cells | {"Chance": number(trained["chance"])})
    return table


def stated_settings() -> Table:
    """Return how many networks learn addition with the training settings that the paper states."""
    members = from_papers("montero_literal_addition").table("members")
    return [{"Cell": name, "Learned": learned(rows_with(members, gating=gating))} for gating, name in CELLS.items()]


def lengths() -> Table:
    """Return the subLSTM's MSE over the LSTM's, after each kind of training. Clear ratios are bold."""
    columns = {heading: _ratios(*training) for heading, training in TRAININGS.items()}
    tests = next(iter(columns.values()))
    return [{"Test": test} | {heading: cells[test] for heading, cells in columns.items()} for test in tests]


def _ratios(experiment: str, distractors: str, cued: int) -> dict[str, str]:
    """Return the cells of one column of `lengths`."""
    results = from_papers(experiment)
    contrasts = rows_with(results.contrasts(), key="gating", given=f"{LENGTHS}={distractors}")
    fewest = rows_with(contrasts, probe="distractors")["level"].min()
    places = {
        "Half as many steps": f"distractors={fewest:g}",
        "100 steps": f"distractors={100 - cued}",
        "1,000 steps": f"distractors={1000 - cued}",
        "Distractors 5 times as strong": "strength=5",
    }
    rows = {test: row_with(contrasts, at=place) for test, place in places.items()}
    cells = {test: interval(row, "effect", bold=row["finding"] != "unclear") for test, row in rows.items()}
    members = rows_with(results.table("members"), {LENGTHS: distractors})
    epochs = members.groupby("gating")["epochs"].mean()
    return cells | {
        "Epochs to learn, subLSTM and LSTM": f"{epochs['sub']:.0f} and {epochs['mult']:.0f}",
        "Networks that learned": learned(members),
    }


def choices() -> Table:
    """Return in how many combinations of the open choices subtraction helps or hurts, and the range of its effect."""
    effects = gating_effects(gating_pairs(from_papers("montero_choices").conditions))
    effects["Trained on"] = ["one length" if text == ONE_LENGTH else "mixed lengths" for text in effects[LENGTHS]]
    effects["Trained to"] = [
        "an equal error" if limit == 0.003 else "1,000 epochs" for limit in effects["train.stop_below"]
    ]
    table = []
    for (probe, lengths_trained, end), rows in effects.groupby(["probe", "Trained on", "Trained to"]):
        outcomes = ("helps", "hurts", "unclear", "too few learned")
        table.append(
            {"Test": PROBES[probe], "Trained on": lengths_trained, "Trained to": end}
            | {outcome.capitalize(): str((rows["subtraction"] == outcome).sum()) for outcome in outcomes}
            | {"Ratios of error": f"{number(rows['ratio'].min())} to {number(rows['ratio'].max())}"}
        )
    return table


def three_seeds() -> Table:
    """Return how often a study with three networks of each cell would point the other way from all thirty."""
    effects = gating_effects(gating_pairs(from_papers("montero_choices").conditions))
    groups = {"All": effects, "Those in which subtraction clearly hurts": rows_with(effects, subtraction="hurts")}
    return [
        {
            "Combinations": name,
            "On average": f"{rows['three_seeds_reverse'].mean():.0%}",
            "At most": f"{rows['three_seeds_reverse'].max():.0%}",
        }
        for name, rows in groups.items()
    ]


def who_learns() -> Table:
    """Return the combinations of choices in which some networks did not learn to an equal error."""
    members = rows_with(from_papers("montero_choices").table("members"), {"train.stop_below": 0.003})
    keys = [LENGTHS, "task.cue", "train.optimizer", "model.forget_bias", "gating.init"]
    return [
        dict(zip(keys, map(str, values), strict=True))
        | {name: learned(rows_with(rows, gating=gating)) for gating, name in CELLS.items()}
        for values, rows in members.groupby(keys)
        if (rows["status"] != "ok").any()
    ]


def tuned() -> Table:
    """Return each cell's best learning rate, and the MSE of fresh networks that are trained with it."""
    results = load("tuned")
    winners = rows_with(results.search(), winner=True)
    rates = {name: number(row_with(winners, gating=gating)["train.lr"]) for gating, name in CELLS.items()}
    table = [{"": "Best learning rate"} | rates | {"Ratio": "–"}]
    for test, place in (("MSE as trained", ""), ("MSE at 100 steps", "distractors=99")):
        row = row_with(results.contrasts(), metric="mse", at=place)
        means = {"subLSTM": number(row["mean_a"]), "LSTM": number(row["mean_b"])}
        table.append({"": test} | means | {"Ratio": interval(row, "effect")})
    return table


def curriculum() -> Table:
    """Return how many networks learn directly, and how many learn through a curriculum."""
    table = []
    for gating, name in CELLS.items():
        members = rows_with(load("curriculum").table("members"), gating=gating)
        is_direct = members["protocol.curriculum.distractors"] == "[25]"
        table.append(
            {
                "Cell": name,
                "Learned without the curriculum": learned(members[is_direct]),
                "Learned with the curriculum": learned(members[~is_direct]),
                "Median epochs with the curriculum": f"{members[~is_direct]['epochs'].median():g}",
            }
        )
    return table


def digits() -> Table:
    """Return the test accuracy on MNIST after one pass over the data."""
    rows = {name: headline(load("mnist").where(gating=gating), "test_accuracy") for gating, name in CELLS.items()}
    return [{"Cell": name, "Test accuracy": interval(row, decimals=3)} for name, row in rows.items()]


def digit_claims() -> str:
    """Return the verdicts on Montero et al.'s claims about MNIST."""
    return verdict_list([load("mnist")])


TABLES = [
    claims,
    errors,
    stated_settings,
    lengths,
    choices,
    three_seeds,
    who_learns,
    tuned,
    curriculum,
    digits,
    digit_claims,
]
