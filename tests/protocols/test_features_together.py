"""Losses, data sets, curricula, schedules and callbacks, where they meet."""

from dataclasses import dataclass

import numpy as np
import pytest
from pytorch_lightning.callbacks import EarlyStopping

import wmlab
from wmlab import Trials
from wmlab.core.criteria import ClearlyBetterThanChance
from wmlab.core.errors import SettingError
from wmlab.core.objectives import objective_of
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.training_config import TrainingConfig

TINY = "seeds=2", "threads=1", "model.hidden=4", "train.epochs=4", "train.epoch_size=200", "train.lr=0.05"


@dataclass
class Shifted:
    """A value is to be repeated. The loss is the squared error plus a constant, which should change nothing."""

    shift: float = 0.0

    steps, inputs, outputs = 1, 1, 1

    @property
    def chance(self):
        return 1 + self.shift

    def loss(self, outputs, targets):
        return (outputs - targets) ** 2 + self.shift


@dataclass
class Repeat(Shifted):
    noise: float = 0.0

    def sample(self, rng, count):
        values = rng.normal(size=(count, 1, 1))
        return Trials(values + self.noise * rng.normal(size=values.shape), values)


@dataclass
class Values:
    values: np.ndarray

    def __len__(self):
        return len(self.values)

    def take(self, rows):
        return Trials(self.values[rows], self.values[rows])


@dataclass
class FixedRepeat(Shifted):
    size: int = 400

    def load(self):
        return tuple(Values(np.random.default_rng(seed).normal(size=(self.size, 1, 1))) for seed in (0, 1))


@dataclass
class Emphasis:
    """Each of its fields changes only training: `scale` through the loss, and `weight` through the weights."""

    scale: float = 1.0
    weight: float = 1.0
    idle: float = 1.0

    steps, inputs, outputs, objective, chance = 1, 1, 1, "mse", 1.0

    def sample(self, rng, count):
        values = rng.normal(size=count)
        return Trials(values[:, None, None], values, weights=np.where(values > 0, self.weight, 1))

    def loss(self, outputs, targets):
        return self.scale * (outputs - targets) ** 2


@pytest.mark.parametrize("name", ["scale", "weight"])
def test_a_key_that_changes_only_training_can_be_swept_but_not_probed(name):
    results = wmlab.run(*TINY, "train.epochs=1", task=[Emphasis(), Emphasis(**{name: 4.0})])
    assert results.table("learning")["loss"].nunique() == 4
    with pytest.raises(SettingError, match="give the same trials and scores"):
        wmlab.run(*TINY, f"protocol.levels.{name}=[1,4]", task=Emphasis())


def test_a_key_that_changes_neither_the_loss_nor_the_weights_cannot_be_swept():
    with pytest.raises(SettingError, match="give the same trials and scores"):
        wmlab.run(*TINY, task=[Emphasis(), Emphasis(idle=4.0)])


def test_a_key_of_a_loss_that_scores_the_test_can_be_probed():
    probe = wmlab.run(*TINY, "train.epochs=1", "protocol.levels.shift=[0,3]", task=Repeat()).table("probe")
    assert probe.groupby("level")["loss"].mean().diff().iloc[-1] == pytest.approx(3, abs=0.2)


def test_weights_that_do_not_follow_from_the_seed_are_refused():
    class Unseeded(Emphasis):
        def sample(self, rng, count):
            trials = super().sample(rng, count)
            return Trials(trials.inputs, trials.targets, weights=np.random.default_rng().random(count))

    with pytest.raises(SettingError, match="different trials from the same generator"):
        wmlab.run(*TINY, task=Unseeded())


@pytest.mark.parametrize("shift", [-5.0, 0.0, 5.0])
def test_a_loss_that_stays_the_same_is_a_plateau_whatever_its_sign(shift):
    config = TrainingConfig(lr=1.0, plateau_patience=0)
    schedule = Schedule.start(config, 2)
    for losses in np.array([[0.9, 0.9], [0.9, 0.8]]) + shift:
        schedule.end_epoch(config, losses, np.array([losses, losses]))
    assert schedule.lr.tolist() == [0.1, 1]


