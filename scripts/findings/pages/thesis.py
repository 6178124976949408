"""The tables of docs/findings/thesis.md."""

from cells import Table, interval, learned, mean_of, number
from runs import CELLS, from_papers, headline, load, row_with, rows_with
from verdicts import verdict_list

import wmlab

CARD_EXPERIMENTS = ("thesis_fig5", "thesis_fig6", "thesis_fig7", "thesis_fig8")
SPANS = ("Round 1", "Round 10", "Rounds 91 to 100", "All 100 rounds")
AUTHORS = {  # the mean errors over each span in the 1,000 runs that Jovanovich and Phillips released, by ATRs
    1: (41.2, 63.7, 77.1, 7414),
    2: (68.8, 38.4, 56.8, 5265),
    3: (91.8, 21.1, 1.9, 750),
    4: (114.1, 17.6, 3.4, 901),
}
IGOG_PROGRAM = {"model.norm": "modulus", "model.normalize_traces": True, "task.role_order": "random"}
NTL_PROGRAM = {"model.learn_on_switch": True, "model.normalize_state": False}
TESTS = {
    "standard": "Standard",
    "anticorrelation": "Anticorrelation",
    "combinatorial": "Combinatorial",
    "novel_filler": "Novel filler",
}
SENTENCE_MODELS = {
    "IG": {"model": "ig"},
    "IGOG": {"model": "igog"},
    "IGOG-AA": {"model": "igog_aa"},
    "LSTM": {"model": "rnn", "gating": "mult"},
    "subLSTM": {"model": "rnn", "gating": "sub"},
}


def stripe_claims() -> str:
    """Return the verdicts on the thesis's claims about stripes."""
    return verdict_list([from_papers("thesis_fig3")])


def card_claims() -> str:
    """Return the verdicts on the thesis's claims about n-task learning."""
    return verdict_list([from_papers(experiment) for experiment in CARD_EXPERIMENTS])


def atr_values() -> Table:
    """Return the value of the lowest ATR after 10,000 trials, for each number of ATRs."""
    summary = rows_with(from_papers("thesis_fig6").summary(), metric="lowest_atr_value")
    return [
        {"ATRs": str(row["model.atrs"]), "Lowest value": interval(row, decimals=3)} for _, row in summary.iterrows()
    ]


def rounds() -> Table:
    """Return wmlab's mean errors on card sorting, each followed by the mean of the authors' runs."""
    table = []
    for atrs, published in AUTHORS.items():
        errors = (
            from_papers("thesis_fig5").where({"model.atrs": atrs}).table("rounds").groupby("round")["errors"].mean()
        )
        means = errors.loc[1], errors.loc[10], errors.loc[91:100].mean(), errors.sum()
        cells = {"ATRs": str(atrs)}
        for span, ours, theirs, decimals in zip(SPANS, means, published, (1, 1, 1, 0), strict=True):
            cells[span] = f"{number(ours, decimals)} ({number(theirs, decimals)})"
        table.append(cells)
    return table


def ntl_readings() -> Table:
    """Return how n-task learning does as the authors' program has it, and with each reading of the text."""
    readings = {
        "The authors' program": {},
        "No learning on a switch (`model.learn_on_switch=false`)": {"model.learn_on_switch": False},
        "A normalised state (`model.normalize_state=true`)": {"model.normalize_state": True},
    }
    table = []
    for name, changes in readings.items():
        results = load("ntl_readings").where(NTL_PROGRAM | changes)
        members = results.table("members")
        has_rounds = "rounds" in results.table_names and not results.table("rounds").empty
        errors = mean_of(members["late_errors"], "count", 1) if has_rounds else "No round was finished"
        table.append({"Version": name, "Learned": learned(members), "Errors in a late round": errors})
    return table


def stripe_readings() -> Table:
    """Return how the stripe models do on the standard test as the program has them, and with each reading."""
    ig, igog = load("ig_readings"), load("stripe_readings")
    versions = {
        "IG, as in the program": ig.where({"model.role_in_readout": True}),
        "IG with `model.role_in_readout=false`": ig.where({"model.role_in_readout": False}),
        "IGOG, as in the program": igog.where(IGOG_PROGRAM),
        "IGOG with `model.norm=length`": igog.where(IGOG_PROGRAM | {"model.norm": "length"}),
        "IGOG with `model.normalize_traces=false`": igog.where(IGOG_PROGRAM | {"model.normalize_traces": False}),
        "IGOG with `task.role_order=fixed`": igog.where(IGOG_PROGRAM | {"task.role_order": "fixed"}),
    }
    return [
        {
            "Version": name,
            "Learned": learned(results.table("members")),
            "Epochs, if it learned": mean_of(rows_with(results.table("members"), status="ok")["epochs"], "count", 0),
            "Test accuracy": interval(headline(results, "test_accuracy"), decimals=3),
        }
        for name, results in versions.items()
    ]


def sentences() -> Table:
    """Return the accuracy of stripe models and networks in the four tests on sentences."""
    table = []
    for name, settings in SENTENCE_MODELS.items():
        results = from_papers("cross_sentences").where(settings)
        summary = rows_with(results.summary(), metric="test_accuracy")
        accuracies = {label: interval(row_with(summary, protocol=test), decimals=2) for test, label in TESTS.items()}
        table.append({"Model": name, "Learned": learned(results.table("members"))} | accuracies)
    return table


def cards() -> Table:
    """Return the errors per round of n-task learning, and of networks that learn as they play."""
    players = {"n-task learning": from_papers("cross_cards").where(model="ntl")}
    for gating, name in CELLS.items():
        players[name] = from_papers("cross_cards").where(model="rnn", gating=gating)
    return _errors_per_round(players)


def card_rates() -> Table:
    """Return the errors per round of the LSTM that learns as it plays, at other learning rates."""
    rates = (0.003, 0.03, 0.1)
    return _errors_per_round({f"LSTM at {rate}": load("online_rates").where({"train.lr": rate}) for rate in rates})


def _errors_per_round(players: dict[str, wmlab.Results]) -> Table:
    """Return each player's mean errors per round, early and late in card sorting."""
    table = []
    for name, results in players.items():
        early = results.table("rounds").query("round <= 10").groupby("member")["errors"].mean()
        table.append(
            {
                "Player": name,
                "Members": str(len(results.table("members"))),
                "First ten rounds": mean_of(early, "count", 1),
                "Last ten rounds": interval(headline(results, "late_errors"), decimals=1),
            }
        )
    return table


TABLES = [stripe_claims, card_claims, atr_values, rounds, ntl_readings, stripe_readings, sentences, cards, card_rates]
