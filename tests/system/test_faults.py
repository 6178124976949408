"""Real processes, signals, disks and stores."""

import os
import re
import signal
import socket
import subprocess
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from helpers import (
    FAULTY,
    ROOT,
    TINY_CARDS,
    WMLAB,
    assert_same_tables,
    background,
    free_port,
    listens,
    mlflow_runs,
    run,
    statuses,
    wait_for,
    write_faulty_lab,
)

import wmlab

pytestmark = pytest.mark.filterwarnings("default")
SWEEP = "gating=sub,mult task=orient_recall seeds=8 checkpoint_seconds=0.2 protocol.distractors=[] protocol.updates=[]"


@pytest.fixture(scope="module")
def uninterrupted():
    return wmlab.run(*SWEEP.split())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
@pytest.mark.slow
def test_a_stopped_sweep_resumes_to_the_same_tables(stop, uninterrupted):
    with background([*WMLAB, *SWEEP.split(), "hydra.sweep.dir=out"]) as process:
        wait_for(Path("out/.work/1/members-0.checkpoint").exists)
        process.send_signal(stop)
        assert process.wait(20) != 0
        if stop != signal.SIGKILL:
            output = Path("background.log").read_text()
            assert f"wmlab resume {Path('out').absolute()}" in output
            assert "Traceback" not in output
        wait_for(Path("multirun/mlflow.db").exists)
        wait_for(lambda: statuses() == {"parent": ["KILLED"], "gating=sub": ["FINISHED"], "gating=mult": ["KILLED"]})
    assert not Path("out/1").exists()
    assert run("resume out").returncode == 0
    assert "resuming" in Path("out/logs/1.log").read_text()
    assert_same_tables(wmlab.load("out"), uninterrupted)
    assert statuses() == {name: ["FINISHED"] for name in ("parent", "gating=sub", "gating=mult")}


@pytest.mark.slow
def test_sync_marks_the_runs_of_a_sweep_that_died_with_its_mirror():
    write_faulty_lab()
    with background([*WMLAB, *FAULTY.split(), "model.fault=wait", "hydra.sweep.dir=out"]):
        wait_for(Path("multirun/mlflow.db").exists)
        wait_for(lambda: statuses().get("task=wcst") == ["RUNNING"])
    assert run("sync out").returncode == 0
    assert statuses() == {"parent": ["KILLED"], "task=wcst": ["KILLED"]}


@pytest.mark.slow
def test_ctrl_c_stops_members_that_would_run_for_hours():
    endless = "task=wcst seeds=2 protocol.rounds=1 protocol.max_trials=1000000000 task.streak=99999999 tracking=none"
    with background([*WMLAB, *endless.split(), "hydra.sweep.dir=out"]) as process:
        wait_for(lambda: Path("out/logs/0.log").exists() and process.cpu_times().user > 6)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


@pytest.mark.system
def test_a_full_disk_damages_nothing_that_is_finished(needs):
    needs("mount", isolated=True)
    Path("disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", "disk"], check=True)
    try:
        sweep = "task=wcst seeds=2,200 protocol.rounds=3"
        full = run(f"{sweep} tracking=none hydra.sweep.dir=disk/out")
        assert full.returncode == 1
        assert "No space left on device" in full.stdout
        assert "Traceback" not in full.stdout
        assert len(wmlab.load("disk/out").table("members")) == 2
        subprocess.run(["mount", "-o", "remount,size=50m", "disk"], check=True)
        assert run("resume disk/out").returncode == 0
        assert_same_tables(wmlab.load("disk/out"), wmlab.run(*sweep.split()))
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


@pytest.mark.slow
def test_four_sweeps_share_a_fresh_store():
    with ExitStack() as stack:
        sweeps = [stack.enter_context(background([*WMLAB, *TINY_CARDS.split()])) for _ in range(4)]
        assert [sweep.wait(240) for sweep in sweeps] == [0] * 4
    assert len(list(Path("multirun").glob("*/report.html"))) == 4
    assert statuses() == {"parent": ["FINISHED"] * 4, "task=wcst": ["FINISHED"] * 4}


@pytest.mark.slow
def test_sync_finds_its_runs_among_more_than_a_thousand():
    assert run(f"{TINY_CARDS} model.bias=range(11) hydra.sweep.dir=out").returncode == 0
    client, runs = mlflow_runs()
    parent = runs["parent"][0]
    for number in range(1001):  # newer, and of the same sweep, so they fill the first page of its search
        client.create_run(parent.info.experiment_id, tags=parent.data.tags | {"wmlab.job": f"other {number}"})
    assert run("sync out").returncode == 0
    assert sum(map(len, mlflow_runs()[1].values())) == 1001 + 12


@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = os.environ | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        outcome = run(f"{TINY_CARDS} tracking=server", timeout=60, env=environment)
    assert outcome.returncode == 0
    assert "wmlab sync" in outcome.stdout


@pytest.mark.slow
def test_the_ui_serves_the_runs_on_loopback_only():
    assert run(TINY_CARDS).returncode == 0
    port = free_port()
    with background([*WMLAB, "ui", "--port", str(port)]) as ui:
        link = wait_for(lambda: re.search(r"http://\S+", Path("background.log").read_text()))[0]
        assert link == f"http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning"
        parent = mlflow_runs()[1]["parent"][0].info.run_id
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_id={parent}") as reply:
            assert b"Made with wmlab" in reply.read()
        sockets = [found for child in ui.children(recursive=True) for found in child.net_connections()]
        assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        ui.terminate()
        assert ui.wait(20) == 0
        wait_for(lambda: not listens(port), 20)


@pytest.mark.system
def test_the_notebook_runs_and_shows_a_figure():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    task, small = '"task=orient_recall",', '"seeds=3", "train.epochs=2", "protocol.test_size=20",'
    assert task in code[0].source
    code[0].source = code[0].source.replace(task, task + small)
    NotebookClient(notebook, timeout=240).execute()
    assert sum(len(cell.source.splitlines()) for cell in code) < 20
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
