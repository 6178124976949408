from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, assert_same_tables, write_lab
from small_tasks import Echo, Quantile, Sign

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.errors import UserError
from wmlab.core.population import Population
from wmlab.protocols.joint_task import JointTask
from wmlab.protocols.levels import Mixture
from wmlab.running.execution import compute

QUICK = "seeds=2 train.epochs=6 train.epoch_size=300 train.batch_size=12 train.lr=0.03 protocol.test_size=200"
TINY = "task=multi seeds=2 model.hidden=8 train.epochs=3 train.epoch_size=60 protocol.test_size=40"
TINY += " protocol.validation_size=10"
OPPOSITES = {"above": Sign(steps=3), "below": Sign(rule="below"), "echo": Echo("input")}


def joint(shares_channels=False, **tasks):
    return JointTask({name: Mixture([task], [{}]) for name, task in tasks.items()}, shares_channels)


def planned(keys):
    return Planner().plan(keys.split())[0].jobs


@pytest.mark.parametrize(("shares_channels", "echo_input", "echo_output"), [(False, 2, 2), (True, 0, 0)])
def test_each_trial_has_its_tasks_inputs_cue_and_head(shares_channels, echo_input, echo_output):
    task = joint(shares_channels, sign=Sign(steps=3), echo=Echo("input"))
    trials = task.training_trials(Population(0, range(1)))(0, 0, 4)
    signs, echoes = trials[0::2], trials[1::2]
    assert (signs.inputs[..., -2:] == [1, 0]).all()
    assert echoes.inputs[0, :, -2:].tolist() == [[0, 1], [0, 0], [0, 0]]
    assert echoes.mask.tolist() == [[True, False, False]] * 2
    assert (signs.targets[..., 1] == (signs.inputs[..., 0] > 0)).all()
    assert (echoes.targets[:, 0, 1] == echoes.inputs[:, 0, echo_input]).all()
    assert [head.first_output for head in task.objective.heads] == [0, echo_output]


def test_a_task_with_many_answers_counts_no_more_than_one_with_a_single_answer():
    source = joint(many=Sign(steps=50), single=Echo()).training_trials(Population(0, range(1)))
    assert source(0, 0, 6).loss_weights().sum(axis=1) == pytest.approx([1] * 6)
    assert (source(0, 3, 4).inputs == source(0, 0, 9).inputs[3:7]).all()


@pytest.mark.parametrize(
    "model",
    [
        "model.hidden=16",
        pytest.param("model.hidden=16 backend=torch threads=1", marks=pytest.mark.slow),
        pytest.param("model=ssm train.lr=0.01", marks=pytest.mark.slow),
    ],
)
def test_one_network_learns_opposite_rules_on_the_same_channels(model):
    results = wmlab.run(*f"{QUICK} task.channels=shared {model}".split(), task=OPPOSITES)
    members = results.table("members")
    assert set(members["status"]) == {"ok"}
    assert (members[["above_accuracy", "below_accuracy"]] > 0.9).all(axis=None)
    assert (members["echo_mse"] < 0.1).all()
    learning = results.table("learning")
    assert learning["echo_validation_loss"].iloc[-1] < 0.1
    assert "echo_validation_accuracy" not in learning

    trials = wmlab.trials(results, count=300)
    below = trials[trials.labels["task"][:, 0] == "below"]
    choices = wmlab.network(results)(torch.tensor(below.inputs))[:, 0].argmax(dim=1).numpy()
    assert (choices == (below.inputs[:, 0, 0] < 0)).mean() > 0.8


def test_each_task_has_its_own_loss_and_verdict_and_one_failure_is_not_hidden():
    tasks = {"sign": Sign(), "noise": Echo("noise"), "quantile": Quantile()}
    results = wmlab.run(*f"{QUICK} model.hidden=8 train.lr=0.01 train.stop_below=0.4".split(), task=tasks)
    members = results.table("members")
    assert set(members["status"]) == {"not_learned"}
    assert (members["sign_learned"].all(), members["noise_learned"].any()) == (True, False)
    assert set(members["epochs"]) == {6}  # though the mean of the losses may pass, that of the noise never does
    assert results.table("tasks")["metric"].tolist() == ["accuracy", "mse", "loss"] * 2
    quantile_trial = torch.tensor([[[0.0, 0, 0, 1, 0, 0, 1]]])
    assert wmlab.network(results)(quantile_trial)[0, 0, 3].item() == pytest.approx(0.9, abs=0.1)
    answer = results.answer()
    assert "On sign, the mean accuracy was" in answer
    assert "(0 of 2 learned it), where chance is 1." in answer
    headlines = [measure.name for measure in results.conditions[0].headlines("members")]
    assert headlines == ["sign_accuracy", "noise_mse", "quantile_loss"]


