# @package _global_
# Dynamic n-task learning, for 1 to 5 rules.
defaults:
  - override /task: wcst

about:
  title: "Thesis fig. 8: dynamic n-task learning"
  order: 11
  quick: [seed=0, seeds=50]
seed: 9001
seeds: 100
protocol:
  rounds: null
  max_trials: 20000

hydra:
  sweeper:
    params:
      model: ntl_dynamic
      task.rules: 1,2,3,4,5
