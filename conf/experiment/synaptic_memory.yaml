# @package _global_
# Is a sample held in synapses or in activity, when it is only kept and when it must be turned? (Masse et al. 2019)
defaults:
  - override /task: delayed_match

seed: 9001
model:
  noise: 0.3  # in steps of 25 ms, this makes the rates vary as much as the default does in steps of 10 ms

hydra:
  sweeper:
    params:
      task.rotation: 0,90
