"""docker/compose.yaml's services as plain processes: PostgreSQL, MLflow, a Ray head and two workers."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml
from helpers import (
    FAULTY,
    ROOT,
    TINY_RNN,
    WMLAB,
    assert_same_tables,
    background,
    free_port,
    kill_tree,
    listens,
    run,
    statuses,
    wait_for,
    write_faulty_lab,
)
from watching import assert_loss_shows_while_running

import wmlab

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("default")]
HEAD, WORKER = "10.77.0.1", "10.77.0.2"
SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


@pytest.fixture(autouse=True)
def ray_at_usual_priority(monkeypatch):
    """Ray lowers the priority of its workers, so that they would starve beside the tests of the other lanes."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


def command_of(service, replacements):
    """Return the service's own command, with local addresses in place of the containers'."""
    words = [*SERVICES[service]["entrypoint"], *SERVICES[service]["command"]]
    for old, new in (replacements | {"$$": "$"}).items():
        words = [word.replace(old, str(new)) for word in words]
    return words


@pytest.fixture
def database(needs):
    needs("initdb", "postgres", isolated=True)
    port, password = free_port(), secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        shutil.chown(folder, "postgres")
        as_postgres = {"user": "postgres", "cwd": folder}
        initdb = ["initdb", "-D", "data", "-U", "mlflow", "--pwfile=password", "--no-sync"]
        initdb += ["--auth-host=scram-sha-256", "--auth-local=trust"]  # as in PostgreSQL's image
        subprocess.run(initdb, check=True, capture_output=True, **as_postgres)
        with background(["postgres", "-D", "data", "-p", str(port), "-k", folder], "postgres.log", **as_postgres):
            createdb = ["createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "mlflow", "mlflow"]
            wait_for(lambda: subprocess.run(createdb, env=os.environ | {"PGPASSWORD": password}).returncode == 0)

            # A second clone has another password than the one that the volume was made with.
            password = secrets.token_hex(8)
            with (ROOT / "docker/set-password.sql").open() as script:
                psql = ["psql", "--host", folder, "--port", str(port), "--username", "mlflow"]
                subprocess.run(psql, stdin=script, env=os.environ | {"POSTGRES_PASSWORD": password}, check=True)
            yield port, password


def database_uri(port):
    return SERVICES["mlflow"]["environment"]["MLFLOW_BACKEND_STORE_URI"].replace("@postgres", f"@127.0.0.1:{port}")


@pytest.fixture
def mlflow_server(database, monkeypatch):
    port = free_port()
    command = command_of("mlflow", {"/artifacts": Path("artifacts").absolute(), "0.0.0.0": "127.0.0.1", "5000": port})
    environment = os.environ | SERVICES["mlflow"]["environment"] | {"PGPASSWORD": database[1]}
    environment["MLFLOW_BACKEND_STORE_URI"] = database_uri(database[0])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")

    @contextmanager
    def serving():
        with background(command, "mlflow.log", env=environment) as server:
            wait_for(lambda: listens(port))
            yield server

    return serving


@pytest.fixture
def other_host(needs, database):
    """Give the prefix that runs a command in a second network namespace, joined to this one by a virtual cable."""
    needs("ip", "unshare", "nsenter", isolated=True)
    with background(["unshare", "--net", "sleep", "infinity"]) as holder:
        wait_for(lambda: holder.name() == "sleep")
        there = ["nsenter", "--net", f"--target={holder.pid}"]
        subprocess.run(f"ip link add head type veth peer name worker netns {holder.pid}".split(), check=True)
        for prefix, device, address in (([], "head", HEAD), (there, "worker", WORKER)):
            for setting in (f"addr add {address}/24 dev {device}", f"link set {device} up", "link set lo up"):
                subprocess.run([*prefix, "ip", *setting.split()], check=True)
        yield there
        subprocess.run(["ip", "link", "delete", "head"], check=True)


@pytest.fixture
def ray_cluster(other_host, monkeypatch):
    """Start the workers on the other host, with an empty disk mounted over the driver's results and code."""
    write_faulty_lab()
    Path("results").mkdir()
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", SERVICES["worker"]["environment"]["RAY_AUTH_MODE"])
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(24))
    monkeypatch.setenv("RAY_ADDRESS", f"{HEAD}:6379")
    small = ["--object-store-memory=100000000"]
    hide = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none results && mount -t tmpfs none lab && exec "$@"',
        "-",
    ]
    worker = command_of("worker", {"head:": f"{HEAD}:", "${WORKER_CPUS:-2}": 1})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ExitStack() as stack:
        stack.enter_context(
            background(
                [*command_of("head", {}), *small, f"--node-ip-address={HEAD}", f"--temp-dir={scratch}"], "ray.log"
            )
        )
        for nodes in (1, 2):
            wait_for(lambda nodes=nodes: Path("ray.log").read_text().count("Ray runtime started") == nodes)
            stack.enter_context(
                background([*other_host, *hide, *worker, *small, f"--node-ip-address={WORKER}"], "ray.log")
            )
        wait_for(lambda: Path("ray.log").read_text().count("Ray runtime started") == 3)
        health_check = [word.replace("head:", f"{HEAD}:") for word in SERVICES["head"]["healthcheck"]["test"][1:]]
        subprocess.run(health_check, check=True, timeout=60)
        yield


