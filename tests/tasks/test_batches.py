"""Each batched form against the single environment that agents are tested in."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from wmlab.core.batches import RUNNING, TERMINATED, TRUNCATED
from wmlab.core.errors import SettingError
from wmlab.tasks.batch_forms import batch_of, batch_of_sentences, scripts_of_symbols
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.key_learning import KeyLearning
from wmlab.tasks.environments.observations import ObservationCode
from wmlab.tasks.environments.scripted_batch import ScriptedEpisodes
from wmlab.tasks.environments.sentences import Sentences, SentenceTask
from wmlab.tasks.environments.vector_batch import VectorBatch
from wmlab.tasks.sequences.ax_cpt import AxCpt
from wmlab.tasks.sequences.decisions import SymbolTrials


def rng(seed=0):
    return np.random.default_rng(seed)


def assert_plays_alike(episodes, row, environment, first_observation, most_steps=np.inf):
    """Take random actions in all rows, and those of one row in the environment too, until its episode ends."""
    code, now, action_rng = ObservationCode(environment), episodes.now, rng(1)
    np.testing.assert_array_equal(now.observations[row], code.encode(first_observation))
    steps = 0
    while now.endings[row] == RUNNING:
        actions = action_rng.integers(environment.action_space.n, size=len(now.endings))
        episodes.step(actions)
        observation, reward, terminated, truncated, _ = environment.step(actions[row])
        steps += 1
        np.testing.assert_array_equal(now.observations[row], code.encode(observation))
        assert now.rewards[row] == reward
        is_cut = truncated or steps == most_steps
        assert now.endings[row] == (TERMINATED if terminated else TRUNCATED if is_cut else RUNNING)


@pytest.mark.parametrize("task", [CardSorting(streak=1, reward_wrong=-2), CardSorting(block=4, validity=0.7)])
def test_a_batch_of_cards_is_the_single_game(task):
    environment, game_rng = task.environment(), rng()
    task.game(game_rng, 1)  # the batch draws one game for its scratch space
    card, _ = environment.reset(options={"game": task.game(game_rng, 1)})
    assert_plays_alike(batch_of(task, 1, 80, rng()).restart(), 0, environment, card, most_steps=80)


def test_each_game_of_a_batch_has_its_own_rule():
    games = batch_of(CardSorting(), 300, 50, rng()).restart()
    games.step(np.zeros(300, np.int64))
    first_rewards = games.now.rewards.copy()
    games.step(np.zeros(300, np.int64))
    assert 0.25 < first_rewards.mean() < 0.42
    np.testing.assert_array_equal(games.now.rewards, first_rewards)


@pytest.mark.parametrize("most_steps", [5, 100])
def test_a_batch_of_picture_blocks_is_the_single_block(most_steps):
    task, block_rng = KeyLearning(showings=3), rng()
    environment = task.environment()
    *_, last_block = [task.block(set_size, block_rng) for set_size in block_rng.choice(task.set_sizes, 3)]
    picture, _ = environment.reset(options={"block": last_block})
    assert_plays_alike(batch_of(task, 3, most_steps, rng()).restart(), 2, environment, picture, most_steps)


def test_scripts_of_symbols_are_the_single_trial():
    task = AxCpt()
    environment, trials = task.environment(), SymbolTrials.of(task.sample(rng(), 3))
    symbol, _ = environment.reset(options={"trial": [rows[1] for rows in trials]})
    assert_plays_alike(ScriptedEpisodes.at_start(scripts_of_symbols(trials, 2), task.inputs), 1, environment, symbol)


def test_a_batch_of_sentences_is_the_single_episode():
    task, sentences = SentenceTask(words=2), Sentences(np.array([[0, 1, 1], [1, 0, 1]]))
    roles, words = task.random_episodes(rng(), sentences, 6)
    for row in range(6):
        environment = task.environment()
        word, _ = environment.reset(options={"episode": (roles[row], words[row])})
        assert_plays_alike(batch_of_sentences(task, sentences, 6, rng()).restart(), row, environment, word)


class Corridor(gymnasium.Env):
    """Action 5 ends the episode, and action 6 walks on. It truncates at place 3."""

    observation_space = spaces.Box(0, 4, (1,))
    action_space = spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place += 1
        return np.float32([self.place]), float(action), action == 5, self.place == 3, {}


def test_a_vector_keeps_the_last_observation_and_restarts_only_what_ended():
    batch = batch_of(Corridor(), 3, 10, rng())
    episodes = batch.restart()
    episodes.step(np.array([0, 1, 1]))
    episodes.step(np.array([1, 1, 1]))
    assert episodes.now.endings.tolist() == [TERMINATED, RUNNING, RUNNING]
    assert episodes.now.observations[:, 0].tolist() == [0.25, 0.5, 0.5]

    episodes = pickle.loads(pickle.dumps(batch)).restart()
    assert episodes.now.observations[:, 0].tolist() == [0, 0.5, 0.5]
    episodes.step(np.array([1, 1, 0]))
    assert episodes.now.endings.tolist() == [RUNNING, TRUNCATED, TERMINATED]
    assert episodes.now.observations[:, 0].tolist() == [0.25, 0.75, 0.75]
    assert episodes.now.rewards.tolist() == [6, 6, 5]


def test_a_vector_truncates_at_the_limit_of_the_protocol():
    episodes = batch_of(Corridor(), 1, 1, rng()).restart()
    episodes.step(np.array([1]))
    assert episodes.now.endings.tolist() == [TRUNCATED]


def test_a_subclass_of_a_task_is_played_in_its_own_environment():
    class Mine(KeyLearning):
        def environment(self):
            return Corridor()

    assert isinstance(batch_of(Mine(), 2, 10, rng()), VectorBatch)


class Showing:
    def __init__(self, space):
        self.observation_space = space


@pytest.mark.parametrize(
    ("space", "observation", "vector"),
    [
        (spaces.Discrete(3, start=-1), 0, [0, 1, 0]),
        (
            spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 3])]),
            (1, np.array([0, 2])),
            [0, 1, 1, 0, 0, 0, 1],
        ),
        (spaces.Box(0, 255, (2, 1), np.uint8), np.uint8([[255], [51]]), [1, 0.2]),
        (spaces.Box(np.float32([-0.5, -np.inf, -3e38]), np.float32([0.1, np.inf, 3e38])), [-0.25, 7, 9], [-0.5, 7, 9]),
        (spaces.Dict(cue=spaces.MultiBinary(2), place=spaces.Discrete(2)), {"place": 1, "cue": [1, 0]}, [1, 0, 0, 1]),
    ],
)
def test_observations_become_vectors(space, observation, vector):
    code = ObservationCode(Showing(space))
    assert code.size == len(vector)
    np.testing.assert_allclose(code.encode(observation), vector, rtol=1e-6)


def test_observations_of_varying_size_are_refused():
    with pytest.raises(SettingError, match="needs ones of a fixed size"):
        ObservationCode(Showing(spaces.Sequence(spaces.Discrete(2))))
