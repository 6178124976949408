# @package _global_
# Do networks use a retro-cue after the task's default training, when they are far more accurate than people?
defaults:
  - override /task: retro_cue

seed: 9001
protocol:
  record_trials: false

hydra:
  sweeper:
    params:
      gating: sub,mult
