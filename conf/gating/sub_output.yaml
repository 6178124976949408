# The LSTM with an output gate that subtracts.
_target_: wmlab.models.networks.cells.GatedCell
output: subtract
