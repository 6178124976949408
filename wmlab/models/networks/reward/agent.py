"""One member of `model=actor_critic`, which is trained on batches and then tested step by step, as any agent is."""

from typing import Any

import numpy as np

from wmlab.core.agents import Step
from wmlab.core.batches import Batch
from wmlab.core.description import EXPERIENCE
from wmlab.core.result import Record
from wmlab.models.networks.reward.learner import StretchLearner
from wmlab.models.networks.reward.loss import log_softmax
from wmlab.models.networks.reward.playing import BatchPlayer, Stretch, note_step
from wmlab.models.networks.reward.steppers import stepper_of
from wmlab.models.networks.reward.trainer import BatchTrainer
from wmlab.tasks.batch_forms import scripts_of_symbols
from wmlab.tasks.environments.observations import ObservationCode
from wmlab.tasks.environments.scripted_batch import ScriptedEpisodes
from wmlab.tasks.sequences.decisions import SymbolTrials

_MOST_STEPS_AT_ONCE = 50_000  # of all the trials that are tested side by side


class NetworkAgent:
    """A network as an `Agent`, which can also be trained on batches of episodes.

    Args:
        learner: The member's weights and optimiser.
        trainer: The loop that trains them on batches.
        code: The way in which observations become vectors.
        steps: The most steps of an episode in one stretch.
        test_lr: The learning rate in `update`. At 0 the weights stay as they are.
    """

    def __init__(
        self, learner: StretchLearner, trainer: BatchTrainer, code: ObservationCode, steps: int, test_lr: float
    ) -> None:
        self._learner = learner
        self._engine = learner.engine
        self._code = code
        self._no_observation = np.zeros(code.size, np.float32)
        self._steps = steps
        self._test_lr = test_lr
        self._trainer = trainer
        self._tested_stretches = 0
        self._stepper: Any = None
        self.reset()

    @property
    def epochs_done(self) -> int:
        """The number of epochs for which it has been trained."""
        return len(self._trainer.curve)

    def train_for_an_epoch(self, batch: Batch) -> dict[str, float]:
        """Learn from one epoch of the batch's episodes, and return what they earned."""
        return self._trainer.train_for_an_epoch(batch)

    def reset(self) -> None:
        """Start an episode from the cell's initial states, with no last action and no last reward."""
        layout = self._engine.layout
        self._states = layout.initial_states()[None].copy()
        self._start_stretch(np.zeros((1, layout.inputs), np.float32))

    def probabilities(self, observation: Any) -> np.ndarray:
        """Take one step of the network, and return the softmax of its logits."""
        if self._stretch.feedback.lengths[0] == self._steps:
            self._start_stretch(self._stretch.inputs[:, -1])
        stretch = self._stretch
        t = int(stretch.feedback.lengths[0])
        stretch.inputs[0, t, : self._code.size] = self._code.encode(observation)
        if self._stepper is None:
            stream = self._learner.stream if self._test_lr else ("test", self._tested_stretches)
            self._stepper = stepper_of(self._engine, self._states, self._steps, stream)
        self._stepper.step(stretch.inputs, t, stretch.outputs)
        logits = stretch.outputs[0, t, :-1]
        odds = np.exp(logits - logits.max(), dtype=float)
        return odds / odds.sum()

    def see_outcome(self, step: Step) -> None:
        """Put the action and its reward into the network's next input."""
        note_step(self._stretch, 0, int(step.action), float(step.reward), self._no_observation)
        self._stretch.feedback.is_terminated[0] = step.terminated

    def update(self, step: Step) -> None:
        """Learn from the stretch if this step was its last, unless the weights are frozen."""
        if not self._test_lr:
            return
        length = self._stretch.feedback.lengths[0]
        if step.terminated or step.truncated or length == self._steps:
            if not step.terminated:  # the value of the next observation stands for the rewards to come
                self._stretch.inputs[0, length, : self._code.size] = self._code.encode(step.next_observation)
            self._learner.learn(self._stretch, self._test_lr)

    def play_trials(
        self, trials: SymbolTrials, rng: np.random.Generator, learns: bool, actions: np.ndarray, policy: np.ndarray
    ) -> None:
        """Take a test on trials of symbols side by side, and write each step's action and its probabilities."""
        count, steps, action_count = policy.shape
        trials_at_once = max(1, _MOST_STEPS_AT_ONCE // steps)
        for start in range(0, count, trials_at_once):
            rows = slice(start, start + trials_at_once)
            scripts = scripts_of_symbols(SymbolTrials(*(array[rows] for array in trials)), action_count)
            episodes = ScriptedEpisodes.at_start(scripts, self._code.size)
            noise_stream = "test", int(rng.integers(2**31))
            stretch = BatchPlayer(self._engine, len(scripts.lengths), rng).play(episodes, steps, noise_stream)
            actions[rows] = stretch.feedback.actions
            policy[rows] = np.exp(log_softmax(stretch.outputs[..., :-1]))

    def record(self) -> Record:
        """Return its experience before the test, and its learning curve."""
        curve = self._trainer.curve
        record = {"members": {EXPERIENCE: self._trainer.experience}}
        if not curve:
            return record
        return record | {"training": {name: [row[name] for row in curve] for name in curve[0]}}

    def weights(self) -> dict[str, np.ndarray]:
        """Return a copy of the weights by name."""
        return {name: rows[0] for name, rows in self._engine.weights().items()}

    def _start_stretch(self, first_inputs: np.ndarray) -> None:
        self._stretch = Stretch.starting_at(self._states, first_inputs, self._steps, self._engine.layout.outputs)
        self._tested_stretches += 1
        self._stepper = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the stepper, whose addresses of compiled code mean nothing to another process."""
        return vars(self) | {"_stepper": None}
