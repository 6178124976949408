# @package _global_
# Does the stripe model IG need the queried role in its readout, which the thesis's text leaves out?
defaults:
  - override /task: sentence
  - override /model: ig

seed: 9001
seeds: 100

hydra:
  sweeper:
    params:
      model.role_in_readout: true,false
