import subprocess
import sys
from pathlib import Path

import pytest
import torch

from wmlab.config.loader import ConfigLoader
from wmlab.config.planner import Planner

REFUSALS = {
    "task=orient_ad": "Did you mean orient_add",
    "gating=sub,mul": "gating: there is no mul. Did you mean mult",
    "gatting=sub": "Did you mean gating",
    "model.hiden=3": "model.hiden: no such key. Did you mean hidden",
    "modle.hidden=3": "Did you mean model",
    "model.hidden=2.5": "model.hidden: should be a valid integer",
    "model.hidden=8,0,9": "model.hidden: should be greater than or equal to 1",
    "seeds=abc": "seeds: should be a valid integer",
    "seeds=true": "seeds: should be a valid integer",
    "seed=-1": "seed: should be greater",
    "train.lr=nan": "train.lr: should be a finite number",
    "train.optimizer=lion": "train.optimizer: should be 'adam', 'adamw', 'rmsprop' or 'sgd'",
    "train.epoch_size=null": "train.epoch_size: must be a number",
    "train.lr=${nowhere}": "train.lr: Interpolation key 'nowhere' not found",
    "protocol.distractors=50": "protocol.distractors: should be a valid list",
    "protocol.updates=[0]": "protocol.updates: should be greater",
    "protocol.distractors=[999999999]": "pass the limit",
    "task=n_back protocol.strengths=[2]": "protocol.strengths: the task has no number `strength`",
    "task=n_back protocol.levels.letters=[9]": "changes the task's inputs",
    "backend=jax": "backend: should be 'auto', 'fused' or 'torch'",
    "backend=fused device=cuda": "backend: fused runs only on the CPU",
    "device=gpu": "device:",
    "task=wcst gating=sub": "gating: does not apply to task=wcst",
    "task=wcst model=ntl,ntl_dynamic gating=sub": "gating: does not apply",
    "task=wcst model=ntl,rnn model.atr=2": "model.atr: no such key",
    "task=wcst train.lr=0.1": "train.lr: this job has no `train` settings",
    "task=wcst backend=torch": "backend: should be 'auto', 'fused' or 'literal'",
    "task=wcst model=igog": "Valid choices: actor_critic, ideal, ntl, ntl_belief, ntl_dynamic, rate_rnn, rnn, ssm",
    "task=orient_add model=ntl": "model: ntl does not fit task=orient_add (this job needs a network that",
    "task=orient_add protocol=rounds": "Valid choices: load_probe",
    "task=wcst task.rules=6": "task.rules: each rule needs a dimension",
    "task=wcst model.atrs=0": "model.atrs: should be greater",
    "task=wcst protocol.rounds=null": "protocol.max_trials: must be set",
    "task=sentence task.words=5": "task.train_sentences: 200 were asked for",
    "task=seq_mnist task.pixels_per_step=5": "must divide 784",
    "task=seq_mnist task.data_dir=nowhere": "lacks train-images",
    "model.hidden=1000000": "One member needs about",
    "seeds=1000000 model.hidden=500": "would not fit in memory",
    "seed=range(1000000000)": "over 10,000 jobs",
    "seed=range(200) model.hidden=range(1,200)": "over 10,000 jobs",
    "seed=1,1": "repeats a value",
    "seed=interval(0,1)": "has no fixed values",
    "seed=[": "seed: cannot read",
    "orient_add": "not an override",
    "shards=11": "shards: must be 1 to seeds",
    "tracking=server": "MLFLOW_TRACKING_URI",
    "tracking=local,none": "takes one value",
    "hydra/launcher=nope": "there is no nope",
    "+hydra.launcher.partition=cpu": "hydra.launcher.partition: there is no launcher",
    "launcher=joblib +hydra.launcher.partition=cpu": "the launcher has no such key",
    "hydra.sweep.subdir=x": "hydra.sweep.subdir: would have no effect",
    "hydra.searchpath=[x]": "Use --config-dir",
    "hydra/sweeper=optuna": "hydra/sweeper: would have no effect",
    "task=wcst model=rnn train.epochs=5,500": "train.epochs: would have no effect, as on card sorting",
    "task=wcst protocol.window=2,20": "protocol.window: would have no effect",
    "gating=mult,mult_sigmoid gating.squash=tanh": "gating=mult and gating=mult_sigmoid are the same job",
    "task.distractors=19,39 protocol.train_on.distractors=[5,10]": "task.distractors: would have no effect",
    "protocol.train_on.distractors=5,10": "Put the levels in brackets",
    "~train.nope": "nothing to remove",
    "name=a,b": "takes one value",
    "model.hidden=range(1,9,0)": "cannot read",
    "protocol.train_on.nope=[1]": "the task has no number `nope`",
}


@pytest.mark.parametrize("overrides", REFUSALS)
def test_bad_input_is_refused_briefly_and_leaves_nothing(cli, overrides):
    status, output = cli("-m", overrides)
    assert status == 2
    assert REFUSALS[overrides] in output
    assert len(output) < 400
    assert not list(Path().iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_absent_device_is_refused(cli):
    assert "device: cuda was asked for" in cli("device=cuda")[1]


def test_a_password_in_an_override_is_refused_and_not_echoed(cli):
    status, output = cli("tracking.uri=http://me:hunter2@127.0.0.1:1")
    assert status == 2
    assert "hunter2" not in output


@pytest.mark.parametrize(
    "experiment", [name for name in ConfigLoader().options("experiment") if name != "montero_fig4"]
)
@pytest.mark.slow
def test_every_experiment_is_valid(experiment):
    assert len(Planner().plan([f"experiment={experiment}"])[0].jobs) > 1


def test_the_command_line_wins_over_an_experiments_grid():
    jobs = Planner().plan(["+experiment=montero_literal_addition", "gating=sub", "train.lr=0.1,0.2"])[0].jobs
    assert [(job.choices["gating"], job.labels) for job in jobs] == [("sub", {"train.lr": lr}) for lr in (0.1, 0.2)]


def test_a_key_goes_to_the_swept_models_that_have_it():
    jobs = (
        Planner()
        .plan(["task=sentence", "model=ig,rnn", "gating=sub,mult", "train.epochs=2", "model.stripes=2,3"])[0]
        .jobs
    )
    assert jobs[-1].config["train"]["epochs"] == 2
    assert [job.name for job in jobs] == [
        "model=ig model.stripes=2",
        "model=ig model.stripes=3",
        "model=rnn gating=sub",
        "model=rnn gating=mult",
    ]


def test_help_lists_what_can_be_run(cli):
    for command in ("--help", "list"):
        status, output = cli(command)
        assert status == 0
        assert all(name in output for name in ("task=orient_add", "gating=sub_fixed", "protocol=novel_filler"))


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        (
            "from wmlab.testing import *; from wmlab.models.ntask.model import *; check_sorter(NTaskLearning())",
            "hydra mlflow torch",
        ),
        ("import wmlab; wmlab.run('task=sentence', 'seeds=1', 'protocol.epochs=1')", "mlflow torch"),
        ("from wmlab.cli.main import main; assert main(['task=orient_add', 'train.lr=-1']) == 2", "mlflow torch"),
        ("from wmlab.cli.main import main; assert main(['--help']) == 0", "hydra numpy pandas pydantic"),
    ],
)
@pytest.mark.slow
def test_heavy_libraries_are_imported_only_by_what_needs_them(program, absent):
    check = f"{program}; import sys; print([name for name in {absent.split()} if name in sys.modules])"
    printed = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1] == "[]"
