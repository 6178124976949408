# @package _global_
# Change detection: see one to eight colours, and say after a delay whether the probed one has changed.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.colour_arrays.ChangeDetection
model:
  hidden: 48
  forget_bias: 2  # without it the LSTMs stay on a plateau for thousands of steps
train:
  lr: 0.01
  batch_size: 50
protocol:
  train_on:
    set_size: [1, 2, 3, 4, 5, 6, 7, 8]
  levels:
    set_size: [1, 2, 3, 4, 5, 6, 7, 8]
    delay: [1, 5, 10, 20]
  test_size: 4000
