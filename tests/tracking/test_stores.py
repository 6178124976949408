"""What users do to their folders and their local store."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from helpers import TINY_CARDS, TINY_RNN, mlflow_runs, run, statuses, write_lab

import wmlab
from wmlab.tracking.connection import prepare
from wmlab.tracking.local_store import LocalStore

pytestmark = pytest.mark.filterwarnings("default")
NOTE = "mlflow.note.content"


@pytest.mark.slow
def test_runs_survive_a_move_and_a_deletion(cli):
    cli(TINY_RNN, "gating=sub,mult hydra.sweep.dir=multirun/a")
    client, runs = mlflow_runs()
    (parent,), (child,) = runs["parent"], runs["gating=sub"]
    client.delete_tag(child.info.run_id, "wmlab.synced")  # as if a pass had been cut short
    Path("élse %20where?").mkdir()
    shutil.move("multirun", "élse %20where?")
    assert cli("sync", Path("élse %20where?/multirun/a"))[0] == 0
    assert not Path("multirun").exists()
    shutil.move("élse %20where?/multirun", "multirun")
    assert cli("sync multirun/a")[0] == 0
    client, runs = mlflow_runs()
    assert sum(map(len, runs.values())) == 3
    assert [point.step for point in client.get_metric_history(child.info.run_id, "learning/loss")] == [1, 2, 3]
    assert "report.html" in {found.path for found in client.list_artifacts(parent.info.run_id)}

    client.delete_experiment(parent.info.experiment_id)
    assert cli("sync multirun/a")[0] == 0
    assert client.get_experiment(mlflow_runs()[1]["parent"][0].info.experiment_id).name == "wmlab-2"


@pytest.mark.slow
def test_a_deleted_parent_comes_back_and_a_copy_harms_nothing(cli):
    cli(TINY_CARDS, "model.atrs=2,3 hydra.sweep.dir=multirun/a")
    client, runs = mlflow_runs()
    client.set_tag(parent := runs["parent"][0].info.run_id, NOTE, "mine")
    client.delete_run(parent)
    assert cli("report multirun/a")[0] == cli("sync multirun/a")[0] == 0
    assert [(found.info.run_id, found.data.tags[NOTE]) for found in mlflow_runs()[1]["parent"]] == [(parent, "mine")]

    shutil.copytree("multirun/a", "multirun/copy")
    shutil.rmtree("multirun/copy/1")  # as if it had been copied while the sweep ran
    assert "is a copy of" in cli("sync multirun/copy")[1]
    assert cli("sync multirun/copy")[0] == 0
    assert (client.get_run(parent).info.status, sorted(statuses()["parent"])) == ("FINISHED", ["FINISHED", "KILLED"])


@pytest.mark.slow
def test_a_folder_that_left_its_store_still_uses_it_and_says_so(cli, monkeypatch):
    cli(TINY_CARDS, "model.atrs=2,3 hydra.sweep.dir=multirun/a")
    Path("archive").mkdir()
    shutil.move("multirun/a", "archive")
    shutil.rmtree("archive/a/1")
    monkeypatch.chdir("archive")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")  # never asked, as the sweep is tracked locally
    output = cli("resume a")[1]
    assert f"--store {Path('../multirun').resolve()}" in output
    assert "not at MLFLOW_TRACKING_URI" in output
    assert [path.name for path in Path().iterdir()] == ["a"]
    monkeypatch.chdir("..")
    assert statuses() == {name: ["FINISHED"] for name in ("parent", "model.atrs=2", "model.atrs=3")}


@pytest.mark.slow
def test_a_tuned_and_extended_sweep_is_one_parent_and_keeps_the_users_notes(cli):
    tuning = "model.atrs=2,3 model.lr=interval(0.01,0.2) tune.trials=3 hydra.sweep.dir=elsewhere/out"
    assert cli("tune", TINY_CARDS, tuning)[0] == 0
    client, runs = mlflow_runs()
    (name,) = (name for name in runs if name.startswith("model.atrs=2"))
    first = runs[name][0].info.run_id
    scores = wmlab.load("elsewhere/out").search().query("`model.atrs` == 2")["score"]
    assert [point.value for point in client.get_metric_history(first, "search/score")] == scores.tolist()
    data = runs[name][0].data
    assert data.metrics["search/model.lr"] == pytest.approx(float(data.params["model.lr"]))
    for key in (NOTE, "mine"):
        client.set_tag(first, key, "kept")
    assert cli("extend elsewhere/out seeds=5")[0] == cli("sync elsewhere/out")[0] == 0
    runs = mlflow_runs()[1]
    assert [len(found) for found in runs.values()] == [1, 1, 1]
    data = runs[name][0].data
    assert (data.metrics["members"], data.params["seeds"], data.tags[NOTE], data.tags["mine"]) == (
        5,
        "5",
        "kept",
        "kept",
    )
    assert "elsewhere" in cli("runs multirun")[1]


@pytest.mark.slow
def test_no_parameter_is_dropped(cli):
    keys = "".join(f"\n  key_{number}: {number}" for number in range(150))
    source = "from wmlab.models.ideal import IdealObserver\n\ndef make(options):\n    return IdealObserver()"
    write_lab({"wide.py": source, "model/wide.yaml": f"_target_: wide.make\noptions:{keys}"})
    assert cli("-cd lab task=wcst model=wide seeds=2 protocol.rounds=2")[0] == 0
    assert sum(key.startswith("model.options") for key in mlflow_runs()[1]["task=wcst"][0].data.params) == 150


@pytest.mark.slow
def test_a_new_store_is_closed_before_it_is_renamed(monkeypatch):
    rename, open_then = Path.rename, []
    monkeypatch.setattr(
        Path,
        "rename",
        lambda *paths: open_then.append([f.path for f in psutil.Process().open_files()]) or rename(*paths),
    )
    prepare(LocalStore(Path("store").absolute()))
    assert [[path for path in paths if ".mlflow-" in path] for paths in open_then] == [[]]


@pytest.mark.skipif("WMLAB_OLD_MLFLOW" not in os.environ, reason="tests/system/run installs an older MLflow")
@pytest.mark.system
def test_a_store_of_an_older_mlflow_is_backed_up_and_migrated():
    script = f"""
