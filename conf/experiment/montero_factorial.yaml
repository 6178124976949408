# @package _global_
# The subLSTM differs from the LSTM in three ways. Which of them affects recall? All eight combinations are run.
defaults:
  - override /task: orient_recall

about:
  title: "Recall: which difference between the two cells matters"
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
