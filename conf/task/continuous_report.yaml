# @package _global_
# Continuous report: see one to eight colours, and reproduce the probed one after a delay.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.colour_arrays.ContinuousReport
model:
  hidden: 48
  forget_bias: 2  # without it the LSTMs stay on a plateau for thousands of steps
train:
  lr: 0.01
  epochs: 50
  batch_size: 50
protocol:
  train_on:
    set_size: [1, 2, 3, 4, 5, 6, 7, 8]
  levels:
    set_size: [1, 2, 3, 4, 5, 6, 7, 8]
    delay: [1, 5, 10, 20]
  test_size: 4000
  record_trials: true
