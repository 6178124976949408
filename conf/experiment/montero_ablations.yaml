# @package _global_
# How well do the cells between the LSTM and the subLSTM generalize, with either kind of initial weights?
defaults:
  - override /task: orient_recall

about:
  title: "Recall: cells between the LSTM and the subLSTM"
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
