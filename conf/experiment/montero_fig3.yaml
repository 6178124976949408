# @package _global_
# Addition, trained to a matched validation error.
defaults:
  - override /task: orient_add

about:
  title: "Montero fig. 3: addition"
  order: 2
  quick: [seed=0, seeds=4, train.epochs=80, protocol.test_size=500]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      gating: sub,mult
