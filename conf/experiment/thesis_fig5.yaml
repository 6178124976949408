# @package _global_
# How many errors does n-task learning make with 1 to 5 task representations for 3 rules? (Jovanovich, figure 5)
defaults:
  - override /task: wcst

about:
  title: "Card sorting: errors in each round (Jovanovich, figure 5)"
  order: 8
  quick: [seed=0, seeds=100]
seed: 9001
seeds: 1000

hydra:
  sweeper:
    params:
      model.atrs: 1,2,3,4,5
