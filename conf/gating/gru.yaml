# The gated recurrent unit (GRU).
_target_: wmlab.models.networks.cells.GruCell
