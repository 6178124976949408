# Test on new sentences, in which each word has a role that it also had in training.
_target_: wmlab.protocols.generalization.Generalization
split:
  _target_: wmlab.tasks.environments.sentence_splits.Standard
