"""Every run checks that its parts repeat at the same seed, that its keys matter, and that nothing is dropped."""

from dataclasses import dataclass, field

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import assert_same_tables, write_lab

import wmlab
from wmlab.models.ntask.fused import FusedSorter
from wmlab.models.ntask.model import NTaskLearning
from wmlab.models.stripes.model import StripeGating
from wmlab.testing import check_task

SMALL = "seeds=1", "model.hidden=4", "train.epochs=1", "train.epoch_size=20", "protocol.test_size=10"
EPISODES = "protocol=episodes", "protocol.episodes=4", "protocol.max_steps=5", "seeds=2"


@dataclass
class Recall:
    """Report the first value. `unused` does nothing, and `rare` changes one trial in a thousand."""

    unused: int = 0
    rare: int = 0
    tolerance: float = 0.1
    steps, inputs, outputs, objective, chance = 3, 1, 1, "mse", 1 / 12

    def sample(self, rng, count):
        values = rng.random((count, self.steps, 1))
        values[rng.random(count) < 0.001, 1] = self.rare
        return wmlab.Trials(values, values[:, 0, 0], labels={"unused": np.full(count, self.unused)})

    def score_answers(self, outputs, targets, labels):
        return {"near": np.abs(outputs - targets)[:, 0] < self.tolerance}


class Counting(Recall):
    calls = 0

    def sample(self, rng, count):
        self.calls += 1
        rng.random(self.calls)
        return super().sample(rng, count)


class RarelyUnseeded(Recall):
    def sample(self, rng, count):
        trials = super().sample(rng, count)
        trials.inputs[np.random.random(count) < 1e-6] = 0
        return trials


@dataclass
class DrawsWhenMade(Recall):
    def __post_init__(self):
        self.gain = np.random.default_rng().random()

    def sample(self, rng, count):
        trials = super().sample(rng, count)
        trials.inputs *= self.gain
        return trials


class Weighted(Recall):
    def sample(self, rng, count):
        trials = super().sample(rng, count)
        return wmlab.Trials(trials.inputs, trials.targets, np.full((count, 1), 0.5))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Counting(), "different trials from the same generator"),
        (RarelyUnseeded(), "different trials from the same generator"),
        (Weighted(), "`mask` must hold only true and false"),
    ],
)
def test_a_run_and_the_testing_function_refuse_the_same_tasks(task, message):
    with pytest.raises(wmlab.UserError, match=message):
        wmlab.run(*SMALL, task=task)
    with pytest.raises(wmlab.UserError, match=message):
        check_task(task)


def test_a_task_that_draws_when_it_is_made_is_refused_wherever_it_is_made_again():
    write_lab({"task/drawn.yaml": f"_target_: {__name__}.DrawsWhenMade"})
    assert_same_tables(*(wmlab.run(*SMALL, task=task) for task in [DrawsWhenMade()] * 2))
    with pytest.raises(wmlab.UserError, match="each time that it is made"):
        wmlab.run(*SMALL, "protocol.levels.rare=[0,5]", task=DrawsWhenMade())
    with pytest.raises(wmlab.UserError, match="each time that it is made"):
        wmlab.run(*SMALL, "task=drawn", config_dir="lab")


@pytest.mark.parametrize("key", ["levels.unused=[1,60]", "levels.unused=[60]", "train_on.unused=[1,60]"])
def test_levels_that_change_nothing_are_refused(key):
    with pytest.raises(wmlab.UserError, match=r"task.unused=\d+ and task.unused=\d+ give the same trials and scores"):
        wmlab.run(*SMALL, f"protocol.{key}", task=Recall())


def test_swept_values_that_change_nothing_are_refused():
    with pytest.raises(wmlab.UserError, match=r"Recall\(unused=1\) and task=Recall\(unused=60\) give the same trials"):
        wmlab.run(*SMALL, task=[Recall(unused=1), Recall(unused=60)])
    with pytest.raises(wmlab.UserError, match=r"task.lures=0 and task.lures=0.5 give the same trials"):
        wmlab.run(*SMALL, "task=n_back", "task.letters=2", "task.lures=0,0.5")


def test_a_key_that_shows_rarely_or_only_in_the_scores_is_accepted():
    results = wmlab.run(*SMALL, "protocol.levels.rare=[0,5]", "protocol.levels.tolerance=[0.1,0.2]", task=Recall())
    assert len(results.table("probe")) == 4


def test_a_built_in_tasks_suggested_probe_is_left_out_where_it_is_idle_and_a_typed_one_is_refused():
    without_distractors = "task=orient_recall", "task.distractors=0", "protocol.distractors=[1]", *SMALL
    assert set(wmlab.run(*without_distractors).table("probe")["probe"]) == {"distractors", "updates"}
    with pytest.raises(wmlab.UserError, match=r"protocol.strengths: would have no effect, as there are no distractors"):
        wmlab.run(*without_distractors, "protocol.strengths=[1,2]")


class Lights(gymnasium.Env):
    """Shows a growing number of lights, pays an array without axes, and says at `reset` which action pays."""

    def __init__(self, unused=0, noise=lambda self: self.action_space.sample()):
        self.unused, self.noise = unused, noise
        self.observation_space, self.action_space = spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lights, self.paying = (), int(self.np_random.integers(2))
        return self.lights, {"paying": self.paying}

    def step(self, action):
        self.lights += (self.noise(self),)
        return self.lights, np.array(float(action == self.paying)), False, False, {}


@dataclass
class Told:
    """Makes agents that do what `reset` tells them, or else what `explore` draws."""

    explore: object = None
    shared: list = field(default_factory=list)

    def agent(self, environment, rng):
        return ToldAgent(self, environment)


