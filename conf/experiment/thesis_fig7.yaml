# @package _global_
# What each ATR stands for after 5,000 trials.
defaults:
  - override /task: wcst

about:
  title: "Thesis fig. 7: feature values"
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
