# @package _global_
# The thesis's text and its author's program differ in three details of IGOG. Does any of the three matter?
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
