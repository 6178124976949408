"""The module that is tested, returned or continued is the one that was trained, or the run is refused."""

import logging
import os
import random
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from helpers import TINY_RNN, assert_same_tables, write_lab
from torch import nn

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape
from wmlab.models.networks.modules import rehearsal
from wmlab.models.networks.modules.encoding import decoded, encoded
from wmlab.models.networks.modules.learner import descend
from wmlab.models.networks.modules.model import ModuleModel
from wmlab.running.execution import compute
from wmlab.tasks.sequences.orientations import Orientations

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]
SOURCE = """
import collections, itertools, random, types
import numpy as np, pytorch_lightning, torch, wmlab
from torch import nn
{top}

class Mine({base}):
    {members}

    def __init__(self, inputs, outputs, hidden: int = 8, level: float = 1.0):
        super().__init__()
        self.gru, self.out = nn.GRU(inputs, hidden, batch_first=True), nn.Linear(hidden, outputs)
        {init}

    def forward(self, x):
        h = self.gru(x)[0]
{forward}
        return self.out(h)
"""
SHAPE = Shape(5, 2, 1, SQUARED_ERROR)
SHORT = "seeds=2 train.epochs=1 train.epoch_size=40"
STILL = "train.epochs=1 train.epoch_size=10 train.lr=1e-30"
THINNED = {"init": "self.seen = (torch.rand(hidden) < 0.5).float()", "forward": "h = h * self.seen"}
PROJECTED = {
    "init": "self.spread = torch.tensor(np.random.default_rng().normal(size=hidden)).float()",
    "forward": "h = h * self.spread",
}
ANNEALED = {
    "init": "self.steps, self.level = 0, level",
    "forward": "if self.training: self.steps += 1\nh = h * self.level * (1 + self.steps / 100)",
}


def source(init="", forward="", top="", members="", base="nn.Module"):
    return SOURCE.format(init=init, forward=textwrap.indent(forward, 8 * " "), top=top, members=members, base=base)


def module_class(**pieces):
    exec(source(**pieces), scope := {"__name__": "__main__"})
    return scope["Mine"]


def run(extra="", **parts):
    return wmlab.run(*TINY_RNN.split(), *extra.split(), **parts)


def outputs(results, member=1):
    return wmlab.network(results, member)(torch.linspace(0, 1, 30).view(3, 5, 2)).detach()


def assert_network_scores_as_in_the_table(results):
    trials = Orientations(distractors=4).sample(Population(0, range(0)).rng(1, "test", 0), 50)
    answers = wmlab.network(results, member=1)(torch.tensor(trials.inputs))[:, -1:].detach().numpy()
    assert np.square(answers - trials.targets).mean() == pytest.approx(results.table("members")["mse"][1], rel=1e-5)


def forget_all_but_the_state_dict(folder):
    """Leave what release 25da701 stored."""
    weights = safetensors.numpy.load_file(path := f"{folder}/0/weights.safetensors")
    safetensors.numpy.save_file({name: rows for name, rows in weights.items() if not name.startswith("wmlab.")}, path)


SOUND = {
    "a mask": THINNED,
    "a counter": ANNEALED,
    "a closure's draw": {"init": "w = torch.rand(hidden); self.mix = lambda h: h * w", "forward": "h = self.mix(h)"},
    "indices of any length": {
        "init": "self.silent = np.flatnonzero(np.random.rand(hidden) < 0.5)",
        "forward": "h = h.index_fill(2, torch.tensor(self.silent), 0)",
    },
    "a mask drawn at the first step": {
        "init": "self.mask = None",
        "forward": "if self.mask is None: self.mask = torch.rand(8)\nh = h * self.mask",
    },
    "a non-persistent average": {
        "init": "self.register_buffer('mean', torch.zeros(hidden), persistent=False)",
        "forward": "if self.training: self.mean.lerp_(h.detach().mean((0, 1)), 0.3)\nh = h - self.mean.clone()",
    },
    "a helper that changes late": {
        "init": "self.plan = types.SimpleNamespace(steps=0, gain=np.ones(hidden, 'f'))",
        "forward": "self.plan.steps += self.training\nif self.plan.steps == 4: self.plan.gain[:] = 2\n"
        "h = h * torch.tensor(self.plan.gain)",
    },
    "a sparse buffer": {
        "init": "self.register_buffer('links', (torch.rand(hidden, hidden) < 0.3).float().to_sparse())",
        "forward": "h = torch.sparse.mm(self.links, h.flatten(0, 1).T).T.reshape(h.shape)",
    },
    "batch norm, dropout and logs": {
        "top": "CALLS = 0",
        "init": "self.norm, self.log, self.calls = nn.BatchNorm1d(hidden), [], 0",
        "forward": "global CALLS\nCALLS += 1\nself.calls += 1\nself.last = h\nself.log.append(h.detach())\n"
        "h = nn.functional.dropout(self.norm(h.transpose(1, 2)).transpose(1, 2), 0.2, self.training)",
    },
}