from mlflow import MlflowClient, __version__
assert __version__.startswith("2.")
client = MlflowClient("sqlite:///mlflow.db")
run = client.create_run(client.create_experiment("wmlab"), tags={{"{NOTE}": "my note", "mine": "é"}}, run_name="old")
client.log_metric(run.info.run_id, "loss", 0.5)
"""
    Path("multirun").mkdir()
    older = os.environ | {"PYTHONPATH": os.environ["WMLAB_OLD_MLFLOW"]}
    subprocess.run([sys.executable, "-c", script], cwd="multirun", env=older, check=True)
    assert run(f"{TINY_CARDS} tracking=none hydra.sweep.dir=out").returncode == 0
    outcome = run("sync out")
    (backup,) = Path("multirun").glob("mlflow-backup-*.db")
    assert (outcome.returncode, backup.name in outcome.stdout) == (0, True), outcome.stdout
    (old,) = (found for found in mlflow_runs()[1]["parent"] if found.info.run_name == "old")
    assert (old.data.tags[NOTE], old.data.tags["mine"], old.data.metrics) == ("my note", "é", {"loss": 0.5})
    assert statuses()["task=wcst"] == ["FINISHED"]
    reading = f"import mlflow; assert len(mlflow.MlflowClient('sqlite:///{backup.name}').search_runs(['1'])) == 1"
    subprocess.run([sys.executable, "-c", reading], cwd="multirun", env=older, check=True)


@pytest.mark.slow
def test_a_store_of_a_newer_mlflow_is_left_as_it_is():
    assert run(f"{TINY_CARDS} hydra.sweep.dir=out").returncode == 0
    with closing(sqlite3.connect("multirun/mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'from_the_future'")
    before = Path("multirun/mlflow.db").read_bytes()
    assert "If a newer MLflow has used it" in run("ui").stdout
    assert Path("multirun/mlflow.db").read_bytes() == before
