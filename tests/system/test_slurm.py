"""A real Slurm of one node."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    FAULTY,
    TINY_CARDS,
    WMLAB,
    assert_same_tables,
    assert_tunes_alike,
    background,
    run,
    wait_for,
    write_faulty_lab,
    write_lab,
)
from tutorial_runner import follow_tutorial
from watching import assert_loss_shows_while_running

import wmlab

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("default")]
ON_SLURM = "launcher=slurm hydra.launcher.cpus_per_task=1 hydra.launcher.mem_gb=1 tracking=none hydra.sweep.dir=out"
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=3
KillWait=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=3 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP GraceTime=5
PartitionName=urgent Nodes=ALL State=UP PriorityTier=9
PartitionName=short Nodes=ALL State=UP MaxTime=30
"""


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=30).stdout.strip()


@pytest.fixture(scope="module")
def daemons(needs):
    needs("munged", "slurmctld", "slurmd", "sbatch", isolated=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        monkeypatch = stack.enter_context(pytest.MonkeyPatch.context())
        Path(folder, "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
        Path(folder, "munge.key-file").write_bytes(os.urandom(64))
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        files = [
            f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "log-file", "seed-file")
        ]
        stack.enter_context(background(["munged", "-F", "-f", *files], f"{folder}/log"))
        wait_for(Path(folder, "munge.socket").exists)
        for daemon in (["slurmctld", "-D", "-c"], ["slurmd", "-D"]):
            stack.enter_context(background(daemon, f"{folder}/log"))
        wait_for(lambda: slurm_says("sinfo", "-h", "-o", "%T") == "idle")
        yield


@pytest.fixture
def slurm(daemons, monkeypatch):
    """Give the cluster, with an empty queue."""
    yield
    monkeypatch.undo()
    slurm_says("scancel", "--user=root")
    wait_for(lambda: not slurm_says("squeue", "--noheader"))


def starts(number):
    """How often that job has begun."""
    log = Path(f"out/logs/{number}.log")
    return len(re.findall("starting|resuming", log.read_text())) if log.exists() else 0


def slurm_id(number):
    wait_for((mark := Path(f"out/.work/{number}.slurm")).exists)
    return mark.read_text()


def test_more_jobs_than_an_array_holds_give_the_same_tables_on_the_cores_that_slurm_grants(slurm):
    by_cpu = ON_SLURM.replace("mem_gb=1", "mem_per_cpu=1G")
    outcome = run(f"{TINY_CARDS} model.atrs=2,3 shards=2 {by_cpu}")
    assert outcome.returncode == 0, outcome.stdout
    assert_same_tables(wmlab.load("out"), wmlab.run(*TINY_CARDS.split(), "model.atrs=2,3"))
    assert json.loads(Path("out/0/provenance.json").read_text())["hardware"]["cores"] == 1
    assert len({slurm_id(number).partition("_")[0] for number in range(4)}) == 2


def test_the_cluster_tutorial_leads_to_its_figure_and_slurm_trains_the_networks_that_joblib_does(slurm):
    folder = follow_tutorial("cluster")
    pilot, full = wmlab.load(folder / "pilot"), wmlab.load(folder / "full")
    for name in pilot.table_names:
        expected = pilot.table(name)
        same_members = full.table(name).query(f"member <= {expected['member'].max()}")
        pd.testing.assert_frame_equal(same_members.reset_index(drop=True), expected, check_exact=True)


def test_the_loss_shows_while_a_job_runs_on_slurm(slurm):
    assert_loss_shows_while_running("launcher=slurm hydra.launcher.cpus_per_task=1 hydra.launcher.mem_gb=1")


def test_a_driver_that_is_itself_a_job_passes_on_none_of_that_jobs_settings(slurm):
    sweep = [*WMLAB, *TINY_CARDS.split(), *ON_SLURM.split()]
    script = f"SBATCH_JOB_NAME=chosen srun {shlex.join(sweep)}; echo $? > status"
    slurm_says("sbatch", "--mem-per-cpu=500", "--cpus-per-task=2", "--output=driver.log", f"--wrap={script}")
    wait_for(lambda: Path("status").exists() and Path("status").read_text(), 120)
    assert Path("status").read_text() == "0\n", Path("driver.log").read_text()
    assert json.loads(Path("out/0/provenance.json").read_text())["hardware"]["cores"] == 1
    assert slurm_says("squeue", "--states=all", "--noheader", f"--jobs={slurm_id(0)}", "--format=%j") == "chosen"


def test_a_request_that_can_never_be_met_is_refused_and_one_that_must_wait_says_why(slurm, cli, monkeypatch):
    monkeypatch.setenv("SCANCEL_PARTITION", "urgent")
    status, output = cli(TINY_CARDS, ON_SLURM, "hydra.launcher.partition=short")
    assert status == 1
    assert "their time limit is 4:00:00, and it allows 00:30:00" in output
    assert "hydra.launcher.timeout_min" in output
    assert slurm_says("squeue", "--noheader") == ""

    status, output = cli("resume out launcher=slurm hydra.launcher.mem_gb=1 hydra.launcher.cpus_per_task=8")
    assert status == 1
    assert "hydra.launcher.cpus_per_task" in output
    assert slurm_says("squeue", "--noheader") == ""

    status, output = cli("resume out launcher=slurm hydra.launcher.comment=${no.such.key}")
    assert status == 2
    assert "hydra.launcher.comment: cannot be resolved" in output

    # One of these two partitions will take the job, once the node is free.
    either = (
        "launcher=slurm hydra.launcher.mem_gb=1 hydra.launcher.cpus_per_task=1 hydra.launcher.partition='short,all'"
    )
    slurm_says("sbatch", "--job-name=blocker", "--cpus-per-task=3", "--mem=100", "--wrap=sleep 300")
    with background([*WMLAB, "resume", "out", *either.split()]) as driver:
        wait_for(lambda: "Jobs are waiting in Slurm's partition" in Path("background.log").read_text())
        slurm_says("scancel", "--name=blocker", "--partition=all")
        assert driver.wait(90) == 0


# Slurm enforces MaxSubmitJobs only with an accounting database. This gives its answer to an array that is too large.
LIMITED_SBATCH = """#!/bin/sh
last_task=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
if [ $(($(squeue --array --noheader | wc -l) + ${{last_task:-0}} + 1)) -gt "$MOST_JOBS" ]; then
    echo "sbatch: error: AssocMaxSubmitJobLimit" >&2
    echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" >&2
    exit 1
fi
exec {sbatch} "$@"
"""


def test_a_sweep_over_the_limit_on_a_users_jobs_is_submitted_in_pieces(slurm, cli, monkeypatch):
    Path("bin").mkdir()
    Path("bin/sbatch").write_text(LIMITED_SBATCH.format(sbatch=shutil.which("sbatch")))
    Path("bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("MOST_JOBS", "0")
    status, output = cli(TINY_CARDS, "shards=3", ON_SLURM)
    assert status == 1
    assert "Slurm took no job: sbatch: error: AssocMaxSubmitJobLimit" in output

    monkeypatch.setenv("MOST_JOBS", "2")
    status, output = cli("resume out")
    assert status == 0, output
    assert output.count("Slurm takes no more of your jobs for now (AssocMaxSubmitJobLimit)") == 1
    assert [starts(number) for number in range(3)] == [1, 1, 1]


def test_only_jobs_that_are_killed_or_cancelled_fail_and_no_other_runs_twice(slurm, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "urgent")  # which would hide all of these jobs from squeue
    write_faulty_lab()
    sweep = f"{FAULTY} model.fault=wait model.flag={Path('go').absolute()} model.note=a,b,c,d,e {ON_SLURM}"
    with background([*WMLAB, *sweep.split()]):
        wait_for(lambda: all(map(starts, range(3))))  # and two more are in the queue
    with background([*WMLAB, "resume", "out"]) as driver:  # which takes over from the first, killed one
        wait_for(lambda: "Folder" in Path("background.log").read_text().partition("To run")[2])
        time.sleep(3)
        slurm_says("scancel", slurm_id(4), slurm_id(2))
        for attempt in (1, 2, 3):  # as the kernel does when memory runs out
            wait_for(lambda attempt=attempt: starts(0) == attempt or Path("out/.work/0/failure.txt").exists())
            slurm_says("scancel", "--signal=KILL", f"{slurm_id(0)}.0")
        wait_for(Path("out/.work/0/failure.txt").exists)
        Path("go").touch()
        assert driver.wait(90) == 1
    results = wmlab.load("out")
    assert set(results.table("members")["model.note"]) == {"b", "d"}
    assert [re.findall("FAILED|CANCELLED|gone", cause) for cause in results.unfinished.values()][:2] == [
        ["FAILED"],
        ["CANCELLED"],
    ]
    assert [starts(number) for number in (1, 2, 3, 4)] == [1, 1, 1, 0]
    assert "model.note=d" in Path("out/report.html").read_text()


def test_slurm_makes_the_same_search(slurm):
    assert_tunes_alike(ON_SLURM)


HELD_TASK = """
import dataclasses, pathlib, time
from wmlab.tasks.sequences.orientations import Orientations

@dataclasses.dataclass(frozen=True)
class Held(Orientations):
    home: str = ""

    def sample(self, rng, count):
        home = pathlib.Path(self.home)
        while (home / "out/.work/0/members-0.checkpoint").exists() and not (home / "hurry").exists():
            time.sleep(0.05)
        return super().sample(rng, count)
"""


def test_a_preempted_job_is_requeued_and_goes_on_from_its_checkpoint(slurm):
    """The job is held at its first checkpoint, or else it might finish within Slurm's time of grace."""
    write_lab({"held.py": HELD_TASK, "task/held.yaml": f"_target_: held.Held\nhome: {Path.cwd()}"})
    sweep = "task=held seeds=4 model.hidden=20 train.epochs=1000 train.epoch_size=100 checkpoint_seconds=0.1"
    with background([*WMLAB, "-cd", "lab", *sweep.split(), *ON_SLURM.split()]) as driver:
        wait_for(Path("out/.work/0/members-0.checkpoint").exists)
        first = slurm_id(0)
        slurm_says("sbatch", "--partition=urgent", "--cpus-per-task=3", "--mem=100", "--wrap=true")
        wait_for(lambda: starts(0) == 2, 240)
        Path("hurry").touch()
        assert driver.wait(240) == 0
    assert (Path("out/logs/0.log").read_text().count("resuming"), slurm_id(0)) == (1, first)
    assert "Bypassing signal SIGTERM" in Path(f"out/.submitit/{first}/{first}_0_log.err").read_text()
    assert_same_tables(wmlab.load("out"), wmlab.run(*sweep.split(), config_dir="lab"))


SLOW_AGENT = """
import os, pathlib, time

class Slow:
    def __init__(self, flag: str):
        self.flag, self.trials, self.process = pathlib.Path(flag), 0, None

    def sorter(self, task, rng):
        return Slow(self.flag)

    def choose(self, card):
        self.trials += 1
        if self.trials > 5 and not self.flag.exists():
            time.sleep(0.002)
            if self.process != os.getpid():
                self.process = os.getpid()
                self.flag.with_name(f"went on at {self.trials}").touch()
        return self.trials % 5

    def learn(self, reward):
        pass
"""


def test_one_agent_outlives_several_time_limits(slurm):
    write_lab({"slow.py": SLOW_AGENT, "model/slow.yaml": f"_target_: slow.Slow\nflag: {Path('hurry').absolute()}"})
    sweep = "task=wcst model=slow seeds=1 protocol.rounds=null protocol.max_trials=100000"
    sweep += " task.block=50 checkpoint_seconds=1"
    limit = "hydra.launcher.timeout_min=1 hydra.launcher.signal_delay_s=20"
    with background([*WMLAB, "-cd", "lab", *sweep.split(), *ON_SLURM.split(), *limit.split()]) as driver:
        wait_for(lambda: len(list(Path().glob("went on at *"))) == 3, 240)  # each attempt began further on
        Path("hurry").touch()
        assert driver.wait(120) == 0
    assert len(list(Path("out/.submitit").glob("*/*_submitted.pkl"))) == 1  # requeued, not submitted anew
    assert_same_tables(wmlab.load("out"), wmlab.run(*sweep.split(), config_dir="lab"))