@pytest.mark.parametrize("case", SOUND)
def test_a_module_comes_back_as_it_was_trained(case):
    kind, trained = module_class(**SOUND[case]), []

    def spy(module, *rest):
        trained.append(module)
        return descend(module, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wmlab.models.networks.modules.member_module.descend", spy)
        results = run(f"{SHORT} hydra.sweep.dir=out", model=kind)
    expected = trained[-1].eval()(torch.linspace(0, 1, 30).view(3, 5, 2))
    torch.testing.assert_close(outputs(wmlab.load("out")), expected)
    assert_network_scores_as_in_the_table(results)


def test_a_module_is_probed_and_continued_as_itself_at_any_seed():
    kind = module_class(**THINNED)
    first = run(f"{SHORT} hydra.sweep.dir=first", model=kind)
    run(f"seeds=2 {STILL} seed=5 train.init_from=first hydra.sweep.dir=second", model=kind)
    third = run(f"seeds=2 {STILL} seed=6 shards=2 train.init_from=second", model=kind)
    torch.testing.assert_close(outputs(third), outputs(first))
    assert not wmlab.network(first, 0).seen.equal(wmlab.network(first, 1).seen)
    assert_same_tables(wmlab.probe(first, distractors=[4, 20], strengths=[1, 2]), first)


def test_a_continued_module_keeps_its_count_and_takes_new_settings():
    kind = module_class(**ANNEALED)
    run(f"{SHORT} hydra.sweep.dir=first", model=kind)
    network = wmlab.network(run(f"{SHORT} model.level=0.5 train.init_from=first", model=kind))
    assert (network.steps, network.level) == (8, 0.5)


def test_a_folder_without_seeds_brings_back_what_a_seed_can():
    kind = module_class(**THINNED)
    expected = outputs(run(f"{SHORT} seed=3 hydra.sweep.dir=old", model=kind))
    forget_all_but_the_state_dict("old")
    torch.testing.assert_close(outputs(wmlab.load("old")), expected)
    torch.testing.assert_close(outputs(run(f"seeds=2 {STILL} train.init_from=old", model=kind)), expected)
    run(f"{SHORT} hydra.sweep.dir=counted", model=module_class(**ANNEALED))
    forget_all_but_the_state_dict("counted")
    with pytest.raises(wmlab.UserError, match="did not store `steps`"):
        wmlab.network(wmlab.load("counted"))


def test_a_module_that_learned_online_comes_back():
    keys = "task=wcst seeds=2 protocol.rounds=1 protocol.max_trials=10 hydra.sweep.dir=out"
    network = wmlab.network(wmlab.run(*keys.split(), model=module_class(**THINNED)), 1)
    mask, width = network.seen, network.gru.input_size
    with torch.random.fork_rng():
        torch.manual_seed(Population(0, range(2)).rng(1, "agent").integers(2**62))
        assert mask.equal(module_class(**THINNED)(width, width).seen)
    forget_all_but_the_state_dict("out")
    assert wmlab.network(wmlab.load("out"), 1).seen.equal(mask)


def test_a_test_along_training_sees_the_counter_of_its_epoch():
    kind = module_class(**ANNEALED)
    along = run(f"{SHORT} train.epochs=2 protocol.test_along=true", model=kind).table("test_by_epoch")
    assert along.query("epoch == 1")["mse"].tolist() == run(SHORT, model=kind).table("members")["mse"].tolist()


def test_a_resumed_module_has_its_counter_and_its_generators():
    noise = "np.random.rand() + random.random() + self.rng.random() + torch.rand(1, generator=self.generator)"
    kind = module_class(
        init=f"{ANNEALED['init']}; self.rng, self.generator = np.random.default_rng(0), torch.Generator()",
        forward=f"{ANNEALED['forward']}\nif self.training: h = h + 0.1 * ({noise})",
    )
    keys = f"{TINY_RNN} {SHORT} seeds=1 train.epochs=3 protocol.test_along=true checkpoint_seconds=0"
    (job,) = Planner().plan(keys.split(), {"model": kind})[0].jobs

    def interrupt(work, note):
        if work.spent > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    resumed, whole = compute(job, work=Path())[0], compute(job)[0]
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


LIGHTNING = "pytorch_lightning.LightningModule"
UNITS = {"init": "self.units = wmlab.Units()", "forward": "h = self.units(h)"}
UNSOUND = [
    (PROJECTED, "differ in `spread`.*unseeded generator"),
    ({"forward": "h = h + np.random.default_rng().random()"}, "unseeded generator"),
    ({"forward": "if self.training: h = h + random.Random().random()"}, "unseeded generator"),
    (
        {"members": "steps = 0", "forward": "Mine.steps += self.training\nh = h * (1 + Mine.steps)"},
        r"class attribute or a global \(`Mine.steps`\)",
    ),
    (
        {"top": "STEPS = 0", "forward": "global STEPS\nSTEPS += self.training\nh = h * (1 + (STEPS > 500))"},
        r"class attribute or a global \(`STEPS`\)",
    ),
    (
        {"init": "self.carried = 0", "forward": "h = h + self.carried\nself.carried = h.detach().mean()"},
        "changes `carried` while it is tested",
    ),
    (
        {"init": "self.calls = 0", "forward": "self.calls += 1\nh = h * (1 + (self.calls > 500))"},
        "changes `calls` while it is tested",
    ),
    (
        {
            "init": "self.seen = collections.deque()",
            "forward": "self.seen += [1] * self.training\nh = h + len(self.seen)",
        },
        "cannot store: `seen`",
    ),
    (
        {
            "init": "self.gains = (n for n in itertools.count())",
            "forward": "if self.training: h = h + next(self.gains)",
        },
        "cannot store",
    ),
    (
        {"init": "self.register_buffer('kept', torch.arange(99)[torch.rand(99) < 0.5])"},
        "shape of `kept` differs between members",
    ),
    (
        {"init": "self.gain = 0", "forward": "self.gain += self.training\nh = h + self.gain * h.flip(1)"},
        "looks ahead in time",
    ),
    ({"base": LIGHTNING, "members": "def train_dataloader(self): ..."}, "`train_dataloader`, which would never be"),
    (
        {"base": LIGHTNING, "init": "self.activity_cost = 1", "members": "def training_step(self): ..."},
        "the whole loss",
    ),
    ({"members": "def penalty(self, activity): return self.gru.weight_hh_l0.abs()"}, "must return one number"),
    ({"members": "def penalty(self, activity): return sum(a.mean() for a in activity)"}, "activity of 0 calls"),
    ({"base": LIGHTNING, "forward": "h = h * (1 + self.current_epoch)"}, "Lightning's `current_epoch`"),
    ({"members": "activity_cost = 0.1"}, "`activity_cost` would have no effect.*wmlab.Units"),
    (UNITS | {"members": "def activity_cost(self): ..."}, "`activity_cost` must be a number"),
    ({"init": "self.gru.activity_cost = 1"}, "`gru.activity_cost` would have no effect"),
]


@pytest.mark.parametrize(("pieces", "message"), UNSOUND)
def test_a_module_that_would_not_run_as_written_is_refused_before_training(pieces, message):
    with pytest.raises(wmlab.UserError, match=message):
        run("hydra.sweep.dir=out", model=module_class(**pieces))
    assert not Path("out").exists()


def test_a_lightning_module_without_hooks_and_one_with_noise_run():
    pieces = {"forward": "h = h + 0.1 * torch.randn_like(h)"}
    lightning = run(SHORT, model=module_class(base=LIGHTNING, **pieces))
    assert_same_tables(lightning, run(SHORT, model=module_class(**pieces)))


def test_a_job_fails_if_what_it_cannot_store_shows_only_after_training():
    forward = "self.seen += [1] * self.training\nh = h + (len(self.seen) > 3)"
    with pytest.raises(wmlab.UserError, match=r"rebuilt from its stored weights.*`seen`"):
        run(SHORT, model=module_class(init="self.seen = collections.deque()", forward=forward))


def test_a_module_that_has_changed_from_outside_is_not_returned_or_continued():
    text = source(init="self.gain = float(np.loadtxt('gain.txt'))", forward="h = h * self.gain")
    write_lab({"reads_a_file.py": text, "model/mine.yaml": "_target_: reads_a_file.Mine"})
    Path("gain.txt").write_text("1")
    results = run(f"{SHORT} model=mine hydra.sweep.dir=out", config_dir="lab")
    assert_network_scores_as_in_the_table(results)
    Path("gain.txt").write_text("5")
    with pytest.raises(wmlab.UserError, match="other outputs from its stored weights"):
        wmlab.network(results)
    with pytest.raises(wmlab.UserError, match="other outputs from its stored weights"):
        run(f"{SHORT} model=mine train.init_from=out", config_dir="lab")


def test_the_checks_run_once_for_a_shape(monkeypatch):
    calls, rehearsed = [], rehearsal.rehearsed
    monkeypatch.setattr(rehearsal, "rehearsed", lambda blueprint: calls.append(blueprint) or rehearsed(blueprint))
    model = ModuleModel(module_class())
    assert model.cost(SHAPE) == model.cost(SHAPE)
    assert len(calls) == 1


def test_activity_cost_adds_the_mean_square_of_the_units():
    class Doubler(nn.Module):
        activity_cost = 0.5

        def __init__(self):
            super().__init__()
            self.weight, self.units = nn.Parameter(torch.tensor(2.0)), wmlab.Units()

        def forward(self, x):
            return self.units(self.weight * x)

    module, inputs = Doubler(), torch.tensor([[[1.0], [3.0]]])
    batch = inputs, torch.tensor([[[5.0]]]), torch.ones(1, 1)
    loss = descend(module, torch.optim.SGD(module.parameters(), 0), batch, SQUARED_ERROR, None)
    # d/dw of (3w - 5)² + 0.5 w² (1 + 9) / 2, at w = 2
    assert (loss.item(), module.weight.grad.item()) == (1, 6 + 10)


def test_activity_cost_quietens_a_module():
    kind = module_class(init=f"{UNITS['init']}; self.activity_cost = level", forward=UNITS["forward"])
    results = run("seeds=1 model.level=0,10", model=kind)
    free, costly = (wmlab.network(results.where({"model.level": level})) for level in (0, 10))
    inputs = torch.rand(9, 5, 2, generator=torch.Generator().manual_seed(0))
    assert costly.gru(inputs)[0].square().mean() < free.gru(inputs)[0].square().mean() / 2


def test_a_probe_drops_no_intervention():
    results = run(SHORT, model=module_class())
    for levels in ({"lesions": [0.5]}, {"lesions": [0.5], "distractors": [9]}, {"state_noise": [1], "strengths": [2]}):
        with pytest.raises(wmlab.UserError, match=f"protocol.{next(iter(levels))} would have no effect.*wmlab.Units"):
            wmlab.probe(results, **levels)
    with pytest.raises(wmlab.UserError, match="Name some levels"):
        wmlab.probe(results)
    with_units = wmlab.probe(run(SHORT, model=module_class(**UNITS)), lesions=[0.5], distractors=[9])
    assert set(with_units.table("probe")["probe"]) == {"lesions", "distractors"}


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, "list", (1, {2}), {3: ["dict"]}],
        np.float32(0.1),
        np.arange(6).reshape(2, 3).T,
        torch.tensor(True),
        torch.zeros(0, 2),
        torch.tensor([[1 + 2j, 3]]).T.conj(),
        torch.tensor([0.5], dtype=torch.bfloat16).expand(3),
    ],
)
def test_plain_data_survives_encoding(value):
    assert repr(decoded(encoded(value))) == repr(value)


