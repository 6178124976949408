"""Lightning's callbacks on cells and on modules, and a LightningModule that trains itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as lightning
import torch
from helpers import assert_same_tables, write_lab
from pytorch_lightning import callbacks
from torch import nn

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.population import Population
from wmlab.core.sequences import Shape
from wmlab.protocols.trial_sources import training_trials
from wmlab.running.execution import compute
from wmlab.tasks.sequences.orientations import Orientations

TINY = (
    "task=orient_recall task.distractors=2 seeds=2 threads=1 model.hidden=4 train.epochs=4 train.epoch_size=30 "
    "protocol.test_size=20 protocol.distractors=[] protocol.strengths=[] protocol.updates=[]"
)
STOPPING = "pytorch_lightning.callbacks.EarlyStopping"


class Layers(nn.Module):
    def __init__(self, inputs, outputs, hidden: int = 4, dropout: float = 0.2):
        super().__init__()
        self.first = nn.Linear(inputs, hidden)
        self.units = wmlab.Units()
        self.dropout = nn.Dropout(dropout)
        self.last = nn.Linear(hidden, outputs)

    def forward(self, x):
        return self.last(self.dropout(self.units(self.first(x).cumsum(1).tanh())))


class SelfTaught(Layers, lightning.LightningModule):
    def training_step(self, batch, index):
        inputs, targets, mask = batch
        loss = (self(inputs)[:, -1:] - targets)[mask].abs().mean()
        self.log("error", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch, index):
        self.log("held_out", batch.loss(self(batch.inputs)))

    def configure_optimizers(self):
        optimizer = torch.optim.Adagrad(self.parameters(), 0.1)
        falling = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)
        return [optimizer], [{"scheduler": falling, "interval": "step"}]


class OnPlateau(SelfTaught):
    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.1)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.99, factor=0.5)
        return {"optimizer": optimizer, "lr_scheduler": scheduler, "monitor": "held_out"}


class ByHand(Layers, lightning.LightningModule):
    automatic_optimization = False

    def on_fit_start(self):
        self.history = []

    def configure_optimizers(self):
        return [torch.optim.Adam(self.first.parameters(), 0.1), torch.optim.SGD(self.last.parameters(), 0.1, 0.9)]

    def training_step(self, batch):
        self.history.append(self.global_step)
        optimizer = self.optimizers()[len(self.history) % 2]
        optimizer.zero_grad()
        self.manual_backward(batch.loss(self(batch.inputs)) / (1 + sum(self.history)))
        optimizer.step()


class Counting(lightning.Callback):
    """Has state but no `state_dict`, draws random numbers, and changes both the weights and the rate."""

    def __init__(self):
        self.steps = 0

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.steps += 1
        with torch.no_grad():
            for parameter in module.parameters():
                parameter.add_(torch.randn_like(parameter) * np.random.rand() / 100).clamp_(-0.3, 0.3)

    def on_train_epoch_end(self, trainer, module):
        trainer.optimizers[0].param_groups[0]["lr"] /= 2
        module.log_dict({"steps": float(self.steps), "global_step": float(trainer.global_step)})


class Idle(lightning.Callback):
    def on_validation_epoch_end(self, trainer, module):
        module.log("seen", trainer.callback_metrics["val_loss"])


class IdleAtEachStep(Idle):
    def on_train_batch_start(self, *_):
        pass


def run(keys="", **parts):
    return wmlab.run(*f"{TINY} {keys}".split(), **parts)


def weights_of(results, member=0):
    return torch.cat([parameter.detach().flatten() for parameter in wmlab.network(results, member).parameters()])


def training_batches(count):
    task = Orientations(distractors=2)
    stream = training_trials(Shape.of(task), Population(0, range(1)), lambda member: task.sample)
    trials = [stream(0, 10 * step, 10) for step in range(count)]
    return [(torch.tensor(batch.inputs), torch.tensor(batch.targets)) for batch in trials]


def untrained_layers():
    return wmlab.network(run("seeds=1 model.dropout=0 train.epochs=1 train.lr=1e-30", model=Layers))


@pytest.mark.parametrize("model", ["rnn", Layers])
@pytest.mark.slow
def test_a_callback_that_only_watches_changes_nothing(model):
    keys = "train.schedule=cosine train.warmup=2 train.clip=0.1 train.plateau_patience=0 train.validation_size=20"
    plain = run(keys, model=model)
    for callback in (Idle(), IdleAtEachStep()):
        watched = run(keys, model=model, callbacks=[callback])
        assert torch.equal(weights_of(watched, 1), weights_of(plain, 1))
        learning = watched.table("learning")
        np.testing.assert_allclose(learning[["loss", "lr"]], plain.table("learning")[["loss", "lr"]], rtol=1e-12)
        np.testing.assert_allclose(learning["seen"], plain.table("learning")["validation_loss"], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rnn", Layers])
def test_a_callback_acts_on_the_weights_and_the_rate_of_each_member(model):
    results = run(model=model, callbacks=[Counting(), callbacks.LearningRateMonitor()])
    second = results.table("learning").query("member == 1")
    assert second["steps"].tolist() == second["global_step"].tolist() == [3, 6, 9, 12]
    assert second["lr"].tolist() == second["lr-Adam"].tolist() == [0.01, 0.005, 0.0025, 0.00125]
    assert weights_of(results).abs().max() <= 0.3 < weights_of(run(model=model)).abs().max()


@pytest.mark.slow
def test_early_stopping_from_a_file_stops_each_member_by_its_own_loss():
    write_lab(
        {"experiment/stop.yaml": f"# @package _global_\ntrain:\n  callbacks:\n    stop:\n      _target_: {STOPPING}\n"}
    )
    keys = "seeds=4 train.epochs=30 train.lr=0.05 train.validation_size=20"
    stopping = "experiment=stop train.callbacks.stop.monitor=val_loss train.callbacks.stop.patience=1,2"
    results = run(f"{keys} {stopping}", config_dir="lab")
    assert results.table("members")["epochs"].nunique() > 2
    for (patience, _), rows in results.table("learning").groupby(["train.callbacks.stop.patience", "member"]):
        assert len(rows) == min(rows["validation_loss"].argmin() + 1 + patience, 30)

    as_a_list = f"train.callbacks=[{{_target_:{STOPPING},monitor:validation_loss,patience:2}}]"
    alone = run(f"{keys} first_member=3 {as_a_list}")
    assert torch.equal(weights_of(alone, 3), weights_of(results.where(**{"train.callbacks.stop.patience": 2}), 3))


@pytest.mark.parametrize("model", ["rnn", Layers])
@pytest.mark.slow
def test_averaging_ends_with_the_mean_of_the_weights(model):
    averaging = callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=3, annealing_epochs=1)
    averaged = weights_of(run("seeds=1", model=model, callbacks=[averaging]))
    after_epochs = [weights_of(run(f"seeds=1 train.epochs={epochs}", model=model)) for epochs in (2, 3)]
    torch.testing.assert_close(averaged, sum(after_epochs) / 2)


AVERAGING = callbacks.StochasticWeightAveraging(0.05, swa_epoch_start=2, annealing_epochs=3)
RESUMED = {
    "cell": ("rnn", [Counting(), callbacks.EarlyStopping("val_loss", min_delta=9, patience=4)]),
    "averaged cell": ("rnn", [AVERAGING]),
    "module": (Layers, [Counting(), AVERAGING, callbacks.GradientAccumulationScheduler({1: 2})]),
    "scheduler": (SelfTaught, []),
    "plateau": (OnPlateau, [callbacks.LearningRateMonitor()]),
    "by hand": (ByHand, []),
}


@pytest.mark.parametrize("case", ["cell", *(pytest.param(case, marks=pytest.mark.slow) for case in [*RESUMED][1:])])
def test_a_resumed_member_ends_as_if_it_was_never_stopped(case):
    model, given = RESUMED[case]
    keys = f"{TINY} train.epochs=6 checkpoint_seconds=0 protocol.test_along=true train.validation_size=20"
    (job,) = Planner().plan(keys.split(), {"model": model, "train.callbacks": given})[0].jobs
    notes = []

    def interrupt(work, note):
        notes.append(note)
        if len(notes) == interrupted_at:
            raise KeyboardInterrupt

    interrupted_at = None
    whole = compute(job, interrupt)[0]
    training_notes = sum("trained" in note for note in notes)
    interrupted_at = round(0.85 * training_notes)  # late in the second member's training
    notes.clear()
    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    interrupted_at = None
    notes.clear()
    resumed = compute(job, interrupt, Path())[0]
    assert 1 < sum("trained" in note for note in notes) < 0.4 * training_notes
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


def test_a_lightning_module_keeps_its_step_its_optimiser_and_its_scheduler():
    module = untrained_layers()
    optimizer = torch.optim.Adagrad(module.parameters(), 0.1)
    for step, (inputs, targets) in enumerate(training_batches(12)):
        optimizer.param_groups[0]["lr"] = 0.1 * 0.9**step
        optimizer.zero_grad()
        (module(inputs)[:, -1:] - targets).abs().mean().backward()
        optimizer.step()
    results = run("seeds=1 model.dropout=0", model=SelfTaught)
    torch.testing.assert_close(wmlab.network(results).state_dict(), module.state_dict())
    learning = results.table("learning")
    np.testing.assert_allclose(learning["lr"], 0.1 * 0.9 ** np.arange(2, 12, 3))
    np.testing.assert_allclose(learning[["error", "held_out"]], learning[["loss", "validation_loss"]], rtol=1e-5)
    with pytest.raises(wmlab.UserError, match=r"train.lr.*SelfTaught has its own `configure_optimizers`"):
        run("train.lr=0.3", model=SelfTaught)


class Penalised(Layers):
    def penalty(self, activity):
        return 0.1 * activity[0].abs().mean() + 0.2 * self.last.weight.square().sum()


@pytest.mark.parametrize("name", ["AdamW", "SGD"])
def test_a_module_takes_its_penalty_its_decay_and_its_schedule(name):
    module = untrained_layers()
    options = {"momentum": 0.9} if name == "SGD" else {}
    optimizer = getattr(torch.optim, name)(module.parameters(), 0.01, weight_decay=0.5, **options)
    shares = [0.5, 1, *(1 + np.cos(np.pi * np.arange(10) / 10)) / 2]
    for share, (inputs, targets) in zip(shares, training_batches(12), strict=True):
        optimizer.param_groups[0]["lr"] = 0.01 * share
        optimizer.zero_grad()
        penalty = Penalised.penalty(module, [module.first(inputs).cumsum(1).tanh()])
        ((module(inputs)[:, -1:] - targets).square().mean() + penalty).backward()
        optimizer.step()
    keys = f"train.optimizer={name.lower()} train.weight_decay=0.5 train.warmup=2 train.schedule=cosine"
    results = run(f"seeds=1 model.dropout=0 {keys}", model=Penalised)
    torch.testing.assert_close(wmlab.network(results).state_dict(), module.state_dict())


class Misspelt(lightning.Callback):
    def on_epoch_end(self, trainer, module): ...


class OnGradients(lightning.Callback):
    def on_after_backward(self, trainer, module): ...


class InTests(Idle):
    def on_test_end(self, trainer, module): ...


class Freezing(lightning.Callback):
    def on_train_start(self, trainer, module):
        next(module.parameters()).requires_grad_(False)


class SharedPatience(lightning.Callback):
    best, waited = float("inf"), 0

    def on_train_epoch_end(self, trainer, module):
        loss = float(trainer.callback_metrics["val_loss"])
        self.waited += loss >= SharedPatience.best
        SharedPatience.best = min(loss, SharedPatience.best)
        trainer.should_stop = self.waited > 20


class Unseeded(lightning.Callback):
    def on_train_epoch_start(self, trainer, module):
        trainer.optimizers[0].param_groups[0]["lr"] = np.random.default_rng().random()


@pytest.mark.parametrize(
    ("callback", "keys", "message"),
    [
        (callbacks.ModelCheckpoint(), "", "all members would write to the same files"),
        (callbacks.EarlyStopping("accuracy", strict=False), "", "nothing logs `accuracy`. Valid choices: .*val_loss"),
        (AVERAGING, "train.stop_below=0.1", "never gets its average"),
        (callbacks.StochasticWeightAveraging(0.1, swa_epoch_start=9), "", "after the last of the 4 epochs"),
        (Misspelt(), "", "none of Lightning's hooks"),
        (OnGradients(), "", "acts on gradients"),
        (InTests(), "", "`on_test_end`, which would never be called"),
        (callbacks.LambdaCallback(on_test_end=print), "", "`on_test_end`, which would never be called"),
        (Freezing(), "", "froze weights"),
        (SharedPatience(), "", "`SharedPatience.best`, which all members share"),
        (Unseeded(), "", "not trained in the same way twice"),
    ],
)
def test_a_callback_that_would_mislead_is_refused_before_work_starts(callback, keys, message):
    with pytest.raises(wmlab.UserError, match=message):
        run(f"{keys} hydra.sweep.dir=out", callbacks=[callback])
    assert not Path("out").exists()


@pytest.mark.slow
def test_callbacks_are_refused_where_a_network_learns_online():
    with pytest.raises(wmlab.UserError, match="learns online"):
        wmlab.run("task=wcst", "model=rnn", callbacks=[Idle()])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rnn", SelfTaught])
def test_members_with_callbacks_are_the_same_in_other_processes(model, monkeypatch):
    here = run("seeds=3", model=model, callbacks=[Counting()])
    monkeypatch.setattr("wmlab.models.networks.modules.processes.LEAST_FLOPS_FOR_WORKERS", 0)
    assert_same_tables(here, run("seeds=3 threads=2", model=model, callbacks=[Counting()]))


def test_jobs_with_and_without_a_callback_are_labelled_by_its_name():
    sweep = f"train.callbacks=[],[{{_target_:{STOPPING},monitor:val_loss}}]"
    jobs = Planner().plan([*TINY.split(), sweep])[0].jobs
    assert [job.name for job in jobs] == ["train.callbacks=[]", "train.callbacks=[EarlyStopping]"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rnn", Layers])
def test_a_moving_average_is_what_is_validated_and_kept(model):
    hardly_moving = callbacks.EMAWeightAveraging(decay=0.999999)
    results = run("seeds=1", model=model, callbacks=[hardly_moving])
    after_one_step = run("seeds=1 train.epochs=1 train.epoch_size=10", model=model)
    torch.testing.assert_close(weights_of(results), weights_of(after_one_step))
    assert results.table("learning")["validation_loss"].std() < 1e-4


@pytest.mark.slow
def test_a_pruned_module_is_resumed_from_before_its_pruning():
    pruning = callbacks.ModelPruning("l1_unstructured", amount=0.2)
    keys = f"{TINY} seeds=1 checkpoint_seconds=0"
    (job,) = Planner().plan(keys.split(), {"model": Layers, "train.callbacks": [pruning]})[0].jobs

    def interrupt(work, note):
        if work.spent > 0.9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    resumed, whole = compute(job, work=Path())[0], compute(job)[0]
    pd.testing.assert_frame_equal(resumed.tables["learning"], whole.tables["learning"], check_exact=True)
    assert (resumed.weights["first.weight"] == 0).any()
