"""Ask whether networks with plastic synapses hold a sample in their activity or in their synapses.

wmlab -m experiment=synaptic_memory -o synapses
python examples/decode_the_delay.py synapses
"""

import sys

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import wmlab

STATES = {"activity": "rate", "synapses": lambda named: named["x"] * named["u"]}
STEP_MS = 25
LAST_STEP_OF_SAMPLE = 19
LAST_STEP_OF_DELAY = 59

folders = sys.argv[1:]
results = wmlab.load(*folders)
steps = range(LAST_STEP_OF_SAMPLE, LAST_STEP_OF_DELAY + 1, 4)
tables = [
    wmlab.decode(results, "sample", state=state, steps=steps).assign(state=name) for name, state in STATES.items()
]
scores = pd.concat(tables).query("train_step == test_step and status == 'ok'")
scores["delay_ms"] = STEP_MS * (scores["test_step"] - LAST_STEP_OF_SAMPLE)

table = scores.groupby(["task.rotation", "state", "delay_ms"])["score"].agg(["mean", "sem", "min", "max", "count"])
table["margin"] = table.pop("sem") * stats.t.ppf(0.975, table["count"] - 1)
print(table.query("delay_ms in (0, 500, 1000)").round(3))

figure = Figure(figsize=(7, 2.8), layout="constrained")
for axes, (rotation, rows) in zip(figure.subplots(1, 2, sharey=True), scores.groupby("task.rotation"), strict=True):
    for name, colour in zip(STATES, ("#D55E00", "#0072B2"), strict=True):
        by_member = rows[rows["state"] == name].pivot(index="delay_ms", columns="member", values="score")
        axes.plot(by_member, color=colour, linewidth=0.5, alpha=0.4)
        axes.plot(by_member.mean(axis=1), color=colour, linewidth=2, label=name)
    axes.axhline(rows["chance"].iloc[0], color="grey", linestyle="--", label="chance")
    axes.set(title=f"Rotation by {rotation}°", xlabel="Time into the delay (ms)", ylim=(0, 1.03))
figure.axes[0].set_ylabel("Decoding of the sample")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
figure.savefig(f"{folders[0]}/delay.png", dpi=110)
