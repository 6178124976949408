from importlib import metadata

import numpy as np
import pytest
from helpers import assert_same_tables

import wmlab
from wmlab import testing
from wmlab.store.provenance import provenance
from wmlab.tasks.sequences.neurogym_task import NeuroGymTask

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("default")]
VARIABLE = {"timing": {"delay": ["uniform", [200, 1500]]}}


@pytest.mark.parametrize("env", ["DelayMatchSample-v0", "DelayComparison-v0"])
def test_a_memory_task_is_learned(env):
    members = wmlab.run("task=neurogym", f"task.env={env}", "seeds=2").table("members")
    assert members["chance"].between(0.45, 0.55).all()
    assert (members["test_accuracy"] > 0.9).all()


def test_trials_of_different_lengths_end_in_blank_steps():
    task = NeuroGymTask(options=VARIABLE)
    testing.check_task(task)
    trials = task.sample(np.random.default_rng(0), 200)
    lengths = trials.labels["length"][:, 0]
    assert len(set(lengths)) > 5
    assert (trials.mask.shape[1] - trials.mask[:, ::-1].argmax(axis=1) == lengths).all()
    assert not trials.inputs[np.arange(task.steps) >= lengths[:, None]].any()
    assert set(trials.targets[trials.mask][:, 0]) == {1, 2}  # an answer, and never fixation


def test_members_are_repeatable_and_the_delay_can_be_mixed_and_probed():
    job = [
        "task=neurogym",
        "task.delay=500",
        "seeds=2",
        "train.epochs=1",
        "train.epoch_size=100",
        "protocol.test_size=50",
    ]
    job += ["protocol.train_on.delay=[200,500]", "protocol.levels.delay=[500,3000]"]
    results = wmlab.run(*job)
    assert_same_tables(results, wmlab.run(*job, "shards=2"))
    assert results.table("learning")["loss"].nunique() == 2
    assert NeuroGymTask(delay=3000).steps - NeuroGymTask(delay=500).steps == 25


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task.env=DelayMatchSampel-v0", "task.env: .*Did you mean DelayMatchSample-v0"),
        ("task.env=Bandit-v0 task.delay=500", "task.env: .*no ground truth"),
        ("task.dt=600", "task.dt: the period `fixation` .* gets no steps"),
        ("task.env=yang19.rtgo-v0 task.delay=500", "task.delay: has no effect"),
        ("task.env=yang19.dm1-v0 protocol.levels.delay=[500]", "task.delay: yang19.dm1-v0 has no delay"),
        ("task.delay=500 task.options.timing.delay=900", "timing.delay: would have no effect, as task.delay"),
        ("task.env=yang19", "Use task=yang19"),
        ("task.env=yang19.go-v0 protocol.train_on.env=[yang19.go-v0,yang19.anti-v0]", "no input says which one"),
        ("task.dt=50 task.options.dt=20", "task.options.dt: would have no effect, as task.dt"),
    ],
)
def test_a_run_that_cannot_be_made_says_why(overrides, message):
    with pytest.raises(wmlab.UserError, match=message):
        wmlab.run("task=neurogym", *overrides.split())


def test_a_wrapped_task_is_trained_and_neurogyms_version_is_part_of_its_condition():
    job = "task=neurogym task.env=yang19.dlygo-v0 seeds=2 train.epochs=1 train.epoch_size=100 protocol.test_size=50"
    results = wmlab.run(*job.split(), "task.delay=200", "protocol.levels.delay=[200,2000]")
    assert set(results.table("probe")["level"]) == {200, 2000}
    assert results.jobs[0].code["neurogym"] == provenance()["versions"]["neurogym"] == metadata.version("neurogym")


def test_one_network_learns_to_go_towards_a_stimulus_and_away_from_it():
    job = "task=yang19 task.tasks=[go,anti] seeds=1 model.hidden=32 train.epochs=5 train.lr=0.02 protocol.test_size=200"
    results = wmlab.run(*job.split())
    assert (results.table("tasks")["score"] > 0.7).tolist() == [True, True]
    assert wmlab.trials(results, count=5).inputs.shape[2] == NeuroGymTask("yang19.go-v0").inputs + 2
