# The LSTM with a sigmoid in place of tanh, as the subLSTM has.
_target_: wmlab.models.networks.cells.GatedCell
squash: sigmoid
