# The subLSTM with a learned constant for each unit in place of the forget gate.
_target_: wmlab.models.networks.cells.GatedCell
input: subtract
output: subtract
squash: sigmoid
forget: fixed
init: fan_in
