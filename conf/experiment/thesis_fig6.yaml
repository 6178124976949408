# @package _global_
# Does the value of each task representation approach the reward within 10,000 trials? (Jovanovich, figure 6)
defaults:
  - override /task: wcst

about:
  title: "Card sorting: the values of task representations (Jovanovich, figure 6)"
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
