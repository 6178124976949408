"""A cell with divisive gating: its gates divide the signals from which the subLSTM's gates subtract.

wmlab --config-dir examples -m gating=divisive,sub,mult task=orient_recall train.epochs=200
"""

from dataclasses import dataclass

from torch.nn.functional import softplus


@dataclass(frozen=True)
class DivisiveCell:
    """An LSTM cell whose input and output gates divide."""

    gain: float = 1.0  # the strength of both gates' inhibition

    def step(self, i, f, z, o, c):
        """Return the new output h and the new memory c.

        `i`, `f`, `z` and `o` are the pre-activations of the input gate, the forget gate, the candidate and the
        output gate, and `c` is the old memory.
        """
        c = f.sigmoid() * c + z.tanh() / (1 + self.gain * softplus(i))
        h = c.tanh() / (1 + self.gain * softplus(o))
        return h, c
