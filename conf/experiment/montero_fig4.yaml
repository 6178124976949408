# @package _global_
# Which cell learns digits better from one pixel at a time? This is figure 4 of Montero et al.
# It is slow, so `wmlab reproduce` runs it only if you name it.
defaults:
  - override /task: seq_mnist

about:
  title: "Handwritten digits, after one pass over the data (Montero et al., figure 4)"
  order: 4
  only_when_named: true
seed: 9001
seeds: 4
train:
  epochs: 10
  epoch_size: 5800
protocol:
  validation_share: 0.033333

hydra:
  sweeper:
    params:
      gating: sub,mult
