"""Measures how long a million trials take to read, against pandas reading the same file with no checks.

python benchmarks/people.py
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_of, print_machine, seconds

import wmlab

PEOPLE = 500
TRIALS_OF_A_PERSON = 2000
LARGEST_SET = 6


def made_up_trials(rng: np.random.Generator, people: int = PEOPLE) -> dict[str, pd.DataFrame]:
    """Return these people's trials of continuous report and of change detection, by the task's name."""
    count = people * TRIALS_OF_A_PERSON
    set_sizes = rng.choice([1, 2, 4, LARGEST_SET], count)
    design = {"id": np.arange(count) // TRIALS_OF_A_PERSON, "delay": rng.choice([1, 4], count), "set_size": set_sizes}
    targets = rng.uniform(0, 360, count)
    colours = {"target": targets, "response": (targets + rng.normal(0, 20, count)) % 360}
    for number in range(1, LARGEST_SET):
        colours[f"non_target_{number}"] = np.where(set_sizes > number, rng.uniform(0, 360, count), np.nan)
    changes = rng.integers(2, size=count)
    decisions = {"target": changes, "response": np.where(rng.random(count) < 0.8, changes, 1 - changes)}
    return {
        "continuous_report": pd.DataFrame(design | colours).round(2),
        "change_detection": pd.DataFrame(design | decisions),
    }


def main() -> None:
    """Print the seconds of each reader. wmlab's include every measure, and so 4,000 mixture fits."""
    print_machine()
    logging.getLogger("wmlab").disabled = True
    with tempfile.TemporaryDirectory() as folder:
        for task, trials in made_up_trials(np.random.default_rng(0)).items():
            path = Path(folder, f"{task}.csv")
            trials.to_csv(path, index=False)
            unit = "degrees" if task == "continuous_report" else None
            read = partial(wmlab.people, path, unit, task=task, by="delay")
            ours, plain = best_of(2, partial(seconds, read), partial(seconds, partial(pd.read_csv, path)))
            print(f"{task}: wmlab.people {ours:.1f} s, pandas.read_csv {plain:.2f} s, ratio {ours / plain:.0f}")


if __name__ == "__main__":
    main()
