# @package _global_
# Recall one cued value among 19 distractors. The default training settings are those of Montero et al. (2019).
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.orientations.Orientations
  updates: 1
  distractors: 19
model:
  hidden: 20
train:
  epochs: 1000
  epoch_size: 100
  batch_size: 10
  lr: 0.01
  clip: null
protocol:
  distractors: [9, 19, 39, 99, 299, 999]
  strengths: [1, 2, 3, 5, 10]
  updates: [1, 2, 3, 4]
