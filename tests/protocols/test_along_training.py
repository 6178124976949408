import pandas as pd
import pytest
from helpers import TINY_RNN

import wmlab
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.tasks.sequences.orientations import Orientations


def test_kept_epochs_go_back_from_the_last():
    assert TrainingConfig(epochs=16).kept_epochs == [1, 2, 3, 4, 6, 8, 11, 16]
    assert TrainingConfig(epochs=1).kept_epochs == [1]


@pytest.mark.parametrize("model", ["model.noise=0.1", "model=ssm"])
def test_a_test_along_training_is_that_of_a_run_that_ended_there(model):
    along = wmlab.run(*TINY_RNN.split(), model, "train.epochs=4", "protocol.test_along=true").table("test_by_epoch")
    for epochs in (2, 4):
        ended = wmlab.run(*TINY_RNN.split(), model, f"train.epochs={epochs}").table("members")
        assert along.query("epoch == @epochs")["mse"].tolist() == ended["mse"].tolist()


@pytest.mark.parametrize("model", ["model=rnn", "model=ssm"])
def test_a_member_that_has_stopped_keeps_its_last_weights(model):
    results = wmlab.run(*TINY_RNN.split(), model, "train.stop_below=100", "protocol.test_along=true")
    by_epoch = results.table("test_by_epoch").pivot(index="member", columns="epoch", values="mse")
    assert by_epoch.eq(results.table("members")["mse"], axis=0).all(axis=None) and list(by_epoch) == [1, 2, 3]


class Tabulating:
    steps, inputs, outputs, objective, chance = 3, 2, 1, "mse", 1 / 12

    def __init__(self, tables):
        self.tables = tables

    def sample(self, rng, count):
        return Orientations(distractors=2).sample(rng, count)

    def tabulate(self, trials):
        return self.tables(trials)


def test_a_task_makes_tables_of_its_trials_whether_or_not_they_are_saved():
    task = Tabulating(lambda trials: {"probe": trials.groupby("member").size().reset_index(name="answers")})
    results = wmlab.run("seeds=2", "train.epochs=1", "train.epoch_size=20", "protocol.test_size=30", task=task)
    assert results.table("task_probe")["answers"].tolist() == [30, 30] and "trials" not in results.table_names


@pytest.mark.parametrize(
    "made", [lambda t: t, lambda t: {"../x": t}, lambda t: {"x": pd.DataFrame()}, lambda t: t["y"]]
)
def test_a_faulty_tabulate_is_refused_before_training(made, monkeypatch):
    monkeypatch.setattr("wmlab.api.sweeps.compute", None)
    with pytest.raises(wmlab.UserError, match=r"`tabulate`|KeyError"):
        wmlab.run(task=Tabulating(made))
