# @package _global_
# Sequential MNIST: classify a handwritten digit that is shown one pixel at a time.
defaults:
  - _self_
  - /model: rnn
  - /protocol: holdout

task:
  _target_: wmlab.tasks.sequences.digits.SequentialDigits
model:
  hidden: 100
  chrono: true
train:
  epochs: 5
  epoch_size: null
  batch_size: 50
  lr: 0.003
seeds: 4
