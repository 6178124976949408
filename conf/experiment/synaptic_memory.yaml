# @package _global_
# Do networks with plastic synapses hold a memory in their synapses or in their activity? (Masse et al. 2019)
defaults:
  - override /task: delayed_match

seed: 9001
model:
  noise: 0.3  # in steps of 25 ms, this makes the rates vary as much as the default does in steps of 10 ms

hydra:
  sweeper:
    params:
      task.rotation: 0,90
