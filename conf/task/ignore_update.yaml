# @package _global_
# Remember a pair of colours, and then either ignore a second pair or remember that pair instead.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.ignore_update.IgnoreUpdate
model:
  hidden: 32
  forget_bias: 2
train:
  lr: 0.01
  epochs: 30
  batch_size: 50
protocol:
  test_size: 4000
  record_trials: true
