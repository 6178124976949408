"""What the literal and the fused card sorter share: their vectors, the switching and adding of ATRs, and records."""

from abc import abstractmethod
from math import copysign, log1p

import numpy as np

from wmlab.core.result import Columns, Record
from wmlab.hrr import algebra
from wmlab.kernels.jit import inline
from wmlab.models.ntask.parameters import MOST_ATRS, NTaskParameters
from wmlab.models.ntask.representations import HrrSorter
from wmlab.tasks.environments.card_sorting import CardSorting

TRIALS_PER_SNAPSHOT = 50
TRIAL_COLUMN, THRESHOLD_COLUMN, FIRST_VALUE_COLUMN = range(3)  # of a snapshot, which ends with the value of each ATR
_MOST_RECORDED_SNAPSHOTS = 128


@inline
def log_modulus(error: float) -> float:
    """Return L(δ) = sign(δ)·log(1 + |δ|), which damps large errors (the thesis's equation 6)."""
    return copysign(log1p(abs(error)), error)


class ThresholdSorter(HrrSorter):
    """A card sorter that switches to its next ATR whenever the prediction error falls below a learned threshold.

    Attributes:
        atr: The index of the ATR in use.
        atr_values: A running estimate of the reward that each ATR earns.
        threshold: The prediction error below which the sorter switches.
        side_w: The weights of the side network, which learns the reward from m ∧ atr alone. It never affects a choice.
        trial: How many trials have been played.
        snapshots: The course of the threshold and the ATRs' values, with a row for every `TRIALS_PER_SNAPSHOT` trials.
            The rows are kept in blocks, as they get wider whenever an ATR is added.
    """

    trial = 0

    def __init__(self, model: NTaskParameters, task: CardSorting, rng: np.random.Generator) -> None:
        super().__init__(model, task, rng)
        self.start_over(model.atrs)
        self.snapshots = [self._snapshot()]

    def start_over(self, atrs: int) -> None:
        """Forget all that was learned, and draw new weights and this many new ATRs."""
        self.w = self._draw_vectors()
        self.atrs = self._draw_vectors(atrs)
        self.side_w = self._from_spectra(np.zeros(self.model.hrr_length // 2 + 1, np.complex64))
        self.atr_values = np.full(atrs, self.task.reward_right)
        self.threshold = -self.task.reward_right
        self.atr = 0

    @property
    def add_below(self) -> float:
        """The mean ATR value below which a switch adds an ATR, or −∞ if none may be added."""
        if self.model.add_below is None or len(self.atr_values) >= MOST_ATRS:
            return -np.inf
        return self.model.add_below

    def reinforce(self, dimension: int, reward: float) -> None:
        """Learn from the reward. If it falls too far short, switch to the next ATR, or start over with one more."""
        switches = self._learn(dimension, reward)
        self.trial += 1
        if self.trial % TRIALS_PER_SNAPSHOT == 0:
            self.snapshots.append(self._snapshot())
        if not switches:
            return
        if self.atr_values.mean() < self.add_below:
            self.start_over(len(self.atr_values) + 1)
        else:
            self.atr = (self.atr + 1) % len(self.atr_values)

    def start_test(self) -> None:
        """Count the trials and the snapshots from zero again, after practice."""
        self.trial = 0
        self.snapshots = [self._snapshot()]

    def feature_values(self) -> Columns:
        """Return the side network's value of choosing each feature under each ATR (the thesis's figure 7)."""
        parseval = algebra.parseval_weights(self.model.hrr_length).astype(np.float32)
        weighted_w = parseval * self._to_spectra(self.side_w)
        readouts = self._to_spectra(self.atrs) * weighted_w.conj()  # (ATR, frequency)
        values = (self._to_spectra(self.chosen) @ readouts.T).real
        dimension, feature, atr = np.indices(values.shape, np.int16).reshape(3, -1)
        return {"atr": atr, "dimension": dimension, "feature": feature, "value": values.ravel().astype(np.float32)}

    def record(self) -> Record:
        """Return the final state of the ATRs, and the course of their values and of the threshold."""
        long_blocks = [_long_form(block) for block in self._thinned_snapshots()]
        trial, threshold, value, atr = np.concatenate(long_blocks, axis=1)
        return {
            "members": {"atrs": len(self.atr_values), "lowest_atr_value": self.atr_values.min()},
            "traces": {
                "trial": trial.astype(np.int32),
                "atr": atr.astype(np.int16),
                "value": value.astype(np.float32),
                "threshold": threshold.astype(np.float32),
            },
        }

    @abstractmethod
    def _learn(self, dimension: int, reward: float) -> bool:
        """Update the weights, the threshold and the ATR's value, and return whether to switch ATR."""

    def _snapshot(self) -> np.ndarray:
        """Return the present trial, threshold and ATR values, as a block of one row."""
        return np.array([[self.trial, self.threshold, *self.atr_values]])

    def _thinned_snapshots(self) -> list[np.ndarray]:
        """Return the blocks of snapshots, with their spacing doubled until few enough rows are left."""
        count = sum(len(block) for block in self.snapshots)
        doublings = ((count - 1) // _MOST_RECORDED_SNAPSHOTS).bit_length()
        spacing = TRIALS_PER_SNAPSHOT * 2**doublings
        return [block[block[:, TRIAL_COLUMN] % spacing == 0] for block in self.snapshots]


def _long_form(block: np.ndarray) -> np.ndarray:
    """Return a block of snapshots as four rows (trial, threshold, value, ATR), with a column for each trial and ATR."""
    trials = block[:, [TRIAL_COLUMN]]
    thresholds = block[:, [THRESHOLD_COLUMN]]
    values = block[:, FIRST_VALUE_COLUMN:]
    atrs = np.arange(values.shape[1])
    return np.stack(np.broadcast_arrays(trials, thresholds, values, atrs)).reshape(4, -1)
