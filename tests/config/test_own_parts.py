import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TINY_RNN, assert_same_tables, write_lab

import wmlab
from wmlab import testing
from wmlab.models.networks.model import RecurrentModel
from wmlab.protocols.load_probe import LoadProbe

EXAMPLES = ROOT / "examples"
TASK_YAML = (EXAMPLES / "task/match_to_sample.yaml").read_text()
SMALL = "seeds=2", "train.epochs=1", "train.epoch_size=40", "protocol.test_size=20"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(EXAMPLES)])
    return lambda module, name: getattr(importlib.import_module(module), name)


def test_the_examples_are_short_and_pass_the_contracts(example):
    assert all(len(path.read_text().splitlines()) < 50 for path in EXAMPLES.glob("*.py"))
    testing.check_cell(example("divisive_cell", "DivisiveCell")())
    testing.check_module(example("stacked_gru", "StackedGru"), dropout=0.1)
    testing.check_task(example("match_to_sample", "MatchToSample")())
    testing.check_sorter(example("win_stay", "WinStayLoseShift")())


def test_win_stay_makes_the_errors_that_arithmetic_predicts():
    # One error on the old rule, then each shift finds the new one with chance 1/4.
    rounds = wmlab.run("task=wcst", "model=win_stay", "seeds=20", config_dir=EXAMPLES).table("rounds")
    assert rounds["errors"].mean() == pytest.approx(4, abs=0.25)


@pytest.mark.slow
def test_a_users_cell_has_typed_keys_and_can_be_compiled(cli):
    assert "gating.gain: should be a valid number" in cli("-cd", EXAMPLES, "gating=divisive gating.gain=x")[1]
    assert cli("-cd", EXAMPLES, "gating=divisive backend=fused --plan")[0] == 0


def test_plain_objects_give_what_their_files_give(example):
    task, cell = example("match_to_sample", "MatchToSample")(), example("divisive_cell", "DivisiveCell")()
    files = wmlab.run("task=match_to_sample", "gating=divisive", *SMALL, config_dir=EXAMPLES)
    levels = "protocol.levels={delay:[0,5,10,20,50],noise:[0.1,0.2,0.4]}"
    assert_same_tables(
        files, wmlab.run(*SMALL, "model.hidden=20", "train.stop_below=0.02", levels, task=task, gating=cell)
    )


@pytest.mark.slow
def test_objects_defined_on_the_spot_can_be_swept_saved_and_launched():
    class Leaky:
        def step(self, i, f, z, o, c):
            return c + z.tanh(), 0.5 * c + z.tanh()

    class Stubborn:
        def sorter(self, task, rng):
            return self

        def choose(self, card):
            return 0

        def learn(self, reward):
            pass

    cells = wmlab.run(*TINY_RNN.split(), "hydra.sweep.dir=cells", gating=["sub", Leaky()])
    assert list(cells.table("members")["gating"].unique()) == ["sub", "Leaky"]
    assert type(wmlab.network(wmlab.load("cells").where(gating="Leaky")).cell).__name__ == "Leaky"
    cards = wmlab.run("task=wcst", "task.rules=1", "seeds=2", "shards=2", "launcher=joblib", model=Stubborn())
    assert cards.table("members")["total_errors"].tolist() == [0, 0]


@dataclass
class Echo:
    fault: str = ""
    steps, inputs, outputs, objective, chance = 3, 1, 1, "mse", 1 / 12

    def sample(self, rng, count):
        values = (np.random.default_rng() if self.fault == "own randomness" else rng).random((count, 3, 1))
        if self.fault == "tuple":
            return values, values[:, 0]
        return wmlab.Trials(
            values[:, 1:] if self.fault == "shape" else values, values[:, 0, 0] * (1 + (self.fault == "chance"))
        )


def part(**members):
    return type("Mine", (), members)()


@pytest.mark.parametrize(
    ("check", "broken", "message"),
    [
        (testing.check_task, Echo("shape"), r"`inputs` has shape \(2, 2, 1\)"),
        (testing.check_task, Echo("tuple"), "must return wmlab.Trials"),
        (testing.check_task, Echo("own randomness"), "Draw only from `rng`"),
        (testing.check_task, Echo("chance"), "`chance` is 0.0833"),
        (testing.check_task, part(steps=1), "lacks `sample`, `inputs`"),
        (testing.check_cell, part(), "lacks `step`"),
        (testing.check_cell, part(step=lambda self, i, f, z, o, c: c), "a tensor for each state"),
        (testing.check_cell, part(step=lambda self, i, f, z, o, c: (z.sum(-1), c)), "returned `h` of shape"),
        (testing.check_cell, part(step=lambda self, i, f, z, o, c: (z - z.mean(0), c)), "other results alone"),
        (testing.check_sorter, part(), "lacks `sorter`"),
        (testing.check_sorter, part(sorter=lambda *_: part(choose=lambda *_: 0)), "lacks `learn`"),
        (testing.check_sorter, part(sorter=lambda *_: part(choose=lambda *_: 7, learn=print)), "from 0 to 4, not 7"),
        (testing.check_reader, part(reader=lambda *_: part(play=lambda *_: [1])), "a word per episode"),
    ],
)
def test_a_broken_part_is_told_what_is_wrong(check, broken, message):
    with pytest.raises(wmlab.UserError, match=message):
        check(broken)


