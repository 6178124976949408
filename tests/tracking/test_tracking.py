import shlex
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest
from helpers import FAULTY, SPREAD, TINY_CARDS, TINY_RNN, job, mlflow_runs, statuses, write_faulty_lab

import wmlab
from wmlab.config.planner import Planner
from wmlab.reporting.results import Results
from wmlab.store.folder import SweepFolder
from wmlab.tracking import content, run_names
from wmlab.tracking.environment import mlflow_environment

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow", "ignore:::sqlalchemy", "ignore:::pydantic")


def test_a_sweep_is_mirrored_with_its_tables_and_curves(cli):
    status, output = cli(TINY_RNN, "gating=sub,mult hydra.sweep.dir=multirun/a")
    assert status == 0
    assert statuses() == {"parent": ["FINISHED"], "gating=sub": ["FINISHED"], "gating=mult": ["FINISHED"]}
    client, runs = mlflow_runs()
    (parent,), (child,) = runs["parent"], runs["gating=sub"]
    assert f"/#/experiments/1/runs/{parent.info.run_id}?workflowType=machine_learning" in output
    row = wmlab.load("multirun/a").summary().iloc[0]
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert (child.data.params["gating"], child.data.params["model.hidden"]) == ("sub", "8")
    assert [child.data.metrics[name] for name in ("mse", "mse_low", "mse_high")] == [
        row["mean"],
        row["low"],
        row["high"],
    ]
    assert {"members.parquet", "figures"} <= {found.path for found in client.list_artifacts(child.info.run_id)}

    assert child.data.metrics["headline"] == row["mean"]
    for folder, names in {"tables": {"members.csv", "probe.csv"}, "figures": {"probes.png", "probes.csv"}}.items():
        assert names <= {Path(found.path).name for found in client.list_artifacts(child.info.run_id, folder)}
    levels = wmlab.load("multirun/a").summary().query("gating == 'sub' and probe == 'distractors'")
    curve = client.get_metric_history(child.info.run_id, "probe/distractors/mse")
    assert {point.step: point.value for point in curve} == dict(zip(levels["level"], levels["mean"], strict=True))
    assert "learned the task" in parent.data.tags["mlflow.note.content"]


@pytest.mark.slow
def test_a_run_is_a_condition_and_shows_the_reports_numbers(cli):
    sweep = "task=wcst model.atrs=2,3 seeds=6 shards=2 seed=0,1 protocol.rounds=null protocol.max_trials=1500"
    assert cli(sweep, "name=pilot tags=[cards] hydra.sweep.dir=out")[0] == 0
    client, runs = mlflow_runs()
    assert {name: len(found) for name, found in runs.items()} == {"parent": 1, "model.atrs=2": 1, "model.atrs=3": 1}
    (run,) = runs["model.atrs=3"]
    row = pd.read_csv("out/summary.csv").query("`model.atrs` == 3 and metric == 'late_errors'").iloc[0]
    assert (run.data.metrics["late_errors"], run.data.metrics["members"]) == (pytest.approx(row["mean"]), 12)
    drawn = pd.read_csv("out/figures/rounds.csv").query("`model.atrs` == 3")
    logged = {point.step: point.value for point in client.get_metric_history(run.info.run_id, "rounds/errors")}
    assert logged == pytest.approx(dict(zip(drawn["round"], drawn["mean"], strict=True)))
    assert (run.data.params["seed"], run.data.tags["name"], "cards" in runs["parent"][0].data.tags) == (
        "0,1",
        "pilot",
        True,
    )


@pytest.mark.slow
def test_a_failed_job_ends_as_failed(cli):
    write_faulty_lab()
    assert cli(FAULTY, "model.fault=raise,none")[0] == 1
    assert statuses() == {"parent": ["FAILED"], "model.fault=raise": ["FAILED"], "model.fault=none": ["FINISHED"]}

    # A condition with one failed shard shows the mean that the report has.
    cli(TINY_CARDS, "shards=3 tracking=none hydra.sweep.dir=out")
    shutil.rmtree("out/2")
    SweepFolder("out").files(SweepFolder("out").plan.jobs[2]).fail("the disk was full")
    assert cli("sync out")[0] == 0
    (run,) = mlflow_runs()[1]["task=wcst"]
    assert (run.info.status, run.data.metrics["late_errors"]) == ("FAILED", wmlab.load("out").summary()["mean"][0])


def test_a_server_that_is_down_costs_no_result_and_shows_no_password(cli, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        status, output = cli(TINY_CARDS, "tracking=server hydra.sweep.dir=out")
    assert status == 0
    assert f"wmlab sync {shlex.quote(str(Path('out').absolute()))} --to server" in output
    assert "hunter2" not in output
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_password_moves_from_the_address_to_mlflows_variables(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://me:p%40ss@127.0.0.1:8/x")
    environment = mlflow_environment()
    found = [environment[f"MLFLOW_TRACKING_{name}"] for name in ("URI", "USERNAME", "PASSWORD")]
    assert found == ["https://127.0.0.1:8/x", "me", "p@ss"]


def test_runs_differ_at_the_start_of_their_names():
    jobs = Planner().plan(["task=wcst", "model.threshold_lr=0.1,0.2", "model.atrs=2,3"])[0].jobs
    names = run_names.of_conditions({str(job.number): [job] for job in jobs})
    assert [name[:8] for name in names.values()] == ["0: 2 0.1", "1: 3 0.1", "2: 2 0.2", "3: 3 0.2"]


def test_fractional_levels_become_whole_steps():
    one = job(SPREAD)
    one.tables["probe"]["level"] = 0.25
    assert ("probe/distractors_x100/mse", pytest.approx(1), 25) in content.curves(Results([one]).conditions[0])


def test_the_ui_needs_a_store(cli):
    assert "no MLflow store" in cli("ui")[1]


@pytest.mark.slow
def test_sync_can_send_a_sweep_to_another_experiment(cli, without_reports):
    assert cli(TINY_CARDS, "tracking=none hydra.sweep.dir=multirun/a")[0] == 0
    assert cli("sync multirun/a --experiment mine")[0] == 0
    client, runs = mlflow_runs()
    assert client.get_experiment(runs["parent"][0].info.experiment_id).name == "mine"
