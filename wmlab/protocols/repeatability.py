"""Checks, made before any training, that a task, an environment or an agent repeats itself at the same seed."""

import hashlib
import pickle
import random
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.agents import BlindAgent
from wmlab.core.authorship import is_built_in
from wmlab.core.errors import Diverged, SettingError
from wmlab.core.play import AgentMaker, Play, agent_for, environment_of, flat
from wmlab.core.protocol import Rebuild
from wmlab.core.sequences import SequenceTask, Trials, verified_sample

_TRIALS = 20  # that a sequence task is compared on
_MOST_VALUES = 10**6  # trials × steps × inputs, which makes those trials fewer if they are very long
_STEPS = 200  # that an environment or an agent is compared on
_STEPS_PER_EPISODE = 40
_MOST_SECONDS = 0.15  # for each of the three plays of a slow environment or agent,
_FEWEST_STEPS = 3  # but it always gets this many steps


class _PlayHistory(NamedTuple):
    """All that happened in a short play."""

    steps: list[tuple[Any, ...]]  # the observation, the reward, the ending and the probabilities at each step
    global_draws: bytes  # the state of each global generator that the play drew from


def require_repeatable_task(task: SequenceTask, rebuild: Rebuild) -> None:
    """Refuse a sequence task whose trials depend on anything but its keys and the generator that it is given."""
    first_fingerprint = _task_fingerprint(task)
    verified_sample(task, np.random.default_rng(1), sample_size(task))  # moves any state that the task keeps
    if _task_fingerprint(task) != first_fingerprint:
        raise SettingError(
            "task",
            f"in {type(task).__name__}, `sample` gave different trials from the same generator. "
            "Draw only from `rng`, and keep no state between calls.",
        )
    if not is_built_in(task):
        require_same_when_rebuilt(task, rebuild("task"))


def require_same_when_rebuilt(task: SequenceTask, rebuilt: SequenceTask) -> None:
    """Refuse a sequence task that gives other trials when it is made again from the same keys."""
    if _task_fingerprint(task) != _task_fingerprint(rebuilt):
        raise SettingError(
            "task",
            f"{type(task).__name__} gives different trials each time that it is made from the same arguments. Make "
            "everything that `__init__` draws or sets follow from its arguments, such as a seed.",
        )


def require_repeatable_environment(task: Any, rebuild: Rebuild) -> None:
    """Refuse an environment that answers the same seed and actions in different ways."""

    def blind_play_of(task_to_play: Any) -> Play:
        environment = environment_of(task_to_play, rehearsal_rng("spaces"))
        return Play(environment, BlindAgent.at_random(environment), rehearsal_rng("actions"))

    if not _plays_the_same(blind_play_of, task, lambda: task if is_built_in(task) else rebuild("task")):
        raise SettingError(
            "task",
            "its environment did not repeat itself at the same seed, so no run could be repeated. Draw only from "
            "`self.np_random`, and only after `reset` has seeded it. Fix whatever it draws when it is made, such as "
            "a map.",
        )


def require_repeatable_agent(task: Any, model: Any, rebuild: Rebuild, make_agent: AgentMaker = agent_for) -> None:
    """Refuse a user's agent that draws from anything but its `rng`, or shares state with the model's other agents."""
    if is_built_in(model):
        return

    def play_of(model_to_play: Any) -> Play:
        return Play.of_member(task, model_to_play, rehearsal_rng, make_agent)

    if not _plays_the_same(play_of, model, lambda: rebuild("model")):
        raise SettingError(
            "model",
            f"two agents of {type(model).__name__} played differently from the same seed, so no run could be "
            "repeated. Draw only from `rng`, and share no state between agents.",
        )


def rehearsal_rng(purpose: str) -> np.random.Generator:
    """Return a fixed generator for trying out a part before the run. It is none of the members' streams."""
    return np.random.default_rng(zlib.crc32(purpose.encode()))


def sample_size(task: SequenceTask, wanted: int = _TRIALS, most_values: int = _MOST_VALUES) -> int:
    """Return the number of trials that is wanted, or fewer if their inputs would have over `most_values` values."""
    return max(1, min(wanted, most_values // (task.steps * task.inputs)))


def digest_of_trials(trials: Trials) -> bytes:
    """Return a digest of all that a network is shown and asked."""
    arrays = (trials.inputs, trials.mask, trials.targets[trials.mask])
    return hashlib.sha256(b"".join(repr(array.shape).encode() + array.tobytes() for array in arrays)).digest()


def _task_fingerprint(task: SequenceTask) -> tuple[bytes, bytes]:
    """Return a digest of the task's trials at a fixed seed, and the state of any global generator that it uses."""
    trials = verified_sample(task, np.random.default_rng(0), sample_size(task))
    digest = digest_of_trials(trials) + trials.loss_weights().tobytes()
    return digest, _global_draws_of(lambda: task.sample(np.random.default_rng(0), 1))


def _plays_the_same(play_of: Callable[[Any], Play], part: Any, rebuild_part: Callable[[], Any]) -> bool:
    """Say whether three plays from the same seeds agree: two with the part, and one with the part made anew."""
    first_history = _play_briefly(play_of, part, _STEPS, deadline=time.monotonic() + _MOST_SECONDS)
    step_count = max(len(first_history.steps), 1)
    return all(_play_briefly(play_of, repeated, step_count) == first_history for repeated in (part, rebuild_part()))


def _play_briefly(play_of: Callable[[Any], Play], part: Any, step_count: int, deadline: float = np.inf) -> _PlayHistory:
    """Play that many steps, or as many as there is time for, and return all that happened."""
    steps: list[tuple[Any, ...]] = []

    def is_out_of_time() -> bool:
        return len(steps) >= _FEWEST_STEPS and time.monotonic() > deadline

    def play_steps() -> None:
        play = play_of(part)
        play.start(seed=0)
        with suppress(Diverged), np.errstate(all="ignore"):  # diverging is a member's failure, and no fault of the part
            while len(steps) < step_count and not is_out_of_time():
                step, probabilities = play.step(is_last=(len(steps) + 1) % _STEPS_PER_EPISODE == 0)
                steps.append((repr(flat(step.observation).tolist()), step.reward, step.terminated, probabilities))
                if step.terminated or step.truncated:
                    play.start()
        play.environment.close()

    global_draws = _global_draws_of(play_steps)
    return _PlayHistory(steps, global_draws)


def _global_draws_of(work: Callable[[], object]) -> bytes:
    """Do the work, and return the state of each global generator that it drew from.

    A draw that only rarely changes an action, as in ε-greedy choice, shows here at once.
    """
    states_before = _global_states()
    work()
    return b"".join(after for after, before in zip(_global_states(), states_before, strict=True) if after != before)


def _global_states() -> list[bytes]:
    """Return the states of NumPy's and Python's global generators."""
    return [pickle.dumps(np.random.get_state()), pickle.dumps(random.getstate())]
