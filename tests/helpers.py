"""What several test files share."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import wmlab
from wmlab.api.sweeps import run_folder
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.protocols.load_probe import describe_load_probe
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import JobResult

ROOT = Path(__file__).parents[1]
WMLAB = [sys.executable, "-m", "wmlab"]
TINY_CARDS = "task=wcst seeds=3 protocol.rounds=4 model.hrr_length=256"
TINY_RNN = (
    "task=orient_recall seeds=3 task.distractors=4 model.hidden=8 train.epochs=3 protocol.test_size=50 "
    "protocol.distractors=[4,20] protocol.strengths=[1,2] protocol.updates=[]"
)
# A card sorter that misbehaves on request.
FAULTY_AGENT = """
import os, pathlib, time

class Faulty:
    def __init__(self, fault: str = "none", flag: str = "", note: str = ""):
        self.fault, self.flag, self.rounds = fault, pathlib.Path(flag), 0

    def sorter(self, task, rng):
        return Player(self, rng)

class Player:
    def __init__(self, model, rng):
        self.model, self.rng, self.trials, self.dimension = model, rng, 0, 0

    def choose(self, card):
        self.trials += 1
        fault, flag = self.model.fault, self.model.flag
        if self.trials == 5 and self.rng.bit_generator.seed_seq.spawn_key:  # a member's, and not a trial run's
            if fault == "raise" and not flag.is_file():
                raise RuntimeError("the agent broke")
            if fault == "die" or (fault == "die_once" and not flag.is_file()):
                if fault == "die_once":
                    flag.touch()
                os.kill(os.getpid(), 9)
            while fault == "wait" and not flag.is_file():
                time.sleep(0.05)
        return self.dimension

    def learn(self, reward):
        if not reward:
            self.dimension = int(self.rng.integers(5))
"""
FAULTY = "--config-dir lab task=wcst model=faulty seeds=2 protocol.rounds=3"


SPREAD = np.exp(np.linspace(-0.1, 0.1, 8))


def job(mse, failed=0, status="not_learned", chance=1000.0, **labels):
    """Make up a result whose first members failed. Its one probe repeats its test."""
    statuses = [status] * failed + ["ok"] * (len(mse) - failed)
    members = pd.DataFrame({"member": range(len(mse)), "status": statuses, "mse": mse, "chance": chance})
    probe = members[["member", "mse", "chance"]].assign(probe="distractors", level=5.0, trained=1.0)
    return JobResult(
        labels=labels,
        choices={"task": "t", "experiment": "e"},
        config={"seed": labels.get("seed", 0), "model": labels},
        tables={"members": members, "probe": probe},
        description=describe_load_probe(SQUARED_ERROR, 1),
    )


def write_lab(files):
    """Write a user's folder of parts in the working directory."""
    for name, content in files.items():
        path = Path("lab", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_faulty_lab():
    write_lab({"faulty_agent.py": FAULTY_AGENT, "model/faulty.yaml": "_target_: faulty_agent.Faulty\n"})


def assert_same_tables(a, b):
    assert a.table_names == b.table_names
    for name in a.table_names:
        pd.testing.assert_frame_equal(a.table(name), b.table(name), check_exact=True)


def run(arguments, timeout=180, **options):
    """Run the real command in its own process."""
    return subprocess.run(
        [*WMLAB, *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
        **options,
    )


@contextmanager
def background(command, log="background.log", **options):
    """Start a process, and end it afterwards with all that it started."""
    with Path(log).open("ab") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def kill_tree(process):
    family = []
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
    for member in reversed(family):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.communicate()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return outcome


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def mlflow_runs(uri=None):
    """Return the client, and every run by name. The parents are under `parent`."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path('multirun/mlflow.db').absolute()}")
    runs = {}
    for found in client.search_runs([e.experiment_id for e in client.search_experiments()], max_results=5000):
        runs.setdefault(found.info.run_name if "mlflow.parentRunId" in found.data.tags else "parent", []).append(found)
    return client, runs


def statuses(uri=None):
    return {name: [found.info.status for found in runs] for name, runs in mlflow_runs(uri)[1].items()}


def resume(folder):
    return run_folder(SweepFolder(folder))


def assert_tunes_alike(launcher):
    folder = "tuned"
    search = f"{TINY_CARDS} model.atrs=2,3 model.lr=interval(0.01,0.2) tune.trials=2 tune.batch=1 tracking=none"
    outcome = run(f"tune {search} {launcher} hydra.sweep.dir={folder}")
    assert outcome.returncode == 0, outcome.stdout
    there, here = wmlab.load(folder), wmlab.tune(*search.split(), f"hydra.sweep.dir={folder}_here")
    assert_same_tables(there, here)
    pd.testing.assert_frame_equal(there.search(), here.search())
