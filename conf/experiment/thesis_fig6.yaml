# @package _global_
# ATR values over 10,000 trials.
defaults:
  - override /task: wcst

about:
  title: "Thesis fig. 6: ATR values"
  order: 9
  quick: [seed=0, seeds=30]
seed: 9001
seeds: 100
protocol:
  rounds: null
  max_trials: 10000

hydra:
  sweeper:
    params:
      model.atrs: 1,2,3,4,5
