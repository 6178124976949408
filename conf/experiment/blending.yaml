# @package _global_
# Do networks swap two colours, or blend them? Each network stops training when it errs as much as people do.
defaults:
  - override /task: continuous_report

seed: 9001
train:
  epochs: 1000
  epoch_size: 250
  stop_below: 0.29  # about 42° over set sizes 1 to 8, as in Oberauer and Lin (2017)
protocol:
  levels:
    set_size: [2]
    delay: []

hydra:
  sweeper:
    params:
      gating: sub,mult,gru
