# @package _global_
# Does it matter whether the stripe model IGOG follows the thesis's text or its author's program?
defaults:
  - override /task: sentence
  - override /model: igog

seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model.norm: modulus,length
      model.normalize_traces: true,false
      task.role_order: random,fixed
