# @package _global_
# Serial recall: repeat a list of 5, 9 or 13 digits in order.
defaults:
  - _self_
  - /model: rnn
  - /protocol: load_probe

task:
  _target_: wmlab.tasks.sequences.serial_recall.SerialRecall
model:
  hidden: 48
  forget_bias: 2  # without it the LSTMs stay on a plateau for thousands of steps
train:
  lr: 0.01
  epochs: 30
protocol:
  train_on:
    length: [5, 9, 13]
  levels:
    length: [3, 5, 7, 9, 11, 13, 15]
    delay: [0, 1, 2, 5]
