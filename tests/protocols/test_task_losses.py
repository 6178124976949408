"""Tasks that bring a loss of their own, or weigh their answers, from the plan to the tables."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from helpers import ROOT
from torch.nn import functional

import wmlab
from wmlab import Trials
from wmlab.core.errors import SettingError

BRIEF = "seeds=2", "model.hidden=4", "train.epochs=3", "train.epoch_size=1000", "train.lr=0.02"


@dataclass
class Skewed:
    """Nothing can be learned but a constant. The targets' mean is 1, and their median is log 2."""

    steps, inputs, outputs, objective, chance = 1, 1, 1, "mse", 1.0

    def sample(self, rng, count):
        return Trials(np.zeros((count, 1, 1)), rng.exponential(size=count))


class Absolute(Skewed):
    def loss(self, outputs, targets):
        return (outputs - targets).abs()


class LargeOnesOnly(Skewed):
    """The targets above 1 have a mean of 2."""

    def sample(self, rng, count):
        trials = super().sample(rng, count)
        return Trials(trials.inputs, trials.targets, weights=trials.targets[:, 0, 0] > 1)


@pytest.mark.parametrize(("task", "best_answer"), [(Skewed(), 1), (Absolute(), np.log(2)), (LargeOnesOnly(), 2)])
def test_a_network_learns_the_answer_that_its_loss_and_weights_favour(task, best_answer):
    results = wmlab.run(*BRIEF, "train.schedule=cosine", "protocol.record_trials=true", task=task)
    trials = results.table("trials")
    assert trials["response"].mean() == pytest.approx(best_answer, abs=0.12)
    errors = (trials["response"] - trials["target"]).groupby(trials["member"])
    members = results.table("members")
    assert members["mse"].tolist() == pytest.approx(errors.agg(lambda error: (error**2).mean()).tolist())
    if isinstance(task, Absolute):
        assert members["loss"].tolist() == pytest.approx(errors.agg(lambda error: error.abs().mean()).tolist())
    assert results.table("learning").query("member == 0")["lr"].tolist() == pytest.approx([0.015, 0.005, 0], abs=3e-4)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rnn", "ssm"])
def test_a_task_without_an_objective_is_scored_by_its_loss_up_to_the_report(cli, model):
    status, printed = cli(
        "--config-dir",
        ROOT / "examples",
        f"-m task=uncertain_recall model={model} task.delay=2 seeds=3 model.hidden=16 train.epochs=6,1 train.lr=0.01",
        "protocol.levels.delay=[2,4] tracking=none hydra.sweep.dir=out",
    )
    assert status == 0 and "test loss" in printed
    members = wmlab.load("out").table("members").query("`train.epochs` == 6")
    noise_sizes = np.linspace(0.1, 1, 1000)
    ideal_loss = np.mean(0.5 + 0.5 * np.log(noise_sizes**2 / (1 + noise_sizes**2)))
    assert members["loss"].mean() == pytest.approx(ideal_loss, abs=0.12) and ideal_loss < 0
    assert (members["status"] == "ok").all() and "mse" not in members
    assert wmlab.load("out").table("probe")["loss"].notna().all()


def test_a_network_that_cannot_beat_the_chance_of_its_loss_has_not_learned():
    class Unscored(Absolute):
        objective, chance = None, np.log(2)

    assert (wmlab.run(*BRIEF, task=Unscored()).table("members")["status"] == "not_learned").all()


def with_loss(loss, **attributes):
    return type("Mine", (Skewed,), {"loss": staticmethod(loss), **attributes})()


def binary_trials(self, rng, count):
    return Trials(np.zeros((count, 1, 1)), rng.integers(2, size=count))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (with_loss(functional.l1_loss), "one number for each answer"),
        (with_loss(lambda outputs, targets: outputs[:, 0] - targets), "one number for each answer"),
        (with_loss(lambda outputs, targets: np.zeros(len(outputs))), "returned ndarray"),
        (with_loss(lambda outputs, targets: np.abs(outputs - targets)), "Write it in torch"),
        (with_loss(lambda outputs, targets: (outputs > targets).float()), "has no gradient"),
        (with_loss(lambda outputs, targets: -targets * outputs.log()), "not finite"),
        (with_loss(lambda outputs, targets: outputs * torch.rand_like(outputs)), "differs from call to call"),
        (with_loss(lambda outputs, targets: (outputs - targets.mean()) ** 2), "another value alone"),
        (
            with_loss(torch.nn.BCEWithLogitsLoss(reduction="none"), sample=binary_trials, chance=0.25),
            "Remove `objective",
        ),
        (with_loss(torch.nn.L1Loss(reduction="none"), objective=None), r"has a loss of 0\.[67]"),
    ],
)
def test_a_loss_that_would_mislead_is_refused_before_training(task, message):
    with pytest.raises(SettingError, match=message):
        wmlab.run(*BRIEF, task=task)


def test_a_loss_that_differs_between_mixed_levels_is_refused():
    @dataclass
    class Powered(Skewed):
        power: int = 2

        def loss(self, outputs, targets):
            return (outputs - targets).abs() ** self.power

    with pytest.raises(SettingError, match="differs between the levels"):
        wmlab.run(*BRIEF, "protocol.train_on.power=[1,2]", task=Powered())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda count: -np.ones(count), "not negative"),
        (lambda count: np.ones(count + 1), "must have shape"),
        (np.zeros, "is 0 for every"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    class Weighted(Skewed):
        def sample(self, rng, count):
            return Trials(np.zeros((count, 1, 1)), rng.exponential(size=count), weights=weights(count))

    with pytest.raises(SettingError, match=message):
        wmlab.run(*BRIEF, task=Weighted())
