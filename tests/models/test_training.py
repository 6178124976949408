import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_RNN, assert_same_tables

import wmlab
from wmlab.config.parts import assemble
from wmlab.config.planner import Planner
from wmlab.core import sizing
from wmlab.core.population import Population
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.running.execution import compute

ADAPTIVE = "train.epochs=12 train.stop_below=0.05 train.plateau_patience=1 train.clip=0.1 train.batch_size=15"
# Large enough that threads share the batch of a lone member.
WIDE = "model.hidden=64 task.distractors=24 train.batch_size=35 train.epochs=2"


def run(extra=""):
    return wmlab.run(*TINY_RNN.split(), *extra.split())


@pytest.mark.parametrize("config", ["", ADAPTIVE, WIDE])
def test_a_member_is_the_same_alone_in_a_population_and_on_any_threads(config, monkeypatch):
    together = run(f"{config} threads=1")
    for variant in ("threads=2", "threads=5", "shards=3 threads=2"):
        assert_same_tables(together, run(f"{config} {variant}"))
    monkeypatch.setattr(sizing, "_MOST_MEMBERS", 2)
    assert_same_tables(together, run(config))


def test_the_backends_train_alike():
    learning = run(f"{ADAPTIVE} backend=fused,torch").table("learning")
    fused, readable = (rows.drop(columns="backend").reset_index(drop=True) for _, rows in learning.groupby("backend"))
    pd.testing.assert_frame_equal(fused, readable, rtol=1e-2)


def test_a_shorter_run_is_the_start_of_a_longer_one():
    short, long = run("train.epochs=3").table("learning"), run("train.epochs=200").table("learning")
    assert short["loss"].tolist() == long.query("epoch <= 3")["loss"].tolist()


def test_each_member_stops_at_its_own_first_good_epoch():
    results = run("seeds=6 train.epochs=200 train.stop_below=0.004")
    assert results.table("members")["epochs"].nunique() > 1
    for _, curve in results.table("learning").groupby("member"):
        assert (curve["validation_loss"] < 0.004).tolist() == [False] * (len(curve) - 1) + [True]


def test_the_plateau_schedule_is_torchs_for_each_member():
    config, losses = TrainingConfig(lr=0.1, plateau_patience=2, min_lr=5e-4), np.random.default_rng(0).random((30, 4))
    schedule = Schedule.start(config, 4)
    optimizers = [torch.optim.SGD([torch.zeros(1)], 0.1) for _ in range(4)]
    theirs = [torch.optim.lr_scheduler.ReduceLROnPlateau(o, patience=2, min_lr=5e-4) for o in optimizers]
    for loss in losses:
        schedule.end_epoch(config, loss, np.stack([loss, loss]))
        for scheduler, own in zip(theirs, loss, strict=True):
            scheduler.step(own)
        assert schedule.lr == pytest.approx([o.param_groups[0]["lr"] for o in optimizers])


@pytest.mark.parametrize(
    ("extra", "status"),
    [
        ("train.epochs=100", "ok"),
        ("train.lr=1e-7", "not_learned"),
        ("train.lr=1e30", "diverged"),
        ("train.lr=1e4", "diverged"),
    ],
)
def test_members_are_flagged(cli, extra, status):
    assert cli(TINY_RNN, extra, "tracking=none hydra.sweep.dir=out")[0] == 0
    assert set(wmlab.load("out").table("members")["status"]) == {status}


def test_the_probe_at_the_trained_level_is_the_headline():
    results = run()
    trained = results.table("probe").query("level == trained")
    assert trained["mse"].tolist() == np.repeat(results.table("members")["mse"], 2).tolist()


def test_a_long_probe_needs_next_to_no_memory_per_step():
    results, peaks = run("seeds=1"), []
    for distractors in (1000, 10_000):
        tracemalloc.start()
        wmlab.probe(results, distractors=[distractors], test_size=500)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    "config", ["train.epochs=500", f"{ADAPTIVE} train.epoch_size=25000 train.epochs=3 train.stop_below=1e-9"]
)
@pytest.mark.parametrize("stop_at", [2, 5])
def test_a_run_goes_on_from_any_checkpoint_to_the_same_end(config, stop_at, monkeypatch):
    monkeypatch.setattr(sizing, "_MOST_MEMBERS", 2)
    (job,), reports = Planner().plan(f"{TINY_RNN} {config} checkpoint_seconds=0".split())[0].jobs, []

    def interrupt(work, note):
        reports.append(work.spent)
        if len(reports) == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    resumed, whole = compute(job, interrupt, Path())[0], compute(job)[0]
    assert reports == sorted(reports)  # nothing was done twice
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


@pytest.mark.parametrize("task", ["n_back", "ax_cpt", "one_two_ax"])
def test_the_lstm_learns_the_standard_tasks_by_default(task):
    results = wmlab.run(f"task={task}", "seeds=2", "protocol.test_size=100")
    assert (results.table("members")["test_accuracy"] > 0.98).all()
    probed = results.table("probe").query("level == trained").drop_duplicates("member")
    assert probed["accuracy"].tolist() == results.table("members")["test_accuracy"].tolist()
    trials = Planner().plan([f"task={task}"])[0].jobs[0]
    trials = assemble(trials.config).task.sample(Population(0, range(0)).rng(0, "test", 0), 100)
    answers = wmlab.network(results)(torch.tensor(trials.inputs))[:, -trials.scored_steps :].argmax(dim=2).numpy()
    assert (answers == trials.targets[..., 0])[trials.mask].mean() == pytest.approx(probed["accuracy"].iloc[0])


def test_a_network_reads_sentences_and_sorts_cards():
    sentences = wmlab.run("task=sentence", "model=rnn", "protocol=standard,novel_filler", "seeds=1").table("members")
    assert (sentences["train_accuracy"] >= 0.95).all()
    assert sentences["test_accuracy"].tolist() == [pytest.approx(0.9, abs=0.15), pytest.approx(0, abs=0.1)]
    errors = wmlab.run("task=wcst", "model=rnn", "seeds=1", "task.rules=1", "protocol.rounds=20").table("rounds")[
        "errors"
    ]
    assert errors.iloc[0] > 0 == errors.iloc[-10:].sum()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_whole_job_on_cuda():
    mse = run("device=cpu,cuda,auto").table("members").pivot(index="member", columns="device", values="mse")
    np.testing.assert_allclose(mse[["cuda", "auto"]], mse[["cpu", "cpu"]], rtol=0.02)
