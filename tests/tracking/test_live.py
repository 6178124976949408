import shutil
from pathlib import Path

import pytest
from helpers import background, run
from watching import assert_loss_shows_while_running, crawling_sweep, live_curves, wait_for_points

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.live_curves import LiveCurves
from wmlab.store.folder import SweepFolder
from wmlab.tracking.live import live_points

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow", "ignore:::sqlalchemy", "ignore:::pydantic")


def test_the_jobs_of_one_condition_have_curves_of_their_own():
    folder = SweepFolder.create(Planner().plan(["task=wcst", "seeds=4", "shards=2", "seed=0,1"])[0], Path("out"))
    Path("out/logs").mkdir(exist_ok=True)
    for job in folder.plan.jobs:
        LiveCurves.of_job(folder.files(job).live_curves, job.members).add(1, {"reward": job.number})
    names = {name for name, _, _ in live_points(folder, folder.plan.jobs)}
    assert names == {f"live/reward/seed {seed} members {members}" for seed in "01" for members in ("0-1", "2-3")}


@pytest.mark.slow
def test_the_loss_shows_while_a_job_runs_on_joblib():
    assert_loss_shows_while_running("launcher=joblib hydra.launcher.n_jobs=2")


@pytest.mark.slow
@pytest.mark.parametrize(("model", "name"), [("rnn", "live/loss"), ("ssm", "live/loss/member 0")])
def test_a_run_that_was_killed_has_each_point_once_as_a_rebuilt_mirror_does(model, name):
    with background(crawling_sweep(f"model={model} model.hidden=4 checkpoint_seconds=3")):
        assert wait_for_points(name, count=3) == "RUNNING"
    Path("released").touch()
    assert run("resume multirun/out", timeout=600).returncode == 0
    status, curves = live_curves()
    assert status == "FINISHED"

    learning = wmlab.load("multirun/out").table("learning")
    rows = learning if model == "rnn" else learning.query("member == 0")
    losses = rows.groupby("epoch")["loss"].median()
    assert [point[:2] for point in curves[name][:100]] == list(losses.items())[:100]

    Path("multirun/mlflow.db").unlink()
    shutil.rmtree("multirun/mlflow-artifacts")
    assert run("sync multirun/out").returncode == 0
    assert live_curves() == (status, curves)
