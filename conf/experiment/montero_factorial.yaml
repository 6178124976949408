# @package _global_
# All eight combinations of the cell's three differences, on recall at a matched error.
defaults:
  - override /task: orient_recall

about:
  title: "The cell's three differences, crossed"
  order: 6
seed: 9001
seeds: 30
train:
  stop_below: 0.003
  validation_size: 200
protocol:
  distractors: [99]
  strengths: [5]
  updates: []

hydra:
  sweeper:
    params:
      gating.input: multiply,subtract
      gating.output: multiply,subtract
      gating.squash: tanh,sigmoid
