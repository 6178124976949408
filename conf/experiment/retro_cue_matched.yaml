# @package _global_
# Do networks use a retro-cue? Each network stops training when it errs as much as people do.
defaults:
  - override /task: retro_cue

seed: 9001
train:
  epochs: 1000
  epoch_size: 250
  stop_below: 0.3  # about 44° over set sizes 2 to 8, as in Oberauer and Lin (2017)
protocol:
  learned_below: 0.75  # the task's own criterion would leave members out for their errors after one kind of cue
  record_trials: false

hydra:
  sweeper:
    params:
      gating: sub,mult
