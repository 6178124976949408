# Train on a fixed data set, and test once on held-out examples.
_target_: wmlab.protocols.holdout.Holdout
