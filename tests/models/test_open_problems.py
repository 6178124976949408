"""Unreliable feedback, rules that come and go, and gates that see memory."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_tables

import wmlab
from wmlab.models.ideal import IdealObserver
from wmlab.tasks.environments.card_sorting import CardSorting

pytestmark = pytest.mark.slow
CARD = [0] * 5
BY_TRIALS = "task=wcst protocol.rounds=null protocol.max_trials"


def run(overrides):
    return wmlab.run(*overrides.split())


def test_the_ideal_observers_posterior_by_hand():
    observer = IdealObserver().sorter(CardSorting(validity=0.8, block=10), None)
    observer.update(wmlab.Step(CARD, 0, 1))  # 0.8 : 0.2 : 0.2, and then a tenth of each goes to the other two
    assert observer.posterior[:, 0] == pytest.approx(
        [0.9 * 4 / 6 + 0.05 * 2 / 6, 0.9 / 6 + 0.05 * 5 / 6, 0.9 / 6 + 0.05 * 5 / 6]
    )
    observer.update(wmlab.Step(CARD, 0, 0))  # 37 · 0.2 : 11.5 · 0.8 : 11.5 · 0.8
    assert observer.posterior[0, 0] == pytest.approx(0.9 * 7.4 / 25.8 + 0.05 * 18.4 / 25.8)
    assert observer.probabilities(CARD).tolist() == [0, 1, 0, 0, 0]


def test_the_ideal_observer_counts_the_streak():
    observer = IdealObserver().sorter(CardSorting(streak=2), None)
    for _ in range(2):
        observer.update(wmlab.Step(CARD, 1, 1))
    assert observer.posterior.sum(axis=1) == pytest.approx([0.5, 0, 0.5])
    members = run("task=wcst model=ideal seeds=200").table("members")
    assert members["late_errors"].mean() == pytest.approx(0.5, abs=0.05)  # it knows when the rule has changed


@pytest.mark.parametrize(
    "task",
    [CardSorting(validity=0.8, streak=2), CardSorting(validity=0.7, block=4, schedule=[2, 4, 1, 3], phase=8)],
    ids=["streak", "schedule"],
)
def test_the_posterior_is_as_often_right_as_it_says(task):
    rng, believed, true = np.random.default_rng(0), [], []
    for _ in range(150):
        game, observer = task.game(rng, 1), IdealObserver().sorter(task, None)
        for _ in range(32):
            believed.append(observer.posterior.sum(axis=1))
            true.append(np.arange(len(believed[-1])) == game.rule)
            choice = int(rng.integers(3))
            observer.reinforce(choice, game.reward_for(choice))
    assert np.sum(believed, axis=1) == pytest.approx(1)
    bins = pd.DataFrame({"believed": np.ravel(believed), "true": np.ravel(true)}).groupby(np.ravel(believed) // 0.25)
    assert bins["true"].mean().to_numpy() == pytest.approx(bins["believed"].mean().to_numpy(), abs=0.04)


def test_errors_go_by_the_true_rule_whatever_the_feedback_said():
    results = run(f"{BY_TRIALS}=20000 model=ideal task.validity=0.8 task.block=30 seeds=1 protocol.record_trials=true")
    trials, members = results.table("trials"), results.table("members").iloc[0]
    assert (trials["correct"] == (trials["reward"] == 1)).mean() == pytest.approx(0.8, abs=0.01)
    assert (trials["rule"].diff() != 0).mean() == pytest.approx(1 / 30, rel=0.12)
    assert members["total_errors"] == (trials["choice"] != trials["rule"]).sum()
    assert members["late_accuracy"] == trials["correct"][18000:].mean()
    assert results.table("accuracy_by_trial").iloc[0].tolist() == [0, 200, trials["correct"][:200].mean()]


def test_late_accuracy_is_of_the_last_tenth_however_the_run_ends():
    results = run("task=wcst model=ideal task.validity=0.9 seeds=5 protocol.record_trials=true")
    expected = results.table("trials").groupby("member")["correct"].agg(lambda own: own.tail(len(own) // 10).mean())
    assert results.table("members")["late_accuracy"].tolist() == expected.tolist()


def test_a_schedule_that_would_be_cut_short_is_refused():
    with pytest.raises(wmlab.UserError, match=r"protocol\.rounds=null protocol\.max_trials=16000"):
        run("task=wcst task.schedule=[2,3]")


def test_a_schedule_sets_the_rules_of_each_phase_and_what_is_kept_is_measured():
    results = run(
        f"{BY_TRIALS}=2800 task.block=5 task.schedule=[2,4,1] task.phase=800 seeds=1 protocol.record_trials=true"
    )
    trials, phases = results.table("trials"), results.table("phases").set_index("phase")
    assert trials.groupby(trials["trial"] // 800)["rule"].agg(set).tolist() == [{0, 1}, {0, 1, 2, 3}, {0}, {0}]
    start = trials[800:900]
    expected = start.groupby(start["rule"] >= 2)["correct"].mean().tolist()
    assert phases.loc[2, ["kept", "added", "at_end"]].tolist() == [*expected, trials["correct"][1500:1600].mean()]
    assert np.isnan([phases.loc[1, "kept"], phases.loc[3, "added"]]).all()


@pytest.mark.parametrize(
    "model", ["ntl_belief model.hrr_length=128 model.epsilon=0.1", "ntl_belief model.atrs=1", "ideal"]
)
def test_the_kernels_make_the_readable_forms_choices(model):
    keys = f"{BY_TRIALS}=400 seeds=1 task.validity=0.9 protocol.record_trials=true model={model}"
    assert_same_tables(run(f"{keys} backend=fused"), run(f"{keys} backend=literal"))


def test_a_belief_beats_the_threshold_under_false_feedback_and_loses_under_true():
    results = run(f"{BY_TRIALS}=20000 model=ntl,ntl_belief,ideal task.validity=1,0.8 task.block=30 seeds=8")
    means = results.table("members").groupby(["task.validity", "model"])["late_accuracy"].mean()
    assert means[1].sort_values().index[0] == "ntl_belief"
    assert means[0.8].sort_values().index.tolist() == ["ntl", "ntl_belief", "ideal"]
    assert set(results.contrasts()["metric"]) == {"late_accuracy", "learned"}


def test_the_stream_kernel_learns_as_the_readable_form_does():
    keys = "task=ax_cpt model=ig model.hrr_length=64 seeds=1 protocol.episodes=50"
    keys += " protocol.test_size=5 protocol.distractors=[] protocol.train_on.distractors=[0,3]"
    for sees in ("true", "false"):
        fused, literal = (run(f"{keys} model.gates_see_memory={sees} backend={name}") for name in ("fused", "literal"))
        for name in ("learning", "gating"):
            pd.testing.assert_frame_equal(fused.table(name), literal.table(name))
        np.testing.assert_allclose(fused.jobs[0].weights()["gates"], literal.jobs[0].weights()["gates"], atol=1e-5)


def test_stripes_learn_ax_cpt_from_reward_by_storing_the_cue_and_shutting_out_the_rest():
    results = run("task=ax_cpt model=ig protocol.test_size=300 protocol.distractors=[12]")
    assert (results.table("members")["test_accuracy"] > 0.93).sum() >= 8  # to ignore the cue gives 0.9
    opens = results.table("gating").pivot(index=["member", "stripe"], columns="symbol", values="open")
    stores_a_cue = opens[["A", "B"]].max(axis=1) - opens[list("efgh")].max(axis=1) > 0.8
    assert stores_a_cue.groupby("member").any().sum() >= 8
    assert results.table("probe")["accuracy"].median() > 0.9
