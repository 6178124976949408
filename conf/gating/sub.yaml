# The subLSTM, whose input and output gates subtract from the signal. It has its authors' initial weights.
_target_: wmlab.models.networks.cells.GatedCell
input: subtract
output: subtract
squash: sigmoid
init: fan_in
