"""Experience before the test, and a test on other settings."""

import numpy as np
import pytest

import wmlab
from wmlab.core.errors import UserError

CARDS = "task=wcst task.block=10 protocol.rounds=null protocol.max_trials=300 protocol.record_trials=true seeds=2"
NETWORK = "model.hidden=8 train.epochs=1 train.epoch_size=32"


class Watcher:
    """An agent that acts at random, and records one entry of each step's `info`."""

    def __init__(self, key):
        self.key = key

    def agent(self, environment, rng):
        return WatchingAgent(self.key, environment.action_space.n)


class WatchingAgent:
    def __init__(self, key, actions):
        self.key, self.policy, self.seen = key, np.full(actions, 1 / actions), []

    def probabilities(self, observation):
        return self.policy

    def update(self, step):
        self.seen.append(step.info[self.key])

    def record(self):
        return {"seen": {"value": self.seen}}


def seen_by_watcher(key, overrides):
    return wmlab.run(*overrides.split(), "seeds=1", model=Watcher(key)).table("seen")["value"]


@pytest.mark.parametrize("change", ["task.rules=2 protocol.test_on.rules=5", "task.schedule=[2,5] task.phase=50"])
def test_practice_has_only_the_old_rules(change):
    rules = seen_by_watcher("rule", f"{CARDS} protocol.practice=700 {change}")
    assert len(rules) == 1000
    assert set(rules[:700]) == {0, 1}
    assert set(rules[700:]) == {0, 1, 2, 3, 4}


def test_an_environment_keeps_the_options_that_the_test_does_not_change():
    lake = "task=gym task.env=FrozenLake-v1 task.options.map_name=8x8 task.options.is_slippery=false"
    chances = seen_by_watcher(
        "prob", f"{lake} protocol.episodes=2 protocol.practice=45 protocol.test_on.options.is_slippery=true"
    )
    assert (chances[:45] == 1).all()
    assert (chances[45:] < 1).all()


@pytest.mark.slow
def test_all_models_get_the_same_test_and_the_answer_gives_their_experience():
    overrides = f"{CARDS} {NETWORK} model=actor_critic,ntl,ideal model.hrr_length=64 protocol.practice=700"
    results = wmlab.run(*overrides.split(), "protocol.test_on.rules=5")
    tests = [table[["rule", "card_0"]].to_numpy() for _, table in results.table("trials").groupby("model")]
    np.testing.assert_array_equal(tests[0], tests[1])
    np.testing.assert_array_equal(tests[0], tests[2])
    assert results.where(model="ntl").table("traces")["trial"].max() == 300

    answer = results.answer()
    assert "1,920 for the actor-critic LSTM, 700 for n-task learning and none for the ideal observer" in answer
    assert "without looking at the card" in answer
    assert "experience" not in results.where(model="ideal").answer()


def test_practice_on_the_rules_helps_n_task_learning_from_the_first_trial_of_its_test():
    results = wmlab.run(*CARDS.split(), "task.block=30", "seeds=10", "model=ntl_belief", "protocol.practice=0,6000")
    without, with_practice = results.table("members").groupby("experience")["total_errors"].mean()
    assert with_practice < 0.7 * without


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=wcst protocol.test_on.rule=5", "no setting `rule`.*rules"),
        ("task=wcst protocol.test_on.rules=9", "protocol.test_on.rules: each rule needs a dimension"),
        ("task=wcst protocol.test_on.dimensions=6", "changes the observation_space"),
        ("task=rlwm protocol.test_on.set_sizes=[8]", "changes the observation_space"),
        ("task=wcst model=rnn protocol.test_on.validity=0.8", "must be 1 for a network that is told"),
        ("task=wcst model=ideal protocol.practice=100", "learns nothing from practice"),
    ],
)
def test_a_test_that_cannot_be_run_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        wmlab.run(*overrides.split())
