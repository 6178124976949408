"""Each task as a batch of episodes: the built-in tasks in compiled forms, and any other through `gymnasium.vector`."""

from functools import partial
from typing import Any

import numpy as np

from wmlab.behaviour.rlwm import KEYS
from wmlab.core.authorship import is_built_in
from wmlab.core.batches import TERMINATED, TRUNCATED, Batch
from wmlab.core.play import environment_of
from wmlab.tasks.environments.card_batch import CardBatch
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.key_learning import KeyLearning
from wmlab.tasks.environments.scripted_batch import ScriptedBatch, Scripts
from wmlab.tasks.environments.sentences import Sentences, SentenceTask
from wmlab.tasks.sequences.decisions import SymbolTrials


def batch_of(task: Any, size: int, most_steps: int, rng: np.random.Generator) -> Batch:
    """Return a batch of `size` episodes of the task, each truncated after `most_steps` steps.

    A user's subclass of a task is played in its own environment, which a compiled form would skip.
    """
    if is_built_in(task) and isinstance(task, CardSorting):
        return CardBatch(task, size, most_steps, rng)
    if is_built_in(task) and isinstance(task, KeyLearning):
        most_pictures = max(task.set_sizes)
        return ScriptedBatch(partial(_draw_picture_blocks, task, rng), size, 2 * most_pictures + 1, most_steps)
    from wmlab.tasks.environments.vector_batch import VectorBatch

    return VectorBatch(partial(environment_of, task, rng), size, most_steps, rng)


def batch_of_sentences(task: SentenceTask, sentences: Sentences, size: int, rng: np.random.Generator) -> Batch:
    """Return a batch of `size` episodes about these sentences alone."""
    return ScriptedBatch(partial(_draw_sentences, task, sentences, rng), size, task.roles + task.words + 1)


def scripts_of_symbols(trials: SymbolTrials, answers: int) -> Scripts:
    """Return trials of a task of decisions as `DecisionEnvironment` plays them, with that many possible answers."""
    is_wrong = np.arange(answers) != trials.answers[..., None]
    return Scripts(
        shown=trials.symbols[..., None].astype(np.int64),
        rewards=np.where(is_wrong & trials.due[..., None], np.float32(-1), np.float32(0)),
        lengths=(trials.symbols >= 0).sum(axis=1),
        endings=np.full(len(trials.symbols), TRUNCATED),
    )


def _draw_sentences(task: SentenceTask, sentences: Sentences, rng: np.random.Generator, count: int) -> Scripts:
    """Draw episodes about these sentences, as `SentenceEnvironment` plays them."""
    episodes = task.random_episodes(rng, sentences, count)
    steps = task.roles + 1
    shown_words = episodes.words.copy()
    shown_words[:, -1] = task.words
    rewards = np.zeros((count, steps, task.words + 1), np.float32)
    rewards[np.arange(count), -1, episodes.words[:, -1]] = 1
    shown = np.stack([episodes.roles, task.roles + shown_words], axis=2)
    return Scripts(shown, rewards, np.full(count, steps), np.full(count, TERMINATED))


def _draw_picture_blocks(task: KeyLearning, rng: np.random.Generator, count: int) -> Scripts:
    """Draw blocks of `rlwm`, each of a random set size, as `KeyLearningEnvironment` plays them."""
    set_sizes = rng.choice(task.set_sizes, count)
    pictures = np.zeros((count, task.longest_block), np.int64)
    correct_actions = np.zeros_like(pictures)
    for row, set_size in enumerate(set_sizes):
        block = task.block(set_size, rng)
        pictures[row, : len(block.pictures)] = block.pictures
        correct_actions[row, : len(block.pictures)] = block.correct_actions
    place_of_set_size = np.broadcast_to(max(task.set_sizes) + set_sizes[:, None], pictures.shape)
    return Scripts(
        shown=np.stack([pictures, place_of_set_size], axis=2),
        rewards=np.eye(KEYS, dtype=np.float32)[correct_actions],
        lengths=set_sizes * task.showings,
        endings=np.full(count, TERMINATED),
    )
