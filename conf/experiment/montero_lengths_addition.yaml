# @package _global_
# Addition after training on one length or on several, to a matched error.
defaults:
  - override /task: orient_add

about:
  title: "Addition, trained on one length or on a mixture"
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
