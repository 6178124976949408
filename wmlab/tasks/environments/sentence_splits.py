"""The thesis's four ways to divide sentences between training and test.

An array `words` holds sentences. It has a row for each sentence, with the word in each role.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.settings import Count, Settings
from wmlab.tasks.environments.sentences import Sentences, SentenceTask

AGENT = 0  # the first role of a sentence
_FIRST_DRAWS_PER_SENTENCE = 4  # how many candidates to draw at first for each sentence of a set
_MOST_DRAWS = 400_000  # the limit to which the number of candidates grows


class Split(Settings, ABC):
    """A rule for which sentences may be trained on, and a rule for which may be tested.

    The sentences that each rule allows are counted beforehand, so a draw always ends.
    """

    @abstractmethod
    def sizes(self, task: SentenceTask) -> tuple[int, int]:
        """Return how many sentences the training rule allows, and how many are left for the test."""

    @abstractmethod
    def trains_on(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Say of each sentence whether the training rule allows it."""

    @abstractmethod
    def test_candidates(self, task: SentenceTask, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw up to `count` sentences, uniformly from those that the test rule allows.

        They are built to fit the rule, because drawing any sentences and rejecting the others could take years.
        """

    def vocabulary(self, task: SentenceTask) -> np.ndarray:
        """Return how many words, counted from the first, each role takes in training."""
        return np.full(task.roles, task.words)

    def queried(self, task: SentenceTask, words: np.ndarray) -> np.ndarray | None:
        """Return the role to query in each test sentence, or None if any role may be queried."""
        return None

    def require_possible(self, task: SentenceTask) -> None:
        """Raise `SettingError` unless this split can give the numbers of sentences that the task asks for."""
        vocabulary = self.vocabulary(task)
        if vocabulary.min() < 1:
            raise SettingError("protocol.split.held_out", f"must be less than task.words, {task.words}.")
        setting = f"with task.words={task.words} and task.roles={task.roles}, this split"
        asked = {"train_sentences": task.train_sentences, "test_sentences": task.test_sentences}
        for (key, count), available in zip(asked.items(), self.sizes(task), strict=True):
            if count > available:
                raise SettingError(
                    f"task.{key}",
                    f"{count} were asked for, but {setting} has only {available}. Ask for fewer, or raise task.words.",
                )
        needed = vocabulary.max()
        if task.train_sentences < needed:
            raise SettingError(
                "task.train_sentences", f"{setting} needs {needed} or more to show each word in each role."
            )

    def draw(self, task: SentenceTask, rng: np.random.Generator) -> tuple[Sentences, Sentences]:
        """Draw the training sentences and the test sentences, all of them distinct."""
        self.require_possible(task)
        vocabulary = self.vocabulary(task)

        def training_candidates(count: int) -> np.ndarray:
            words = rng.integers(vocabulary, size=(count, task.roles))
            return words[self.trains_on(task, words)]

        cover = _covering_sentences(task, vocabulary, rng)
        train = _filled_up(cover, task.train_sentences, training_candidates)
        total = len(train) + task.test_sentences
        train_and_test = _filled_up(train, total, lambda count: self.test_candidates(task, rng, count))
        test = train_and_test[len(train) :]
        return Sentences(train), Sentences(test, self.queried(task, test))


@dataclass(frozen=True)
class Standard(Split):
    """The split in which training has every word in every role, and the test has new combinations of them."""

    def sizes(self, task: SentenceTask) -> tuple[int, int]:
        """Count all sentences for training, and for the test those that are not drawn for training."""
        sentences = task.words**task.roles
        return sentences, sentences - task.train_sentences

    def trains_on(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Allow every sentence."""
        return np.ones(len(words), bool)

    def test_candidates(self, task: SentenceTask, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw any sentences."""
        return rng.integers(task.words, size=(count, task.roles))


@dataclass(frozen=True)
class Anticorrelation(Split):
    """The split in which a pair of words meets in every test sentence, and in no training sentence.

    Word k is paired with word k + words // 2.
    """

    def sizes(self, task: SentenceTask) -> tuple[int, int]:
        """Count the sentences in which no pair meets, and those in which one does."""
        pairs, unpaired = divmod(task.words, 2)
        # Inclusion and exclusion over the pairs, each of which may lend one of its two words.
        without_meeting = sum(
            comb(pairs, k) * 2**k * (-1) ** (pairs - k) * (k + unpaired) ** task.roles for k in range(pairs + 1)
        )
        return without_meeting, task.words**task.roles - without_meeting

    def trains_on(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Allow the sentences in which no pair meets."""
        return self._meetings(task, words) == 0

    def test_candidates(self, task: SentenceTask, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw sentences, and put the words of a random pair in two random roles of each."""
        half = task.words // 2
        words = rng.integers(task.words, size=(count, task.roles))
        roles_of_pair = rng.random(words.shape).argsort(axis=1)[:, :2]
        pair = rng.integers(half, size=(count, 1)) + np.array([0, half])
        np.put_along_axis(words, roles_of_pair, pair, axis=1)
        # A sentence with m meetings can be made in m ways, so one in m is kept.
        return words[rng.random(count) * self._meetings(task, words) < 1]

    def _meetings(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Count, in each sentence, the pairs of roles that hold a pair of words."""
        half = task.words // 2
        first, second = words[:, :, None], words[:, None, :]
        return ((first < half) & (second == first + half)).sum(axis=(1, 2))


@dataclass(frozen=True)
class Combinatorial(Split):
    """The split in which the last `held_out` words take the agent's role only in the test, which queries that role."""

    #: The number of words that fill the first role of a sentence in the test, but never in training.
    held_out: Count = 2

    def sizes(self, task: SentenceTask) -> tuple[int, int]:
        """Count the sentences whose agent is not a held-out word, and those whose agent is."""
        sentences_per_agent = task.words ** (task.roles - 1)
        return (task.words - self.held_out) * sentences_per_agent, self.held_out * sentences_per_agent

    def trains_on(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Allow the sentences whose agent is not a held-out word."""
        return words[:, AGENT] < task.words - self.held_out

    def test_candidates(self, task: SentenceTask, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw sentences whose agent is a held-out word."""
        lowest_words = np.zeros(task.roles, int)
        lowest_words[AGENT] = task.words - self.held_out
        return rng.integers(lowest_words, task.words, size=(count, task.roles))

    def vocabulary(self, task: SentenceTask) -> np.ndarray:
        """Give each role all words, except that the agent lacks the held-out ones."""
        vocabulary = np.full(task.roles, task.words)
        vocabulary[AGENT] -= self.held_out
        return vocabulary

    def queried(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Query the agent in every sentence."""
        return np.full(len(words), AGENT)


@dataclass(frozen=True)
class NovelFiller(Split):
    """The split in which the last `held_out` words appear only in the test, one to a sentence, and are queried."""

    #: The number of words that never appear in training, and are asked about in the test.
    held_out: Count = 2

    def sizes(self, task: SentenceTask) -> tuple[int, int]:
        """Count the sentences without a held-out word, and those with exactly one."""
        known_words = task.words - self.held_out
        return known_words**task.roles, task.roles * self.held_out * known_words ** (task.roles - 1)

    def trains_on(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Allow the sentences without a held-out word."""
        return words.max(axis=1) < task.words - self.held_out

    def test_candidates(self, task: SentenceTask, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw sentences of known words, and put a held-out word in one random role of each."""
        known_words = task.words - self.held_out
        words = rng.integers(known_words, size=(count, task.roles))
        novel_words = rng.integers(known_words, task.words, size=count)
        novel_roles = rng.integers(task.roles, size=count)
        words[np.arange(count), novel_roles] = novel_words
        return words

    def vocabulary(self, task: SentenceTask) -> np.ndarray:
        """Give each role all words but the held-out ones."""
        return np.full(task.roles, task.words - self.held_out)

    def queried(self, task: SentenceTask, words: np.ndarray) -> np.ndarray:
        """Query the role of the held-out word, which has the highest number in its sentence."""
        return words.argmax(axis=1)


def _covering_sentences(task: SentenceTask, vocabulary: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a few sentences that together show each role with every word of its vocabulary.

    Each role counts through its words from a random start. The starts lie less than half the words apart, so no
    sentence has an anticorrelated pair.
    """
    shifts = rng.integers(task.words // 2, size=task.roles)
    return (np.arange(vocabulary.max())[:, None] + shifts) % vocabulary


def _filled_up(chosen: np.ndarray, size: int, draw_candidates: Callable[[int], np.ndarray]) -> np.ndarray:
    """Return the chosen sentences followed by new, distinct ones from among the candidates, up to `size` in all."""
    draws = _FIRST_DRAWS_PER_SENTENCE * size
    while len(chosen) < size:
        pool = np.concatenate([chosen, draw_candidates(draws)])
        codes = np.ravel_multi_index(tuple(pool.T), (int(pool.max()) + 1,) * pool.shape[1])  # one number a sentence
        _, first_occurrences = np.unique(codes, return_index=True)
        chosen = pool[np.sort(first_occurrences)[:size]]
        draws = min(2 * draws, _MOST_DRAWS)
    return chosen
