"""Times what watching a run and Lightning's callbacks cost.

python benchmarks/watching.py

Each figure is a ratio of CPU times in this process, each the best of three runs on one thread.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pytorch_lightning as lightning

from wmlab.config.planner import Planner
from wmlab.core.live_curves import LiveCurves
from wmlab.running.execution import compute

COMMON = (
    "task=orient_recall seeds=2 threads=1 train.plateau_patience=999 protocol.test_size=20 "
    "protocol.distractors=[] protocol.strengths=[] protocol.updates=[]"
)
JOBS = {
    "cell, 20 units, 10 steps an epoch": "train.epochs=80",
    "cell, 50 units, 100 steps an epoch": "model.hidden=50 train.epochs=8 train.epoch_size=2000 train.batch_size=20",
    "module (ssm), 10 steps an epoch": "model=ssm train.epochs=12",
}


class AtEachStep(lightning.Callback):
    """A callback that does nothing, after every step."""

    def on_train_batch_end(self, *_: object) -> None:
        """Do nothing."""


def runner(keys: str, callbacks: list[lightning.Callback], is_watched: bool = False) -> Callable[[], None]:
    """Plan a job, and return a function that runs it."""
    (job,) = Planner().plan(f"{COMMON} {keys}".split(), {"train.callbacks": callbacks})[0].jobs

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            compute(job, curves=LiveCurves.of_job(Path(folder, "curves"), job.members) if is_watched else None)

    return run


def cpu_seconds(run: Callable[[], None]) -> float:
    """Return the CPU time of one call."""
    began = time.process_time()
    run()
    return time.process_time() - began


def main() -> None:
    """Print each job's cost with live curves and with callbacks, as multiples of its cost without."""
    stopping = lightning.callbacks.EarlyStopping("validation_loss", patience=999)
    print("| Job | Live curves | EarlyStopping | A hook at each step |\n| --- | --- | --- | --- |")
    for name, keys in JOBS.items():
        runs = [runner(keys, []), runner(keys, [], True), runner(keys, [stopping]), runner(keys, [AtEachStep()])]
        rounds = [[cpu_seconds(run) for run in runs] for _ in range(3)]
        plain, *others = map(min, zip(*rounds, strict=True))
        print("|", " | ".join([name, *(f"{seconds / plain:.2f}" for seconds in others)]), "|")


if __name__ == "__main__":
    main()
