# Fit a model to each participant's trials. The command `wmlab fit` chooses this protocol for you.
_target_: wmlab.protocols.fitting.Fitting
