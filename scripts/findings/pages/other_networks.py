"""The tables of docs/findings/other_networks.md."""

from cells import Table, interval, learned, mean_of, number
from runs import load, row_with

import wmlab

NETWORKS = {
    "subLSTM": {"model": "rnn", "gating": "sub"},
    "LSTM": {"model": "rnn", "gating": "mult"},
    "GRU": {"model": "rnn", "gating": "gru"},
    "Rate network": {"model": "rate_rnn"},
    "State-space model": {"model": "ssm"},
    "Transformer": {"model": "transformer"},
}
TESTS = {
    "100 steps": "distractors=99",
    "Distractors 5 times as strong": "strength=5",
    "Two values to add": "updates=2",
    "Noise of 0.1": "state_noise=0.1",
    "10% of units silenced": "lesions=0.1",
}
LAST_STEP_OF_DELAY = 59
STATES = {"Decoded from synapses": lambda named: named["x"] * named["u"], "Decoded from activity": "rate"}


def training() -> Table:
    """Return each network's size, and how long it took to learn recall."""
    table = []
    for name, settings in NETWORKS.items():
        members = load("baselines").where(settings).table("members")
        table.append(
            {
                "Network": name,
                "Parameters": number(members["parameters"].mean(), 0),
                "Learned": learned(members),
                "Epochs to learn": mean_of(members["epochs"], "count", 0),
            }
        )
    return table


def loads() -> Table:
    """Return each network's MSE in five harder tests."""
    summaries = {name: load("baselines").where(settings).summary() for name, settings in NETWORKS.items()}
    table = [
        {"Network": name} | {test: interval(row_with(summary, at=place)) for test, place in TESTS.items()}
        for name, summary in summaries.items()
    ]
    chances = {test: number(row_with(summaries["LSTM"], at=place)["chance"]) for test, place in TESTS.items()}
    return [*table, {"Network": "Chance"} | chances]


def synapses() -> Table:
    """Return how well the sample can be decoded at the end of the delay."""
    return [_decoding(load("synaptic_memory").where({"task.rotation": angle}), angle) for angle in (0, 90)]


def _decoding(results: wmlab.Results, angle: int) -> dict[str, str]:
    """Return one condition's row: its training, its accuracy, and the decoders' accuracies."""
    members = results.table("members")
    cells = {
        "Rotation": f"{angle}°",
        "Learned": learned(members),
        "Epochs": number(members["epochs"].mean(), 0),
        "Correct responses": mean_of(members["test_accuracy"], "share", 3),
    }
    for heading, state in STATES.items():
        scores = wmlab.decode(results, "sample", state=state, steps=[LAST_STEP_OF_DELAY]).query("status == 'ok'")
        cells[heading] = mean_of(scores["score"], "share", 3)
    return cells


TABLES = [training, loads, synapses]
