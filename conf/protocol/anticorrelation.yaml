# Test on sentences that contain two words which never appeared together in training.
_target_: wmlab.protocols.generalization.Generalization
split:
  _target_: wmlab.tasks.environments.sentence_splits.Anticorrelation