def test_the_loss_shows_while_a_job_runs_on_ray(needs):
    needs("ray", isolated=True)
    assert_loss_shows_while_running("launcher=ray")


def test_ray_gives_the_same_tables_and_only_a_job_that_keeps_dying_fails(mlflow_server, ray_cluster):
    on_ray = "launcher=ray tracking=server"
    with mlflow_server():
        outcome = run(f"{TINY_RNN} gating=sub,mult shards=2 {on_ray} hydra.sweep.dir=results/networks")
        assert outcome.returncode == 0, outcome.stdout
        assert_same_tables(wmlab.load("results/networks"), wmlab.run(*TINY_RNN.split(), "gating=sub,mult"))

        faults = f"model.fault=die_once,none model.flag={Path('died').absolute()}"
        outcome = run(f"{FAULTY} {faults} {on_ray} hydra.sweep.dir=results/killed")
        assert outcome.returncode == 0, outcome.stdout
        assert Path("died").exists()
        assert len(wmlab.load("results/killed").table("members")) == 4

        faults = f"model.fault=wait,die,none model.flag={Path('go').absolute()}"
        with background(
            [*WMLAB, *f"{FAULTY} {faults} launcher=ray tracking=none hydra.sweep.dir=results/dead".split()]
        ) as driver:
            wait_for(Path("results/dead/2").exists)
            time.sleep(15)  # for the dead job's last tries, while the first is still in flight
            Path("go").touch()
            assert driver.wait(120) == 1
        assert list(wmlab.load("results/dead").unfinished) == ["model.fault=die"]
        assert [Path(f"results/dead/logs/{number}.log").read_text().count("starting") for number in (0, 2)] == [1, 1]
        assert "model.fault=wait" in Path("results/dead/report.html").read_text()
        found = statuses(os.environ["MLFLOW_TRACKING_URI"])
    assert found.pop("parent") == ["FINISHED"] * 2
    assert list(found.values()) == [["FINISHED"]] * 4
    assert not Path("multirun").exists()

    too_large = "launcher=ray hydra.launcher.ray.remote.num_cpus=2 tracking=none hydra.sweep.dir=results/large"
    outcome = run(f"{FAULTY} {too_large}", env=os.environ | {"WMLAB_RAY_WAIT_SECONDS": "1"})
    assert outcome.returncode == 1
    assert "any node has is CPU=1. Waiting 1 s" in outcome.stdout
    assert "a lower hydra.launcher.ray.remote.num_cpus" in outcome.stdout


OLD_RUN = """
import sys, mlflow
assert mlflow.__version__.startswith("2.")
client = mlflow.MlflowClient(sys.argv[1])
client.create_run(client.create_experiment("old"), tags={"mlflow.parentRunId": "none"}, run_name="old run")
"""


def test_a_server_keeps_an_older_mlflows_runs_and_after_dying_is_caught_up_without_duplicates(mlflow_server, database):
    older = os.environ | {"PYTHONPATH": os.environ["WMLAB_OLD_MLFLOW"], "PGPASSWORD": database[1]}
    subprocess.run([sys.executable, "-c", OLD_RUN, database_uri(database[0])], env=older, check=True)
    write_faulty_lab()
    uri = os.environ["MLFLOW_TRACKING_URI"]
    sweep = f"{FAULTY} model.fault=none,wait model.flag=go tracking=server hydra.sweep.dir=out"
    with mlflow_server() as server, background([*WMLAB, *sweep.split()]) as driver:
        wait_for(lambda: statuses(uri).get("model.fault=wait") == ["RUNNING"])
        kill_tree(server)
        Path("go").touch()
        assert driver.wait(60) == 0
    assert "wmlab sync" in Path("background.log").read_text()
    assert run("sync out").returncode == 1
    with mlflow_server():
        assert [run("sync out").returncode for _ in range(2)] == [0, 0]
        finished = {name: ["FINISHED"] for name in ("parent", "model.fault=none", "model.fault=wait")}
        assert statuses(uri) == finished | {"old run": ["RUNNING"]}
    assert len(list(Path("artifacts").rglob("report.html"))) == 1
