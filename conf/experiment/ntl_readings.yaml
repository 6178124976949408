# @package _global_
# The thesis's text and its author's program differ in two details of n-task learning. Does either matter?
defaults:
  - override /task: wcst

seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model.learn_on_switch: true,false
      model.normalize_state: false,true
