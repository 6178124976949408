"""The tables of docs/findings/mechanisms.md."""

from itertools import product

import pandas as pd
from cells import Table, interval, learned, number
from runs import CELLS, from_papers, load, row_with

import wmlab

OPERATIONS = ("multiply", "subtract")
NAMES = {("multiply", "multiply", "tanh"): "LSTM", ("subtract", "subtract", "sigmoid"): "subLSTM"}
DRIFT_MEASURES = {
    "decodable_at_last_step": "R² of a decoder of the sum, at four times the trained length",
    "shared_drift_per_step": "Drift of the output per step, common to all trials",
    "own_drift_per_step": "Drift of the output per step, differing between trials",
    "state_speed": "Speed of the trial-averaged state when the response is due",
    "speed_after_search": "Speed at the slowest nearby state that a search found",
}


def differences() -> Table:
    """Return the MSE on recall for all eight combinations of the three differences between the cells."""
    table = []
    for squash, output, inputs in product(("tanh", "sigmoid"), OPERATIONS, OPERATIONS):
        settings = {"gating.input": inputs, "gating.output": output, "gating.squash": squash}
        results = from_papers("montero_factorial").where(settings)
        table.append(
            {
                "Input gate": inputs,
                "Output gate": output,
                "Squashing": squash,
                "Cell": NAMES.get((inputs, output, squash), ""),
                "Learned": learned(results.table("members")),
                "100 steps": interval(row_with(results.summary(), at="distractors=99")),
                "Distractors 5 times as strong": interval(row_with(results.summary(), at="strength=5")),
            }
        )
    return table


def drift() -> Table:
    """Return the measures of `wmlab inspect` that describe how each cell's state moves."""
    summary = pd.read_csv("main/inspect/summary.csv")
    return [
        {"": label}
        | {name: interval(row_with(summary, gating=gating, metric=metric)) for gating, name in CELLS.items()}
        for metric, label in DRIFT_MEASURES.items()
    ]


def similarity() -> Table:
    """Return the mean similarity of networks within each cell and between the two, by three measures."""
    table = []
    for method, label in (("cka", "CKA"), ("procrustes", "Procrustes"), ("rsa", "RSA")):
        (_, sub), (_, mult) = wmlab.resemblance(load("gating_similarity"), method=method).iterrows()
        table.append(
            {
                "Measure": label,
                "Among subLSTMs": number(sub["within"], 2),
                "Among LSTMs": number(mult["within"], 2),
                "Between the two": number(sub["between"], 2),
                "Gap for subLSTMs": interval(sub, "gap", 2, bold=sub["closer_within"]),
                "Gap for LSTMs": interval(mult, "gap", 2, bold=mult["closer_within"]),
            }
        )
    return table


TABLES = [differences, drift, similarity]