def test_an_exception_in_a_users_part_is_located_before_the_sweep_starts():
    model = part(sorter=lambda *_: 1 / 0)
    line = model.sorter.__code__.co_firstlineno
    with pytest.raises(wmlab.UserError, match=rf"ZeroDivisionError in `<lambda>` \(.*, line {line}\)"):
        wmlab.run("task=wcst", model=model)


def test_a_torch_module_that_makes_agents_is_a_model_and_a_networks_instance_is_not(example):
    table = example("q_table", "QTable")()

    class Policy(torch.nn.Module):
        def forward(self, observation):
            return observation

        def agent(self, environment, rng):
            return table.agent(environment, rng)

    job = "task=gym", "task.env=FrozenLake-v1", "seeds=2", "protocol.episodes=20"
    assert_same_tables(wmlab.run(*job, model=Policy()), wmlab.run(*job, model=table))
    with pytest.raises(wmlab.UserError, match="pass the class, Linear"):
        wmlab.run("task=n_back", model=torch.nn.Linear(2, 2))


def test_yaml_saved_on_windows_works(example):
    write_lab({"task/windows.yml": ("\ufeff---\n" + TASK_YAML + "# délai\n").replace("\n", "\r\n")})
    assert_same_tables(
        wmlab.run("task=windows", *SMALL, config_dir="lab"),
        wmlab.run("task=match_to_sample", *SMALL, config_dir=EXAMPLES),
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gating/sub.yaml", "_target_: x.Y", "hidden by the built-in gating/sub"),
        ("task/mine.yaml", TASK_YAML.encode("utf-16"), "Save it as UTF-8"),
        ("task/mine.yaml", "a: [", "not valid YAML"),
        ("task/mine.yaml", "task:\n  _target_: match_to_sample.MatchToSample", "lists /model and /protocol"),
        ("task/mine.yaml", TASK_YAML.replace("match_to_sample.", "nowhere."), "No module named 'nowhere'"),
    ],
)
def test_a_bad_file_is_named(cli, name, content, message):
    write_lab({name: content})
    status, output = cli("--config-dir lab task=mine")
    assert status == 2
    assert message in output
    assert not Path("multirun").exists()


def test_a_probe_makes_a_plain_task_again_so_that_what_it_derives_follows():
    lengths = set()

    class Delayed:
        inputs, outputs, objective, chance = 1, 1, "mse", 1 / 12

        def __init__(self, delay=2):
            self.delay, self.steps = delay, delay + 1

        def sample(self, rng, count):
            lengths.add(self.steps)
            return wmlab.Trials(values := rng.random((count, self.steps, 1)), values[:, 0, 0])

    LoadProbe(levels={"delay": [50]}).prepare(Delayed(), RecurrentModel())
    assert lengths == {3, 51}


ANNOTATED = """
from __future__ import annotations
from pathlib import Path
from win_stay import WinStayLoseShift

class Annotated:
    def __init__(self, file: Path, pair: tuple[int, int] = (0, 0), tau: float = None, table: Undefined = None):
        assert isinstance(file, Path) and isinstance(pair, tuple)
        self.sorter = WinStayLoseShift().sorter
"""


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("pair: [1, 2]\ntable: {a: 1}", "finished"),
        ("tau: high", "model.tau: should be a valid number"),
        ("tao: 1", "Did you mean tau"),
        ("table: {0: 1}", "model.table: the key 0 must be text"),
    ],
)
def test_a_users_annotations_are_the_schema(cli, example, keys, message):
    write_lab({"annotated.py": ANNOTATED, "model/mine.yaml": f"_target_: annotated.Annotated\nfile: a.txt\n{keys}"})
    assert message in cli("--config-dir lab task=wcst model=mine seeds=1 protocol.rounds=2 tracking=none")[1]


def test_a_cell_with_noise_or_its_own_parameters_is_refused():
    with pytest.raises(wmlab.UserError, match="two answers"):
        testing.check_cell(part(step=lambda self, i, f, z, o, c: (z + torch.randn_like(z), c)))
    cell = part(step=lambda self, i, f, z, o, c: (z * self.gain, c))
    cell.gain = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(wmlab.UserError, match="never be trained"):
        testing.check_cell(cell)
