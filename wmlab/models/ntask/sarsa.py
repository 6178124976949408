"""n-task learning in any environment with discrete observations and actions: SARSA(λ) on state ∧ action ∧ ATR."""

from typing import Any

import numpy as np
from gymnasium import spaces

from wmlab.core.agents import Step
from wmlab.core.errors import SettingError
from wmlab.core.play import checked_index, epsilon_greedy, flat
from wmlab.core.result import Record
from wmlab.hrr import algebra, spectra
from wmlab.kernels.jit import kernel
from wmlab.kernels.simd import aligned_zeros
from wmlab.models.ntask.agent import log_modulus
from wmlab.models.ntask.parameters import NTaskParameters

MOST_ACTIONS = 1000


class SarsaAgent:
    """An agent that learns by SARSA(λ), and switches to its next ATR when an error falls below a learned threshold.

    Its vectors are split spectra. It is stepped from Python, as its environment is, and kernels do its algebra.

    Attributes:
        features: The vector of each feature seen so far, by its position in the observation and its value there.
        state: The binding of the features of the observation that was last perceived.
        trace: The eligibility trace.
        pending: The last step's Q and reward. Its error depends on the action that is taken next, so it has to wait.
    """

    def __init__(self, model: NTaskParameters, environment: Any, rng: np.random.Generator) -> None:
        _require_discrete(environment.observation_space)
        actions = int(environment.action_space.n)
        if actions > MOST_ACTIONS:
            raise SettingError(
                "task", f"it has {actions:,} actions, and the limit is {MOST_ACTIONS:,}. Choose another model."
            )
        self.model = model
        self.rng = rng
        self.parseval = spectra.parseval(model.hrr_length)
        self.actions = self._draw_vectors(actions)
        self.atrs = self._draw_vectors(model.atrs)
        self.w = self._draw_vectors()
        self.features: dict[tuple[int, int], np.ndarray] = {}
        self.identity = spectra.split(np.ones(model.hrr_length // 2 + 1))  # binding with it changes nothing
        self.state, self.trace, self.scratch = aligned_zeros(3, *self.w.shape)
        self.atr = 0
        self.switches = 0
        self.threshold = -1.0
        self.reset()

    def reset(self) -> None:
        """Start an episode, with an empty trace."""
        self.trace.fill(0)
        self.pending: tuple[float, float] | None = None

    def probabilities(self, observation: Any) -> np.ndarray:
        """Return the ε-greedy probability of each action."""
        self._perceive(observation)
        return epsilon_greedy(self._values(), self.model.epsilon)

    def update(self, step: Step) -> None:
        """Learn from the previous step, now that the action after it is known, and from this one if it is the last."""
        model = self.model
        self._perceive(step.observation)
        action = self.actions[checked_index(step.action, len(self.actions), "action")]
        if self.pending:
            previous_q, previous_reward = self.pending
            self._reinforce(previous_reward + model.discount * self._value(action) - previous_q)
        q = self._value(action)  # found anew, as the weights and the ATR may just have changed
        decay = model.discount * model.trace_decay
        _extend_trace(self.trace, decay, self.state, self.atrs[self.atr], action, self.scratch)
        self.pending = q, step.reward
        if step.terminated or step.truncated:
            self._end_episode(step, q)

    def record(self) -> Record:
        """Return how often the agent has switched ATR."""
        return {"members": {"switches": self.switches}}

    def weights(self) -> dict[str, np.ndarray]:
        """Return the weights of Q in the time domain, to be stored."""
        return {"w": spectra.to_vectors(self.w, self.model.hrr_length).astype(np.float32)}

    def _end_episode(self, step: Step, q: float) -> None:
        """Learn from an episode's last step. If it was only cut short, what follows is worth its expected Q."""
        model = self.model
        expected_q = 0.0
        if not step.terminated:
            self._perceive(step.next_observation)
            next_q = self._values()
            expected_q = float(epsilon_greedy(next_q, model.epsilon) @ next_q)
        self._reinforce(step.reward + model.discount * expected_q - q)
        self.reset()

    def _reinforce(self, delta: float) -> None:
        """Move the weights along the trace by this prediction error, and switch ATR if it is below the threshold."""
        model = self.model
        self.threshold -= model.threshold_lr * log_modulus(delta)
        switches = delta < self.threshold and len(self.atrs) > 1
        if model.learn_on_switch or not switches:
            _add_scaled(self.w, model.lr * log_modulus(delta), self.trace)
        if switches:
            self.atr = (self.atr + 1) % len(self.atrs)
            self.switches += 1
            self.trace.fill(0)

    def _value(self, action: np.ndarray) -> float:
        """Return Q of the action with this vector in the present state, under the present ATR."""
        return _product(self.parseval, self.w, self.state, self.atrs[self.atr], action, self.scratch) + self.model.bias

    def _values(self) -> np.ndarray:
        """Return Q of each action in the present state, under the present ATR."""
        values = np.empty(len(self.actions))
        atr = self.atrs[self.atr]
        _fill_values(values, self.model.bias, self.parseval, self.w, self.state, atr, self.actions, self.scratch)
        return values

    def _perceive(self, observation: Any) -> None:
        """Bind all the observation's features into `state`. A feature gets its vector when it is first seen."""
        self.state[:] = self.identity
        for feature in enumerate(flat(observation).tolist()):
            if feature not in self.features:
                self.features[feature] = self._draw_vectors()
            _bind(self.state, self.state, self.features[feature])

    def _draw_vectors(self, *shape: int) -> np.ndarray:
        """Draw an array of unitary vectors."""
        return spectra.split(algebra.unitary_spectra(self.rng, self.model.hrr_length, *shape))


@kernel
def _bind(target: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    spectra.bind(target, a, b)


@kernel
def _add_scaled(target: np.ndarray, scale: float, a: np.ndarray) -> None:
    spectra.add_scaled(target, scale, a)


@kernel
def _product(
    parseval: np.ndarray, w: np.ndarray, state: np.ndarray, atr: np.ndarray, action: np.ndarray, x: np.ndarray
) -> float:
    """Return (state ∧ atr ∧ action)·w. The binding is left in `x`."""
    spectra.bind(x, state, atr)
    spectra.bind(x, x, action)
    return spectra.dot(parseval, x, w)


@kernel
def _fill_values(
    values: np.ndarray,
    bias: float,
    parseval: np.ndarray,
    w: np.ndarray,
    state: np.ndarray,
    atr: np.ndarray,
    actions: np.ndarray,
    query: np.ndarray,
) -> None:
    """Write Q of each action into `values`. The state and the ATR are unbound from w once, for all actions."""
    spectra.unbind(query, w, state)
    spectra.unbind(query, query, atr)
    for action in range(len(actions)):
        values[action] = spectra.dot(parseval, actions[action], query) + bias


@kernel
def _extend_trace(
    trace: np.ndarray, decay: float, state: np.ndarray, atr: np.ndarray, action: np.ndarray, x: np.ndarray
) -> None:
    """Let the trace decay, and add state ∧ atr ∧ action to it."""
    spectra.bind(x, state, atr)
    spectra.bind(x, x, action)
    spectra.scale_and_add(trace, decay, x)


def _require_discrete(space: Any) -> None:
    """Raise unless every part of the observation space is discrete."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        for part in parts:
            _require_discrete(part)
    elif not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        kinds = "Discrete, MultiDiscrete or MultiBinary ones, or a Tuple or Dict of those"
        raise SettingError("task", f"its observations are a {type(space).__name__}, and an HRR learner needs {kinds}.")
