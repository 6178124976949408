# @package _global_
# The cells between the LSTM and the subLSTM, on recall at a matched error.
defaults:
  - override /task: orient_recall

about:
  title: "Which of the cell's three differences matters"
  order: 6
  quick: [seed=0, seeds=6, train.epochs=400, gating.init=hidden]
seed: 9001
seeds: 30
train:
  stop_below: 0.003
  validation_size: 200
protocol:
  updates: []

hydra:
  sweeper:
    params:
      gating: mult,sub_input,sub_output,mult_sigmoid,sub,sub_fixed
      gating.init: hidden,fan_in