def test_a_constant_answer_does_not_beat_a_loss_whose_chance_is_stated_too_high():
    task = Repeat(shift=-5)
    criterion = ClearlyBetterThanChance(objective_of(task), task.outputs)
    trials = task.sample(np.random.default_rng(0), 1000)
    assert not criterion.is_met(criterion.tally(trials, np.zeros((1000, 1))), task.chance + 0.3)
    assert criterion.is_met(criterion.tally(trials, trials.targets[:, 0] / 2), task.chance + 0.3)


@pytest.mark.parametrize(("shift", "lr", "status"), [(-5, 0.05, "ok"), (5, 0.05, "ok"), (5, 1e-6, "not_learned")])
def test_a_constant_in_the_loss_of_a_data_set_does_not_decide_what_counts_as_learned(shift, lr, status):
    results = wmlab.run(*TINY, f"train.lr={lr}", "protocol=holdout", task=FixedRepeat(shift))
    assert results.table("members")["status"].tolist() == [status, status]


def test_callbacks_work_on_a_data_set_with_few_validation_examples():
    results = wmlab.run(*TINY, "protocol=holdout", task=FixedRepeat(size=60), callbacks=[EarlyStopping("val_loss")])
    assert results.table("learning")["validation_loss"].notna().all()


def test_early_stopping_starts_afresh_at_each_stage_of_a_curriculum_with_a_negative_loss():
    keys = "protocol.curriculum.noise=[0,1]", "train.stop_below=-4.9", "train.epochs=30", "protocol.test_size=50"
    stopping = EarlyStopping("val_loss", patience=2, min_delta=0.001)
    learning = wmlab.run(*TINY, *keys, task=Repeat(-5, noise=1), callbacks=[stopping]).table("learning")
    assert learning["epoch"].max() < 30
    # The loss of the second stage never gets back to that of the first, and so its first epoch would be no gain.
    epochs_at_second_stage = learning.query("stage == 2").groupby("member").size()
    assert len(epochs_at_second_stage) == 2 and (epochs_at_second_stage > stopping.patience).all()


def test_a_callback_cannot_monitor_the_accuracy_of_a_task_that_has_none():
    tasks = {"values": Repeat(), "letters": "n_back"}
    with pytest.raises(SettingError, match=r"nothing logs.*letters_validation_accuracy"):
        wmlab.run(*TINY, task=tasks, callbacks=[EarlyStopping("values_validation_accuracy")])


@pytest.mark.slow
def test_weights_pass_to_several_tasks_only_if_each_keeps_its_place():
    keys = *TINY, "train.epochs=1", "protocol.test_size=20"
    wmlab.run(*keys, "hydra.sweep.dir=first", task={"plain": Repeat(), "noisy": Repeat(noise=1)})
    second = wmlab.run(*keys, "train.init_from=first", task={"plain": Repeat(), "noisier": Repeat(noise=2)})
    assert second.table("members")["plain_loss"].mean() < wmlab.load("first").table("members")["plain_loss"].mean()
    with pytest.raises(SettingError, match="noisy would get another task's cue"):
        wmlab.run(*keys, "train.init_from=first", task={"noisy": Repeat(noise=1), "plain": Repeat()})


@pytest.mark.parametrize(
    ("keys", "task", "message"),
    [
        ("train.warmup=40", Repeat(), "lasts 40 steps of the optimiser, but the whole training has 40"),
        ("train.warmup=41 model=ssm", Repeat(), "the whole training has 40"),
        ("train.stop_below=0", "n_back", "Only a task's own loss can be lower"),
        ("train.stop_below=-1", {"values": Repeat(-5), "letters": "n_back"}, "Only a task's own loss can be lower"),
        ("protocol=holdout protocol.learned_below=0.5", FixedRepeat(), "would have no effect"),
        ("protocol.learned_below=0.5", Repeat(-5), "not above 0"),
    ],
)
def test_a_setting_that_could_never_take_effect_is_refused(keys, task, message):
    with pytest.raises(SettingError, match=message):
        wmlab.run(*TINY, *keys.split(), task=task)
