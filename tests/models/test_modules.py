"""Any torch module as a model."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_RNN, assert_same_tables, write_lab
from torch import nn

import wmlab
from wmlab import testing
from wmlab.config.planner import Planner
from wmlab.core.population import Population
from wmlab.core.sequences import Shape
from wmlab.models.networks.modules import processes
from wmlab.models.networks.modules.member_module import MemberTraining
from wmlab.models.networks.modules.ssm import StateSpaceModel
from wmlab.models.networks.modules.transformer import Transformer, sinusoids
from wmlab.protocols.trial_sources import training_trials
from wmlab.running.execution import compute
from wmlab.tasks.sequences.orientations import Orientations

pytestmark = pytest.mark.slow
SOURCE = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, inputs, outputs, hidden: int = 5, dropout: float = 0.2):
        super().__init__()
        self.gru = nn.GRU(inputs, hidden, batch_first=True)
        self.dropout, self.out = nn.Dropout(dropout), nn.Linear(hidden, outputs)

    def forward(self, x):
        return self.out(self.dropout(self.gru(x)[0]))
"""


def from_a_notebook(source=SOURCE):
    exec(source, scope := {"__name__": "__main__"})
    return scope["Mine"]


def run(extra="", **parts):
    return wmlab.run(*TINY_RNN.split(), *extra.split(), **parts)


def test_a_class_and_a_file_give_the_same_and_both_take_keys(cli):
    write_lab({"my_module.py": SOURCE, "model/mine.yaml": "_target_: my_module.Mine\ndropout: 0.1"})
    torch.manual_seed(0)
    state = torch.get_rng_state()
    from_class = run("model.dropout=0.1 hydra.sweep.dir=out", model=from_a_notebook())
    assert torch.get_rng_state().equal(state)
    assert_same_tables(from_class, run("model=mine", config_dir="lab"))
    assert "model.dropout: should be a valid number" in cli("-cd lab model=mine model.dropout=x")[1]
    network, trials = wmlab.network(wmlab.load("out"), member=1), Orientations(distractors=4)
    trials = trials.sample(Population(0, range(0)).rng(1, "test", 0), 50)
    mse = (network(torch.tensor(trials.inputs))[:, -1:] - torch.tensor(trials.targets)).square().mean().item()
    assert (type(network).__name__, mse) == ("Mine", pytest.approx(from_class.table("members")["mse"][1], rel=1e-5))
    assert_same_tables(wmlab.probe(wmlab.load("out"), distractors=[4, 20], strengths=[1, 2]), from_class)


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
def test_training_is_a_plain_torch_loop(optimizer):
    keys, kind = f"seeds=1 model.dropout=0 train.optimizer={optimizer} train.clip=0.1", from_a_notebook()
    module = wmlab.network(run(f"{keys} train.lr=1e-30", model=kind)).train()
    theirs = torch.optim.Adam(module.parameters(), 0.01)
    theirs = theirs if optimizer == "adam" else torch.optim.RMSprop(module.parameters(), 0.01, momentum=0.9)
    task = Orientations(distractors=4)
    stream = training_trials(Shape.of(task), Population(0, range(1)), lambda member: task.sample)
    for start in range(0, 300, 10):
        batch = stream(0, start, 10)
        theirs.zero_grad()
        (module(torch.tensor(batch.inputs))[:, -1:] - torch.tensor(batch.targets)).square().mean().backward()
        nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        theirs.step()
    torch.testing.assert_close(
        wmlab.network(run(keys, model=kind)).state_dict(), module.state_dict(), atol=1e-4, rtol=0
    )


def test_a_member_with_dropout_is_the_same_alone_and_in_another_process(monkeypatch):
    keys, kind = "train.stop_below=0.05 train.epochs=8 train.plateau_patience=0", from_a_notebook()
    together = run(f"{keys} threads=1", model=kind)
    assert together.table("members")["mse"].nunique() == 3
    assert_same_tables(together, run(f"{keys} shards=3", model=kind))
    monkeypatch.setattr(processes, "LEAST_FLOPS_FOR_WORKERS", 0)
    trained_here, train = [], MemberTraining.train
    monkeypatch.setattr(MemberTraining, "train", lambda self, k, *rest: trained_here.append(k) or train(self, k, *rest))
    assert_same_tables(together, run(f"{keys} threads=2", model=kind))
    assert len(trained_here) < 3


@pytest.mark.parametrize("stop_at", [2, 9])
def test_a_run_goes_on_from_a_checkpoint_to_the_same_end(stop_at):
    keys = f"{TINY_RNN} seeds=2 train.epochs=2 train.epoch_size=1200 checkpoint_seconds=0 threads=1"
    (job,), reports = Planner().plan(keys.split(), {"model": from_a_notebook()})[0].jobs, []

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


