# Test on sentences with a word that never appeared in training.
_target_: wmlab.protocols.generalization.Generalization
split:
  _target_: wmlab.tasks.environments.sentence_splits.NovelFiller
