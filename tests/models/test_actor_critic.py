from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_same_tables, resume

import wmlab
from wmlab.config.parts import assemble
from wmlab.config.planner import Planner
from wmlab.core.errors import UserError
from wmlab.core.play import Play
from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.reward.loss import ActorCriticLoss, Feedback, advantages_of
from wmlab.models.networks.reward.model import ActorCritic
from wmlab.models.networks.reward.playing import BatchPlayer
from wmlab.protocols.member_runs import MemberRun
from wmlab.tasks.batch_forms import batch_of
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.key_learning import KeyLearning

TINY = "model=actor_critic model.hidden=8 model.steps=7 train.epochs=2 train.epoch_size=24 train.batch_size=12"
CARDS = f"task=wcst task.block=10 protocol.rounds=null protocol.max_trials=30 protocol.record_trials=true {TINY}"


def rng(seed=0):
    return np.random.default_rng(seed)


def run(overrides, **objects):
    return wmlab.run(*overrides.split(), **objects)


def test_returns_are_bootstrapped_at_truncation_and_not_at_termination():
    feedback = Feedback(
        actions=np.zeros((3, 3), int),
        rewards=np.float32([[1, 0, 2], [1, 0, 2], [1, 4, 0]]),
        lengths=np.array([3, 3, 2]),
        is_terminated=np.array([True, False, False]),
    )
    values = np.float32([[1, 2, 3, 8], [1, 2, 3, 8], [1, 2, 6, 99]])
    # The returns are 1.5, 1, 2; then 2.5, 3, 6, which end in 2 + 8/2; then 4.5, 7, which end in 4 + 6/2.
    assert advantages_of(feedback, values, 0.5).tolist() == [[0.5, -1, -1], [1.5, 1, 3], [3.5, 5, 0]]


def test_the_derivative_of_the_loss_is_autograds():
    rewards = rng().standard_normal((2, 4), np.float32)
    feedback = Feedback(rng().integers(3, size=(2, 4)), rewards, np.array([4, 2]), np.array([False, True]))
    outputs = 0.3 * rng(1).standard_normal((2, 5, 4), np.float32)
    loss, derivative = ActorCriticLoss(0.9, 0.2, 0.7).differentiate(feedback, outputs)

    leaves = torch.tensor(outputs, requires_grad=True)
    is_taken = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]]).bool()
    returns = torch.tensor(advantages_of(feedback, outputs[..., -1], 0.9) + outputs[:, :-1, -1])
    advantages = (returns - leaves[:, :-1, -1])[is_taken]
    policy = torch.distributions.Categorical(logits=leaves[:, :-1, :-1][is_taken])
    actor_loss = -advantages.detach() * policy.log_prob(torch.tensor(feedback.actions)[is_taken])
    expected = (actor_loss + 0.7 * advantages**2 / 2 - 0.2 * policy.entropy()).mean()
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    np.testing.assert_allclose(derivative, leaves.grad, atol=1e-6)


def two_stretches(model, task):
    """Return a member's engine, and what it plays in two stretches of a batch of two shards."""
    engine = model.agent(task.environment(), rng())._engine
    player, batch = BatchPlayer(engine, 12, rng(1)), batch_of(task, 12, 100, rng(2))
    return engine, [player.play(batch.restart(), 7, ("training", update)) for update in range(2)]


@pytest.mark.parametrize("task", [CardSorting(block=3), KeyLearning(set_sizes=[1, 3], showings=4)])
def test_both_backends_play_alike_and_learn_from_the_outputs_that_they_played(task):
    model = ActorCritic(hidden=8, noise=0.1, layers=2)
    played = []
    for backend in ("fused", "torch"):
        engine, (_, stretch) = two_stretches(replace(model, backend=backend), task)
        is_taken = np.arange(7) < stretch.feedback.lengths[:, None]

        def compare(outputs, stretch=stretch, is_taken=is_taken):
            np.testing.assert_allclose(outputs[:, :-1][is_taken], stretch.outputs[is_taken], atol=1e-5)
            return 1.0, np.zeros_like(outputs)

        assert engine.learn_from(0, stretch.inputs, compare, 0.01, 1, stretch.first_states) == 1
        played.append(stretch)
    np.testing.assert_array_equal(played[0].inputs, played[1].inputs)
    np.testing.assert_allclose(played[0].outputs, played[1].outputs, atol=1e-5)


def test_states_carry_over_within_an_episode_and_never_into_the_next():
    _, (first, second) = two_stretches(ActorCritic(hidden=8), KeyLearning(set_sizes=[1, 3], showings=4))
    goes_on = ~first.feedback.is_terminated
    assert 0 < goes_on.sum() < 12
    np.testing.assert_array_equal(second.first_states.any(axis=1), goes_on)
    np.testing.assert_array_equal(second.inputs[goes_on, 0], first.inputs[goes_on, -1])
    assert not second.inputs[~goes_on, 0, -4:].any()  # no last action, and no last reward


def test_a_frozen_agent_is_its_network_on_the_card_and_its_last_action_and_reward():
    model, environment = ActorCritic(hidden=8, steps=7), CardSorting(reward_right=3, reward_wrong=-1).environment()
    agent = model.agent(environment, rng())
    weights = agent.weights()
    steps, probabilities = zip(*Play(environment, agent, rng()).episode(20, seed=0), strict=True)

    inputs = np.zeros((20, 31), np.float32)
    for t, step in enumerate(steps):
        inputs[t, 5 * np.arange(5) + step.observation] = 1
        inputs[t + 1 : t + 2, 25 + step.action] = 1
        inputs[t + 1 : t + 2, 30] = {3: 2, -1: -1}[step.reward]
    outputs = model.network(model.shape_in(environment.task), weights)(torch.tensor(inputs[None]))[0].detach()
    np.testing.assert_allclose(probabilities, outputs[:, :5].softmax(dim=1), atol=1e-5)
    np.testing.assert_equal(agent.weights(), weights)


