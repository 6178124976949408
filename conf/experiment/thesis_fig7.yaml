# @package _global_
# Does each task representation come to stand for one rule within 5,000 trials? (Jovanovich, figure 7)
defaults:
  - override /task: wcst

about:
  title: "Card sorting: what each task representation stands for (Jovanovich, figure 7)"
  order: 10
  quick: [seed=0, seeds=50]
seed: 9001
seeds: 100
protocol:
  rounds: null
  max_trials: 5000

hydra:
  sweeper:
    params:
      model.atrs: 1,3
