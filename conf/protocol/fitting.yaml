# Fit a model to each participant's trials. The command `wmlab fit` chooses this protocol and sets its keys for you.
_target_: wmlab.protocols.fitting.Fitting
