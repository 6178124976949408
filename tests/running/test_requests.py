"""What is asked of a cluster, and how a job takes a scheduler's signals."""

import os
import signal
from dataclasses import replace

import pytest
from helpers import TINY_RNN, assert_same_tables

import wmlab
from wmlab.config.planner import Planner
from wmlab.core import sizing
from wmlab.running import execution as running


@pytest.fixture
def on_slurm(monkeypatch):
    pytest.importorskip("submitit")
    from wmlab.running.slurm import request

    monkeypatch.setattr("shutil.which", lambda program: program)

    def asked(*overrides):
        plan = Planner().plan([*TINY_RNN.split(), "launcher=slurm", *overrides])[0]
        return {key: value for key, value in request(plan.launcher, plan.jobs[0]).items() if value is not None}

    return asked


def test_slurm_is_asked_for_a_gpu_only_by_jobs_that_need_one(on_slurm):
    assert "gpus_per_node" not in on_slurm()
    assert on_slurm("device=cuda")["gpus_per_node"] == 1
    assert "gpus_per_node" not in on_slurm("device=cuda", "hydra.launcher.gres=gpu:a100:1")


def test_slurm_is_asked_for_memory_in_one_way(on_slurm):
    assert on_slurm()["mem_gb"] == 4
    assert {"mem_gb", "slurm_mem_per_cpu"} & set(on_slurm("hydra.launcher.mem_per_cpu=2G")) == {"slurm_mem_per_cpu"}
    with pytest.raises(wmlab.UserError, match="sbatch takes only one"):
        on_slurm("hydra.launcher.mem_per_cpu=2G", "hydra.launcher.mem_gb=8")


def test_ray_is_asked_for_a_gpu_only_by_jobs_that_need_one():
    pytest.importorskip("ray")
    from wmlab.running.ray_cluster import request

    job = Planner().plan(TINY_RNN.split())[0].jobs[0]
    on_cuda = replace(job, config=job.config | {"device": "cuda"})
    asked = request({}, job), request({}, on_cuda), request({"num_gpus": 0.5}, on_cuda)
    assert [one["num_gpus"] for one in asked] == [0, 1, 0.5]


def test_jobs_that_share_a_gpu_share_its_memory(monkeypatch):
    job, budgets = Planner().plan(TINY_RNN.split())[0].jobs[0], []
    protocol = type(running.assemble(job.config).protocol)
    monkeypatch.setattr(protocol, "prepare", lambda *_, cost=protocol.prepare: cost(*_)._replace(device_bytes=8e9))
    monkeypatch.setattr(sizing, "chunk_size", lambda cost, threads: budgets.append(cost.device_bytes) or 3)
    running.compute(job, at_once=4)
    assert budgets == [2e9]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signal that a process can outlive")
@pytest.mark.parametrize("model", ["rnn", "ssm"])
def test_training_goes_on_through_a_sigterm_that_the_process_ignores(model):
    sweep, seen = [*TINY_RNN.split(), f"model={model}"], []
    job = Planner().plan(sweep)[0].jobs[0]
    usual = signal.signal(signal.SIGTERM, lambda *_: seen.append(True))  # as submitit does
    try:
        result, description = running.compute(job, lambda work, note: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert seen
    assert_same_tables(wmlab.Results([job.with_result(result.tables, dict, description)]), wmlab.run(*sweep))


def test_a_stop_that_a_library_turns_into_an_error_still_stops_the_sweep_and_fails_no_job(cli, monkeypatch):
    def interrupted_import(*arguments):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("failed to import") from None

    monkeypatch.setattr(running, "compute", interrupted_import)
    status, printed = cli("-m task=wcst model.atrs=1,2 seeds=2 tracking=none")
    assert status == 128 + signal.SIGTERM and "failed" not in printed
