# @package _global_
# Does dynamic n-task learning grow as many task representations as there are rules? (Jovanovich, figure 8)
defaults:
  - override /task: wcst

about:
  title: "Card sorting: adding task representations as needed (Jovanovich, figure 8)"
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
