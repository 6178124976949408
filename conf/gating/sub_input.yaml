# The LSTM with an input gate that subtracts.
_target_: wmlab.models.networks.cells.GatedCell
input: subtract