def test_a_member_is_the_same_alone_and_among_others():
    together, alone = run(f"{CARDS} seeds=3 threads=2"), run(f"{CARDS} seeds=3 first_member=2 threads=1")
    for name in ("training", "trials"):
        pd.testing.assert_frame_equal(
            together.table(name).query("member == 2").reset_index(drop=True), alone.table(name), check_exact=True
        )
    assert together.table("members")["experience"].tolist() == [2 * 24 * 7] * 3
    assert together.table("training")["step_reward"].nunique() > 2


def test_only_test_lr_changes_the_weights_in_the_test():
    untested, frozen, learning = (
        run(f"{CARDS} seeds=1 {keys}").jobs[0].weights()["readout"]
        for keys in ("protocol.max_trials=1", "", "model.test_lr=0.01")
    )
    assert np.array_equal(frozen, untested)
    assert not np.array_equal(learning, untested)


def test_an_object_is_trained_as_the_option_is():
    plan, _ = Planner().plan(["task=wcst", "model=actor_critic"])
    assert assemble(plan.jobs[0].config).model.train == ActorCritic().train


def test_a_member_whose_weights_overflow_has_diverged():
    members = run(f"{CARDS} seeds=1 train.optimizer=sgd train.weight_decay=1 train.lr=1e30").table("members")
    assert members["status"].tolist() == ["diverged"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=orient_recall", "needs a task in which an agent can act"),
        ("task=wcst train.stop_below=0.1", "trained from fresh weights for all its train.epochs"),
        ("task=wcst protocol.practice=5", "trained from fresh weights for all its train.epochs"),
        ("task=ax_cpt protocol.episodes=5", "trained from fresh weights for all its train.epochs"),
        ("task=ax_cpt model.test_lr=0.1", "no model learns during this task's test"),
        ("task=wcst train.epoch_size=null", "no fixed data set"),
    ],
)
def test_what_a_network_cannot_do_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        run(f"model=actor_critic {overrides}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep",
    [
        f"{CARDS} model.noise=0.1 model.test_lr=0.01",
        f"{CARDS} model.noise=0.1 model.test_lr=0.01 backend=torch",
        f"task=rlwm protocol.episodes=3 {TINY}",
        f"task=ax_cpt protocol.test_size=5 protocol.distractors=[3] {TINY}",
        f"task=sentence protocol.epoch_size=5 task.test_sentences=5 {TINY}",
        f"task=gym task.env=CartPole-v1 protocol.episodes=3 protocol.record_trials=true {TINY}",
    ],
)
def test_a_network_that_is_stopped_again_and_again_still_ends_as_it_would_have(sweep, without_reports, monkeypatch):
    sweep = f"{sweep} seeds=2 train.epochs=4 threads=1"
    whole, pause, pauses = run(sweep), MemberRun.pause, []

    def stopping(self, *arguments):
        pause(self, *arguments)
        pauses.append(self.member)
        if len(pauses) % 3 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(MemberRun, "pause", stopping)
    monkeypatch.setattr("wmlab.protocols.rounds._PYTHON_TRIALS_PER_STRETCH", 10)
    with pytest.raises(KeyboardInterrupt):
        run(f"{sweep} checkpoint_seconds=0 hydra.sweep.dir=out")
    results = None
    while results is None:
        assert len(pauses) < 60  # each attempt is shorter than a member's training, so only checkpoints bring progress
        try:
            results = resume("out")
        except KeyboardInterrupt:
            continue
    assert_same_tables(results, whole)
    np.testing.assert_equal(results.jobs[0].weights(), whole.jobs[0].weights())


@pytest.mark.slow
def test_a_network_comes_near_the_ideal_observer_on_rules_that_it_knows_and_not_on_new_ones():
    cards = "task=wcst task.block=30 protocol.rounds=null protocol.max_trials=3000 seeds=1"
    ideal, known, new = (
        1 - run(f"{cards} {keys}").table("members")["total_errors"].item() / 3000
        for keys in ("model=ideal", "model=actor_critic", "model=actor_critic protocol.test_on.rules=5")
    )
    assert ideal - known < 0.03
    assert new < 0.75


class DelayedCue(gymnasium.Env):
    """A cue's sign is shown once, and repeating it two steps later earns 100."""

    observation_space = gymnasium.spaces.Box(-50, 50, (1,))
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.float32([80 * self.cue - 40]), {}

    def step(self, action):
        self.steps += 1
        is_last = self.steps == 3
        return np.zeros(1, np.float32), 100.0 * (is_last and action == self.cue + 1), is_last, False, {}


@pytest.mark.slow
def test_a_network_balances_a_pole_although_its_returns_are_large():
    results = run("task=gym task.env=CartPole-v1 model=actor_critic train.epochs=7 protocol.episodes=10 seeds=1")
    assert results.table("episodes")["reward"].mean() > 200


class Uncompilable(GatedCell):
    def step(self, i, f, z, o, c):
        h, c = super().step(i, f, z, o, c)
        return h + 0 * h.sort(dim=-1).values, c


@pytest.mark.slow
@pytest.mark.parametrize("cell", [GatedCell(), Uncompilable()])
def test_any_cell_learns_to_remember_a_cue_in_a_users_environment(cell, caplog):
    overrides = "protocol=episodes protocol.episodes=100 model=actor_critic model.hidden=8 train.epochs=6 seeds=1"
    members = run(overrides, task=DelayedCue(), gating=cell).table("members")
    assert members["late_reward"].item() >= 90
    assert ("slower torch backend" in caplog.text) == isinstance(cell, Uncompilable)
