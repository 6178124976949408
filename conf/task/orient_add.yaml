# @package _global_
# Add two cued values among 48 distractors. Each network trains until its validation error is below a fixed value.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.orientations.Orientations
  updates: 2
  distractors: 48
model:
  hidden: 50
train:
  epochs: 200
  epoch_size: 2000
  batch_size: 20
  lr: 0.005
  clip: 1.0
  stop_below: 0.003
protocol:
  distractors: [23, 48, 98, 248, 498, 998]
  strengths: [1, 2, 3, 5, 10]
  updates: [1, 2, 3, 4, 6]
