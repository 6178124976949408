# @package _global_
# Report a remembered value, and how sure you are of it.
defaults:
  - /model: rnn
  - /protocol: load_probe
  - _self_

task:
  _target_: uncertain_recall.UncertainRecall
model:
  hidden: 20
train:
  epochs: 40
  schedule: cosine
