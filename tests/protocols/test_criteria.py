"""What counts as learned: each task's simple wrong strategies fail, and a typical person's accuracy passes."""

import os
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.criteria import ClearlyBetterThanChance
from wmlab.core.objectives import CLASSES, SQUARED_ERROR
from wmlab.people.card import published_people
from wmlab.protocols.levels import task_at_levels
from wmlab.tasks.sequences.ax_cpt import AxCpt
from wmlab.tasks.sequences.colour_arrays import ChangeDetection, ContinuousReport
from wmlab.tasks.sequences.digits import SequentialDigits
from wmlab.tasks.sequences.n_back import NBack
from wmlab.tasks.sequences.one_two_ax import OneTwoAx
from wmlab.tasks.sequences.orientations import Orientations
from wmlab.tasks.sequences.serial_recall import SerialRecall


def peoples_error(task, level):
    errors = published_people().query("kind == 'error'").set_index(["task", "level"])["mean"]
    return errors.to_dict()[task, level]


def has_learned(task, strategy, **trained):
    """Judge a strategy, which gives (trials, scored steps) classes, or values with a third axis."""
    criterion, easy_levels = task.learning_criterion(trained)
    easy, rng = task_at_levels(task, "task", easy_levels), np.random.default_rng(0)
    trials = easy.sample(rng, 3000)
    answers = np.asarray(strategy(trials, rng))
    outputs = answers if task.objective == "mse" else np.eye(task.outputs)[answers.astype(int)]
    return criterion.is_met(criterion.tally(trials, outputs[trials.mask]), easy.chance)


def right_with(accuracy, classes=2):
    def strategy(trials, rng):
        targets = trials.targets[..., 0]
        wrong = (targets + rng.integers(1, classes, size=targets.shape)) % classes
        return np.where(rng.random(targets.shape) < accuracy, targets, wrong)

    return strategy


def symbols(trials, lag=0):
    return np.roll(trials.inputs.argmax(axis=2), lag, axis=1)


def seen_within(*lags):
    return lambda trials, rng: np.any([symbols(trials) == symbols(trials, lag) for lag in lags], axis=0)


def last_digit(trials):
    steps = np.maximum.accumulate(np.where(symbols(trials) < 2, np.arange(trials.scored_steps), 0), axis=1)
    return np.take_along_axis(symbols(trials), steps, axis=1)


def colours(trials, step):
    return trials.inputs[:, step].reshape(len(trials), -1, 3)[..., :2]


def was_anywhere(trials, rng):
    shown = colours(trials, -1).sum(axis=1, keepdims=True)
    return ~np.isclose(colours(trials, 0), shown, atol=1e-4).all(axis=2).any(axis=1, keepdims=True)


def with_angular_noise(degrees):
    def strategy(trials, rng):
        angles = np.arctan2(trials.targets[..., 1], trials.targets[..., 0])
        angles += rng.normal(0, np.radians(degrees) * np.sqrt(np.pi / 2), angles.shape)
        return np.stack([np.cos(angles), np.sin(angles)], axis=2)

    return strategy


def holding_the_first(count):
    def strategy(trials, rng):
        targets = trials.targets[..., 0]
        return np.where(np.arange(targets.shape[1]) < count, targets, rng.integers(10, size=targets.shape))

    return strategy


def first_cued_value(trials, rng):
    first = trials.inputs[..., 1].argmax(axis=1)
    return (trials.inputs[np.arange(len(trials)), first, 0] + 0.5)[:, None, None]


