# @package _global_
# Does training on several sequence lengths change which cell generalizes better on recall?
defaults:
  - override /task: orient_recall

about:
  title: "Recall: training on one length or on several"
  order: 3
  quick: [seed=0, seeds=6]
seed: 9001
seeds: 30
train:
  epochs: 3000
  stop_below: 0.001
protocol:
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
      protocol.train_on.distractors: "[19],[3,7,11,15,19]"
