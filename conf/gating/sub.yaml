# The subLSTM, whose input and output gates subtract from the signal. Its weights start as in its authors' code.
_target_: wmlab.models.networks.cells.GatedCell
input: subtract
output: subtract
squash: sigmoid
init: fan_in
