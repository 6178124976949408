"""A plain PyTorch module as a model. It must map (trials, steps, inputs) to (trials, steps, outputs).

wmlab --config-dir examples -m task=orient_recall model=stacked_gru model.layers=1,2 train.epochs=100
"""

from torch import nn


class StackedGru(nn.Module):
    """Several GRU layers, with dropout before a linear readout. wmlab passes `inputs` and `outputs`."""

    def __init__(self, inputs, outputs, hidden: int = 32, layers: int = 2, dropout: float = 0.0):
        super().__init__()
        self.gru = nn.GRU(inputs, hidden, layers, batch_first=True)
        self.readout = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, outputs))

    def forward(self, x):
        """Return the outputs at every step."""
        states, _ = self.gru(x)
        return self.readout(states)