WRONG = {
    "recall: the mean of all values": (Orientations(distractors=1), lambda t, _: t.inputs.mean(1)[:, None, :1]),
    "addition: one of the two values": (Orientations(updates=2), first_cued_value),
    "n-back: always no": (NBack(), right_with(0.5)),
    "n-back: any of the last two": (NBack(), seen_within(1, 2)),
    "n-back: any of the last three": (NBack(), seen_within(1, 2, 3)),
    "AX-CPT: the probe alone": (AxCpt(bx_rate=0.03), lambda t, _: symbols(t) == 2),
    "AX-CPT: the cue alone": (AxCpt(ay_rate=0.03), lambda t, _: symbols(t, 4) == 0),
    "1-2-AX: no digit": (OneTwoAx(), lambda t, _: np.isin(symbols(t), (5, 6)) & (symbols(t, 1) == symbols(t) - 3)),
    "1-2-AX: no first letter": (OneTwoAx(), lambda t, _: symbols(t) - 5 == last_digit(t)),
    "1-2-AX: no second letter": (OneTwoAx(), lambda t, _: symbols(t, 1) - 2 == last_digit(t)),
    "report: the mean colour": (ContinuousReport(), lambda t, _: colours(t, 0).sum(axis=1, keepdims=True)),
    "change: no places": (ChangeDetection(), was_anywhere),
    "change: one item of two": (ChangeDetection(), right_with(0.75)),
    "serial recall: two items": (SerialRecall(length=5), holding_the_first(2)),
    "serial recall: any order": (SerialRecall(length=5), lambda t, rng: rng.permuted(t.targets[..., 0], axis=1)),
}
GOOD = {
    "recall": (Orientations(), lambda t, rng: t.targets + rng.normal(0, 0.1, t.targets.shape)),
    "n-back": (NBack(), right_with(1 - peoples_error("n_back", "2"))),
    "AX-CPT": (AxCpt(no_go_rate=0.1), right_with(1 - peoples_error("ax_cpt", "BX"), classes=3)),
    "1-2-AX": (OneTwoAx(), right_with(0.85)),
    "report": (ContinuousReport(), with_angular_noise(peoples_error("continuous_report", "2"))),
    "change": (ChangeDetection(), right_with(1 - peoples_error("change_detection", "2"))),
    "serial recall": (SerialRecall(length=5), right_with(1 - peoples_error("serial_recall", "5"), classes=10)),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_simple_wrong_strategy_has_not_learned(name):
    assert not has_learned(*WRONG[name])


@pytest.mark.parametrize("name", GOOD)
def test_a_typical_person_has_learned(name):
    assert has_learned(*GOOD[name])


def test_a_mixture_is_judged_at_its_easy_end():
    assert NBack(cues=4).learning_criterion({"n": [2, 3, 4]})[1] == {"n": 2}
    assert ContinuousReport().learning_criterion({"set_size": [1, 4, 8]})[1] == {"set_size": 2}
    assert ContinuousReport().learning_criterion({"set_size": [1]})[1] == {"set_size": 1}
    assert SerialRecall().learning_criterion({"length": [5, 13]})[1] == {"length": 5}


@pytest.mark.skipif("WMLAB_MNIST" not in os.environ, reason="needs the MNIST files")
def test_telling_digits_by_their_ink_alone_has_not_learned():
    _, test = SequentialDigits(data_dir=os.environ["WMLAB_MNIST"]).load()
    ink = test.pixels.sum(axis=(1, 2)) // 1000
    accuracy = sum(np.bincount(test.labels[ink == amount]).max() for amount in np.unique(ink)) / len(ink)
    share = Planner().plan(["task=seq_mnist"], fetch_data=False)[0].jobs[0].setting("protocol.learned_below")
    assert 0.2 < accuracy < 1 - share * 0.9


@pytest.mark.parametrize(("accuracy", "least", "most"), [(0.5, 0, 0.01), (0.6, 0.95, 1)])
def test_a_users_task_asks_for_clearly_better_than_chance(accuracy, least, most):
    criterion, rng, verdicts = ClearlyBetterThanChance(CLASSES, 2), np.random.default_rng(0), []
    for _ in range(200):
        # Each trial's ten answers are one answer repeated, and so are no more evidence than one.
        targets = rng.integers(2, size=(1000, 1))
        answers = np.where(rng.random((1000, 1)) < accuracy, targets, 1 - targets)
        trials = wmlab.Trials(np.zeros((1000, 10, 1)), np.tile(targets, 10))
        verdicts.append(criterion.is_met(criterion.tally(trials, np.eye(2)[np.tile(answers, 10).ravel()]), 0.5))
    assert least <= np.mean(verdicts) <= most


def test_a_constant_answer_does_not_beat_a_chance_that_is_stated_too_high():
    criterion, targets = ClearlyBetterThanChance(SQUARED_ERROR, 1), np.random.default_rng(0).random(1000)
    trials = wmlab.Trials(np.zeros((1000, 1, 1)), targets)
    assert not criterion.is_met(criterion.tally(trials, np.full((1000, 1), 0.5)), 1 / 6)
    assert criterion.is_met(criterion.tally(trials, 0.4 + targets[:, None] / 5), 1 / 6)


@dataclass(frozen=True)
class Policy:
    """Makes agents that take one action with some probability, and otherwise any."""

    action: int = 0
    sureness: float = 0

    def agent(self, environment, rng):
        actions = environment.action_space.n
        policy = (1 - self.sureness) / actions + self.sureness * np.eye(actions)[self.action]
        return type("Agent", (), {"probabilities": lambda self, _: policy, "update": lambda self, step: None})()


def share_learned(overrides, **parts):
    return (wmlab.run(*overrides.split(), **parts).table("members")["status"] == "ok").mean()


BY_TRIALS = "task=wcst seeds=10 protocol.rounds=null protocol.max_trials=500"


@pytest.mark.parametrize(
    ("overrides", "model"),
    [
        (BY_TRIALS, Policy(4, 0.8)),
        (BY_TRIALS, Policy(0, 1)),
        (f"{BY_TRIALS} task.block=10", Policy(0, 1)),
        (f"{BY_TRIALS} task.block=10 task.rules=2 task.dimensions=2", Policy()),
        ("task=wcst seeds=10 model.atrs=1 protocol.rounds=30", None),
    ],
)
def test_a_card_sorter_that_does_not_track_the_rule_has_not_learned(overrides, model):
    assert share_learned(overrides, model=model) == 0


@pytest.mark.parametrize(
    "overrides", ["model=ntl", "model=ideal task.rules=1", "model=ideal task.block=30 task.validity=0.8"]
)
def test_a_card_sorter_that_tracks_the_rule_has_learned(overrides):
    assert share_learned(f"task=wcst seeds=10 {overrides}") >= 0.9


class Bandit(gymnasium.Env):
    """Ten pulls of two arms, which pay with chances of 0.8 and 0.2. If `swaps`, a light shows when they are swapped."""

    def __init__(self, swaps=False):
        self.swaps = swaps
        self.observation_space, self.action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pulls, self.best = 0, int(self.swaps and self.np_random.random() < 0.2)
        return self.best, {}

    def step(self, action):
        self.pulls += 1
        return (
            self.best,
            float(self.np_random.random() < (0.8 if action == self.best else 0.2)),
            self.pulls == 10,
            False,
            {},
        )


def test_random_agents_have_not_learned_in_ten_episodes():
    assert share_learned("protocol=episodes protocol.episodes=10 seeds=100", task=Bandit(), model=Policy()) <= 0.03


def test_keeping_to_the_best_action_is_learning_only_where_there_is_nothing_to_see():
    overrides = "protocol=episodes protocol.episodes=100 seeds=5"
    assert share_learned(overrides, task=Bandit(), model=Policy(0, 0.96)) == 1
    assert share_learned(overrides, task=Bandit(swaps=True), model=Policy(0, 1)) == 0


def test_an_interval_of_returns_stays_within_those_that_an_episode_gave():
    results = wmlab.run("protocol=episodes", "protocol.episodes=10", "seeds=2", task=Bandit(), model=Policy(0, 0.9))
    row = results.summary().query("metric == 'late_reward'").iloc[0]
    assert 0 <= row["low"] < row["mean"] < row["high"] == 10


def test_the_criterion_is_stated_wherever_members_are_counted():
    results = wmlab.run("task=wcst", "seeds=2", "protocol.rounds=3")
    section = results.sections[0]
    for text in (results.answer(), results.latex(), *(figure.caption for figure in list(section.figures())[:2])):
        assert "counts as having learned if it finished its run, and most of its late choices" in text
