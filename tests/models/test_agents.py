"""The one interface: stepping, replay, and the Gymnasium forms of the tasks."""

from dataclasses import dataclass

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, assert_same_tables

import wmlab
from wmlab.core.play import Play
from wmlab.models.ntask.model import NTaskLearning
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.gym_task import GymTask
from wmlab.tasks.environments.sentences import SentenceEpisodes, SentenceTask
from wmlab.tasks.sequences.ax_cpt import AxCpt
from wmlab.tasks.sequences.n_back import NBack
from wmlab.tasks.sequences.one_two_ax import OneTwoAx
from wmlab.testing import check_agent, check_environment

EXAMPLES = ROOT / "examples"
NOISY = "task=wcst task.validity=0.9 task.block=20"
PAIRS = [
    "task=wcst model=ntl_dynamic model.hrr_length=128 model.add_below=0.9",
    f"{NOISY} model=ntl_belief model.hrr_length=128 task.reward_wrong=-1",
    f"{NOISY} model=ideal",
    "task=sentence model=ig model.hrr_length=128",
    "task=sentence model=igog_aa model.hrr_length=128 model.epsilon=0.3",
    "task=one_two_ax model=ig model.hrr_length=128 model.gates_see_memory=true",
]

if "CliffWalking-v1" not in gymnasium.registry:  # the Gymnasium that NeuroGym needs has it as v0
    gymnasium.register("CliffWalking-v1", gymnasium.spec("CliffWalking-v0").entry_point)


def run(overrides, **parts):
    return wmlab.run(*overrides.split(), config_dir=EXAMPLES, **parts)


@pytest.mark.parametrize(
    "task",
    [CardSorting(validity=0.8, block=5), SentenceTask(), AxCpt(no_go_rate=0.1), OneTwoAx(), NBack(), GymTask()],
    ids=repr,
)
def test_every_environment_passes_gymnasiums_checker(task):
    check_environment(task)


def test_the_checks_can_fail():
    class Unseeded(Corridor):
        def reset(self, *, seed=None, options=None):
            return 0, {}

    class Shared(Fixed):
        def agent(self, environment, rng):
            self.made = getattr(self, "made", 0) + 1
            return Fixed(np.eye(5)[self.made % 5])

    with pytest.raises(wmlab.UserError, match="Gymnasium's checker"):
        check_environment(Unseeded())
    with pytest.raises(wmlab.UserError, match="played differently from the same seed"):
        check_agent(Shared(None))


@pytest.mark.parametrize("pair", PAIRS)
def test_both_backends_can_be_stepped_and_give_the_same_probabilities(pair):
    def stepped(backend):
        agent, environment = wmlab.agent(*pair.split(), f"backend={backend}")
        rng = np.random.default_rng(0)
        return np.array([p for seed in range(25) for _, p in Play(environment, agent, rng).episode(20, seed=seed)])

    fused, literal = stepped("fused"), stepped("literal")
    assert len(np.unique(literal.argmax(axis=1))) > 1
    np.testing.assert_allclose(fused, literal, atol=2e-3)


@pytest.mark.parametrize("model", ["ntl model.epsilon=0", "ntl_belief model.epsilon=0", "ideal"])
def test_a_replay_of_a_members_trials_gives_its_choices_and_weights(model):
    pair = f"{NOISY} model={model}"
    results = run(f"{pair} seeds=2 protocol.rounds=null protocol.max_trials=300 protocol.record_trials=true")
    trials, (agent, _) = results.table("trials").query("member == 1"), wmlab.agent(*pair.split(), member=1)
    for card, choice, reward in zip(
        trials.filter(like="card_").to_numpy(), trials["choice"], trials["reward"], strict=True
    ):
        assert agent.probabilities(card)[choice] == 1
        agent.update(wmlab.Step(card, choice, reward))
    for name, rows in results.jobs[0].weights().items():
        np.testing.assert_allclose(agent.weights()[name], rows[1], atol=1e-6)


