import subprocess
import sys
import threading
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from wmlab.core import machine
from wmlab.core.checkpoint import Checkpoint
from wmlab.core.errors import UserError
from wmlab.core.population import Population

INTERRUPTED_AS_A_THREAD_STARTS = """
import signal, threading
from wmlab.core.population import Population

start = threading.Thread.start
was_interrupted = threading.Event()

def start_and_interrupt(thread):
    start(thread)
    threading.Thread.start = start
    signal.raise_signal(signal.SIGINT)

def work(item):
    was_interrupted.wait()
    if item > 0:
        print("worked on after Ctrl-C")

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread.start = start_and_interrupt
try:
    Population(0, range(3), threads=2).map(work, range(3))
except KeyboardInterrupt:
    was_interrupted.set()
    {afterwards}
"""


def test_no_two_seeds_members_or_purposes_share_a_stream():
    draws = [Population(seed, range(0)).rng(k, why).random() for seed, k, why in product(range(4), range(-1, 4), "ab")]
    assert len(set(draws)) == len(draws)


def test_map_keeps_the_order_and_really_uses_its_threads():
    meeting = threading.Barrier(3, timeout=30)
    assert Population(0, range(6), 3).map(lambda item: (meeting.wait(), item)[1], range(6)) == list(range(6))


def test_one_failure_stops_the_other_threads():
    population = Population(0, range(2), threads=2)

    def live(member):
        while member == 0:
            population.raise_if_cancelled()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        population.map(live, population.members)


@pytest.mark.parametrize(
    ("afterwards", "printed"),
    [("print('stopped')", "stopped"), ("print(Population(0, range(2), threads=2).map(abs, [-1, -2]))", "[1, 2]")],
    ids=["exit", "run again"],
)
def test_ctrl_c_while_a_thread_starts_stops_the_work_and_lets_the_process_end(afterwards, printed):
    program = INTERRUPTED_AS_A_THREAD_STARTS.format(afterwards=afterwards)
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True)
    assert outcome.stdout.strip() == printed


def test_a_checkpoint_with_one_changed_bit_is_refused():
    checkpoint = Checkpoint(Path("state"))
    checkpoint.save_if_due(lambda: {"x": np.arange(9.0)})
    assert checkpoint.load()["x"].tolist() == list(range(9))
    Path("state").write_bytes(Path("state").read_bytes()[:-1] + b"\x01")
    with pytest.raises(UserError, match="damaged"):
        checkpoint.load()


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"])
def test_cores_follow_what_a_launcher_grants(monkeypatch, variable):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv(variable, "1")
    assert machine.cores() == 1


def test_cores_follow_the_quota_of_an_enclosing_cgroup(monkeypatch, tmp_path):
    (tmp_path / "slice/job").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/slice/job\n")
    (tmp_path / "slice/job/cpu.max").write_text("max 100000\n")
    (tmp_path / "slice/cpu.max").write_text("250000 100000\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    for variable in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    assert machine.cores() == 3


def test_limits_follow_a_cgroup_of_version_1(monkeypatch, tmp_path):
    files = {
        "own": "7:memory:/slurm/job_7/step_0\n4:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/other\n0::/\n",
        "memory/memory.limit_in_bytes": "9223372036854771712\n",
        "memory/slurm/job_7/memory.limit_in_bytes": "1000000\n",
        "cpu/cpu.cfs_quota_us": "-1\n",
        "cpu/cpu.cfs_period_us": "100000\n",
        "cpu/slurm/job_7/cpu.cfs_quota_us": "50000\n",
        "cpu/slurm/job_7/cpu.cfs_period_us": "100000\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(machine, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    assert (machine.memory_bytes.__wrapped__(), machine.cores()) == (1_000_000, 1)
