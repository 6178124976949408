"""A tracked job that crawls until it is released, so that a test can look at MLflow while it runs."""

from pathlib import Path

from helpers import WMLAB, background, mlflow_runs, wait_for, write_lab

from wmlab.core.live_curves import read_points

CRAWLING_TASK = """
import pathlib, time
import wmlab

class Crawling:
    steps, inputs, outputs, objective, chance = 3, 1, 1, "mse", 1.0

    def __init__(self, home: str = ""):
        self.home = home
        self._calls = 0

    def sample(self, rng, count):
        home = pathlib.Path(self.home)
        self._calls += 1
        for _ in range(self._calls):  # ever slower, so that it outlasts a slow mirror
            if (home / "multirun/out/sweep.json").exists() and not (home / "released").exists():
                time.sleep(0.2)
        inputs = rng.normal(size=(count, 3, 1))
        return wmlab.Trials(inputs, inputs[:, 0, 0])
"""
EPOCHS = 120


def crawling_sweep(overrides):
    write_lab({"crawling_task.py": CRAWLING_TASK, "task/crawling.yaml": "_target_: crawling_task.Crawling\n"})
    sizes = f"seeds=2 threads=1 train.epochs={EPOCHS} train.epoch_size=2000 train.batch_size=2000 protocol.test_size=20"
    validating = "train.plateau_patience=50 train.validation_size=20"
    words = f"--config-dir lab task=crawling {sizes} {validating} hydra.sweep.dir=multirun/out {overrides}".split()
    return [*WMLAB, *words, f"task.home={Path.cwd()}"]


def live_curves(store="multirun"):
    """Return the status of the one condition's run, and every point of its live curves in MLflow."""
    client, runs = mlflow_runs(f"sqlite:///{Path(store, 'mlflow.db').absolute()}")
    for run in runs.get("task=crawling", []):
        names = [name for name in run.data.metrics if name.startswith("live/")]
        histories = {name: client.get_metric_history(run.info.run_id, name) for name in names}
        points = {name: sorted((each.step, each.value, each.timestamp) for each in histories[name]) for name in names}
        return run.info.status, points
    return None, {}


def wait_for_points(name, count=2):
    """Wait until MLflow has that many points of a curve, and return the run's status then."""
    wait_for(lambda: len(read_points(Path("multirun/out/logs/0.curves"))) >= count, 300)
    wait_for(Path("multirun/mlflow.db").exists, 300)
    wait_for(lambda: len(live_curves()[1].get(name, ())) >= count, 300)
    return live_curves()[0]


def assert_loss_shows_while_running(launcher):
    with background(crawling_sweep(launcher)) as driver:
        assert wait_for_points("live/loss") == "RUNNING"
        wait_for(lambda: ", loss " in Path("background.log").read_text())
        assert not Path("multirun/out/0").exists()
        Path("released").touch()
        assert driver.wait(300) == 0, Path("background.log").read_text()
    status, curves = live_curves()
    steps = [step for step, _, _ in curves["live/loss"]]
    assert (status, steps[:100]) == ("FINISHED", list(range(1, 101)))
