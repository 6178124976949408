# An LSTM whose input and output gates divide.
_target_: divisive_cell.DivisiveCell
