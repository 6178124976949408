# @package _global_
# Recall, with the paper's training.
defaults:
  - override /task: orient_recall

about:
  title: "Montero fig. 2: recall"
  order: 1
  quick: [seed=0, seeds=10]
seed: 9001
seeds: 30

hydra:
  sweeper:
    params:
      gating: sub,mult
