# @package _global_
# Does it matter whether n-task learning follows the thesis's text or its author's program?
defaults:
  - override /task: wcst

seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model.learn_on_switch: true,false
      model.normalize_state: false,true
