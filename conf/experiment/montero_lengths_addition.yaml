# @package _global_
# Does training on several sequence lengths change which cell generalizes better on addition?
defaults:
  - override /task: orient_add

about:
  title: "Addition: training on one length or on several"
  order: 3
seed: 9001
seeds: 30
train:
  epochs: 400
protocol:
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
      protocol.train_on.distractors: "[48],[8,16,24,32,40,48]"
