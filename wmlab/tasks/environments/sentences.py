"""The sentence task: store a word for each role, then answer a query about one (Jovanovich's thesis, chapter II)."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from wmlab.core.settings import Settings


class Sentences(NamedTuple):
    """A set of sentences to train or to test on.

    Attributes:
        words: The word in each role of each sentence, of shape (sentences, roles).
        queried: The role to query in each sentence, or None if any role may be queried.
    """

    words: np.ndarray
    queried: np.ndarray | None = None


class SentenceEpisodes(NamedTuple):
    """Episodes that each show one sentence, a role and its word at a step, and end with a query.

    Attributes:
        roles: The role at each step, of shape (episodes, roles + 1). The last column is the queried role.
        words: The word at each step, of the same shape. The last column is the right answer, which is not shown.
    """

    roles: np.ndarray
    words: np.ndarray


@dataclass(frozen=True)
class SentenceTask(Settings):
    """The task of recalling the word that filled one role of a sentence. Words and roles are numbered from 0."""

    #: The number of words in the vocabulary.
    words: Annotated[int, Field(ge=2, le=1000)] = 10
    #: The number of roles in a sentence. One word fills each role.
    roles: Annotated[int, Field(ge=1, le=6)] = 3
    #: The number of different sentences in the training set.
    train_sentences: Annotated[int, Field(ge=1, le=100_000)] = 200
    #: The number of different sentences in the test set.
    test_sentences: Annotated[int, Field(ge=1, le=100_000)] = 100
    #: The order in which the roles of a sentence are shown.
    role_order: Literal["random", "fixed"] = "random"

    @property
    def chance(self) -> float:
        """The accuracy of guessing a word."""
        return 1 / self.words

    def episodes(self, rng: np.random.Generator, sentences: Sentences, rows: np.ndarray) -> SentenceEpisodes:
        """Make an episode of the sentence at each of the rows, with its own order of roles and its own query."""
        roles = np.empty((len(rows), self.roles + 1), np.int64)
        if self.role_order == "random":
            roles[:, :-1] = rng.random((len(rows), self.roles)).argsort(axis=1)
        else:
            roles[:, :-1] = np.arange(self.roles)
        if sentences.queried is None:
            roles[:, -1] = rng.integers(self.roles, size=len(rows))
        else:
            roles[:, -1] = sentences.queried[rows]
        return SentenceEpisodes(roles, sentences.words[rows[:, None], roles])

    def random_episodes(self, rng: np.random.Generator, sentences: Sentences, count: int) -> SentenceEpisodes:
        """Make `count` episodes of sentences that are drawn from the set with replacement."""
        rows = rng.integers(len(sentences.words), size=count)
        return self.episodes(rng, sentences, rows)

    def any_episode(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the roles and the words of one episode, whose sentence is drawn from all possible sentences."""
        sentence = Sentences(rng.integers(self.words, size=(1, self.roles)))
        roles, words = self.random_episodes(rng, sentence, 1)
        return roles[0], words[0]

    def environment(self) -> Any:
        """Return this task as a Gymnasium environment."""
        from wmlab.tasks.environments.gymnasium_forms import SentenceEnvironment

        return SentenceEnvironment(self)


class Reader(Protocol):
    """A player of the sentence task that plays whole episodes itself, where an `Agent` would give probabilities."""

    def play(self, episodes: SentenceEpisodes, learn: bool) -> np.ndarray:
        """Play the episodes in order, and return the word answered in each, or -1 for no answer.

        The reader may use an episode's last word only as feedback on its answer. `learn` is false in a test.
        """


@runtime_checkable
class ReaderModel(Protocol):
    """A model that makes one `Reader` for each member."""

    def reader(self, task: SentenceTask, rng: np.random.Generator) -> Reader:
        """Return a new, untrained reader, which must draw every random number from `rng`."""