def test_a_lesion_is_tested_on_every_task_in_the_run_or_later():
    keys = f"{QUICK} model.hidden=16".split()
    results = wmlab.run(*keys, "protocol.lesions=[0,1]", task=OPPOSITES)
    probe = results.table("probe")
    assert probe.query("level == 0")["echo_mse"].tolist() == results.table("members")["echo_mse"].tolist()
    assert (probe.query("level == 1")["above_accuracy"] < 0.6).all()
    pd.testing.assert_frame_equal(wmlab.probe(results, lesions=[0, 1]).table("probe"), probe)


def test_several_tasks_resume_exactly_and_a_member_is_the_same_alone():
    (job,) = planned(f"{TINY} task.tasks=[n_back,orient_recall] checkpoint_seconds=0")
    reports = []

    def interrupt(work, note):
        reports.append(work.spent)
        if len(reports) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    resumed, whole = compute(job, interrupt, Path())[0], compute(job)[0]
    alone = compute(planned(f"{TINY} task.tasks=[n_back,orient_recall] first_member=1")[0])[0]
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)
        in_company = table.query("member == 1").reset_index(drop=True)
        pd.testing.assert_frame_equal(alone.tables[name], in_company, check_exact=True)


def test_a_task_has_its_files_keys_and_mixture_unless_they_are_set():
    (job,) = planned(f"{TINY} task.tasks=[orient_add,far,continuous_report] task.far.task=n_back task.far.n=5")
    assert (job.config["task"]["orient_add"]["updates"], job.config["task"]["far"]["n"]) == (2, 5)
    assert job.config["protocol"]["train_on"] == {"continuous_report": {"set_size": list(range(1, 9))}}
    (job,) = planned(f"{TINY} task.tasks=[continuous_report] task.continuous_report.set_size=2")
    assert job.config["protocol"]["train_on"] == {}


def test_a_task_alone_and_in_company_is_compared_on_that_task():
    results = wmlab.run(*f"{TINY} task.tasks=[n_back],[n_back,orient_recall] task.orient_recall.distractors=2".split())
    assert [list(condition.labels) for condition in results.conditions] == [["task.tasks"]] * 2
    contrast = results.contrasts().query("metric == 'n_back_accuracy'")
    assert len(contrast) == 1
    assert "different task settings" not in contrast["no_winner"].item()


@pytest.mark.slow
@pytest.mark.usefixtures("without_reports")
def test_a_users_task_by_its_name_can_be_extended_and_its_code_is_guarded():
    examples = ROOT / "examples"
    code = (examples / "match_to_sample.py").read_text()
    write_lab({"lab_match.py": code, "task/match.yaml": "_target_: lab_match.MatchToSample\n"})
    keys = f"{TINY} task.tasks=[match,n_back] task.match.delay=1".split()
    wmlab.run(*keys, "hydra.sweep.dir=out", config_dir="lab")
    extended = wmlab.extend("out", "seeds=3")
    assert_same_tables(extended, wmlab.run(*keys, "seeds=3", config_dir="lab"))
    write_lab({"lab_match.py": code.replace("< 0.5", "< 0.4")})
    with pytest.raises(UserError, match=r"lab_match\.py"):
        wmlab.network(extended)


@pytest.mark.slow
@pytest.mark.usefixtures("without_reports")
def test_a_search_goes_by_all_the_tasks_losses():
    keys = f"{QUICK} model.hidden=8 train.lr=tag(log,interval(1e-5,1e-1)) tune.trials=3 tune.seeds=2".split()
    results = wmlab.tune(*keys, task=OPPOSITES)
    assert "mean_task_loss" in results.search().to_csv()
    assert "tests/small_tasks.py" in results.jobs[0].code or "small_tasks.py" in results.jobs[0].code
    assert np.isfinite(results.table("members")["echo_mse"]).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("task.tasks=[n_bak]", "there is no task n_bak. Did you mean n_back"),
        ("task.tasks=n_back", "must be a list of tasks"),
        ("task.tasks=[n_back,n_back]", "has n_back twice"),
        ("task.tasks=[n_back,wcst]", "wcst draws no fresh sequences"),
        ("task.tasks=[yang19]", "Run it as task=yang19"),
        ("task.n_back.m=3", "task.n_back.m: no such key"),
        ("task.tasks=[n_back] task.ax_cpt.pairs=3", "ax_cpt is not among task.tasks"),
        ("task.tasks=[n_back] task.n=3", "task.n: is not among task.tasks"),
        ("protocol.train_on.n_back.n=[1,2]", "protocol.train_on.n_back.n: mixes .* Set task.n_back.cues"),
    ],
)
def test_bad_tasks_are_refused(keys, message):
    with pytest.raises(UserError, match=message):
        planned(f"task=multi {keys}")
