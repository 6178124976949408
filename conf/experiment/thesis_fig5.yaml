# @package _global_
# Errors in each round, with 1 to 5 ATRs for 3 rules.
defaults:
  - override /task: wcst

about:
  title: "Thesis fig. 5: errors by round"
  order: 8
  quick: [seed=0, seeds=100]
seed: 9001
seeds: 1000

hydra:
  sweeper:
    params:
      model.atrs: 1,2,3,4,5
