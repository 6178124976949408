# @package _global_
# IG's readout is given the queried role in the author's program, but not in the thesis's text. Does that matter?
defaults:
  - override /task: sentence
  - override /model: ig

seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model.role_in_readout: true,false
