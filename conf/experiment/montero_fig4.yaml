# @package _global_
# 784-step MNIST. It is slow, so reproduce runs it only when named.
defaults:
  - override /task: seq_mnist

about:
  title: "Montero fig. 4: sequential MNIST, one pass over the data"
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
