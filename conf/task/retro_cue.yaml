# @package _global_
# Continuous report with a cue during the delay, which points to the probed colour, to another, or to none.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.retro_cue.RetroCue
model:
  hidden: 48
  forget_bias: 2
train:
  lr: 0.01
  epochs: 50
  batch_size: 50
protocol:
  train_on:
    set_size: [2, 4, 6, 8]
  test_size: 9000
  record_trials: true