@pytest.mark.parametrize("backend", ["fused", "literal"])
def test_an_agent_learns_from_the_action_that_was_taken_not_from_its_own(backend):
    agent, _ = wmlab.agent("task=wcst", "model.atrs=1", "model.bias=0", f"backend={backend}")
    card = [0, 1, 2, 3, 4]
    other = (agent.probabilities(card).argmax() + 1) % 5
    for _ in range(5):
        agent.update(wmlab.Step(card, other, 1))
    assert agent.probabilities(card).argmax() == agent.choose(card) == other
    for step in (wmlab.Step([0, 1, 2, 3, 5], 0, 1), wmlab.Step(card, 5, 1), wmlab.Step(card[1:], 0, 1)):
        with pytest.raises(wmlab.UserError, match=r"observation|action"):
            agent.update(step)


def test_the_default_sorter_has_choose_and_learn_and_they_play_as_its_kernel_does():
    @dataclass(frozen=True)
    class Wrapping:
        def sorter(self, task, rng):
            inner = NTaskLearning(epsilon=0.1).sorter(task, rng)
            return type("Stepped", (), {"choose": inner.choose, "learn": inner.learn})()

    small = "task=wcst seeds=2 protocol.rounds=3"
    pd.testing.assert_frame_equal(
        run(small, model=Wrapping()).table("rounds"), run(f"{small} model.epsilon=0.1").table("rounds")
    )


@dataclass
class Fixed:
    own: object

    def agent(self, environment, rng):
        return self

    def probabilities(self, observation):
        return self.own

    def update(self, step):
        pass


@pytest.mark.parametrize(
    ("task", "actions", "measure", "expected"),
    [
        ("wcst task.block=10 protocol.rounds=null protocol.max_trials=5000", 5, "late_accuracy", 0.2),
        ("sentence protocol.epochs=1 task.test_sentences=300", 11, "test_accuracy", 1 / 11),
        ("ax_cpt protocol.episodes=100 protocol.test_size=5 protocol.distractors=[1]", 2, "training_errors", 0.5),
    ],
)
def test_one_agent_takes_every_kind_of_task(task, actions, measure, expected):
    results = run(f"task={task} seeds=1 protocol.record_trials=true", model=Fixed([1 / actions] * actions))
    assert results.table("members")[[measure, "status"]].iloc[0].tolist() == [
        pytest.approx(expected, rel=0.35),
        "not_learned",
    ]
    assert {"trial", "correct"} < set(results.table("trials"))


@pytest.mark.parametrize("own", [[1, 1, 1, 1], [0.5, 0.5], [2, -1, 0, 0]])
def test_what_are_no_probabilities_are_refused_before_the_run(own, monkeypatch):
    monkeypatch.setattr("wmlab.api.sweeps.compute", None)
    with pytest.raises(wmlab.UserError, match="`probabilities` must return 4"):
        run("task=gym", model=Fixed(own))