def test_generators_survive_encoding_and_other_objects_are_not_encoded():
    for generator in (np.random.default_rng(1), np.random.RandomState(1), random.Random(1)):
        generator.random()
        assert decoded(encoded(generator)).random() == generator.random()
    assert [encoded(value) for value in (nn.Parameter(torch.ones(1)), [print], torch.default_generator)] == [None] * 3


@pytest.mark.parametrize("model", ["model=ssm", "backend=torch threads=2"])
def test_the_callers_state_neither_matters_nor_changes(model, monkeypatch):
    def state():
        torch_state = torch.get_default_dtype(), torch.get_num_threads(), torch.is_inference_mode_enabled()
        generators = encoded([torch.get_rng_state(), np.random.get_state(), random.getstate()])
        return torch_state, generators, logging.root.manager.disable, os.environ.get("WORLD_SIZE")

    expected = run(f"{SHORT} {model}")
    monkeypatch.setenv("WORLD_SIZE", "1")
    threads = torch.get_num_threads()
    try:
        logging.disable(logging.ERROR)
        torch.set_num_threads(3)
        torch.set_default_dtype(torch.float64)
        with torch.inference_mode(), torch.autocast("cpu"):
            before = state()
            results = run(f"{SHORT} {model}")
            probed = wmlab.probe(results, distractors=[4, 20], strengths=[1, 2])
            network = wmlab.network(results, member=1)
            assert state() == before
    finally:
        logging.disable(logging.NOTSET)
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    assert_same_tables(results, expected)
    assert_same_tables(probed, expected)
    assert network(torch.ones(1, 5, 2)).requires_grad


def test_a_checkpoint_that_lightning_left_under_slurm_is_not_loaded(monkeypatch):
    expected = run(SHORT)
    for name, value in {"SLURM_NTASKS": "1", "SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "job"}.items():
        monkeypatch.setenv(name, value)
    torch.save({"state_dict": {}, "pytorch-lightning_version": "2.6.0"}, "hpc_ckpt_1.ckpt")
    assert_same_tables(run(SHORT), expected)
