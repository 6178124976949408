# An LSTM with layer normalisation.
_target_: layer_norm_cell.LayerNormCell
