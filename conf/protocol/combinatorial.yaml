# Test on sentences in which a word has a role that it never had in training.
_target_: wmlab.protocols.generalization.Generalization
split:
  _target_: wmlab.tasks.environments.sentence_splits.Combinatorial
