"""A network playing a batch of episodes, in one loop that is compiled whenever the network and the episodes both are.

At each step the network sees the observation, then its last action as a one-hot vector, and then the last reward.
"""

import inspect
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import overload

from wmlab.core.batches import RUNNING, TERMINATED, Outcomes, RunningEpisodes
from wmlab.core.networks import NoiseAddress
from wmlab.kernels.jit import kernel
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.reward.loss import Feedback
from wmlab.models.networks.reward.steppers import stepper_of


class Stretch(NamedTuple):
    """Some successive steps of each row of a batch. A row is zero after the end of its episode, but for its outputs.

    Attributes:
        first_states: The network's states before the first step, (row, state size).
        inputs: What the network saw, (row, step, value). It has one step more, for what followed the last action.
        outputs: A logit for each action and then the value, (row, step, output).
        feedback: The actions and their rewards.
    """

    first_states: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    feedback: Feedback

    @classmethod
    def starting_at(cls, states: np.ndarray, first_inputs: np.ndarray, steps: int, outputs: int) -> Self:
        """Return a stretch with room for that many steps, of which none has been taken."""
        rows, input_count = first_inputs.shape
        inputs = np.zeros((rows, steps + 1, input_count), np.float32)
        inputs[:, 0] = first_inputs
        feedback = Feedback(
            actions=np.zeros((rows, steps), np.int64),
            rewards=np.zeros((rows, steps), np.float32),
            lengths=np.zeros(rows, np.int64),
            is_terminated=np.zeros(rows, bool),
        )
        return cls(states.copy(), inputs, np.zeros((rows, steps, outputs), np.float32), feedback)


class BatchPlayer:
    """A network that plays a batch stretch after stretch, and carries its states on while an episode runs."""

    def __init__(self, engine: Engine, rows: int, action_rng: np.random.Generator) -> None:
        self._engine = engine
        self._action_rng = action_rng
        self._states = np.zeros((rows, engine.layout.state_size), np.float32)
        self._next_inputs = np.zeros((rows, engine.layout.inputs), np.float32)
        self._is_running = np.zeros(rows, bool)

    def play(self, episodes: RunningEpisodes, steps: int, stream: NoiseAddress) -> Stretch:
        """Play that many steps, or fewer if all episodes end. `stream` addresses any noise."""
        layout = self._engine.layout
        observations = episodes.now.observations
        self._states[~self._is_running] = layout.initial_states()
        self._next_inputs[~self._is_running] = 0
        self._next_inputs[:, : observations.shape[1]] = observations

        stretch = Stretch.starting_at(self._states, self._next_inputs, steps, layout.outputs)
        network = stepper_of(self._engine, self._states, steps, stream)
        is_compiled = isinstance(network, tuple) and isinstance(episodes, tuple)
        play_steps = _play_steps if is_compiled else inspect.unwrap(_play_steps)
        uniform_draws = self._action_rng.random((steps, len(observations)))
        self._is_running[:] = episodes.now.endings == RUNNING
        play_steps(network, episodes, stretch, uniform_draws, self._is_running)
        self._next_inputs[:] = stretch.inputs[:, -1]
        return stretch


@kernel
def note_step(stretch: Stretch, row: int, action: int, reward: float, observation: np.ndarray) -> None:
    """Add a step to a row of the stretch, with the input that follows from it.

    A reward r enters the network as log₂(1 + |r|) with r's sign, which keeps 0 and ±1, and tames large rewards.
    """
    feedback = stretch.feedback
    t = feedback.lengths[row]
    feedback.actions[row, t] = action
    feedback.rewards[row, t] = reward
    feedback.lengths[row] += 1
    next_inputs = stretch.inputs[row, t + 1]
    for i in range(len(observation)):
        next_inputs[i] = observation[i]
    next_inputs[len(observation) + action] = 1
    next_inputs[-1] = math.copysign(math.log2(1 + abs(reward)), reward)


def _step(part: Any, *arguments: Any) -> None:
    """Call the method `step` of a network or of some episodes."""
    part.step(*arguments)


@overload(_step, jit_options={"_nrt": False})
def _compile_step(part: Any, *arguments: Any) -> Any:
    """Let kernels call the compiled method of a named tuple, which Numba sees only as its fields."""
    method = part.instance_class.step

    def step(part: Any, *arguments: Any) -> Any:
        method(part, *arguments)

    return step


@kernel
def _play_steps(network: Any, episodes: Any, stretch: Stretch, draws: np.ndarray, is_running: np.ndarray) -> None:
    """Fill the stretch step by step. `draws` is (step, row), uniform from 0 to 1, and picks the actions."""
    for t in range(len(draws)):
        _step(network, stretch.inputs, t, stretch.outputs)
        _draw_actions(stretch, t, draws[t], is_running)
        _step(episodes, stretch.feedback.actions[:, t])
        if not _note_outcomes(stretch, t, episodes.now, is_running):
            return


@kernel
def _draw_actions(stretch: Stretch, t: int, uniform_draws: np.ndarray, is_running: np.ndarray) -> None:
    """Draw the action at step `t` of each running episode from the softmax of its logits."""
    for row in range(len(is_running)):
        if not is_running[row]:
            continue
        logits = stretch.outputs[row, t, :-1]
        largest = logits[0]
        for logit in logits:
            largest = max(largest, logit)
        total = 0.0
        for logit in logits:
            total += math.exp(logit - largest)
        remaining = uniform_draws[row] * total
        action = 0
        while action < len(logits) - 1:
            remaining -= math.exp(logits[action] - largest)
            if remaining < 0:
                break
            action += 1
        stretch.feedback.actions[row, t] = action


@kernel
def _note_outcomes(stretch: Stretch, t: int, now: Outcomes, is_running: np.ndarray) -> bool:
    """Add step `t` to each row that took it, bring `is_running` up to date, and say whether any row still is."""
    feedback = stretch.feedback
    is_any_running = False
    for row in range(len(is_running)):
        if is_running[row]:
            note_step(stretch, row, feedback.actions[row, t], now.rewards[row], now.observations[row])
            feedback.is_terminated[row] = now.endings[row] == TERMINATED
            is_running[row] = now.endings[row] == RUNNING
            is_any_running |= is_running[row]
    return is_any_running