class ToldAgent:
    def __init__(self, model, environment):
        self.model, self.environment, self.outcomes = model, environment, 0

    def reset(self, info):
        self.paying = info.get("paying", 0)

    def probabilities(self, observation):
        return np.eye(2)[self.model.explore(self) if self.model.explore else self.paying]

    def see_outcome(self, step):
        self.outcomes += 1

    def update(self, step):
        pass


def test_an_agent_gets_the_info_of_reset_in_an_environment_of_sequences_and_array_rewards():
    results = wmlab.run(*EPISODES, "protocol.record_trials=true", task=Lights(), model=Told())
    assert results.table("episodes")["reward"].tolist() == [5] * 8
    assert results.table("trials").filter(like="observation").count(axis=1).head(5).tolist() == [0, 1, 2, 3, 4]


def test_samples_of_a_space_repeat_at_the_same_seed_and_differ_between_members():
    model = Told(lambda agent: agent.environment.action_space.sample())
    first, second = (wmlab.run(*EPISODES, "protocol.record_trials=true", task=Lights(), model=model) for _ in range(2))
    assert_same_tables(first, second)
    assert first.table("trials").groupby("member")["choice"].agg(tuple).nunique() == 2


@pytest.mark.parametrize(
    "explore",
    [
        lambda agent: int(np.random.random() < 1e-6),
        lambda agent: np.random.default_rng().integers(2),
        lambda agent: agent.model.shared.append(0) or min(len(agent.model.shared) // 5, 1),
    ],
    ids=["rarely from the global generator", "without a seed", "from shared state"],
)
def test_an_agent_that_does_not_repeat_itself_is_refused(explore):
    with pytest.raises(wmlab.UserError, match="two agents of Told played differently from the same seed"):
        wmlab.run(*EPISODES, task=Lights(), model=Told(explore))


def test_an_environment_that_does_not_repeat_itself_is_refused():
    with pytest.raises(wmlab.UserError, match="did not repeat itself at the same seed"):
        wmlab.run(*EPISODES, task=Lights(noise=lambda self: np.random.default_rng().integers(2)), model=Told())
    with pytest.raises(wmlab.UserError, match="did not repeat itself at the same seed"):
        wmlab.run("task=gym", "task.env=FrozenLake-v1", "task.options.map_name=null")


def test_the_answer_says_when_two_settings_of_an_environment_gave_identical_tables():
    lake = "task=gym task.env=FrozenLake-v1 seeds=2 protocol.episodes=5 protocol.max_steps=20 model.hrr_length=64"
    idle = wmlab.run(*lake.split(), "task.options.max_episode_steps=50,60").answer()
    assert "identical for task.options.max_episode_steps=50 and task.options.max_episode_steps=60" in idle
    assert "identical" not in wmlab.run(*lake.split(), "task.options.is_slippery=true,false").answer()


def test_an_agent_that_is_being_tested_still_sees_its_outcomes():
    class Watching(ToldAgent):
        def probabilities(self, observation):
            return np.eye(2)[self.outcomes % 2]

    class Model:
        def agent(self, environment, rng):
            return Watching(None, environment)

    overrides = "task=n_back", "seeds=1", "protocol.episodes=2", "protocol.test_size=2", "~protocol.levels"
    trials = wmlab.run(*overrides, "protocol.record_trials=true", model=Model()).table("trials")
    assert (trials["response"] == trials["step"] % 2).all()


class AlwaysLast(FusedSorter):
    def probabilities(self, observation):
        return np.eye(5)[4]


class ChoosesLast(FusedSorter):
    def choose(self, card):
        super().choose(card)
        return 4


class OverridesBoth(AlwaysLast, ChoosesLast):
    pass


def making(method, kind):
    """Return a subclass of n-task learning whose `agent` or `sorter` makes that kind of player."""

    def make(self, environment_or_task, rng):
        return kind(self, getattr(environment_or_task, "task", environment_or_task), rng)

    return type("Mine", (NTaskLearning,), {method: make})(hrr_length=64)


CARDS = "task=wcst", "seeds=1", "protocol.max_trials=30", "protocol.record_trials=true"


@pytest.mark.parametrize("method", ["agent", "sorter"])
@pytest.mark.parametrize("kind", [AlwaysLast, ChoosesLast])
def test_the_method_that_a_subclass_overrides_is_the_one_that_runs(method, kind):
    assert set(wmlab.run(*CARDS, model=making(method, kind)).table("trials")["choice"]) == {4}


def test_a_subclass_that_overrides_both_interfaces_is_refused_by_name():
    with pytest.raises(wmlab.UserError, match="OverridesBoth overrides both `probabilities` and `choose`"):
        wmlab.run(*CARDS, model=making("agent", OverridesBoth))


@pytest.mark.parametrize(
    ("overrides", "answer"),
    [
        ("task=sentence protocol.epochs=1 protocol.epoch_size=5", 3),
        ("task=ax_cpt protocol.episodes=2 protocol.test_size=5 protocol.distractors=[]", 1),
    ],
)
def test_a_method_that_is_replaced_on_a_stripe_agent_wins_over_its_kernel(overrides, answer):
    class Mine(StripeGating):
        def agent(self, environment, rng):
            agent, actions = super().agent(environment, rng), environment.action_space.n
            original = agent.probabilities
            agent.probabilities = lambda observation: 0 * original(observation) + np.eye(actions)[answer]
            return agent

    model = Mine(output_gates=False, hrr_length=64)
    results = wmlab.run(*overrides.split(), "seeds=1", "protocol.record_trials=true", model=model)
    assert set(results.table("trials")["response"]) == {answer}