class Corridor(gymnasium.Env):
    """It never ends, pays 1 at each step, and numbers its one action 7."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(1, start=7)

    def __init__(self, ends=False):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action == 7), self.ends, False, {}


@pytest.mark.parametrize(("ends", "value"), [(True, 1), (False, 1 / (1 - 0.5))])
def test_truncation_is_not_termination(ends, value):
    keys = "protocol=episodes", "model=ntl", "model.atrs=1", "model.discount=0.5", "model.lr=0.5"
    agent, environment = wmlab.agent(*keys, task=Corridor(ends))
    steps = [step for _ in range(60) for step, _ in Play(environment, agent, np.random.default_rng(0)).episode(1)]
    assert {(step.terminated, step.truncated) for step in steps} == {(ends, not ends)} and len(steps) == 60
    agent.probabilities(0)
    assert agent._values().item() == pytest.approx(value, abs=1e-3)


@pytest.mark.slow
def test_the_median_member_walks_the_cliff():
    results = run("task=gym seeds=3 protocol.record_trials=true")
    assert results.table("members")["late_reward"].median() >= -20
    assert results.table("learning").iloc[0].tolist() == [0, 13, results.table("episodes")["reward"][:13].mean()]
    episodes, trials = results.table("episodes"), results.table("trials").groupby(["member", "episode"])["reward"]
    assert episodes[["reward", "steps"]].to_numpy().tolist() == trials.agg(["sum", "size"]).to_numpy().tolist()


def test_walking_into_a_wall_beats_falling_off_the_cliff_but_is_not_learning():
    members = run("task=gym model.lr=0 seeds=3 protocol.episodes=3 protocol.max_steps=200").table("members")
    assert set(members["status"]) == {"not_learned"} and set(members["chance"]) == {-200}


def test_an_observation_that_is_changed_in_place_is_recorded_as_it_was():
    class Counting(Corridor):
        observation_space = gymnasium.spaces.Dict(count=gymnasium.spaces.Discrete(9))

        def reset(self, *, seed=None, options=None):
            self.seen = {"count": 0}
            return self.seen, {}

        def step(self, action):
            self.seen["count"] += 1
            return self.seen, 0, False, False, {}

    keys = "model=ntl seeds=1 protocol.episodes=1 protocol.max_steps=3 protocol.record_trials=true"
    assert run(f"protocol=episodes {keys}", task=Counting()).table("trials")["observation"].tolist() == [0, 1, 2]
    with pytest.raises(wmlab.UserError, match="protocol=episodes"):
        run("model=ntl", task=Counting())


@pytest.mark.parametrize("task", ["sentence", "ax_cpt"])
def test_stripes_refuse_to_learn_from_a_step_that_they_have_not_seen(task):
    agent, environment = wmlab.agent(f"task={task}", "model=ig", "protocol=episodes")
    with pytest.raises(wmlab.UserError, match="`probabilities`"):
        agent.update(wmlab.Step(environment.reset(seed=0)[0], 0, 0))


def test_episodes_that_a_kernel_would_index_out_of_bounds_are_refused():
    agent, _ = wmlab.agent("task=sentence", "model=ig")
    for roles, words in (([1, 2, 3, 1], [0, 0, 0, 0]), ([0, 1, 2, 0], [10, 2, 3, 10]), ([0, 1, 0], [1, 2, 1])):
        with pytest.raises(wmlab.UserError, match="episodes"):
            agent.play(SentenceEpisodes(np.array([roles]), np.array([words])), True)


def test_tuples_of_observations_work_and_members_depend_only_on_their_seed():
    small = "task=gym task.env=Blackjack-v1 model=ntl,q_table seeds=3 protocol.episodes=30 protocol.record_trials=true"
    assert_same_tables(run(small), run(f"{small} shards=2"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=gym task.env=CartPole-v1", "observations are a Box"),
        ("task=gym task.env=Pendulum-v1", "needs a Discrete space"),
        ("task=gym task.env=ClifWalking-v1", "Did you mean"),
        ("task=gym task.options.slipery=true", "task.options"),
        ("task=gym model=ideal", "does not fit"),
        ("task=gym model=ntl_dynamic", "only on card sorting"),
        ("task=ax_cpt model=igog", "does not fit"),
        ("task=wcst model=rnn task.validity=0.8", "told the right answer"),
        ("task=wcst model.discount=0.5", "no effect"),
        ("task=sentence model.gates_see_memory=true", "no effect"),
    ],
)
@pytest.mark.slow
def test_a_misfit_is_refused_by_its_cause(overrides, message):
    with pytest.raises(wmlab.UserError, match=message):
        run(overrides)


def test_several_atrs_follow_a_goal_that_moves_and_one_does_not():
    rewards = run("task=moving_goal model.atrs=1,2 seeds=1 protocol.episodes=500 protocol.max_steps=20").table(
        "members"
    )
    assert rewards["late_reward"][1] > 0.7 > rewards["late_reward"][0]


class RemembersItsCalls:
    def __init__(self):
        self.calls = []

    def reset(self, info):
        self.calls.append(info)

    def probabilities(self, observation):
        return [0.25, 0.75]

    def see_outcome(self, step):
        self.calls.append(step.reward)

    def update(self, step):
        pass


def test_replay_starts_each_episode_and_shows_each_outcome():
    agent = RemembersItsCalls()
    steps = [wmlab.Step(0, 0, reward=1), wmlab.Step(0, 1, reward=2, terminated=True), wmlab.Step(0, 1, reward=3)]
    assert wmlab.replay(agent, steps).tolist() == [0.25, 0.75, 0.75]
    assert agent.calls == [{}, 1, 2, {}, 3]


@pytest.mark.parametrize("reward", [np.nan, None, "1"])
def test_replay_refuses_a_step_without_a_reward(reward):
    with pytest.raises(wmlab.UserError, match="Step 1 has the reward"):
        wmlab.replay(RemembersItsCalls(), [wmlab.Step(0, 0, reward=1), wmlab.Step(0, 0, reward)])
