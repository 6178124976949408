"""`model=transformer`: a small causal transformer (Vaswani et al. 2017), with each layer's norm before it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wmlab.core.errors import SettingError
from wmlab.core.settings import Count, Share
from wmlab.models.networks.modules.units import Units

_WAVELENGTH_RATIO = 10_000  # roughly, of the slowest sinusoid to the fastest


class Transformer(nn.Module):
    """A linear embedding with sinusoidal positions, a stack of `TransformerLayer`s, and a linear readout."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        #: The width of the residual stream.
        hidden: Count = 32,
        #: The number of layers. Each has self-attention, and a feed-forward network that is twice as wide as the
        #: residual stream.
        layers: Count = 1,
        #: The number of attention heads in each layer. It must divide `model.hidden`.
        heads: Count = 2,
        #: The dropout probability, applied to what each layer adds to the residual stream.
        dropout: Share = 0.0,
    ) -> None:
        super().__init__()
        if hidden % heads:
            raise SettingError("model.heads", f"must divide model.hidden, {hidden}.")
        self.embedding = nn.Linear(inputs, hidden)
        self.readout = nn.Linear(hidden, outputs)
        self.blocks = nn.Sequential(Units(), *(TransformerLayer(hidden, heads, dropout) for _ in range(layers)))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map inputs (trials, steps, inputs) to outputs (trials, steps, outputs)."""
        embedded = self.embedding(inputs)
        positions = sinusoids(*embedded.shape[1:]).to(embedded)
        return self.readout(self.blocks(embedded + positions))


class TransformerLayer(nn.Module):
    """Causal self-attention and then a feed-forward layer, each of which adds to the residual activity."""

    def __init__(self, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)
        self.units = Units()
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, 3 * hidden))
        self.projection = nn.Linear(hidden, hidden)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(hidden), nn.Linear(hidden, 2 * hidden), nn.ReLU(), nn.Linear(2 * hidden, hidden)
        )

    def forward(self, residual: Tensor) -> Tensor:
        """Return the residual activity (trials, steps, hidden) after this layer has added to it."""
        by_head = self.queries_keys_values(residual).unflatten(2, (3, self.heads, -1))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # each is (trials, heads, steps, width of a head)
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        residual = residual + self.dropout(self.projection(attended.transpose(1, 2).flatten(2)))
        return self.units(residual + self.dropout(self.feed_forward(residual)))


def sinusoids(steps: int, width: int) -> Tensor:
    """Return the code of each position, as a tensor (steps, width).

    It is a formula and is not learned, so it is defined past the trained length too.
    """
    channel = torch.arange(width)
    frequency = _WAVELENGTH_RATIO ** (-(channel - channel % 2) / width)
    phase = channel % 2 * torch.pi / 2  # makes each odd channel a cosine
    return (torch.arange(steps)[:, None] * frequency + phase).sin()
