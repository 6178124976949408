# @package _global_
# Do the networks learn addition with the training settings that Montero et al. state?
defaults:
  - override /task: orient_add

about:
  title: "Addition: training as the paper states it"
  order: 3
seed: 9001
seeds: 30
train:
  epochs: 1000
  epoch_size: 100
  batch_size: 10
  lr: 0.0001
  clip: null
  stop_below: null
  plateau_patience: 10
  plateau_factor: 0.1
  min_lr: 1.0e-8
  validation_size: 100
protocol:
  distractors: []
  strengths: []
  updates: []

hydra:
  sweeper:
    params:
      gating: sub,mult