def test_a_module_takes_every_kind_of_task():
    kind, short = from_a_notebook(), ("seeds=2", "model.hidden=16", "model.dropout=0", "train.lr=0.02")
    n_back = wmlab.run(*short, "task=n_back", "task.n=1", "train.epochs=3", "protocol.levels={}", model=kind)
    assert (n_back.table("members")["test_accuracy"] > 0.95).all()
    sentences = wmlab.run(*short, "task=sentence", "train.epochs=3", model=kind)
    assert (sentences.table("members")["train_accuracy"] > 0.25).all()
    errors = wmlab.run(*short, "task=wcst", "task.rules=1", "protocol.rounds=15", model=kind).table("rounds")
    assert errors.query("round == 1")["errors"].sum() > errors.query("round > 10")["errors"].sum()


def test_noise_that_a_module_draws_in_tests_is_the_members_own():
    kind = from_a_notebook(SOURCE.replace("self.gru(x)", "self.gru(x + 0.1 * __import__('torch').randn_like(x))"))
    assert_same_tables(run("threads=2", model=kind), run("shards=3", model=kind))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0]))", "[0]))[:, -1]", r"Mine must return \(trials, steps, outputs\) = \(3, 5, 1\), but gives \(3, 1\)"),
        ("return self.out(self.dropout(self.gru(x)[0]))", "return self.gru(x)", "but gives tuple"),
        ("self.gru(x)[0]", "self.gru(x.flip(1))[0]", "Mine looks ahead in time"),
        ("self.gru(x)[0]", "self.gru(x - x.mean(1, keepdim=True))[0]", "Mine looks ahead in time"),
        ("batch_first=True", "batch_first=False", "one trial's outputs depend on the others"),
        ("self.gru(x)", "self.gru(x + self.out.bias.new_zeros(5, 1))", r"Mine fails on inputs of shape \(3, 21, 2\)"),
        ("inputs, outputs, hidden: int = 5, dropout: float = 0.2", "", r"must be built as Mine\(inputs, outputs"),
    ],
)
def test_a_broken_module_is_refused_by_name_before_any_work(old, new, message):
    with pytest.raises(wmlab.UserError, match=message):
        run("hydra.sweep.dir=out", model=from_a_notebook(SOURCE.replace(old, new)))
    assert not Path("out").exists()


def test_an_instance_is_refused():
    with pytest.raises(wmlab.UserError, match="pass the class, Mine"):
        run(model=from_a_notebook()(2, 1))


def test_interventions_need_a_layer_to_act_on():
    with pytest.raises(wmlab.UserError, match=r"protocol\.lesions: would have no effect.*wmlab\.Units"):
        run("protocol.lesions=[0.5]", model=from_a_notebook())
    levels = "protocol.distractors=[] protocol.strengths=[] protocol.state_noise=[1] protocol.lesions=[1]"
    results = run(f"{levels} model=ssm,transformer seeds=1 train.epochs=20 protocol.record_trials=true")
    for model in ("ssm", "transformer"):
        one = results.where(model=model)
        (noisy, silenced), targets = one.table("probe")["mse"], one.table("trials")["target"]
        assert noisy > 2 * one.table("members")["mse"][0]
        assert silenced >= targets.var(ddof=0)  # no constant answer does better


@pytest.mark.parametrize("kind", [StateSpaceModel, Transformer])
def test_the_built_in_modules_pass_the_contract(kind):
    testing.check_module(kind)


def test_the_state_space_models_two_forms_agree_and_decay():
    torch.manual_seed(0)
    model, inputs = StateSpaceModel(3, 2), torch.rand(4, 70, 3)
    torch.testing.assert_close(model.train()(inputs), copy.deepcopy(model).eval()(inputs), atol=1e-4, rtol=0)
    impulse = torch.zeros(1, 3, 1, dtype=torch.complex64).index_fill(1, torch.tensor(0), 1)
    assert model._states_by_steps(torch.tensor([0.5j]).log(), impulse).tolist() == [
        [[1, 0], [pytest.approx(0, abs=1e-6), 0.5], pytest.approx([-0.25, 0], abs=1e-6)]
    ]


def test_positions_are_defined_at_any_step():
    assert sinusoids(5000, 4)[4999].tolist() == pytest.approx(
        [np.sin(4999), np.cos(4999), np.sin(49.99), np.cos(49.99)], abs=1e-3
    )


def test_a_module_that_was_defined_in_a_function_comes_back_as_its_own_class():
    class Local(torch.nn.Linear):
        def __init__(self, inputs, outputs):
            super().__init__(inputs, outputs)

    results = wmlab.run("task=orient_recall", "seeds=1", "train.epochs=1", "protocol.test_size=10", model=Local)
    assert type(wmlab.network(results)) is Local
