"""An LSTM with layer normalisation (Ba, Kiros and Hinton 2016) of each gate and of the memory.

wmlab --config-dir examples -m gating=layer_norm,mult task=orient_recall train.epochs=200
"""

from torch.nn.functional import layer_norm


class LayerNormCell:
    """An LSTM cell that standardises each gate over its units, and then gives every unit a learned gain and shift."""

    gates = "input_gate", "forget_gate", "candidate", "output_gate"
    states = "h", "c"

    def initial_parameters(self, rng, hidden):
        """Start every gain at 1, and every shift at 0."""
        return {f"gain_{name}": 1.0 for name in "ifzoc"} | {f"shift_{name}": 0.0 for name in "ifzoc"}

    def step(self, i, f, z, o, c, gain_i, gain_f, gain_z, gain_o, gain_c, shift_i, shift_f, shift_z, shift_o, shift_c):
        """Return the output and the new memory. The last axis of every argument runs over units."""
        units = c.shape[-1:]
        i = layer_norm(i, units, gain_i, shift_i).sigmoid()
        f = layer_norm(f, units, gain_f, shift_f).sigmoid()
        z = layer_norm(z, units, gain_z, shift_z).tanh()
        o = layer_norm(o, units, gain_o, shift_o).sigmoid()
        c = f * c + i * z
        h = o * layer_norm(c, units, gain_c, shift_c).tanh()
        return h, c
